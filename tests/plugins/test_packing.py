"""Packing, its spreading option, and keeping accelerator nodes for those who need them."""

from collections import Counter

import pytest

from gangline.testing import gang, node, pod, simulate

NODES = [node(name) for name in "abc"]


def packing(**args):
    return {"plugins": [{"name": "packing", "args": args}]}


def load(manifests, config=None):
    return Counter(simulate(manifests, config=config).bindings.values())


@pytest.mark.parametrize("together", [True, False], ids=["gang", "lone pods"])
@pytest.mark.parametrize(
    ("config", "asks", "expected"),
    [
        (None, {"gpus": 2}, {"a": 4, "b": 2}),
        (None, {"cpu": "0", "memory": "0"}, {"a": 6}),
        (packing(strategy="Spread"), {"gpus": 2}, {"a": 2, "b": 2, "c": 2}),
        (packing(strategy="Spread"), {"cpu": "0", "memory": "0"}, {"a": 2, "b": 2, "c": 2}),
    ],
)
def test_pods_are_packed_unless_spreading_is_chosen(together, config, asks, expected):
    pods = gang("g", 6, **asks) if together else [pod(f"p{i}", **asks) for i in range(6)]
    assert load([*NODES, *pods], config) == expected


@pytest.mark.parametrize(
    ("config", "chosen"),
    [(None, "c"), (packing(resources={"cpu": 100}), "b"), (packing(strategy="Spread"), "a")],
)
def test_fullness_is_weighed_by_resource(config, chosen):
    running = [pod("cpus", cpu="90", node="b"), pod("gpus", gpus=4, node="c")]
    assert load([*NODES, *running, pod("p", gpus=1)], config) == {chosen: 1}


@pytest.mark.parametrize("config", [None, packing(strategy="Spread")])
@pytest.mark.parametrize("busy", ["a-gpu", "b-cpu"])
def test_cpu_pods_keep_off_gpu_nodes(config, busy):
    nodes = [node("a-gpu"), node("b-cpu", gpus=0)]
    running = pod("old", cpu="90", memory="700Gi", node=busy)
    assert load([*nodes, running, *gang("g", 4)], config) == {"b-cpu": 4}


def test_cpu_pods_use_gpu_nodes_when_the_others_are_full():
    nodes = [node("a-gpu"), node("b-cpu", gpus=0, cpu="3")]
    assert load([*nodes, *gang("g", 4)]) == {"b-cpu": 3, "a-gpu": 1}


@pytest.mark.parametrize(
    ("asks", "chosen"),
    [
        ({"gpus": 1, "cpu": "16"}, "b-rich"),
        ({"gpus": 1, "memory": "100Gi"}, "b-rich"),
        ({"cpu": "16"}, "b-rich"),
        ({"gpus": 1, "cpu": "4"}, "a-lean"),
    ],
)
def test_a_pod_goes_where_it_strands_the_fewest_gpus(asks, chosen):
    nodes = [node("a-lean", gpus=2, cpu="16", memory="120Gi"), node("b-rich", gpus=2)]
    assert load([*nodes, pod("p", **asks)]) == {chosen: 1}


def test_other_accelerators_can_be_named():
    special = node("a", gpus=0)
    special["status"]["allocatable"]["example.com/fpga"] = "1"
    cluster = [special, node("b", gpus=0), pod("p")]
    config = {"plugins": [{"name": "spare-accelerators", "args": {"resources": ["*/fpga"]}}]}
    assert (load(cluster), load(cluster, config)) == ({"a": 1}, {"b": 1})
