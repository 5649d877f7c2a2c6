"""On small random instances the engine's verdict equals that of brute force."""

import os
import random

import numpy as np
import pytest

from gangline.plugin import Mask, Plugin, hook
from gangline.testing import node, pod, pod_group, simulate
from tests.engine.placement import oracle

SEEDS = range(int(os.environ.get("GANGLINE_SEEDS", "250")))
KEYS = ["kubernetes.io/hostname", "rack", "zone"]


def random_nodes(rng):
    nodes = []
    for number in range(rng.randint(2, 4)):
        labels = {"rack": rng.choice("ab"), "zone": rng.choice("xxy")}
        if rng.random() < 0.15:
            del labels[rng.choice(["rack", "zone"])]
        cpu, gpus = str(rng.randint(4, 12)), rng.choice([0, 4, 8, 8])
        nodes.append(node(f"n{number}", cpu=cpu, gpus=gpus, pods=rng.choice([2, 9]), labels=labels))
    return nodes


def random_rule(rng):
    selector = {"matchLabels": {"role": rng.choice("pq")}}
    return {"labelSelector": selector, "topologyKey": rng.choice(KEYS)}


def random_template(rng, peers):
    template = {
        "cpu": str(rng.randint(1, 5)),
        "gpus": rng.choice([0, 0, 1, 3, 4]),
        "labels": {"role": rng.choice("pq")},
    }
    if rng.random() < 0.15:
        template["nodeSelector"] = {"rack": rng.choice("ab")}
    for kind in ("podAffinity", "podAntiAffinity"):
        if rng.random() < peers:
            terms = [random_rule(rng) for _ in range(rng.choice([1, 1, 1, 2]))]
            template.setdefault("affinity", {})[kind] = {oracle.REQUIRED: terms}
    if rng.random() < peers:
        template["topologySpreadConstraints"] = [
            random_rule(rng)
            | {"topologyKey": key, "maxSkew": rng.choice([1, 1, 2])}
            | {"whenUnsatisfiable": "DoNotSchedule", "minDomains": rng.choice([1, 1, 3])}
            for key in rng.sample(KEYS, rng.choice([1, 1, 2]))
        ]
    return template


def random_instance(seed, peers):
    rng = random.Random(seed)
    nodes = random_nodes(rng)
    running = []
    for number in range(rng.randint(0, 2)):
        at = rng.choice(nodes)
        template = random_template(rng, peers / 2) | {"cpu": "1", "gpus": 0}
        running.append((pod(f"old-{number}", node=oracle.name(at), **template), at))
    templates = [random_template(rng, peers) for _ in range(rng.randint(1, 3))]
    pods = [pod(f"g-{i}", group="g", **rng.choice(templates)) for i in range(rng.randint(2, 5))]
    for each in pods:
        if rng.random() < 0.1:
            port = {"containerPort": 80, "hostPort": 80}
            address = rng.choice([{}, {"hostIP": "192.0.2.1"}, {"hostIP": "192.0.2.2"}])
            each["spec"]["containers"][0]["ports"] = [port | address]
    minimum = rng.choice([len(pods), len(pods), rng.randint(1, len(pods))])
    manifests = [*nodes, *(each for each, _ in running), pod_group("g", minimum), *pods]
    return manifests, nodes, running, pods, minimum


@pytest.mark.parametrize("peers", [0, 0.3], ids=["independent", "dependent"])
def test_a_gang_is_placed_if_and_only_if_it_can_be(peers):
    verdicts = set()
    for seed in SEEDS:
        manifests, nodes, running, pods, minimum = random_instance(seed, peers)
        possible = oracle.reachable(pods, nodes, running)
        most = max(map(oracle.size, possible))
        outcome = simulate(manifests)
        state = oracle.as_state(outcome, pods, nodes)

        assert state in possible, f"seed {seed} broke a rule"
        assert set(outcome.reasons.values()) <= {"Unschedulable"}, f"seed {seed}"
        if most < minimum:
            assert not outcome.bindings, f"seed {seed} is partial"
        else:
            assert oracle.size(state) >= (minimum if peers else most), f"seed {seed} fell short"
        verdicts.add(most >= minimum)
    assert verdicts == {True, False}


class EvenSums(Plugin):
    """A rule that the solver cannot see: the ranks on a node must add up to an even number."""

    @hook
    def filter(self, pod, cluster):
        sums = [sum(p.rank for p in cluster.pods_on(row)) for row in range(cluster.nodes.size)]
        return Mask((np.array(sums) + pod.rank) % 2 == 0, "would have an odd sum")


def test_the_search_is_complete_for_rules_that_only_a_filter_knows(monkeypatch):
    standard = oracle.fits

    def fits(pod, node, nodes, placed):
        here = [pod, *(other for other, at in placed if at is node)]
        even = sum(int(oracle.name(each)[-1]) for each in here) % 2 == 0
        return even and standard(pod, node, nodes, placed)

    monkeypatch.setattr(oracle, "fits", fits)
    verdicts = set()
    for seed in SEEDS:
        manifests, nodes, running, pods, minimum = random_instance(seed, 0.1)
        possible = oracle.reachable(pods, nodes, running)
        outcome = simulate(manifests, plugins={"even-sums": EvenSums})

        assert oracle.as_state(outcome, pods, nodes) in possible, f"seed {seed} broke a rule"
        assert set(outcome.reasons.values()) <= {"Unschedulable"}, f"seed {seed}"
        feasible = max(map(oracle.size, possible)) >= minimum
        assert len(outcome.bindings) >= minimum if feasible else not outcome.bindings, (
            f"seed {seed}"
        )
        verdicts.add(feasible)
    assert verdicts == {True, False}
