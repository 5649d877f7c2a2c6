"""Two gangs that each need two thirds of a cluster."""

from gangline.testing import gang, node

NODES = [f"gpu-{number}" for number in (1, 2, 3)]
GPUS_PER_NODE = 8
GANGS = ["pretrain", "finetune"]
GANG_SIZE = 4
GPUS_PER_POD = 4

PREMISE = (
    f"There is room for {len(NODES) * GPUS_PER_NODE // GPUS_PER_POD} pods of {GPUS_PER_POD} GPUs, "
    f"and each gang has {GANG_SIZE}.\n"
    "Placed pod by pod, both would get 3 and wait for ever for a fourth."
)


def nodes():
    return [node(name, gpus=GPUS_PER_NODE) for name in NODES]


def gangs(names=GANGS):
    """The PodGroups, then their pods in turns: the order that deadlocks a pod-by-pod scheduler."""
    each = [gang(name, GANG_SIZE, gpus=GPUS_PER_POD) for name in names]
    return [manifest for turn in zip(*each, strict=True) for manifest in turn]


def gang_of(pod_name):
    return pod_name.rpartition("-")[0]
