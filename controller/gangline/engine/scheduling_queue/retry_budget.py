"""Keeps the groups that fail again and again from taking the time of those that could start.

It only saves CPU. `PostponedGroups` sees to it that no group loses room by waiting here.
"""

import math
from collections import deque
from collections.abc import Hashable
from enum import IntEnum, auto
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)

_SHARE_OF_TIME = 0.25
# Up to this much unused time is saved, so that a few groups can retry whenever they like.
_SAVED_SECONDS = 1.0
_SMOOTHING = 0.05


class Lane(IntEnum):
    PRESSED = auto()
    """It has evicted pods, or runs below its minimum, so others are waiting on its account."""
    LONG_SHOT = auto()
    """The hints say that it could fit, as they did before its last cycle."""
    SWEEP = auto()


class RetryBudget(Generic[T]):
    """Lets retries through in turn. Until it is told what one costs, they are free."""

    def __init__(self) -> None:
        self._lanes: dict[Lane, dict[T, None]] = {lane: {} for lane in Lane}
        # The lanes take turns, so that none waits for the whole of another.
        self._turns = deque(Lane)
        self._cost = 0.0
        self._paid_until = -math.inf

    def note_cost(self, seconds: float) -> None:
        """A cycle that placed nothing has taken this long."""
        self._cost += _SMOOTHING * (seconds - self._cost)

    def admit(self, member: T, now: float, lane: Lane) -> bool:
        """Whether it may be tried now. If not, `take` returns it once its turn has come."""
        if not any(self._lanes.values()) and self._pay(now):
            return True
        self._lanes[lane][member] = None
        return False

    def cancel(self, member: T) -> None:
        for members in self._lanes.values():
            members.pop(member, None)

    def take(self, now: float, idle: bool) -> T | None:
        """Only pressed groups are let through while others are ready for their cycles."""
        lanes = self._turns if idle else (Lane.PRESSED,)
        lane = next((each for each in lanes if self._lanes[each]), None)
        if lane is None or not self._pay(now):
            return None
        self._turns.remove(lane)
        self._turns.append(lane)
        self.cancel(member := next(iter(self._lanes[lane])))
        return member

    def next_due(self) -> float:
        return self._paid_until if any(self._lanes.values()) else math.inf

    def _pay(self, now: float) -> bool:
        if self._cost and now < self._paid_until:
            return False
        self._paid_until = max(self._paid_until, now - _SAVED_SECONDS) + self._cost / _SHARE_OF_TIME
        return True
