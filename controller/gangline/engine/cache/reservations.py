"""Bounds that is promised to waiting pods: nominations after preemption, and holds."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from gangline.config import HoldConfig
from gangline.engine.precedence.priority import EffectivePriority
from gangline.model.groups import GroupKey
from gangline.model.pods import Pod


@dataclass(frozen=True, slots=True)
class QueuedGroup:
    """A queued group, as far as others' claims are concerned."""

    key: GroupKey
    order: tuple[float, ...]
    standing: EffectivePriority = field(default_factory=EffectivePriority)
    since: float = math.inf
    time_limit: float = math.inf
    """The longest that any of its waiting pods can stay on a node."""
    broken: bool = False
    """It has started, and lost members that it needs."""
    evictable: bool = True
    urgent: bool = False
    """It is half-started, and goes first. That grants it nothing else: tenants can forge it."""
    contends: frozenset[str] = frozenset()
    """The extended resources that it asks for, or else CPU."""


@dataclass(slots=True, eq=False)
class Hold:
    holder: QueuedGroup
    seats: dict[str, str]
    """A node for each member, by pod key."""
    since: float
    until: float
    """The last declared deadline of the pods that it waits for, or minus infinity."""
    evicts_below: float
    """Pods of a lower priority cannot delay it."""
    shortfall: float
    progress_at: float

    @property
    def nodes(self) -> set[str]:
        return set(self.seats.values())

    @property
    def terms(self) -> object:
        """All that decides whom it binds."""
        return self.holder.key, self.holder.order, self.evicts_below, self.until

    def binds(self, other: QueuedGroup, now: float) -> bool:
        return (
            self.holder.order < other.order
            and (other.standing.as_victim >= self.evicts_below or not other.evictable)
            and now + other.time_limit >= self.until
            and self.holder.key != other.key
        )


class Claims:
    def __init__(self, config: HoldConfig) -> None:
        self.nominations: dict[str, tuple[str, int]] = {}
        """The node and the priority of each nominated pod, whichever scheduler's it is."""
        self.holds: dict[GroupKey, Hold] = {}
        self.version = 0
        """Counts the changes to the holds."""
        self._config = config

    def holds_against(self, queued: QueuedGroup, now: float) -> tuple[Hold, ...]:
        return tuple([hold for hold in self.holds.values() if hold.binds(queued, now)])

    def seats_against(
        self, queued: QueuedGroup, own: Collection[str], now: float
    ) -> dict[str, str]:
        """The pods that this group must take to be on their nodes already."""
        seats: dict[str, str] = {}
        for hold in self.holds_against(queued, now):
            seats |= hold.seats
        for key, (node, priority) in self.nominations.items():
            if priority >= queued.standing.priority:
                seats[key] = node
        return {key: node for key, node in seats.items() if key not in own}

    def withdraw(self, pods: Iterable[Pod]) -> bool:
        """End these pods' nominations. Returns whether there were any."""
        return bool([pod for pod in pods if self.nominations.pop(pod.key, None)])

    def has_share_for(self, queued: QueuedGroup, cluster_nodes: int) -> bool:
        """Whether a hold of one node would be granted."""
        trial = Hold(queued, {"": ""}, 0, 0, 0, 0, 0)
        return trial in self._granted([*self._others(queued), trial], cluster_nodes)

    def grant(self, hold: Hold, cluster_nodes: int) -> list[GroupKey]:
        """Returns the groups that have no hold after this, which may include this one's."""
        wanted = [*self._others(hold.holder), hold]
        granted = self._granted(wanted, cluster_nodes)
        if hold not in granted:
            return [hold.holder.key]
        self.holds[hold.holder.key] = hold
        self.version += 1
        return [each.holder.key for each in wanted if each not in granted]

    def end_hold(self, key: GroupKey) -> bool:
        """Returns whether the group had one."""
        had = self.holds.pop(key, None) is not None
        self.version += had
        return had

    def _others(self, queued: QueuedGroup) -> list[Hold]:
        return [hold for key, hold in self.holds.items() if key != queued.key]

    def _granted(self, wanted: list[Hold], cluster_nodes: int) -> list[Hold]:
        """Namespaces take turns within a priority, each with its holds in the queue's order."""
        turns: dict[Hold, int] = {}
        taken: dict[str, int] = {}
        for hold in sorted(wanted, key=lambda each: each.holder.order):
            namespace = hold.holder.key.namespace
            turns[hold] = taken[namespace] = taken.get(namespace, 0) + 1
        limit = self._config.max_share * cluster_nodes
        granted: list[Hold] = []
        nodes: set[str] = set()
        for hold in sorted(turns, key=lambda each: (-each.holder.standing.priority, turns[each])):
            nodes |= hold.nodes
            if len(nodes) > limit and (granted or not (self._config.oversize_alone and limit)):
                break
            granted.append(hold)
        return granted
