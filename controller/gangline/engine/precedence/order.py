"""Who goes before whom. Every comparison of two waiting groups is made here."""

import math
from collections.abc import Collection

from msgspec import Struct

from gangline.engine.precedence.priority import EffectivePriority
from gangline.engine.precedence.quota_request import QuotaRequest
from gangline.engine.precedence.victim_scope import NOBODY, VictimScope, VictimTraits
from gangline.model.groups import GroupKey
from gangline.model.pods import Shape


class QueuedGroup(Struct, frozen=True, gc=False):
    """A waiting group, as far as its competition with others goes."""

    key: GroupKey
    order: tuple[float, ...]
    """The answer of the `queue_key` hook."""
    priority: EffectivePriority
    traits: VictimTraits
    scope: VictimScope = NOBODY
    """Whom it outranks, whether or not its `preemptionPolicy` lets it evict them."""
    since: float = math.inf
    time_limit: float = math.inf
    """The longest that any of its waiting pods can stay on a node."""
    broken: bool = False
    """Whether it has started, and has lost members that it needs."""
    optional: bool = False
    """Whether it has its minimum, and only further members wait."""
    urgent: bool = False
    """Whether it is half-started, and there is still time to repair it."""
    may_move: bool = False
    """Whether it is broken, and has opted in to being released."""
    contends: frozenset[str] = frozenset()
    """The extended resources that it asks for, or else CPU."""
    shapes: Collection[Shape] = ()
    request: QuotaRequest | None = None
    """None while there is no Queue, or it is in no valid one."""
    rank: tuple[float, ...] = ()
    """That of its request, when `Sharing.current` last set it, with its scope and traits."""


def position(group: QueuedGroup, *, for_cycle: bool = False) -> tuple[float, ...]:
    """Of two groups, the one with the lower position has the better right to room.

    A half-started gang gets its cycle before all others. It gains no right to room by that,
    because a tenant can forge the evidence.
    """
    return (not group.urgent, *group.order) if for_cycle else group.order


def precedes(first: QueuedGroup, second: QueuedGroup) -> bool:
    if first.traits.queue == second.traits.queue:
        return first.order < second.order
    if first.rank != second.rank:
        return first.rank < second.rank
    return among_queues(first) < among_queues(second)


def among_queues(group: QueuedGroup) -> tuple[tuple[float, ...], float, tuple[float, ...]]:
    """Priority counts within a queue. Between queues the rank does, and then the time."""
    return group.rank, group.since, group.order
