"""Who may evict whom. Preemption, holds, nominations, queueing hints and `explain` all ask here.

To add a rule, give `VictimTraits` a field for what it must know about the victim, and `VictimScope`
one for what it must know about the preemptor. Then test them in `VictimScope.covers`.

The `preempt` hook chooses among the victims in a scope, and can only narrow it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from gangline.engine.precedence.priority import EffectivePriority
from gangline.model.pods import Pod
from gangline.plugin import Bools


def is_evictable(pod: Pod) -> bool:
    """Whether anyone at all may evict it. A DaemonSet's or a mirror pod would come right back."""
    return not pod.part_of_node


class VictimTraits(NamedTuple):
    """What a scope looks at, in a running pod or in a group that is about to run."""

    priority: int
    evictable: bool

    @classmethod
    def of(cls, pods: Sequence[Pod], priority: int) -> Self:
        return cls(priority, all(map(is_evictable, pods)))

    def while_nominated(self, priority: EffectivePriority) -> Self:
        """Pods that have not started lose no work, so only the priority that won room keeps it."""
        return self._replace(priority=priority.as_preemptor, evictable=True)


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


class VictimScope(Struct, frozen=True):
    """The pods that one group may evict. Groups with equal scopes share their queueing hints."""

    below: float

    @classmethod
    def of(cls, priority: EffectivePriority) -> Self:
        return cls(priority.as_preemptor)

    def covers(self, victim: VictimTraits) -> bool:
        # `mask` passes an array for each trait, so tests are joined with & and |.
        return (victim.priority < self.below) & victim.evictable

    def mask(self, traits: NDArray[np.void]) -> Bools:
        """`covers` for each row of an array of `TRAIT_COLUMNS`."""
        return np.asarray(self.covers(VictimTraits._make(traits[x] for x in VictimTraits._fields)))


NOBODY = VictimScope(-math.inf)
