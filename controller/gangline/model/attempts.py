"""The marks that attempts to start a gang leave on its pods."""

from typing import NamedTuple

ATTEMPT = "gangline.dev/attempt"
COMPLETED = "gangline.dev/completed-attempt"
"""On a pod that an attempt left unbound: the ids of the attempts completed without it."""
EVICTIONS = "gangline.dev/evictions"
"""On a nominated pod, as COUNT@TIME: its group's evictions since it last started, and the last."""
FENCED_BY = "gangline.dev/fenced-by"
"""Writing it changes a pod's version, so that a request that is still on its way fails."""
RELEASE_AFTER = "gangline.dev/release-degraded-after-seconds"
MOVABLE = "gangline.dev/movable"

# The reasons of `DisruptionTarget` on a released pod.
HALF_STARTED = "GangHalfStarted"
DEGRADED = "GangDegraded"


class Attempt(NamedTuple):
    """One try at bringing a gang, or a whole composite, up to its minimum."""

    id: str
    started: float
    group_uid: str
    required: int
    peers: tuple[str, ...] = ()
    """The uids of the next few pods of the plan, in a ring. They tell its members from others."""


class ReleaseMark(NamedTuple):
    reason: str
    time: float


class FailureBudget(NamedTuple):
    """How many more of a Job's pods may be deleted before that makes it fail."""

    total: float
    per_index: float
