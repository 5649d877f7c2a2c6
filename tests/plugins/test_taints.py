"""Taints, and cordons, which are tolerated like one."""

import pytest

from gangline.testing import node, pod, simulate


def taint(effect="NoSchedule", key="team"):
    return {"key": key, "value": "red", "effect": effect}


@pytest.mark.parametrize("effect", ["NoSchedule", "NoExecute"])
@pytest.mark.parametrize(
    ("toleration", "tolerated"),
    [
        ({"key": "team", "value": "red"}, True),
        ({"key": "team", "operator": "Equal", "value": "red"}, True),
        ({"key": "team", "operator": "Exists"}, True),
        ({"operator": "Exists"}, True),
        ({"key": "team", "value": "blue"}, False),
        ({"key": "team"}, False),
        ({"key": "other", "operator": "Exists"}, False),
        ({"operator": "Exists", "effect": "PreferNoSchedule"}, False),
    ],
)
def test_tolerations(effect, toleration, tolerated):
    outcome = simulate([node("n", taints=[taint(effect)]), pod("p", tolerations=[toleration])])
    assert bool(outcome.bindings) == tolerated


@pytest.mark.parametrize("untolerated", [1, 4, 5, 6])
def test_every_taint_counts_however_many_there_are(untolerated):
    nodes = [node(f"n{i}", taints=[taint(key=f"k{i}")]) for i in range(untolerated)]
    assert simulate([*nodes, pod("p")]).bindings == {}


def test_the_message_keeps_the_value_of_a_taint_to_itself():
    assert simulate([node("n", taints=[taint()]), pod("p")]).pending == {
        "default/p": "0 of 1 pods fit: 1 node has the untolerated taint team"
    }


def test_a_soft_taint_is_avoided_until_there_is_no_choice():
    soft = node("a", taints=[taint("PreferNoSchedule")])
    cluster = [soft, node("b"), pod("old", gpus=2, node="a"), pod("p", gpus=6), pod("q", gpus=6)]
    assert simulate(cluster).bindings == {"default/p": "b", "default/q": "a"}


def test_a_cordoned_node_takes_only_pods_that_tolerate_it():
    toleration = {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}
    outcome = simulate(
        [node("n", unschedulable=True), pod("p"), pod("q", tolerations=[toleration])]
    )
    assert outcome.bindings == {"default/q": "n"}
    assert outcome.pending == {"default/p": "0 of 1 pods fit: 1 node is cordoned"}
