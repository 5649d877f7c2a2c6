"""Who may evict whom. Preemption, holds, nominations, queueing hints and `explain` all ask here.

To add a rule, give `VictimTraits` a field for what it must know about the victim, and `VictimScope`
one for what it must know about the preemptor. Then test them in `VictimScope.covers`.

The `preempt` hook chooses among the victims in a scope, and can only narrow it.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from gangline.engine.precedence.priority import EffectivePriority
from gangline.model.pods import Pod
from gangline.plugin import Bools, Ints

MAX_QUEUE_DEPTH = 8
BORROWS_FULLY = 2**MAX_QUEUE_DEPTH - 1
CRITICAL_PRIORITY = 2_000_000_000
NO_OWN_QUEUE = -1
"""The priority of a scope with this queue reaches only the work that is in none."""


def is_evictable(pod: Pod) -> bool:
    """Whether anyone at all may evict it. A DaemonSet's or a mirror pod would come right back."""
    return not pod.part_of_node


class VictimTraits(NamedTuple):
    """What a scope looks at, in a running pod or in a group that is about to run."""

    priority: int
    evictable: bool
    queue: int = 0
    borrows: int = 0
    """A bit for each depth of its queue's path at which no guarantee covers it."""
    young: bool = False
    """Whether it has yet to have its queue's minimum runtime."""
    movable: bool = False
    """Whether it has consented to being moved."""

    @classmethod
    def of(cls, pods: Sequence[Pod], priority: int) -> Self:
        return cls(priority, all(map(is_evictable, pods)))

    def while_nominated(self, priority: EffectivePriority) -> Self:
        """Pods that have not started lose no work, so only the priority that won room keeps it."""
        return self._replace(priority=priority.as_preemptor, evictable=True, young=False)


# A column of text needs the type `object`, or numpy would cut the text off.
TRAIT_COLUMNS = np.dtype(
    [
        (name, x if x in (int, float, bool) else object)
        for name, x in VictimTraits.__annotations__.items()
    ],
    align=True,
)


def differ_as_victims(old: Pod, new: Pod) -> bool:
    # What a disruption budget allows depends on which of its pods are ready.
    before, after = (VictimTraits.of([pod], pod.priority) for pod in (old, new))
    return before != after or old.ready != new.ready


class ShareBudget(NamedTuple):
    """How much of one quota key the victims in some queues may have together."""

    queues: tuple[int, ...]
    key: int
    allowed: int


class VictimScope(Struct, frozen=True, cache_hash=True):
    """The pods that one group may evict. Groups with equal scopes share their queueing hints."""

    below: float
    queue: int = 0
    critical: bool = False
    """Whether its priority reaches into every queue."""
    reclaims: bytes = b""
    """By a victim's queue: the bit of `borrows` by which our guarantee reclaims from it."""
    shares: bytes = b""
    """The same for the queues that borrow more than their fair share. `budgets` say how much."""
    budgets: tuple[ShareBudget, ...] = ()
    reclaims_below: float = math.inf
    shares_up_to: float = math.inf
    insists: bool = False
    """Whether it has waited so long that a borrower's own protections no longer count."""
    moves: bool = False
    """Whether it reaches just the movable pods, of any queue, and up to `reclaims_below`."""

    @classmethod
    def of(cls, priority: EffectivePriority) -> Self:
        return cls(priority.as_preemptor)

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)

    @property
    def crosses_queues(self) -> bool:
        return bool(self.reclaims or self.shares)

    @property
    def without_shares(self) -> Self:
        """What it can count on. A fair share changes with every pod that comes or goes."""
        return self.but(shares=b"", budgets=()) if self.shares else self

    @property
    def by_priority(self) -> "VictimScope":
        return VictimScope(self.below, self.queue, self.critical) if self.crosses_queues else self

    def covers(self, victim: VictimTraits) -> bool:
        # `mask` passes an array for each trait, so tests are joined with & and |.
        if self.moves:
            return victim.movable & victim.evictable & (victim.priority < self.reclaims_below)
        within_reach = (victim.queue == self.queue) | (victim.queue == 0) | self.critical
        if not self.queue:
            within_reach = within_reach | (victim.borrows == BORROWS_FULLY)
        outranked = (victim.priority < self.below) & victim.evictable & within_reach
        return outranked | self._takes_back(victim) if self.crosses_queues else outranked

    def mask(self, traits: NDArray[np.void]) -> Bools:
        """`covers` for each row of an array of `TRAIT_COLUMNS`."""
        return np.asarray(self.covers(VictimTraits._make(traits[x] for x in VictimTraits._fields)))

    def _takes_back(self, victim: VictimTraits) -> Any:
        bits = _look_up(self.reclaims, victim.queue)
        if self.shares:
            bits = bits | _look_up(self.shares, victim.queue) * (
                victim.priority <= self.shares_up_to
            )
        # A plugin that is not shown higher priorities is not shown DaemonSets' pods either.
        overrides = self.insists and self.reclaims_below == math.inf
        return (
            (bits & victim.borrows != 0)
            & (victim.young ^ True)
            & (victim.priority < self.reclaims_below)
            & (victim.evictable | overrides)
        )


def _look_up(table: bytes, queue: int | Ints) -> Any:
    """A table ends with a 0, which stands for all the queues beyond it."""
    if isinstance(queue, int) or not table:
        return table[min(queue, len(table) - 1)] if table else 0
    return np.frombuffer(table, np.uint8).take(queue, mode="clip")


NOBODY = VictimScope(-math.inf)
