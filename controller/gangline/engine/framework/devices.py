"""Asks plugins how many devices something stands for. A plugin that fails has none to tell of."""

import math
from collections.abc import Collection

from gangline.engine.framework.calls import HookCall, PluginError
from gangline.plugin import Cluster, DeviceCount, Nodes
from gangline.telemetry.logs import get_logger

_log = get_logger(__name__)


def device_amounts(
    calls: list[HookCall], about: str, resources: Collection[str], nodes: Nodes
) -> dict[str, float]:
    """The first answer of `claim_devices` or `request_devices`, without its zeros."""
    for call in calls:
        try:
            if counts := call.one(dict, about, resources, nodes):
                return {name: each for name, each in counts.items() if 0 < each < math.inf}
        except (PluginError, TypeError) as error:
            _log.exception("A plugin failed", error=str(error))
    return {}


def device_counts(calls: list[HookCall], cluster: Cluster) -> list[DeviceCount]:
    found: list[DeviceCount] = []
    for call in calls:
        try:
            counts = call.many((DeviceCount,), cluster)
            for array in (array for each in counts for array in (each.total, each.free)):
                call.check_array(array, "i", cluster.nodes.size)
        except PluginError as error:
            _log.exception("A plugin failed", error=str(error))
        else:
            found += counts
    return found
