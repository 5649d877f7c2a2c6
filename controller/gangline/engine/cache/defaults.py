"""Gives a gang the cluster's defaults for what it does not state itself."""

import math

from msgspec.structs import replace

from gangline.config import GangDefaults
from gangline.model.groups import TOPOLOGY, Group, TopologyLevel

_NONE = GangDefaults()


def with_defaults(group: Group, defaults: GangDefaults) -> Group:
    """Only the root of a tree gets them. An empty topology annotation opts out of that one."""
    if defaults == _NONE or group.minimum is None:
        return group
    if group.dissolved or group.parent or group.made_for:
        return group
    levels = tuple(TopologyLevel(x.key, x.mode == "Required") for x in defaults.topology)
    whole = defaults.disruption_mode == "PodGroup" and not group.states_disruption_mode
    after = defaults.release_degraded_after_seconds
    return replace(
        group,
        topology=group.topology or (() if TOPOLOGY in group.annotations else levels),
        evicted_whole=group.evicted_whole or whole,
        release_after=math.inf if after is None else after,
    )
