"""Keeps the queue in line with the groups that have pods waiting for us."""

import math
from collections.abc import Callable

from gangline.engine.cache.cache import Cache
from gangline.engine.cache.membership import membership_of
from gangline.engine.cache.reservations import QueuedGroup
from gangline.engine.framework.calls import PluginError
from gangline.engine.framework.registry import Plugins
from gangline.model.groups import Group, GroupKey
from gangline.model.kinds import POD_GROUP
from gangline.model.pods import Pod
from gangline.plugin import Queued
from gangline.telemetry.logs import get_logger

_CPU = frozenset(["cpu"])

_log = get_logger(__name__)


def queued_group_for(
    key: GroupKey, cache: Cache, plugins: Plugins, owns: Callable[[Pod], bool]
) -> QueuedGroup | None:
    """None unless this is the root of a tree with a pod that waits for us."""
    groups = cache.groups
    lineage = groups.lineage(key)
    if lineage.root != key:
        return None
    members = [pod for pod in groups.members_under(key) if pod.live]
    waiting = [pod for pod in members if not pod.node and pod.key not in cache.assumed]
    # A gated pod alone has nothing to be told. Its group has.
    if not waiting or not any(owns(pod) and not (key.lone and pod.gated) for pod in waiting):
        return None
    group = groups.get(key)
    broken = False
    if group and len(waiting) < len(members) and not lineage.problem:
        broken = not membership_of(group, groups, cache.cluster).started
    standing = cache.priorities.standing(key, members)
    facts = Queued(
        group or Group(key=key, kind=POD_GROUP, uid="", created=math.inf),
        standing.priority,
        min([pod.created for pod in waiting]),
        min([cache.arrivals[pod.key] for pod in waiting]),
        broken,
    )
    time_limit = max([pod.time_limit for pod in waiting])
    evictable = not any(pod.part_of_node for pod in waiting)
    order = _order(facts, plugins)
    shapes = {pod.shape for pod in waiting}
    extended = frozenset(name for shape in shapes for name, _ in shape.requests if "/" in name)
    return QueuedGroup(
        key,
        order,
        standing,
        facts.created,
        time_limit,
        broken,
        evictable,
        contends=extended or _CPU,
    )


def _order(facts: Queued, plugins: Plugins) -> tuple[float, ...]:
    for call in plugins.queue_key:
        try:
            if (order := call.one(tuple, facts)) is not None:
                if not all(isinstance(part, int | float) for part in order):
                    raise call.error("returned a key that is not all numbers")
                return order
        except PluginError as error:
            _log.exception("A plugin failed", group=str(facts.group.key), error=str(error))
    return (-facts.priority, facts.arrival)
