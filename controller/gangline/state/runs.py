"""Which pods belong to this run of a gang. A set's old pods can outlast the start of the next."""

from collections import Counter
from collections.abc import Collection, Sequence

from gangline.model.groups import Group
from gangline.model.kinds import JOB_SET, LEADER_WORKER_SET
from gangline.model.pods import Pod

_LWS = "leaderworkerset.sigs.k8s.io/"
_REVISION = f"{_LWS}template-revision-hash"
_ATTEMPT = "jobset.sigs.k8s.io/restart-attempt"
_JOB_ATTEMPT = "jobset.sigs.k8s.io/job-restart-attempt"
_JOB_INDEX = "jobset.sigs.k8s.io/job-index"
_SET_UID = "jobset.sigs.k8s.io/jobset-uid"
_ROLE = "jobset.sigs.k8s.io/replicatedjob-name"


def of_this_run(group: Group, members: Collection[Pod]) -> Collection[Pod]:
    """The newest first pod, or the highest attempt, says which run this is."""
    if group.kind == JOB_SET:
        return _of_last_restart(group, members)
    if group.kind == LEADER_WORKER_SET and (newest := _newest(members)):
        # Workers are made after their leader, so older ones were made for the one before it.
        began = newest.created if is_first(newest) and newest.created < float("inf") else 0
        if began and group.first_pod_leads and not newest.node:
            # Times are in whole seconds, and no worker of a leader that waits can have a node.
            members = [x for x in members if not x.node or x.created > began]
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
    asked = _number(group.annotations.get("gangline.dev/min-count", ""))
    size = int(text) - group.key.name.endswith("/workers")
    return max(1, min(asked, size) if asked else group.minimum + int(text) - group.size)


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


def _of_last_restart(group: Group, members: Collection[Pod]) -> list[Pod]:
    """A JobSet can be made again under its name, restart whole, and restart one of its Jobs."""
    if any(pod.labels.get(_SET_UID) == group.uid for pod in members):
        members = [pod for pod in members if pod.labels.get(_SET_UID, group.uid) == group.uid]
    _, attempt = max(((pod.live, _count(pod, _ATTEMPT)) for pod in members), default=(False, 0))
    members = [pod for pod in members if _count(pod, _ATTEMPT) == attempt]
    last = Counter[tuple[str | None, ...]]()
    for pod in members:
        last[_job_of(pod)] = max(last[_job_of(pod)], _count(pod, _JOB_ATTEMPT))
    return [pod for pod in members if _count(pod, _JOB_ATTEMPT) == last[_job_of(pod)]]


def _job_of(pod: Pod) -> tuple[str | None, ...]:
    return pod.labels.get(_ROLE), pod.labels.get(_JOB_INDEX)


def _count(pod: Pod, key: str) -> int:
    return _number(pod.labels.get(key) or pod.annotations.get(key, ""))


def _number(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 10 else 0
