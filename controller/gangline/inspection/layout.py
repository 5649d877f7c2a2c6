"""Guesses what people call a rack and a GPU in this cluster."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

from gangline.model.groups import Group
from gangline.model.queues import DEVICE_CLASS_PREFIX
from gangline.plugin import Cluster, DeviceCount, Nodes

HOSTNAME = "kubernetes.io/hostname"

# Whole devices only: names such as `gpu-memory` count something else.
_GPU = re.compile(r".+/(gpu|tpu|neuron|gaudi|mig-.+)")
_GPU_CLASS = re.compile(re.escape(DEVICE_CLASS_PREFIX) + r"(.+[.-])?(gpu|tpu|neuron|gaudi|mig)\b.*")
_USUAL_KEYS = (re.compile(r"(^|[/._-])rack([._-]?(id|name))?$"), re.compile(r"(^|[/._-])zone$"))


def rack_key(groups: Iterable[Group], nodes: Nodes) -> str | None:
    """The narrowest key that groups ask for, else a rack label, else a zone label."""
    carriers = label_carriers(nodes)
    asked = {level.key for group in groups for level in group.topology} - {HOSTNAME}
    if known := sorted(asked & carriers.keys()):
        return max(known, key=lambda key: len(nodes.label(key).values))
    for usual in _USUAL_KEYS:
        if found := sorted(key for key in carriers if usual.search(key.lower())):
            return max(found, key=carriers.__getitem__)
    return None


def label_carriers(nodes: Nodes) -> Counter[str]:
    """How many nodes have each label key."""
    return Counter(
        key for row in range(nodes.size) if (node := nodes.get(row)) for key in node.labels
    )


def is_gpu(resource: str) -> bool:
    return bool(_GPU.fullmatch(resource) or _GPU_CLASS.fullmatch(resource))


def accelerators(cluster: Cluster, devices: Iterable[DeviceCount]) -> list[DeviceCount]:
    """The GPUs that nodes advertise, together with these devices of DRA."""
    nodes, found = cluster.nodes, {each.resource: each for each in devices}
    for name in {*filter(is_gpu, nodes.resources), *found}:
        own, other = nodes.advertise(name), found.get(name)
        found[name] = DeviceCount(
            name,
            np.where(own, nodes.allocatable(name), other.total if other else 0),
            np.where(own, np.maximum(cluster.free(name), 0), other.free if other else 0),
        )
    return [found[name] for name in sorted(found)]
