"""Gangs that are known to fit, because each is made by filling nodes with pods."""

import random
from collections import Counter
from typing import NamedTuple

from e2e.bench.clusters import pod, unbound_pods
from gangline.testing import node, pod_group

POOL_LABEL = "example.com/pool"


class Size(NamedTuple):
    millicores: int
    mebibytes: int
    gpus: int

    def holds(self, other):
        return all(own >= theirs for own, theirs in zip(self, other, strict=True))

    def less(self, other):
        return Size(*(own - theirs for own, theirs in zip(self, other, strict=True)))

    @property
    def keywords(self):
        return {"cpu": f"{self.millicores}m", "memory": f"{self.mebibytes}Mi", "gpus": self.gpus}


MACHINES = [
    Size(64_000, 256 << 10, 8),
    Size(96_000, 384 << 10, 8),
    Size(96_000, 768 << 10, 8),
    Size(128_000, 768 << 10, 8),
]
_PODS_PER_NODE = 110


def shapes_from(pods):
    """Those of these pods that every machine could hold, or generated ones if there are none."""
    if pods:
        return sorted(each for each in set(pods) if MACHINES[0].holds(each))
    rng = random.Random("shapes")
    shapes = []
    for _ in range(200):
        gpus = rng.choice([0, 1, 1, 1, 2, 2, 4])
        cores = rng.randint(2, 32) if gpus == 0 else rng.randint(3 * gpus, 16 * gpus)
        shapes.append(Size(1000 * cores, cores * rng.choice([2, 3, 4, 6]) << 10, gpus))
    return shapes


def small_gang(seed, shapes):
    """2 to 5 shapes, on 3 to 10 nodes of the gang's own that have no room for one more member."""
    rng = random.Random(seed)
    name = f"planted-{seed}"
    machines = [rng.choice(MACHINES) for _ in range(rng.randint(3, 10))]
    members = []
    while len(set(members)) < 2:
        chosen = rng.sample(shapes, min(len(shapes), rng.randint(2, 5)))
        members = [member for machine in machines for member in _fill(machine, chosen, rng)]
    pool = {POOL_LABEL: name}
    for number, machine in enumerate(machines):
        yield node(f"{name}-node-{number}", labels=pool, **machine.keywords)
    yield from _gang(name, members, rng, nodeSelector=pool)


def large_gang(seed, scale):
    """1,000 pods in 3 shapes, among 5,000 nodes that each have a different amount left.

    Members are planted on some of the nodes, and the others have too little left for any. So there
    is next to no slack, and most ways of filling a node waste room that the gang needs.
    """
    rng = random.Random(seed)
    size = max(3, round(1000 * scale))
    shapes = [
        Size(1000 * rng.randint(20, 28), rng.randint(40, 70) << 10, 3),
        Size(1000 * rng.randint(9, 15), rng.randint(100, 150) << 10, 2),
        Size(1000 * rng.randint(16, 19), rng.randint(20, 35) << 10, 1),
    ]
    least = Size(*map(min, *shapes))
    machine = MACHINES[-1]
    members, loads = [], []
    while len(members) < size:
        load = _fill(machine, shapes, rng)[: min(rng.randint(1, 5), size - len(members))]
        members += load
        loads.append(load)
    loads += [[]] * (round(5000 * scale) - len(loads))
    rng.shuffle(loads)
    for number, load in enumerate(loads):
        name = f"node-{number:05}"
        used = machine
        for member in load:
            used = used.less(member)
        # Only one resource need be too scarce for a further member.
        scarce = rng.randrange(len(least))
        spare = [
            rng.randrange(least[index] * (1 if index == scarce else 3))
            for index in range(len(used))
        ]
        used = Size(*(max(0, amount) for amount in used.less(spare)))
        yield node(name, **machine.keywords)
        yield pod(f"tenant-{number:05}", node=name, **used.keywords)
    yield from _gang(f"planted-{seed}", members, rng)


def gang_sizes(manifests):
    return Counter(gang_of(each["metadata"]["name"]) for each in unbound_pods(manifests))


def gang_of(pod_name):
    return pod_name.rpartition("-")[0]


def _fill(room, shapes, rng):
    load = []
    while len(load) < _PODS_PER_NODE and (fitting := list(filter(room.holds, shapes))):
        load.append(rng.choice(fitting))
        room = room.less(load[-1])
    return load


def _gang(name, members, rng, **settings):
    yield pod_group(name, len(members))
    # The order of planting would give the answer away.
    for rank, member in enumerate(rng.sample(members, len(members))):
        yield pod(f"{name}-{rank}", group=name, **member.keywords, **settings)
