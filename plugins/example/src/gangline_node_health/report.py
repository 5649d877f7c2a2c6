"""Reads the health report: a JSON object such as {"gpu-07": 20}."""

from pathlib import Path
from typing import Annotated, BinaryIO
from urllib.request import urlopen

import msgspec

Health = Annotated[float, msgspec.Meta(ge=0, le=100)]
Report = dict[str, Health]

MAX_BYTES = 16 << 20
_TIMEOUT_SECONDS = 10


def read_file(path: str) -> Report:
    with Path(path).open("rb") as file:
        return _decode(file)


def read_url(url: str) -> Report:
    with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
        return _decode(response)


def _decode(stream: BinaryIO) -> Report:
    content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError(f"the report is over {MAX_BYTES} bytes")
    return msgspec.json.decode(content, type=Report)
