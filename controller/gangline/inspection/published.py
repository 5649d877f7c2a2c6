"""What the scheduler has told a group's pods."""

from collections.abc import Iterable

from gangline.model.pods import Pod


def published(members: Iterable[Pod]) -> tuple[str, str]:
    """The reason and message that the scheduler last gave these pods."""
    waiting = sorted((pod for pod in members if pod.unbound), key=lambda pod: pod.gated)
    told = next((pod.scheduled for pod in waiting if pod.scheduled), None)
    return (told.reason, told.message) if told else ("Queued", "the scheduler has not spoken yet")
