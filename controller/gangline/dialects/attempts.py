"""The annotation that each Binding leaves on its pod."""

from datetime import datetime
from typing import Annotated

import msgspec

from gangline.dialects.wire import Wire, seconds, timestamp
from gangline.model.attempts import Attempt

# This is the year 3000. A repair writes the time again, so it must be one that we can format.
_LATEST_START = 32_503_680_000


class _Annotation(Wire, omit_defaults=True):
    id: Annotated[str, msgspec.Meta(pattern=r"^[-\w]{1,64}\Z")]
    started: datetime
    group_uid: str
    required: int
    peers: tuple[str, ...] = ()


_decoder = msgspec.json.Decoder(_Annotation)


def read_attempt(annotation: str) -> Attempt | None:
    """A malformed annotation gives None, because tenants can write anything there."""
    try:
        wire = _decoder.decode(annotation)
    except (ValueError, RecursionError):
        return None
    if not 0 <= seconds(wire.started) < _LATEST_START:
        return None
    return Attempt(wire.id, seconds(wire.started), wire.group_uid, wire.required, wire.peers)


def write_attempt(attempt: Attempt) -> str:
    started = datetime.fromisoformat(timestamp(attempt.started))
    wire = _Annotation(attempt.id, started, attempt.group_uid, attempt.required, attempt.peers)
    return msgspec.json.encode(wire).decode()
