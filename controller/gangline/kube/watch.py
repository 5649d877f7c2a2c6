"""The wire format of a watch: bytes in, events out."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import msgspec

from gangline.kube.errors import ApiError, Unreadable
from gangline.kube.replies import decode_reply

# etcd holds objects of 1.5 MiB by default; JSON escapes can make one six times as long.
MAX_LINE_BYTES = 32 * 1024 * 1024


class WatchEvent(NamedTuple):
    type: Literal["ADDED", "MODIFIED", "DELETED", "BOOKMARK"]
    object: msgspec.Raw
    version: str


class _Line(msgspec.Struct):
    type: Literal["ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR"]
    object: msgspec.Raw


class _Metadata(msgspec.Struct, rename="camel"):
    resource_version: str


class _Versioned(msgspec.Struct):
    metadata: _Metadata


class WatchDecoder:
    """Decodes one stream. A line that the stream ends in the middle of is never an event."""

    def __init__(self) -> None:
        self._unfinished = bytearray()

    def feed(self, chunk: bytes) -> Iterator[WatchEvent]:
        """The events that `chunk` completes, up to the first failure.

        An ERROR event raises `ApiError`. A bad line raises `Unreadable`, because skipping it
        could hide a pod that takes up room.
        """
        *lines, rest = chunk.split(b"\n")
        if lines and self._unfinished:
            lines[0] = bytes(self._unfinished) + lines[0]
            self._unfinished.clear()
        self._unfinished += rest
        for line in lines:
            if line and not line.isspace():
                yield _event(line)
        if len(self._unfinished) > MAX_LINE_BYTES:
            raise Unreadable(f"a watch event is longer than {MAX_LINE_BYTES} bytes")


def _event(text: bytes) -> WatchEvent:
    line = decode_reply(text, _Line)
    if line.type == "ERROR":
        raise ApiError.from_reply(bytes(line.object))
    return WatchEvent(line.type, line.object, version_of(line.object))


def version_of(raw: msgspec.Raw) -> str:
    return decode_reply(raw, _Versioned).metadata.resource_version
