"""A group's pods, and what the scheduler has told them."""

from collections.abc import Sequence

from gangline.engine.scheduler import Scheduler
from gangline.model.groups import GroupKey
from gangline.model.pods import Pod


def published(members: Sequence[Pod]) -> tuple[str, str]:
    """The reason and message that the scheduler last gave these pods."""
    waiting = sorted((pod for pod in members if pod.unbound), key=lambda pod: pod.gated)
    told = next((pod.scheduled for pod in waiting if pod.scheduled), None)
    return (told.reason, told.message) if told else ("Queued", "the scheduler has not spoken yet")


def members_of(scheduler: Scheduler, root: GroupKey) -> list[Pod]:
    groups = scheduler.store.groups
    return [pod for key, _ in groups.tree(root) for pod in groups.members(key)]
