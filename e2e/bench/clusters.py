"""The nodes and pods that several benchmarks share."""

from e2e.bench.contenders import SCHEDULER_NAME
from gangline import testing

HOST_LABEL = "kubernetes.io/hostname"
RACK_LABEL = "example.com/rack"
ZONE_LABEL = "topology.kubernetes.io/zone"
RACK_SIZE = 16
ZONES = 4


def scaled(count, scale):
    return max(1, round(count * scale))


def node_name(number):
    return f"node-{number:05}"


def racked_nodes(count, rack_size=RACK_SIZE):
    for number in range(count):
        rack = number // rack_size
        labels = {RACK_LABEL: f"rack-{rack:04}", ZONE_LABEL: f"zone-{rack % ZONES}"}
        yield testing.node(node_name(number), labels=labels)


def pod(name, **settings):
    return testing.pod(name, scheduler=SCHEDULER_NAME, **settings)


def gang(name, size, **settings):
    return testing.gang(name, size, scheduler=SCHEDULER_NAME, **settings)


def members_of(name):
    return {"matchLabels": {"gangline.dev/pod-group": name}}


def one_per(topology_key, name):
    """The affinity that keeps a gang's members apart."""
    term = {"topologyKey": topology_key, "labelSelector": members_of(name)}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def rack_bound():
    return {"schedulingConstraints": {"topology": [{"key": RACK_LABEL}]}}


def unbound_pods(manifests):
    return [each for each in manifests if each["kind"] == "Pod" and "nodeName" not in each["spec"]]
