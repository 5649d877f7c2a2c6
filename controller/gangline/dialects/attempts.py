"""The annotation that each Binding leaves on its pod."""

from datetime import datetime

import msgspec

from gangline.dialects.wire import Wire, seconds, timestamp
from gangline.model.attempts import Attempt


class _Annotation(Wire):
    id: str
    started: datetime
    group_uid: str
    required: int
    peers: tuple[str, ...] = ()


_decoder = msgspec.json.Decoder(_Annotation)


def read_attempt(annotation: str) -> Attempt | None:
    """Tenants can write anything there."""
    try:
        wire = _decoder.decode(annotation)
    except ValueError:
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
