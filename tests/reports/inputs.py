"""Clusters and histories for the reports' tests, with and without a browser."""

import json
import random
import re

from gangline.config import Config
from gangline.documents import read_documents
from gangline.reports.placements import simulation_page
from gangline.reports.timeline import replay_page
from gangline.simulation.replay.cluster import build_cluster
from gangline.simulation.replay.driver import replay
from gangline.simulation.replay.objects import uniform_nodes
from gangline.simulation.replay.summary import summarise
from gangline.simulation.simulator import Simulator, simulate
from gangline.testing import gang, node, pod, pod_group

MARKUP = """</script><!--<script>"'&amp;<img src=x onerror="document.title='run'">{data}"""
RACK = "example.com/rack"


def in_one(key):
    return {"schedulingConstraints": {"topology": [{"key": key}]}}


def simulated(folder, manifests):
    file = folder / "input.json"
    file.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests}))
    simulator, before = Simulator(Config()), {}
    store = simulator.scheduler.view
    outcome = simulate(simulator, read_documents([str(file)]), 0, lambda: before.update(store.pods))
    return simulation_page(store, before, outcome)


def replayed(jobs, nodes=2):
    result = replay(build_cluster(Config(), uniform_nodes(nodes, 8), []), jobs)
    return replay_page(result, summarise(result))


def data_of(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page)[1])


def marked_up_cluster():
    return [
        node(MARKUP, labels={RACK: MARKUP}, taints=[{"key": MARKUP, "effect": "PreferNoSchedule"}]),
        pod(MARKUP, gpus=8),
        pod("orphan", group=MARKUP),
    ]


def large_cluster(nodes=5000):
    """Racks of 32, mostly in use, with a gang that must evict, some that fit and one that waits."""
    chance = random.Random(0)
    manifests = [node(f"node-{n}", labels={RACK: f"rack-{n // 32}"}) for n in range(nodes)]
    at = 0
    while at < nodes:
        size, gpus = min(chance.choice([1, 2, 4, 8, 16]), nodes - at), chance.choice([2, 4, 8, 8])
        if chance.random() < 0.8 or at % 32 < size:
            name = f"running-{at}"
            manifests.append(pod_group(name, size))
            for n in range(at, at + size):
                manifests.append(pod(f"{name}-{n}", group=name, gpus=gpus, node=f"node-{n}"))
        at += size
    manifests += gang("urgent", 32, gpus=8, priority=10, group_spec=in_one(RACK))
    manifests += gang("too-wide", 33, gpus=8, group_spec=in_one(RACK))
    for n in range(30):
        manifests += gang(f"new-{n}", chance.choice([4, 8, 32]), gpus=chance.choice([4, 8]))
    return manifests
