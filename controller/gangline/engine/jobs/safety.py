"""Whether deleting pods would lose work."""

from collections import Counter
from collections.abc import Sequence

from gangline.model.groups import GroupKey
from gangline.model.pods import Pod
from gangline.state.groups import GroupIndex
from gangline.state.owners import job_key

_INDEX_FAILURES = "batch.kubernetes.io/job-index-failure-count"


def loss_from_deleting(pods: Sequence[Pod], groups: GroupIndex) -> str:
    """What would be lost, or the empty string if controllers would simply make the pods again."""
    deleted: Counter[GroupKey] = Counter()
    # The order is fixed, so that the message does not change with every write to a pod.
    for pod in sorted(pods, key=lambda each: each.key):
        if pod.owner is None or pod.part_of_node:
            return f"pod {pod.name} has no controller to recreate it"
        if (key := job_key(pod)) is None:
            continue
        deleted[key] += 1
        job = groups.get(key)
        if job is None or job.failure_budget is None:
            return f"Job {key.name} is not known"
        earlier = pod.annotations.get(_INDEX_FAILURES, "")
        failures = 1 + (int(earlier) if earlier.isdecimal() and len(earlier) < 10 else 0)
        if deleted[key] > job.failure_budget.total or failures > job.failure_budget.per_index:
            return (
                f"that could fail Job {key.name}, which needs a podFailurePolicy "
                "that first ignores DisruptionTarget"
            )
    return ""
