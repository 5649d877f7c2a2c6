"""Which members of one group matter most. They start first, and are evicted last."""

from gangline.model.pods import Pod

_ROLES = frozenset(["chief", "driver", "head", "launcher", "leader", "master"])
_ROLE_LABELS = (
    "ray.io/node-type",
    "training.kubeflow.org/job-role",
    "training.kubeflow.org/replica-type",
    "mpi-job-role",
    "spark-role",
    "jobset.sigs.k8s.io/replicatedjob-name",
    "volcano.sh/task-spec",
)


def is_head(pod: Pod) -> bool:
    """Whether its operator has labelled it as the member that the others depend on."""
    labels = pod.labels
    if labels.get("leaderworkerset.sigs.k8s.io/worker-index") == "0":
        return True
    return pod.role in _ROLES or any(labels.get(x, "").lower() in _ROLES for x in _ROLE_LABELS)


def tier(pod: Pod) -> tuple[int, bool]:
    return -pod.priority, not is_head(pod)


def importance(pod: Pod) -> tuple[int, bool, int, str]:
    """The lower, the more it matters."""
    return *tier(pod), pod.rank, pod.name
