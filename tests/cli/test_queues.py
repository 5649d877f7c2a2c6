"""Queues in the commands, with the samples of docs/sharing.md."""

import json
from pathlib import Path

import pytest

from gangline.testing import GPU, node, pod, queue

SAMPLES = sorted((Path(__file__).parents[2] / "config/samples/teams").glob("*.yaml"))
HISTORY = """name,submit_seconds,duration_seconds,pods,gpus_per_pod,queue
sweep,0,1000,1,8,{}
training,100,100,1,8,b
"""


def saved(*manifests):
    Path("in.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests}))
    return "in.json"


def test_the_samples_give_each_team_its_guarantee(gangline):
    nodes = saved(*(node(f"n{number}") for number in range(3)))
    lines = gangline("simulate", nodes, *map(str, SAMPLES)).out.splitlines()
    assert [line.split() for line in lines[-2:]] == [
        ["speech", GPU, "16", "16", "0", "20", "0"],
        ["vision", GPU, "8", "8", "0", "-", "24"],
    ]


def test_the_tree_shows_use_and_faults(gangline):
    tree = queue("top", gpus=8, namespaces=[]), queue("a", gpus=2, parent="top")
    pods = pod("p", gpus=6, node="n", namespace="a"), pod("q", gpus=4, namespace="a")
    file = saved(node("n"), *tree, queue("b", parent="gone"), *pods)
    out = gangline("queues", "-f", file).out
    assert ["a", GPU, "2", "6", "4", "-", "4"] in [line.split()[:7] for line in out.splitlines()]
    assert "\n  a " in out and "gone" in out
    listed = {
        x["name"]: x for x in json.loads(gangline("queues", "-f", file, "-ojson").out)["queues"]
    }
    assert (listed["top"]["quotas"][0]["borrowed"], listed["a"]["waiting_groups"]) == (0, 1)


def test_explain_names_the_limit(gangline):
    file = saved(node("n"), queue("default", limit=2), pod("p", gpus=4))
    assert "limit of 2" in gangline("explain", "pod/p", "-f", file).out


@pytest.mark.parametrize("written", ["a", "A", " a "])
def test_a_replay_reclaims(gangline, written):
    cluster = saved(node("n"), queue("a"), queue("b", gpus=8))
    history = HISTORY.format(written).encode()
    result = gangline("replay", "-", "--cluster", cluster, "-ojson", stdin=history)
    teams = {x["name"]: x for x in json.loads(result.out)["queues"]}
    assert (teams["a"]["preemptions"], teams["b"]["mean_delay_seconds"]) == (1, 0)
    assert teams["a"]["lost_gpu_hours"] == pytest.approx(800 / 3600, abs=0.01)


def test_a_replay_names_a_queue_that_is_missing(gangline):
    cluster = saved(node("n"), queue("vision"), queue("b"))
    result = gangline("replay", "-", "--cluster", cluster, stdin=HISTORY.format("visoin").encode())
    assert result.status == 2
    assert "'visoin'" in result.err and "vision" in result.err
