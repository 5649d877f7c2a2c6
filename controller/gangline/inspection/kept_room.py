"""Says for whom room is kept, and what may use it meanwhile."""

import math
from collections.abc import Sequence

from gangline.engine.queries.obstacles import Reserved
from gangline.inspection.explanation import KeptRoom
from gangline.model.pods import Pod
from gangline.text import duration, some_of

# It takes a moment to edit a manifest and submit it again.
_MARGIN_SECONDS = 60


def backfill_deadline(reserved: Reserved, pods: Sequence[Pod], now: float) -> int:
    """The `activeDeadlineSeconds` with which the pods would be gone in time, or else 0."""
    if reserved.until == -math.inf:
        return 0
    room = math.ceil(reserved.until - now) - 1 - max(pod.grace_seconds for pod in pods)
    return (room - _MARGIN_SECONDS) // 60 * 60 if room >= 2 * _MARGIN_SECONDS else max(0, room)


def kept_room(reserved: Reserved, pods: Sequence[Pod], now: float) -> KeptRoom:
    where = f"Room on {some_of(reserved.nodes)}"
    if not reserved.is_hold:
        message = f"{where} is nominated for {reserved.holder}, which is about to start there."
        return KeptRoom(reserved.holder, reserved.nodes, message)
    message = f"{where} is held for {reserved.holder}"
    if reserved.since <= now:
        message += f", which has waited {duration(now - reserved.since)}"
    message += ". Work may backfill there if that gang could evict it"
    if seconds := backfill_deadline(reserved, pods, now):
        message += f", or if its pods have an activeDeadlineSeconds of at most {seconds}."
    elif reserved.until == -math.inf:
        message += ". A deadline does not help, as the pods that it waits for declare none."
    else:
        message += ". It is too late for a deadline to help."
    return KeptRoom(reserved.holder, reserved.nodes, message)
