"""The teams and gangs of the workload `steady`: a full cluster, a backlog, and what follows."""

import random
from itertools import count, cycle
from math import prod
from typing import NamedTuple

from e2e.bench.clusters import RACK_SIZE, gang, node_name, rack_bound, racked_nodes, scaled
from gangline.testing import queue

GPUS_PER_NODE = 8
# The share of the gangs with each number of members and of GPUs for each.
SIZES = {
    (1, 1): 18,
    (2, 1): 10,
    (4, 1): 8,
    (2, 2): 10,
    (2, 4): 10,
    (1, 8): 10,
    (2, 8): 12,
    (4, 8): 11,
    (8, 8): 7,
    (16, 8): 3,
    (32, 8): 1,
}
CPUS_PER_GPU = (4, 6, 8, 11)
GIB_PER_GPU = (32, 64, 90)
RACK_BOUND_CHANCE = 0.3
TEAM_SIZES = (1, 1, 2, 4)
# What a quiet team uses of its guarantee at first. The busy teams borrow the rest.
QUIET_USE = 0.6
# One team in five has a limit, of so many times its guarantee.
LIMIT = 3
# Of the gangs that arrive, about as many are of quiet teams as of those that finish.
QUIET_CHANCE = 0.3


class Gang(NamedTuple):
    name: str
    team: str
    members: int
    gpus: int
    cpu: int
    gib: int
    in_one_rack: bool

    def manifests(self, run=0, nodes=()):
        """Its PodGroup and pods. The pods of each run have names of their own, as a Job's do."""
        group, *pods = gang(
            self.name,
            self.members,
            namespace=self.team,
            group_spec={"disruptionMode": "PodGroup", **(rack_bound() if self.in_one_rack else {})},
            gpus=self.gpus,
            cpu=str(self.cpu),
            memory=f"{self.gib}Gi",
        )
        for rank, pod in enumerate(pods):
            pod["metadata"]["name"] = f"{self.name}-run{run}-{rank}"
            if nodes:
                pod["spec"]["nodeName"] = nodes[rank]
        return [group, *pods]


class Load:
    """Half of the teams are busy: they borrow equally, and the whole backlog is theirs."""

    def __init__(self, scale, seed):
        self._rng, self._numbers = random.Random(seed), count()
        self._nodes = scaled(5000, scale)
        teams = range(max(2, scaled(200, scale)))
        sizes = {f"team-{number:03}": self._rng.choice(TEAM_SIZES) for number in teams}
        unit = self._nodes * GPUS_PER_NODE // sum(sizes.values())
        self._guarantees = {team: size * unit for team, size in sizes.items()}
        self._busy, self._quiet = list(sizes)[::2], list(sizes)[1::2]
        self.running = self._fill()
        """The nodes of each gang that runs at first."""
        self.waiting = [self._gang_of(self._any(self._busy)) for _ in range(scaled(2000, scale))]

    def manifests(self):
        for number, (team, gpus) in enumerate(self._guarantees.items()):
            yield {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": team}}
            yield queue(team, gpus=gpus, limit=None if number % 5 else LIMIT * gpus)
        yield from racked_nodes(self._nodes)
        for each in self.waiting:
            yield from each.manifests()
        for each, nodes in self.running.items():
            yield from each.manifests(nodes=nodes)

    def arrival(self):
        teams = self._quiet if self._rng.random() < QUIET_CHANCE else self._busy
        return self._gang_of(self._any(teams))

    def _any(self, teams):
        return self._rng.choices(teams, [self._guarantees[each] for each in teams])[0]

    def _gang_of(self, team, size=None):
        rng = self._rng
        members, gpus = size or rng.choices(list(SIZES), list(SIZES.values()))[0]
        cpu, gib = gpus * rng.choice(CPUS_PER_GPU), gpus * rng.choice(GIB_PER_GPU)
        in_one_rack = 1 < members <= RACK_SIZE and rng.random() < RACK_BOUND_CHANCE
        return Gang(f"gang-{next(self._numbers)}", team, members, gpus, cpu, gib, in_one_rack)

    def _fill(self):
        """The oldest come first. On the nodes, gangs of all ages and teams are mixed."""
        gangs = [x for team in self._busy for x in self._using(team, self._guarantees[team])]
        for team in self._quiet:
            gangs += self._using(team, int(QUIET_USE * self._guarantees[team]))
        spare = self._nodes * GPUS_PER_NODE - sum(each.members * each.gpus for each in gangs)
        gangs += (x for team in self._busy for x in self._using(team, spare // len(self._busy)))
        free, placed = dict.fromkeys(range(self._nodes), GPUS_PER_NODE), {}
        for each in self._rng.sample(gangs, len(gangs)):
            placed[each] = _take_first_fit(each, free)
        teams = cycle(self._busy)
        while free:
            gangs.append(each := self._gang_of(next(teams)))
            placed[each] = _take_first_fit(each, free)
        return {each: placed[each] for each in gangs if placed[each]}

    def _using(self, team, gpus):
        """Gangs as they come, and then the fewest that make up the rest."""
        while (each := self._gang_of(team)).members * each.gpus <= gpus:
            gpus -= each.members * each.gpus
            yield each
        for size in sorted(SIZES, key=prod, reverse=True):
            while prod(size) <= gpus:
                gpus -= prod(size)
                yield self._gang_of(team, size)


def _take_first_fit(new, free):
    """Returns a node for each member, or none if the gang does not fit."""
    found = []
    for number, gpus in free.items():
        if new.in_one_rack and found and found[0] // RACK_SIZE != number // RACK_SIZE:
            found = []
        found += [number] * min(gpus // new.gpus, new.members - len(found))
        if len(found) == new.members:
            break
    else:
        return []
    for number in found:
        free[number] -= new.gpus
        if not free[number]:
            del free[number]
    return [node_name(number) for number in found]
