"""Which pods belong to this run of a gang. A set's old pods can outlast the start of the next."""

from collections import Counter
from collections.abc import Collection, Sequence

from gangline.model.groups import Group
from gangline.model.kinds import JOB_SET, LEADER_WORKER_SET
from gangline.model.pods import Pod

_LWS = "leaderworkerset.sigs.k8s.io/"
_REVISION = f"{_LWS}template-revision-hash"
_ATTEMPT = "jobset.sigs.k8s.io/restart-attempt"
_ROLE = "jobset.sigs.k8s.io/replicatedjob-name"


def of_this_run(group: Group, members: Collection[Pod]) -> Collection[Pod]:
    """The newest first pod, or the highest attempt, says which run this is."""
    if group.kind == JOB_SET:
        attempt = max(map(_attempt, members), default=0)
        return [pod for pod in members if _attempt(pod) == attempt]
    if group.kind == LEADER_WORKER_SET and (newest := _newest(members)):
        # Workers are made after their leader, so older ones were made for the one before it.
        began = newest.created if is_first(newest) and newest.created < float("inf") else 0
        revision = newest.labels.get(_REVISION)
        return [x for x in members if x.labels.get(_REVISION) == revision and x.created >= began]
    return members


def minimum_of_replica(group: Group, members: Collection[Pod]) -> int | None:
    """A replica of an earlier revision keeps the size that its pods were made with."""
    newest = _newest(members) if group.size else None
    text = newest.annotations.get(f"{_LWS}size", "") if newest else ""
    if not (group.minimum and text.isdecimal() and len(text) < 10):
        return group.minimum
    # A minimum that was asked for stays. The workers alone are one fewer than the size.
    elastic = "gangline.dev/min-count" in group.annotations
    return max(
        1, min(group.minimum, int(text)) if elastic else group.minimum + int(text) - group.size
    )


def finished_among(group: Group, succeeded: Sequence[Pod]) -> int:
    """How many of them stand for members. The others are followed by further pods."""
    if not group.surplus:
        return len(succeeded)
    surplus, counts = (
        dict(group.surplus),
        Counter((x.owner, x.labels.get(_ROLE, "")) for x in succeeded),
    )
    return sum(max(0, count - surplus.get(role, 0)) for (_, role), count in counts.items())


def is_first(pod: Pod) -> bool:
    """Whether it is the pod that a set makes before the others."""
    index = pod.labels.get(f"{_LWS}worker-index")
    return pod.rank <= 0 if index is None else index == "0"


def _newest(members: Collection[Pod]) -> Pod | None:
    return max(members, key=lambda pod: (pod.live, is_first(pod), pod.created), default=None)


def _attempt(pod: Pod) -> int:
    text = pod.labels.get(_ATTEMPT) or pod.annotations.get(_ATTEMPT, "")
    return int(text) if text.isdecimal() and len(text) < 10 else 0
