"""Growable int64 arrays, one per name, with one entry per node."""

from collections.abc import KeysView

import numpy as np

from gangline.plugin import Ints

_FEW = 64
# Sums stop here, far enough from the ends of int64 that two of them can still be added.
SATURATED = 2**61
# It would take millions of smaller amounts on one node to overflow what is left above that.
HUGE = 2**40


def saturating_sums(rows: Ints, amounts: Ints, size: int) -> Ints:
    """Adds up the amounts of each row."""
    sums = np.zeros(size, np.int64)
    np.add.at(sums, rows, amounts)
    if np.max(amounts, initial=0) > HUGE:
        # It frees all that a saturated node lacks, and all that the node could have.
        sums[np.bincount(rows, amounts, size) >= SATURATED] = 2 * SATURATED
    return sums


class Columns:
    def __init__(self) -> None:
        self._arrays: dict[str, Ints] = {}
        self._views: dict[str, Ints] = {}
        self._size = 0
        self._capacity = 16
        self._sweep_at = _FEW
        # What saturated entries leave out, so that they are exact again once it is added back.
        self._excess: dict[tuple[str, int], int] = {}

    @property
    def names(self) -> KeysView[str]:
        return self._arrays.keys()

    def resize(self, size: int) -> None:
        self._size = size
        self._views.clear()
        if size > self._capacity:
            self._capacity = 2 * size
            for name, old in self._arrays.items():
                self._arrays[name] = np.pad(old, (0, self._capacity - len(old)))

    def writable(self, name: str) -> Ints:
        if (array := self._arrays.get(name)) is None:
            array = self._arrays[name] = np.zeros(self._capacity, np.int64)
        return array

    def add(self, name: str, row: int, amount: int) -> None:
        """The entry saturates downwards. Amounts up to `HUGE` may also be added directly."""
        array = self.writable(name)
        exact = int(array[row]) - self._excess.pop((name, row), 0) + amount
        array[row] = max(exact, -SATURATED)
        if exact < -SATURATED:
            self._excess[name, row] = -SATURATED - exact

    def drop_unused(self) -> None:
        """Names come and go with pods and nodes. A column of zeros reads the same as none."""
        if len(self._arrays) >= self._sweep_at:
            self._arrays = {name: array for name, array in self._arrays.items() if array.any()}
            self._views.clear()
            self._sweep_at = 2 * len(self._arrays) + _FEW

    def view(self, name: str) -> Ints:
        if (view := self._views.get(name)) is not None:
            return view
        if name not in self._arrays:
            # Reading makes no column, since any tenant can ask for any resource.
            return np.broadcast_to(np.int64(0), self._size)
        view = self._views[name] = self._arrays[name][: self._size]
        view.flags.writeable = False
        return view
