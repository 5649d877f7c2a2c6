"""Finds out whether a group belongs in the scheduling queue, and with what it competes there."""

import math

from gangline.engine.cache.cache import Cache
from gangline.engine.cache.membership import membership_of
from gangline.engine.framework.calls import PluginError
from gangline.engine.framework.registry import Plugins
from gangline.engine.precedence.order import QueuedGroup
from gangline.engine.precedence.victim_scope import VictimScope, VictimTraits
from gangline.engine.sharing.sharing import Sharing
from gangline.model.groups import Group, GroupKey
from gangline.model.kinds import POD_GROUP
from gangline.plugin import Queued
from gangline.telemetry.logs import get_logger

_CPU = frozenset(["cpu"])

_log = get_logger(__name__)


def queued_group_for(
    key: GroupKey, cache: Cache, plugins: Plugins, sharing: Sharing
) -> QueuedGroup | None:
    """Returns None unless this is the root of a tree with a pod that waits for us."""
    groups = cache.groups
    lineage = groups.lineage(key)
    if lineage.root != key:
        return None
    members = [pod for pod in groups.members_under(key) if pod.live]
    waiting = [pod for pod in members if not pod.node and pod.key not in cache.assumed]
    # A lone pod with a gate needs no status from us. A group with gated members does.
    if not waiting or not any(cache.owns(pod) and not (key.lone and pod.gated) for pod in waiting):
        return None
    group = groups.get(key)
    broken = optional = False
    if group and len(waiting) < len(members) and not lineage.problem:
        membership = membership_of(group, cache.cluster)
        # The pods on nodes may all be of an earlier run.
        broken = not membership.started and any(each.placed for each in membership.walk())
        optional = membership.started and group.minimum is not None
    priority = cache.priorities.effective(key, members)
    since, owner = min([pod.created for pod in waiting]), groups.owners.top_of(waiting[0])
    queued = Queued(
        group or Group(key=key, kind=POD_GROUP, uid="", created=math.inf),
        priority.as_preemptor,
        min(since, owner.queued_since) if owner else since,
        min([cache.arrivals[pod.key] for pod in waiting]),
        broken,
        optional,
    )
    shapes = {pod.shape for pod in waiting}
    extended = frozenset(name for shape in shapes for name, _ in shape.requests if "/" in name)
    plain = QueuedGroup(
        key,
        _order(queued, plugins),
        priority,
        VictimTraits.of(waiting, priority.as_victim),
        VictimScope.of(priority),
        since=since,
        time_limit=max([pod.time_limit for pod in waiting]),
        broken=broken,
        optional=optional,
        contends=extended or _CPU,
        shapes=shapes,
        request=sharing.request_for(key, priority.as_preemptor),
    )
    return sharing.current(plain)


def _order(queued: Queued, plugins: Plugins) -> tuple[float, ...]:
    for call in plugins.queue_key:
        try:
            if (order := call.one(tuple, queued)) is not None:
                if not all(isinstance(part, int | float) for part in order):
                    raise call.error("returned a key that is not all numbers")
                return order
        except PluginError as error:
            _log.exception("A plugin failed", group=str(queued.group.key), error=str(error))
    return (-queued.priority, queued.arrival)
