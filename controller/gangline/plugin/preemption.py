"""The values of the preemption hooks. Arrays have one entry per victim, unless stated."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from gangline.model.pods import Pod
from gangline.plugin.values import Bools, Floats, Ints


class Victims(Protocol):
    """What a group could evict. A victim is one pod, or a group that goes whole.

    All have a strictly lower priority than the group, and DaemonSet and mirror pods are not among
    them, unless the plugin has set `sees_reclaim`.
    """

    priority: Ints
    size: Ints
    """How many pods it has."""
    running_seconds: Floats
    """Summed over its pods."""
    ours: Bools
    """Whether it has one of this scheduler's names."""
    gang: Ints
    """An id for the started gang that a single pod is a member of, or -1."""
    spare: Ints
    """How many members that gang could lose and still have its minimum."""
    seniority: Ints
    """If that gang is elastic: how many of its members matter less, by priority, role and rank."""
    leads: Bools
    """Whether it is the head or the rank 0 of such a gang, which is of no use without it."""
    reclaimed: Bools
    """Whether it borrows in another queue, and may be evicted whatever its priority."""
    level: Ints
    """Its priority. Reclaimed victims are below all others, each by its place in its own queue."""
    overdue: Bools
    """Whether it is reclaimed, and the group has waited too long for its owner's budgets."""
    moving: bool
    """Whether they are to be moved, with their consent. All then count as `reclaimed`."""

    def __len__(self) -> int: ...

    def pods(self, victim: int) -> Sequence[Pod]: ...

    def containing(self, pods: Iterable[Pod]) -> Ints:
        """For each of these pods, its victim, or -1."""

    def leaving(self, pods: Iterable[Pod]) -> Bools:
        """For each of these pods, whether it is being evicted, which it may not show yet."""


@dataclass(slots=True)
class Total:
    """The sum of the evicted victims' values, which are not negative."""

    values: Ints | Floats


@dataclass(slots=True)
class Highest:
    """The highest of the evicted victims' values."""

    values: Ints


@dataclass(slots=True)
class Overruns:
    """How many budgets are overdrawn. Evicting `victims[i]` draws on `budgets[i]`."""

    victims: Ints
    budgets: Ints
    allowed: Ints
    """Per budget."""
    amounts: Ints | None = None
    """How much each draws. By default it is 1."""


Aim = Total | Highest | Overruns


@dataclass(slots=True)
class EvictionPolicy:
    aims: Sequence[Aim]
    """What to keep lowest, most important first."""
    eligible: Bools | None = None
    limits: Overruns | None = None
    """Budgets that may not be overdrawn at all."""
