from pathlib import Path

import pytest

from gangline.config import Config
from gangline.documents import Document, read_documents
from gangline.errors import InputError
from gangline.model.nodes import NOMINATED_TAINT
from gangline.simulation.replay.cluster import build_cluster, unusable_gpus
from gangline.simulation.replay.driver import replay
from gangline.simulation.replay.job import Job, Part
from gangline.simulation.replay.summary import summarise
from gangline.testing import gang, node, pod, queue
from tests.simulation.test_replay import cluster, run, starts

PRODUCT = "nvidia.com/gpu.product"
MODELS = ["NVIDIA-A100-SXM4-80GB", "NVIDIA-A100-PCIE-40GB", "NVIDIA-A10", "NVIDIA-GeForce-RTX-3090"]
MIXED = [node(f"n{at}", gpus=1, labels={PRODUCT: model}) for at, model in enumerate(MODELS)]
RACKS = [node(f"n{at}", labels={"example.com/rack": rack}) for at, rack in enumerate("abb")]


@pytest.mark.parametrize(
    ("model", "nodes"),
    [
        ("NVIDIA-A100-SXM4-80GB", 1),
        ("a100", 2),
        ("nvidia_a100", 2),
        ("A100 80G", 1),
        ("a10", 1),
        ("rtx3090", 1),
        ("a100|a10|h100", 3),
        ("any", 4),
        ("a1", 0),
        ("h100", 0),
    ],
)
def test_a_job_keeps_to_its_model(model, nodes):
    summary = run([Job("", 0, 10, 1, 1, gpu_model=model)] * 4, nodes=0, manifests=MIXED)
    assert starts(summary).count(0) == nodes
    assert any("4 jobs cannot start" in note for note in summary.notes) == (nodes == 0)


def test_nodes_without_labels_take_any_job_and_say_so():
    summary = run([Job("", 0, 1, 2, 8, gpu_model="a100", topology="rack")], nodes=2)
    assert starts(summary) == [0]
    assert ["gnored" in note for note in summary.notes] == [True, True]


@pytest.mark.parametrize(("label", "start"), [("none", 0), ("chip", 0), (PRODUCT, None)])
def test_the_model_label_can_be_chosen(label, start):
    simulator = cluster(0, [node("n", labels={PRODUCT: "H100", "chip": "a100"})])
    replayed = replay(simulator, [Job("", 0, 1, 1, 1, gpu_model="a100")], model_label=label)
    assert starts(summarise(replayed)) == [start]


def test_a_model_label_that_no_node_has():
    with pytest.raises(InputError, match=f"Did you mean '{PRODUCT}'"):
        replay(cluster(0, MIXED), [Job("", 0, 1, 1, 1)], model_label="nvidia.com/product")


def test_a_gang_of_unlike_pods_starts_whole():
    gang = Job("", 1, 10, 2, 1, gpu_model="a100", other_parts=(Part(1, 1, "a10"),))
    summary = run([Job("", 0, 50, 1, 1, gpu_model="a10"), gang], nodes=0, manifests=MIXED)
    assert [(job.gpus, job.start_seconds) for job in summary.jobs] == [(1, 0), (3, 50)]


@pytest.mark.parametrize(
    ("pods", "level", "start"),
    [
        (2, {"topology": "Rack"}, 0),
        (3, {"topology": "example.com/rack"}, None),
        (3, {"preferred_topology": "rack"}, 0),
        (2, {"topology": "node"}, None),
        (1, {"topology": "rakc"}, None),
        (3, {"preferred_topology": "rakc"}, 0),
    ],
)
def test_topology(pods, level, start):
    summary = run([Job("", 0, 10, pods, 8, **level)], nodes=0, manifests=RACKS)
    assert starts(summary) == [start]
    assert bool(summary.notes) == ("rakc" in level.values())


def test_a_preferred_level_is_kept_if_it_can_be():
    jobs = [Job("", 0, 10, 2, 8, preferred_topology="rack"), Job("", 1, 1, 1, 8, gpu_model="x")]
    racks = [
        node(f"n{at}", labels={"rack": rack, "model": "x" if rack == "a" else "y"})
        for at, rack in enumerate("abb")
    ]
    assert starts(run(jobs, nodes=0, manifests=racks)) == [0, 1]


def test_an_ambiguous_level_is_refused():
    both = [node("n", labels={"a.com/rack": "1", "b.com/rack": "1"})]
    with pytest.raises(InputError, match=r"could be a\.com/rack or b\.com/rack"):
        run([Job("", 0, 1, 1, 1, topology="rack")], nodes=0, manifests=both)


def test_only_the_nodes_keep_their_daemons_and_the_queues():
    daemon = pod("daemon", gpus=1, node="n")
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": "d"}
    daemon["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    waiting = gang("waiting", 2, gpus=4)
    waiting[-1]["status"] = {"nominatedNodeName": "n"}
    taint = {"key": NOMINATED_TAINT, "value": "other", "effect": "NoSchedule"}
    manifests = [node("n", taints=[taint]), node("shut", unschedulable=True), queue("a", gpus=3)]
    manifests += [daemon, pod("running", gpus=4, node="n"), *waiting]
    simulator = build_cluster(Config(), [], [Document("", x) for x in manifests], nodes_only=True)
    assert unusable_gpus(simulator.scheduler) == [
        "No job can use the 8 GPUs of cordoned or tainted nodes: shut."
    ]
    summary = summarise(replay(simulator, [Job("", 0, 1, 1, n, queue="a") for n in (7, 8)]))
    assert (starts(summary), summary.queues[0].guarantee) == ([0, None], 3)


@pytest.mark.parametrize(("nodes_only", "start"), [(False, None), (True, 0)])
def test_a_snapshot_with_and_without_its_work(nodes_only, start):
    snapshot = read_documents([str(Path(__file__).parents[1] / "stored/0.1/snapshot.yaml")])
    simulator = build_cluster(Config(), [], snapshot, nodes_only)
    assert starts(summarise(replay(simulator, [Job("", 0, 1, 2, 8)]))) == [start]


@pytest.mark.parametrize("nodes_only", [False, True])
def test_gpus_that_a_dra_driver_serves(nodes_only):
    sample = Path(__file__).parents[2] / "config/samples/devices/cluster.yaml"
    simulator = build_cluster(Config(), [], read_documents([str(sample)]), nodes_only)
    summary = summarise(replay(simulator, [Job("", 0, 10, 1, 1)] * 5))
    assert (summary.gpus, starts(summary)) == (2, [0, 0, 10, 10, 20])
