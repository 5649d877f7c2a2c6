"""`explain` names the true cause, and what it suggests makes the gang run."""

import pytest

from gangline.config import Config
from gangline.documents import Document
from gangline.errors import InputError
from gangline.inspection.explain import Explainer
from gangline.inspection.targets import Target
from gangline.testing import gang, node, pod, pod_group, simulate
from tests.scenarios import checker


def explain(subject, manifests):
    explainer = Explainer(Target.parse(subject, "default"), Config(), None, 0)
    explanation = explainer.explain([Document("test", each) for each in manifests])
    return explanation, explainer.confirmed


def job(size, **spec):
    template = {"spec": pod("x", gpus=8)["spec"]}
    shape = {"completionMode": "Indexed", "parallelism": size, "completions": size}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": "g"},
        "spec": {**shape, "template": template, **spec},
    }


def quota(hard, used=None):
    return {
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": {"name": "team"},
        "spec": {"hard": {"requests.nvidia.com/gpu": hard}},
        "status": {"used": {"requests.nvidia.com/gpu": used}} if used else {},
    }


# The waiting gang of each scenario that has one: the cause, and one of the suggestions.
SCENARIOS = {
    "dialects-coscheduling": ("three", "lack nvidia.com/gpu", "add 1 node like n0"),
    "dialects-indexed-jobs": (
        "three",
        "lack nvidia.com/gpu",
        "lower the minimum of Job three to 2",
    ),
    "dialects-kubernetes-1-35": ("three", "lack nvidia.com/gpu", "lower the minimum"),
    "dialects-kubernetes-1-36": ("three", "lack nvidia.com/gpu", "lower the minimum"),
    "gangs-interleaved": ("b", "2 nodes lack nvidia.com/gpu", "add 2 nodes like n0"),
    "gangs-no-group-yet": ("g", "does not exist", "create PodGroup g with minCount 2"),
    "gangs-overhead": ("g", "1 node lacks cpu", "add 1 node like n0"),
    "gangs-too-big": ("g", "lack nvidia.com/gpu", "add 1 node like n0"),
    "mixed-one-per-host": ("three", "anti-affinity", "make the podAntiAffinity preferred"),
    "preemption-group-priority-wins": ("g", "lacks nvidia.com/gpu", "at least 2001, which evicts"),
    "preemption-useless": ("g", "lack nvidia.com/gpu", "add 1 node"),
    "topology-no-rack-fits": ("g", "rack=a has room for 2 of 3", "make example.com/rack Preferred"),
}


def test_every_scenario_with_a_waiting_gang_is_listed():
    waiting = {name for name, each in checker.EXPECTED.items() if 0 in each["bound"].values()}
    assert waiting == set(SCENARIOS)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_scenarios(scenario):
    name, cause, suggestion = SCENARIOS[scenario]
    explanation, changes = explain(f"pod/{name}-0", checker.manifests(scenario))

    assert cause in explanation.message
    assert any(suggestion in each for each in explanation.suggestions), explanation.suggestions
    for change in changes:
        outcome = simulate([each.body for each in change.documents])
        assert f"default/{name}-0" in outcome.bindings, change.text


TAINT = [{"key": "team", "effect": "NoSchedule"}]
GATE = [{"name": "example.com/wait"}]


@pytest.mark.parametrize(
    ("subject", "manifests", "reason", "suggestion"),
    [
        (
            "pg/g",
            [node("n", taints=TAINT), *gang("g", 2)],
            "Unschedulable",
            "add a toleration for team",
        ),
        ("pg/g", [node("n", unschedulable=True), *gang("g", 2)], "Unschedulable", "uncordon n"),
        (
            "pg/g",
            [node("n"), *gang("g", 2, nodeSelector={"a": "b"})],
            "Unschedulable",
            "drop the nodeSelector",
        ),
        (
            "pg/g",
            [node("n"), *gang("g", 2, schedulingGates=GATE)],
            "SchedulingGated",
            "lift the scheduling gates",
        ),
        (
            "pg/g",
            [node("n"), *gang("g", 2, min_count=9)],
            "WaitingForMembers",
            "lower the minimum of PodGroup g to 2",
        ),
        ("pg/g", [node("n"), *gang("g", 30, gpus=8)], "Unschedulable", "add 29 nodes like n"),
        ("job/g", [node("a"), node("b"), job(2, suspend=True)], "Suspended", "resume it"),
        (
            "job/g",
            [node("a"), job(2, suspend=True)],
            "Suspended",
            "resume it, and add 1 node like a",
        ),
        ("job/g", [node("a"), node("b"), job(2), quota("12")], "QuotaExceeded", None),
        ("job/g", [node("a"), node("b"), job(2), quota("16")], "Fits", None),
        (
            "pg/g",
            [node("n"), *gang("g", 1, min_count=2, gpus=4), quota("6", "4")],
            "QuotaExceeded",
            None,
        ),
        ("pg/g", [node("n"), *gang("g", 2, node="n")], "Scheduled", None),
        ("pg/g", [node("n"), pod_group("g", 2)], "NoPods", None),
    ],
)
def test_causes(subject, manifests, reason, suggestion):
    explanation, _ = explain(subject, manifests)
    assert explanation.reason == reason
    assert suggestion in explanation.suggestions if suggestion else not explanation.suggestions


def test_it_counts_nodes_by_rule_and_names_who_holds_the_room():
    nodes = [node("a", taints=TAINT), node("b", gpus=0), node("c")]
    running = [pod("big", node="c", gpus=6, priority=7), pod("far", node="a", gpus=8)]
    explanation, _ = explain("pg/g", [*nodes, *running, *gang("g", 2, gpus=4)])

    [shape] = explanation.shapes
    assert shape.removed == {"lack nvidia.com/gpu": 2, "have the untolerated taint team": 1}
    assert [(x.name, x.priority, x.holds) for x in explanation.holders] == [
        ("Pod default/big", 7, {"nvidia.com/gpu": "6"})
    ]
    assert "priority below its own" in explanation.preemption


@pytest.mark.parametrize(
    ("subject", "message"),
    [
        ("train", "not KIND/NAME"),
        ("pods2/x", "Did you mean 'pods'"),
        ("pg/trian", "Did you mean 'train'"),
    ],
)
def test_a_wrong_subject_gets_a_hint(subject, message):
    with pytest.raises(InputError, match=message):
        explain(subject, gang("train", 1))
