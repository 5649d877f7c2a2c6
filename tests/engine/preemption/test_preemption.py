"""Who may preempt whom."""

import numpy as np
import pytest

from gangline.plugin import EvictionPolicy, Plugin, hook
from gangline.testing import composite, gang, node, pod, pod_group, priority_class, simulate
from tests.engine.placement.oracle import REQUIRED

NOON = "2026-01-01T12:00:00Z"


def low(name, at, priority=0, metadata=None, status=None, **spec):
    manifest = pod(name, node=at, priority=priority, **{"gpus": 8, **spec})
    manifest["metadata"] |= metadata or {}
    return manifest | {"status": status or {}}


def top(priority=10, **spec):
    return pod("top", priority=priority, **{"gpus": 8, **spec})


def budget(app, status=None, **spec):
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": app},
        "spec": {"selector": {"matchLabels": {"app": app}}, **spec},
        **({"status": status} if status else {}),
    }


def args(**values):
    return {"plugins": [{"name": "preemption", "args": values}]}


def avoids(app, key="kubernetes.io/hostname"):
    term = {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}
    return {"podAntiAffinity": {REQUIRED: [term]}}


def on_port(manifest):
    manifest["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
    return manifest


DAEMON = {"ownerReferences": [{"kind": "DaemonSet", "name": "d", "uid": "1", "controller": True}]}
MIRROR = {"annotations": {"kubernetes.io/config.mirror": "x"}}
GUARDED = low("a", "n0", labels={"app": "x"})
TRUSTED = {"priorities": {"trustedNamespaces": ["default"]}}
BOASTING = gang("g", 1, gpus=8, priority=0, group_spec={"priority": 1000})
SHIELDED = [pod_group("s", 1, priority=1000), low("a", "n0", group="s")]

# One node, n0: manifests, configuration, and the victims.
ONE_NODE = {
    "lower priority": ([low("a", "n0"), top()], {}, ["a"]),
    "equal priority": ([low("a", "n0", 10), top()], {}, []),
    "pod says Never": ([low("a", "n0"), top(preemptionPolicy="Never")], {}, []),
    "group says Never": (
        [low("a", "n0"), pod_group("g", 1, preemptionPolicy="Never"), top(group="g")],
        {},
        [],
    ),
    "group's class says Never": (
        [
            low("a", "n0"),
            priority_class("polite", 10, preemptionPolicy="Never"),
            pod_group("g", 1, priorityClassName="polite"),
            top(group="g"),
        ],
        {},
        [],
    ),
    "group's policy overrides its pods'": (
        [
            low("a", "n0"),
            pod_group("g", 1, preemptionPolicy="PreemptLowerPriority"),
            top(group="g", preemptionPolicy="Never"),
        ],
        {},
        ["a"],
    ),
    "DaemonSet pod": ([low("a", "n0", metadata=DAEMON), top()], {}, []),
    "mirror pod": ([low("a", "n0", metadata=MIRROR), top()], {}, []),
    "a tenant cannot raise its own priority": ([low("a", "n0", 5), *BOASTING], {}, []),
    "a trusted namespace can": ([low("a", "n0", 5), *BOASTING], TRUSTED, ["a"]),
    "a group can lower its priority": (
        [low("a", "n0", 5), pod_group("g", 1, priority=1), top(group="g")],
        {},
        [],
    ),
    "a group's priority shields its pods": ([*SHIELDED, top()], {}, []),
    "up to the ceiling": ([*SHIELDED, top()], {"priorities": {"victimCeiling": 5}}, ["a"]),
    "a group's class exposes its pods": (
        [
            priority_class("cheap", 1),
            pod_group("s", 1, priorityClassName="cheap"),
            low("a", "n0", 100, group="s"),
            top(),
        ],
        {},
        ["a"],
    ),
    "switched off": (
        [low("a", "n0"), top()],
        {"plugins": [{"name": "preemption", "enabled": False}]},
        [],
    ),
    "another scheduler's pod": ([low("a", "n0", scheduler="other"), top()], {}, ["a"]),
    "only our own": (
        [low("a", "n0", scheduler="other"), top()],
        args(victims="OwnSchedulerNames"),
        [],
    ),
    "a budget is best effort": ([GUARDED, budget("x", minAvailable=1), top()], {}, ["a"]),
    "or strict": (
        [GUARDED, budget("x", minAvailable="100%"), top()],
        args(disruptionBudgets="Strict"),
        [],
    ),
    "a strict budget is shared by preemptors": (
        [
            *(low(name, "n0", gpus=4, labels={"app": "x"}) for name in "ab"),
            budget("x", {"disruptionsAllowed": 1}),
            *(pod(f"top-{i}", gpus=4, priority=10) for i in range(2)),
        ],
        args(disruptionBudgets="Strict"),
        1,
    ),
    "extras evict nobody": (
        [
            *(low(name, "n0", gpus=4) for name in "ab"),
            *gang("g", 2, min_count=1, gpus=4, priority=10),
        ],
        {},
        1,
    ),
    "each member of a basic group may": (
        [
            *(low(name, "n0", gpus=4) for name in "ab"),
            pod_group("g"),
            *(pod(f"g-{i}", group="g", gpus=4, priority=10) for i in range(3)),
        ],
        {},
        ["a", "b"],
    ),
    "a terminating pod is waited for": (
        [
            low("a", "n0", gpus=4, metadata={"deletionTimestamp": NOON}),
            low("b", "n0", gpus=4),
            top(gpus=4),
        ],
        {},
        [],
    ),
    "a host port": (
        [on_port(low("a", "n0", gpus=1)), low("b", "n0", gpus=1), on_port(top(gpus=1))],
        {},
        ["a"],
    ),
    "anti-affinity": (
        [
            low("a", "n0", gpus=1),
            low("b", "n0", gpus=1, labels={"app": "x"}),
            top(gpus=1, affinity=avoids("x")),
        ],
        {},
        ["b"],
    ),
    "a running pod's anti-affinity": (
        [
            low("a", "n0", gpus=1, affinity=avoids("x")),
            low("b", "n0", gpus=1),
            top(gpus=1, labels={"app": "x"}),
        ],
        {},
        ["a"],
    ),
    "a rule that eviction cannot mend": ([low("a", "n0"), top(nodeSelector={"a": "b"})], {}, []),
}


@pytest.mark.parametrize(("manifests", "config", "victims"), ONE_NODE.values(), ids=ONE_NODE)
def test_victims_on_one_node(manifests, config, victims):
    outcome = simulate([node("n0"), *manifests], config=config)
    evicted = sorted(key.removeprefix("default/") for key in outcome.evictions)
    assert (len(evicted) if isinstance(victims, int) else evicted) == victims
    assert bool(outcome.bindings) == bool(victims), outcome.pending
    assert "SchedulerError" not in outcome.reasons.values()


def test_the_pod_that_has_run_least_goes():
    times = {
        "old": "2026-01-01T01:00:00Z",
        "new": "2026-01-01T11:00:00Z",
        "mid": "2026-01-01T05:00:00Z",
    }
    running = [low(name, name, status={"startTime": time}) for name, time in times.items()]
    assert simulate([*map(node, times), *running, top()]).evictions == ["default/new"]


def test_a_terminating_pod_that_is_overdue_is_not_waited_for():
    stuck = low("stuck", "n0", metadata={"deletionTimestamp": "2026-01-01T11:00:00Z"})
    running = low("a", "n1", status={"startTime": NOON})
    outcome = simulate([node("n0"), node("n1"), stuck, running, top()])
    assert (outcome.evictions, outcome.bindings) == (["default/a"], {"default/top": "n1"})


def test_a_composite_preempts_as_one_and_goes_as_one():
    rack = {"schedulingConstraints": {"topology": [{"key": "rack"}]}}
    nodes = [node(f"{name}{i}", labels={"rack": name}) for name in "ab" for i in range(2)]
    victim = [composite("old", 2, disruptionMode="PodGroup")]
    for child, at in (("x", "a0"), ("y", "b1")):
        victim += [
            pod_group(child, 1, parentCompositePodGroupName="old"),
            low(child, at, group=child),
        ]
    spec = {"parentCompositePodGroupName": "new", **rack}
    new = [composite("new", 2), *gang("p", 2, gpus=8, priority=9, group_spec=spec)]
    new += gang("q", 1, gpus=8, priority=9, group_spec=spec)

    outcome = simulate([*nodes, *victim, *new])

    assert sorted(outcome.evictions) == ["default/x", "default/y"]
    assert len(outcome.bindings) == 3
    assert outcome.bindings["default/p-0"][0] == outcome.bindings["default/p-1"][0]


@pytest.mark.parametrize(("priority", "binds"), [(4, False), (5, False), (6, True)])
def test_another_schedulers_nomination_is_respected_up_to_its_priority(priority, binds):
    from gangline.config import Config
    from gangline.documents import Document
    from gangline.simulation import simulator

    theirs = pod("theirs", gpus=8, priority=5, scheduler="other") | {
        "status": {"nominatedNodeName": "n0"}
    }
    documents = [Document("", each) for each in (node("n0"), theirs, top(priority))]
    outcome = simulator.simulate(simulator.Simulator(Config(), ["gangline"]), documents, None)
    assert bool(outcome.bindings) == binds


@pytest.mark.parametrize(("marked", "evicted"), [("ab", ["default/a", "default/b"]), ("a", [])])
def test_an_interrupted_eviction_of_a_whole_group_is_finished(marked, evicted):
    mark = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
    status = {"conditions": [mark | {"lastTransitionTime": NOON}]}
    born = {"creationTimestamp": "2026-01-01T00:00:00Z"}
    pods = [
        low(n, "n0", gpus=1, group="w", metadata=born, status=status if n in marked else {})
        for n in "ab"
    ]
    reborn = low(
        "c", "n0", gpus=1, group="w", metadata={"creationTimestamp": "2026-01-01T12:00:05Z"}
    )
    outcome = simulate([node("n0"), pod_group("w", 2, disruptionMode="PodGroup"), *pods, reborn])
    assert outcome.evictions == evicted


def test_a_missing_priority_class_is_named():
    outcome = simulate([node("n0"), pod_group("g", 1, priorityClassName="gold"), top(group="g")])
    assert "spec.priorityClassName: there is no class gold" in outcome.pending["default/top"]


class SpareByName(Plugin):
    @hook
    def victim_cost(self, victims):
        return np.array([1e6 * (victims.pods(each)[0].name != "b") for each in range(len(victims))])


class OnlyC(Plugin):
    @hook
    def preempt(self, victims):
        names = [victims.pods(each)[0].name for each in range(len(victims))]
        return EvictionPolicy([], eligible=np.array(names) == "c")


@pytest.mark.parametrize(("plugin", "victim"), [(SpareByName, "default/b"), (OnlyC, "default/c")])
def test_plugins_set_the_cost_or_replace_the_policy(plugin, victim):
    manifests = [*map(node, "abc"), *(low(name, name) for name in "abc"), top()]
    assert simulate(manifests, plugins={"custom": plugin}).evictions == [victim]
