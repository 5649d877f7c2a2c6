"""The sandbox's nodes, and the teams that share them.

Blocks a and b are those of config/samples/cluster.yaml. They are guaranteed to the namespace
`default`, so a sample takes them back from whichever team borrows them. The teams own block c.
"""

from pathlib import Path

import yaml

from gangline.testing import GPU, node, pod, priority_class, queue

SAMPLES = Path(__file__).parents[2] / "config" / "samples"
BLOCK, RACK, MODEL = "example.com/block", "example.com/rack", "example.com/gpu-model"
GUARANTEES = {"language": 32, "robotics": 8, "search": 8}
CORDONED, STRANDED = "c2-3", "c2-2"
PATIENT = "patient"
"""The priority class of work that evicts nobody, and so must wait and hold room."""


def nodes():
    shared = yaml.safe_load((SAMPLES / "cluster.yaml").read_text())["items"]
    for each in shared:
        yield node(each["metadata"]["name"], labels=each["metadata"]["labels"] | {MODEL: "a100"})
    for rack in ("c1", "c2"):
        for name in (f"{rack}-{number}" for number in range(4)):
            labels = {BLOCK: "c", RACK: rack, MODEL: "h100"}
            yield node(name, labels=labels, unschedulable=name == CORDONED)


def queues():
    def quotas(model, guarantee):
        return [{"resource": GPU, "nodeSelector": {MODEL: model}, "guarantee": guarantee}]

    research = GUARANTEES["language"] + GUARANTEES["robotics"]
    yield queue("default", quotas=quotas("a100", 104))
    yield queue("research", namespaces=[], quotas=quotas("h100", research))
    for team, guarantee in GUARANTEES.items():
        parent = {} if team == "search" else {"parent": "research"}
        yield {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": team}}
        yield queue(team, quotas=quotas("h100", guarantee), **parent)


def manifests():
    # It takes all of its node's CPU, which strands the other six GPUs.
    indexer = pod("indexer", namespace="search", node=STRANDED, cpu="96", gpus=2)
    return [*nodes(), *queues(), priority_class(PATIENT, 0, preemptionPolicy="Never"), indexer]


def device_sample(api):
    """The cluster of config/samples/devices, in a form that this server takes."""
    *rest, counters, devices = yaml.safe_load_all((SAMPLES / "devices/cluster.yaml").read_text())
    if api.transport.request("GET", "/version")["minor"] != "34":
        return [*rest, counters, devices]
    # Kubernetes 1.34 wants counters in the slice of their devices. Later releases want them apart.
    devices["spec"]["sharedCounters"] = counters["spec"]["sharedCounters"]
    devices["spec"]["pool"]["resourceSliceCount"] = 1
    return [*rest, devices]
