"""Keeps the groups that fail again and again from taking the time of those that could start."""

import math
from collections import deque
from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)

_SHARE_OF_TIME = 0.08
# Up to this much unused time is saved, so that a few groups can retry whenever they like.
_SAVED_SECONDS = 3.0
_SMOOTHING = 0.05


class RetryBudget(Generic[T]):
    """Lets retries through in turn. Until it is told what one costs, they are free."""

    def __init__(self) -> None:
        self._sweeps: dict[T, None] = {}
        self._failed_despite_room: dict[T, None] = {}
        # The lanes take turns, so that neither waits for the whole of the other.
        self._lanes = deque([self._failed_despite_room, self._sweeps])
        self._cost = 0.0
        self._paid_until = -math.inf

    def note_cost(self, seconds: float) -> None:
        """A cycle that placed nothing has taken this long."""
        self._cost += _SMOOTHING * (seconds - self._cost)

    def admit(self, member: T, now: float, *, sweep: bool) -> bool:
        """Whether it may be tried now. If not, `due` yields it once its turn has come."""
        if not any(self._lanes) and self._pay(now):
            return True
        (self._sweeps if sweep else self._failed_despite_room)[member] = None
        return False

    def cancel(self, member: T) -> None:
        self._sweeps.pop(member, None)
        self._failed_despite_room.pop(member, None)

    def due(self, now: float) -> Iterator[T]:
        while (self._sweeps or self._failed_despite_room) and self._pay(now):
            lane = self._lanes[0] or self._lanes[1]
            self._lanes.rotate()
            self.cancel(member := next(iter(lane)))
            yield member

    def next_due(self) -> float:
        return self._paid_until if any(self._lanes) else math.inf

    def _pay(self, now: float) -> bool:
        if self._cost and now < self._paid_until:
            return False
        self._paid_until = max(self._paid_until, now - _SAVED_SECONDS) + self._cost / _SHARE_OF_TIME
        return True
