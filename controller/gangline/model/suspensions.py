"""What Gangline writes on a Job or a JobSet that it suspends."""

from msgspec import Struct

SUSPENDED = "gangline.dev/suspended"
QUEUED_SINCE = "gangline.dev/queued-since"
"""It keeps the place in the queue for the pods that are made after a suspension."""


class SuspensionMark(Struct, frozen=True, rename="camel", omit_defaults=True):
    by: str
    """The scheduler name of the instance that will resume it."""
    generation: int
    """The generation that suspending it has made. It tells our suspension from a user's."""
    yields_to: str = ""
    """The Job or JobSet that needs its part of a ResourceQuota, as RESOURCE/NAME/UID."""

    def holds_at(self, generation: int) -> bool:
        """It takes two edits for someone else to resume the object and suspend it again."""
        return self.generation <= generation <= self.generation + 1
