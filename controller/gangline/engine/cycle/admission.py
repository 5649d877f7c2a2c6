"""What keeps a complete group from being placed at all: its queue, or a plugin."""

import math
import re

from gangline.engine.cache.membership import Membership
from gangline.engine.cycle.setting import CycleContext
from gangline.engine.decisions import Reason, RoomNeeded, Waiting
from gangline.engine.precedence.order import QueuedGroup
from gangline.plugin import HoldBack

_REASON = re.compile("[A-Za-z][A-Za-z0-9]{0,127}")


def held_back(
    context: CycleContext, membership: Membership, queued: QueuedGroup, now: float
) -> Waiting | None:
    """Raises `PluginError`."""
    if queued.request is None and (objection := context.sharing.objection(queued.key)):
        return Waiting(Reason.WAITING_FOR_QUEUE, objection)
    for call in context.evaluator.plugins.admit:
        pods = [pod for each in membership.walk() for pod in each.waiting]
        if hold := call.one(HoldBack, membership.group, pods, context.cache.cluster):
            if not _REASON.fullmatch(hold.reason):
                raise call.error(f"gave the reason {hold.reason!r}, which is not one word")
            retry_at = (
                math.inf if hold.retry_seconds is None else now + max(hold.retry_seconds, 0.1)
            )
            return Waiting(
                Reason.HELD_BACK,
                str(hold.message),
                RoomNeeded((), 0),
                retry_at=retry_at,
                own_reason=hold.reason,
            )
    return None
