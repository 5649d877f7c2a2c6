"""What each accelerator is doing: the one account that metrics, pages and commands share."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gangline.engine.cache.cache import Cache
from gangline.engine.framework.devices import device_amounts, device_counts
from gangline.engine.framework.registry import Plugins
from gangline.model.nodes import NOT_READY_TAINTS
from gangline.model.pods import Pod
from gangline.model.queues import DEVICE_CLASS_PREFIX
from gangline.plugin import Bools, Cluster, DeviceCount, Floats, Ints, Nodes

STATES = ("allocated", "nominated", "held", "unavailable", "stranded", "idle")

# Whole devices only: names such as `gpu-memory` count something else.
_GPU = re.compile(r".+/(gpu|tpu|neuron|gaudi|Ascend[^/]*|mig-.+)")
_GPU_CLASS = re.compile(re.escape(DEVICE_CLASS_PREFIX) + r"(.+[.-])?(gpu|tpu|neuron|gaudi|mig)\b.*")
# A node with less than this left strands its free accelerators.
_SMALLEST_POD = {"cpu": 1000, "memory": 2**30, "pods": 1}


@dataclass(frozen=True, slots=True)
class AcceleratorUse:
    """Whole devices by node row. The six states add up to `total` on each node."""

    resource: str
    total: Ints
    allocated: Ints
    """Pods have them, or a part of them. That includes pods that are leaving."""
    nominated: Ints
    """Free, and kept for a preemptor or a move."""
    held: Ints
    """Free, and kept by a hold."""
    unavailable: Ints
    """Free, on a node that is not ready, unreachable or cordoned, even if they are kept."""
    stranded: Ints
    """Free, on a node that has less than 1 CPU, less than 1 GiB or no pod slot left."""
    idle: Ints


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


def accelerator_use(cache: Cache, plugins: Plugins) -> list[AcceleratorUse]:
    """Sorted by resource. Devices of DRA that are no accelerators, such as NICs, are left out."""
    cluster, reservations = cache.cluster, cache.reservations
    devices = (x for x in device_counts(plugins.device_counts, cluster) if is_gpu(x.resource))
    counts = [each for each in accelerators(cluster, devices) if each.total.any()]
    if not counts:
        return []
    resources, nodes = [each.resource for each in counts], cluster.nodes
    nominees = cache.seated(reservations.nominations.values())
    holders = cache.seated(reservations.holds.values())
    for_nominees = _wanted(nominees.values(), resources, plugins, nodes)
    for_holders = _wanted(
        (seat for key, seat in holders.items() if key not in nominees), resources, plugins, nodes
    )
    down = out_of_service(nodes)
    full = np.any([cluster.free(name) < least for name, least in _SMALLEST_POD.items()], axis=0)

    found = []
    for each in counts:
        unavailable = each.free * down
        nominated = np.minimum(each.free - unavailable, for_nominees[each.resource])
        held = np.minimum(each.free - unavailable - nominated, for_holders[each.resource])
        rest = each.free - unavailable - nominated - held
        found.append(
            AcceleratorUse(
                each.resource,
                each.total,
                allocated=each.total - each.free,
                nominated=nominated,
                held=held,
                unavailable=unavailable,
                stranded=rest * full,
                idle=rest * ~full,
            )
        )
    return found


def out_of_service(nodes: Nodes) -> Bools:
    down = (tainted for taint, tainted in nodes.taints.items() if taint.key in NOT_READY_TAINTS)
    found: Bools = np.logical_or.reduce([~nodes.present, nodes.cordoned, *down])
    return found


def _wanted(
    seats: Iterable[tuple[Pod, int]], resources: Sequence[str], plugins: Plugins, nodes: Nodes
) -> dict[str, Ints]:
    """The whole devices that these pods would take on each node."""
    wanted: dict[str, Floats] = {name: np.zeros(nodes.size) for name in resources}
    per_unit: dict[str, Mapping[str, float]] = {}
    claims: dict[str, int] = {}
    for pod, row in seats:
        claims |= {f"{pod.namespace}/{each.claim}": row for each in pod.claims}
        for name, units in pod.shape.requests:
            if name not in per_unit:
                served = device_amounts(plugins.request_devices, name, resources, nodes)
                per_unit[name] = {name: 1} if name in wanted else served
            for resource, amount in per_unit[name].items():
                wanted[resource][row] += units * amount
    for claim, row in claims.items():
        amounts = device_amounts(plugins.claim_devices, claim, resources, nodes)
        for resource in amounts.keys() & wanted.keys():
            wanted[resource][row] += amounts[resource]
    # Shares of a device that add up to a whole one may be a rounding error above it.
    return {name: np.ceil(each - 1e-6).astype(np.int64) for name, each in wanted.items()}
