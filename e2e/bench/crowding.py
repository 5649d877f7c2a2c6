"""A cluster whose GPUs are all in use, a gang that must preempt, and gangs that need not."""

import random
from itertools import count

from e2e.bench.clusters import gang, pod, racked_nodes, scaled
from gangline.testing import pod_group, priority_class

URGENT = "urgent"
BYSTANDER_SIZE = 4

PRIORITIES = {"scavenger": 0, "batch": 10, "production": 20, URGENT: 100}
# The share of the running jobs in each class.
CLASS_SHARES = {"scavenger": 0.15, "batch": 0.55, "production": 0.3}
LONE_POD_GPUS = [[8], [4, 4], [4, 2, 2], [2] * 4, [4, 2, 1, 1], [2, 2, 1, 1, 1, 1], [1] * 8]
WHOLE_GROUP_NODES = [2, 2, 4, 4, 8, 16]
# Groups are larger than lone pods, so this puts them on about 40% of the nodes.
WHOLE_GROUP_CHANCE = 0.1


def classes():
    return [priority_class(name, value) for name, value in PRIORITIES.items()]


def full_cluster(scale, seed):
    rng, numbers = random.Random(seed), count()
    nodes = list(racked_nodes(scaled(5000, scale)))
    yield from nodes
    free = [each["metadata"]["name"] for each in nodes]

    def any_class():
        return rng.choices(list(CLASS_SHARES), list(CLASS_SHARES.values()))[0]

    def running(host, gpus, class_name, group=None):
        size = {"gpus": gpus, "cpu": str(8 * gpus), "memory": f"{64 * gpus}Gi"}
        name = f"running-{next(numbers)}"
        return pod(name, node=host, group=group, priorityClassName=class_name, **size)

    while free:
        if rng.random() < WHOLE_GROUP_CHANCE:
            hosts = [free.pop() for _ in range(min(len(free), rng.choice(WHOLE_GROUP_NODES)))]
            group, class_name = f"whole-{next(numbers)}", any_class()
            yield pod_group(group, len(hosts), disruptionMode="PodGroup")
            yield from (running(host, 8, class_name, group) for host in hosts)
        else:
            host = free.pop()
            yield from (running(host, gpus, any_class()) for gpus in rng.choice(LONE_POD_GPUS))


def preemptor(scale):
    size = scaled(512, scale)
    return gang(URGENT, size, gpus=8, cpu="64", memory="512Gi", priorityClassName=URGENT)


def bystander(number):
    """It needs no GPU, and fits anywhere."""
    return gang(f"bystander-{number}", BYSTANDER_SIZE, priorityClassName="batch")
