"""The annotation that each Binding leaves on its pod."""

from datetime import datetime
from typing import Annotated

import msgspec

from gangline.dialects.wire import Wire, seconds, timestamp
from gangline.model.attempts import Attempt

# The year 3000. A repair writes the time again, and not every time can be written.
_LATEST_START = 32_503_680_000


class _Annotation(Wire):
    id: Annotated[str, msgspec.Meta(pattern=r"^[-\w]{1,64}\Z")]
    started: datetime
    group_uid: str
    required: int
    peers: tuple[str, ...] = ()


_decoder = msgspec.json.Decoder(_Annotation)


def read_attempt(annotation: str) -> Attempt | None:
    """Tenants can write anything there."""
    try:
        wire = _decoder.decode(annotation)
    except (ValueError, RecursionError):
        return None
    if not 0 <= seconds(wire.started) < _LATEST_START:
        return None
    return Attempt(wire.id, seconds(wire.started), wire.group_uid, wire.required, wire.peers)


def write_attempt(attempt: Attempt) -> str:
    record = {
        "id": attempt.id,
        "started": timestamp(attempt.started),
        "groupUid": attempt.group_uid,
        "required": attempt.required,
        **({"peers": attempt.peers} if attempt.peers else {}),
    }
    return msgspec.json.encode(record).decode()
