"""Growable int64 arrays, one per name, with one entry per node."""

from collections.abc import KeysView

import numpy as np

from gangline.plugin import Ints

_FEW = 64


class Columns:
    def __init__(self) -> None:
        self._arrays: dict[str, Ints] = {}
        self._views: dict[str, Ints] = {}
        self._size = 0
        self._capacity = 16
        self._sweep_at = _FEW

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
