"""The victims that the engine chooses, against brute force and against an exact count."""

import os
import random
from itertools import combinations, product

import pytest

from gangline.testing import gang, node, pod, pod_group, simulate
from tests.engine.placement import oracle

SEEDS = int(os.environ.get("GANGLINE_SEEDS", "120"))
RACK = {"schedulingConstraints": {"topology": [{"key": "rack"}]}}


def budget(app, allowed):
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": app},
        "spec": {"selector": {"matchLabels": {"app": app}}},
        "status": {"disruptionsAllowed": allowed},
    }


def group_of(each):
    return oracle.labels(each).get("gangline.dev/pod-group")


class Mixed:
    """A few nodes with lone pods, a gang, a group that goes whole, and a disruption budget."""

    def __init__(self, seed):
        rng = random.Random(seed)
        self.nodes = [node(f"n{i}", cpu="8", labels={"rack": rng.choice("ab")}) for i in range(3)]
        priority = {"whole": rng.choice([1, 2, 20]), "gang": rng.choice([1, 2])}
        self.running = []
        for at in self.nodes:
            for gpus in rng.choice([[8], [4, 4], [2, 2, 4], [2, 4], [1, 3, 4]]):
                group = rng.choice([None, None, "whole", "gang"])
                each = pod(
                    f"low-{len(self.running)}",
                    group=group,
                    gpus=gpus,
                    cpu=rng.choice("12"),
                    node=oracle.name(at),
                    priority=priority.get(group) or rng.choice([1, 1, 2, 10]),
                    labels={"app": rng.choice("xyy")},
                )
                self.running.append((each, at))
        self.minimum = rng.randint(1, 3)
        self.allowed = rng.randint(0, 1)
        self.in_one_rack = rng.random() < 0.5
        self.pods = [
            pod(f"g-{i}", group="g", gpus=rng.choice([2, 4, 8]), cpu=rng.choice("14"), priority=10)
            for i in range(rng.randint(1, 3))
        ]

    def manifests(self):
        return [
            *self.nodes,
            *(each for each, _ in self.running),
            pod_group("whole", 1, disruptionMode="PodGroup"),
            pod_group("gang", self.minimum),
            budget("x", self.allowed),
            pod_group("g", len(self.pods), **(RACK if self.in_one_rack else {})),
            *self.pods,
        ]

    def fits_without(self, victims):
        left = [(each, at) for each, at in self.running if each not in victims]
        for choice in product(self.nodes, repeat=len(self.pods)):
            if self.in_one_rack and len({oracle.labels(at)["rack"] for at in choice}) > 1:
                continue
            pairs = list(zip(self.pods, choice, strict=True))
            if all(oracle.has_room(*pair, left + pairs[:i]) for i, pair in enumerate(pairs)):
                return True
        return False

    def cost(self, victims):
        members = sum(group_of(each) == "gang" for each, _ in self.running)
        lost = sum(group_of(each) == "gang" for each in victims)
        first = min(oracle.name(each) for each, _ in self.running)
        leader = any(group_of(x) == "gang" and oracle.name(x) == first for x in victims)
        return (
            sum(oracle.labels(each)["app"] == "x" for each in victims) > self.allowed,
            max((each["spec"]["priority"] for each in victims), default=-1),
            members > 1 and members >= self.minimum and (leader or self.minimum > members - lost),
            len(victims),
        )

    def choices(self):
        lower = [each for each, _ in self.running if each["spec"]["priority"] < 10]
        units = [[each] for each in lower if group_of(each) != "whole"]
        units.append([each for each in lower if group_of(each) == "whole"])
        for count in range(len(units) + 1):
            for chosen in combinations(units, count):
                yield [each for unit in chosen for each in unit]


def test_victims_are_the_cheapest_by_every_aim_in_order():
    outcomes = set()
    for seed in range(SEEDS):
        case = Mixed(seed)
        choices = sorted(case.choices(), key=case.cost)
        best = next(filter(case.fits_without, choices), None)
        outcome = simulate(case.manifests())
        victims = [p for p, _ in case.running if f"default/{oracle.name(p)}" in outcome.evictions]

        if best is None:
            assert not outcome.evictions and not outcome.bindings, f"seed {seed}"
        else:
            assert len(outcome.bindings) == len(case.pods), f"seed {seed}: {outcome.pending}"
            assert case.fits_without(victims), f"seed {seed}"
            assert sorted(map(oracle.name, victims)) in [
                sorted(map(oracle.name, c)) for c in choices
            ]
            assert case.cost(victims) == case.cost(best), f"seed {seed}"
        outcomes.add(best is not None and len(best) > 0)
    assert outcomes == {True, False}


def full_racks(rng, racks, per_rack):
    """Returns manifests, and each node's pods as (GPUs, whole group or None)."""
    manifests, loads, groups = [], {}, set()
    for rack, index in product(range(racks), range(per_rack)):
        name = f"r{rack}n{index}"
        manifests.append(node(name, labels={"rack": f"r{rack}"}))
        loads[rack, name] = []
        for gpus in rng.choice([[8], [4, 4], [4, 2, 2], [2] * 4, [4, 2, 1, 1], [1] * 8]):
            group = f"w{(rack + rng.randint(0, 1)) % racks}x{rng.randint(0, 1)}"
            group = group if rng.random() < 0.25 else None
            groups.add(group)
            loads[rack, name].append((gpus, group))
            manifests.append(pod(f"low-{len(manifests)}", group=group, gpus=gpus, node=name))
    wholes = [pod_group(each, 1, disruptionMode="PodGroup") for each in sorted(groups - {None})]
    return manifests + wholes, loads


def fewest_evictions(loads, rack, members, gpus):
    """Every choice of whole groups; given one, the nodes are independent, which is a knapsack."""
    nodes = [pods for (at, _), pods in loads.items() if at == rack]
    wholes = sorted({group for pods in nodes for _, group in pods if group})
    for gone in (c for count in range(len(wholes) + 1) for c in combinations(wholes, count)):
        best = {0: sum(group in gone for pods in loads.values() for _, group in pods)}
        for pods in nodes:
            free = sum(size for size, group in pods if group in gone)
            lone = sorted((size for size, group in pods if group is None), reverse=True)
            before, best = best, {}
            for (seated, cost), count in product(before.items(), range(len(lone) + 1)):
                now = min(members, seated + (free + sum(lone[:count])) // gpus)
                best[now] = min(best.get(now, 10**6), cost + count)
        yield best.get(members, 10**6)


@pytest.mark.parametrize(("racks", "per_rack"), [(3, 4), (12, 8)], ids=["exact", "ranked"])
def test_evictions_on_full_racks_are_within_5_percent_of_the_minimum(racks, per_rack):
    evicted = minimum = 0
    for seed in range(SEEDS // racks):
        rng = random.Random(seed)
        manifests, loads = full_racks(rng, racks, per_rack)
        members, gpus = rng.randint(2, per_rack), rng.choice([2, 4, 8])
        outcome = simulate(
            [*manifests, *gang("g", members, gpus=gpus, priority=10, group_spec=RACK)]
        )

        assert len(outcome.bindings) == members, f"seed {seed}"
        evicted += len(outcome.evictions)
        minimum += min(min(fewest_evictions(loads, rack, members, gpus)) for rack in range(racks))
    print(f"evicted {evicted}, minimum {minimum}")
    assert minimum <= evicted <= 1.05 * minimum


@pytest.mark.parametrize("members", [1, 3, 17, 70])
def test_large_groups_are_not_evicted_for_a_small_remainder(members):
    manifests = [node(f"n{i}") for i in range(340)]
    manifests += [pod_group(f"w{i}", 16, disruptionMode="PodGroup") for i in range(20)]
    manifests += [pod(f"w-{i}", group=f"w{i // 16}", node=f"n{i}", gpus=8) for i in range(320)]
    # Having run for longer, these lose every tie.
    veteran = {"status": {"startTime": "1970-01-01T00:00:01Z"}}
    manifests += [pod(f"lone-{i}", node=f"n{i}", gpus=8) | veteran for i in range(320, 340)]
    outcome = simulate([*manifests, *gang("g", members, gpus=8, priority=10)], now=1000)
    assert len(outcome.evictions) == len(outcome.bindings) == members
