"""How long the engine may keep the event loop. The limit changes when it decides, never what."""

import math
from collections.abc import Callable
from time import perf_counter
from typing import Self


class SliceOver(BaseException):
    """It is no `Exception`, so that it passes through plugins and does not count as a failure."""


class TimeSlice:
    """It has no limit until it is given one, and applies it only inside a `with` block."""

    def __init__(self) -> None:
        self.seconds = math.inf
        self.clock: Callable[[], float] = perf_counter
        self._ends = math.inf
        self._restartable = True

    def begin(self, *, restartable: bool) -> Self:
        """Work that is `restartable` begins again off the loop, so it may be stopped anywhere."""
        self._restartable = restartable
        if self.seconds < math.inf:
            self._ends = self.clock() + self.seconds
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self._ends = math.inf

    @property
    def over(self) -> bool:
        return self._ends < math.inf and self.clock() > self._ends

    def leave_the_loop(self) -> None:
        """For work that cannot be stopped in the middle, and may take long."""
        if self._restartable and self._ends < math.inf:
            raise SliceOver

    def check(self, *, progress_kept: bool = False) -> None:
        """Call it only where a trial's rollback undoes all that has been begun."""
        if (self._restartable or progress_kept) and self.over:
            raise SliceOver
