import pytest

from gangline.testing import composite, gang, node, pod
from tests.reports.inputs import RACK, data_of, in_one, simulated


@pytest.fixture
def report(tmp_path):
    return lambda *manifests: data_of(simulated(tmp_path, manifests))


def shares(data):
    return {
        host["name"]: [
            (data["gangs"][share["gang"]]["name"], share["state"], share["gpus"])
            for share in host["shares"]
        ]
        for rack in data["racks"]
        for host in rack["nodes"]
    }


def test_old_new_evicted_and_waiting_pods_are_told_apart(report):
    data = report(
        node("a"),
        pod("stays", gpus=2, node="a", priority=20),
        *gang("victim", 2, gpus=3, node="a"),
        *gang("urgent", 2, gpus=3, priority=10),
        *gang("late", 2, gpus=8),
    )
    assert shares(data) == {
        "a": [("stays", "before", 2), ("urgent", "new", 6), ("victim", "evicted", 6)]
    }
    late = data["gangs"][0]
    assert (late["name"], late["pods"], late["gpus"]) == ("late", {"waiting": 2}, {"waiting": 16})
    [wait] = late["waits"]
    assert (wait["reason"], wait["pods"]) == ("Unschedulable", 2)
    assert "nvidia.com/gpu" in wait["message"]


def test_finished_pods_are_left_out_and_terminating_ones_are_not(report):
    done = pod("done", gpus=1, node="a") | {"status": {"phase": "Succeeded"}}
    leaving = pod("leaving", gpus=1, node="a")
    leaving["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    assert shares(report(node("a"), done, leaving)) == {"a": [("leaving", "terminating", 1)]}


def test_a_tree_is_one_gang_and_so_are_the_bystanders(report):
    child = {"parentCompositePodGroupName": "tree"}
    data = report(
        node("a"),
        *(pod(name, node="a", namespace=name) for name in ("dns", "logs")),
        composite("tree", 2),
        *gang("left", 1, gpus=1, group_spec=child),
        *gang("right", 1, gpus=2, group_spec=child),
    )
    assert shares(data) == {"a": [("Other pods", "before", 0), ("tree", "new", 3)]}


def test_gpus_of_other_makers_count_but_their_memory_does_not(report):
    host = node("a", gpus=0)
    host["status"]["allocatable"] |= {"amd.com/gpu": "4", "volcano.sh/gpu-memory": "80000"}
    assert report(host)["racks"][0]["nodes"][0]["gpus"] == 4


@pytest.mark.parametrize(
    ("labels", "asked", "expected"),
    [
        (["block", RACK], ["block"], "block"),
        (["block", "row"], ["block", "row"], "row"),
        (["zone", RACK], ["kubernetes.io/hostname", "absent"], RACK),
        (["track", "topology.kubernetes.io/zone"], [], "topology.kubernetes.io/zone"),
        (["track"], [], None),
    ],
)
def test_the_label_that_makes_racks(report, labels, asked, expected):
    nodes = [node(n, labels={key: "x" if key == "block" else n for key in labels}) for n in "ab"]
    gangs = [
        each for n, key in enumerate(asked) for each in gang(f"g{n}", 1, group_spec=in_one(key))
    ]
    assert report(*nodes, *gangs)["rackKey"] == expected


def test_racks_are_in_natural_order_with_unlabelled_nodes_last(report):
    data = report(node("a"), node("b", labels={RACK: "r10"}), node("c", labels={RACK: "r2"}))
    assert [rack["name"] for rack in data["racks"]] == ["r2", "r10", None]
