"""Building blocks for indexes that follow pods as they come and go."""

from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

import numpy as np

from gangline.model.selectors import Labels, PodSelector
from gangline.plugin.values import Ints

T = TypeVar("T", bound=Hashable)

# Below this many nodes, filling a fresh array is cheaper than keeping one per tally.
_DENSE_FROM = 32


class Tally:
    """A count per node. It is false while every count is zero."""

    __slots__ = ("_counts", "_dense")

    def __init__(self) -> None:
        self._counts: dict[int, int] = {}
        self._dense: Ints | None = None

    def __bool__(self) -> bool:
        return bool(self._counts)

    def add(self, row: int, amount: int) -> None:
        if total := self._counts.get(row, 0) + amount:
            self._counts[row] = total
        else:
            self._counts.pop(row, None)
        if self._dense is not None:
            if row < len(self._dense):
                self._dense[row] = total
            else:
                self._dense = None

    def array(self, size: int) -> Ints:
        """The counts of `size` nodes, read-only."""
        dense = self._dense
        if dense is None or len(dense) != size:
            dense = np.zeros(size, np.int64)
            dense[list(self._counts)] = list(self._counts.values())
            self._dense = dense if len(self._counts) >= _DENSE_FROM else None
        view = dense.view()
        view.flags.writeable = False
        return view


class SelectorIndex(Generic[T]):
    """Items filed by selector, to find those that could match a pod without trying them all."""

    def __init__(self) -> None:
        self._filed: dict[tuple[str, str] | None, dict[T, None]] = {}

    def __bool__(self) -> bool:
        return bool(self._filed)

    def add(self, selector: PodSelector, item: T) -> None:
        for label in _labels_to_file_under(selector):
            self._filed.setdefault(label, {})[item] = None

    def remove(self, selector: PodSelector, item: T) -> None:
        for label in _labels_to_file_under(selector):
            del self._filed[label][item]
            if not self._filed[label]:
                del self._filed[label]

    def candidates(self, labels: Labels) -> Iterator[T]:
        """Each item whose selector might match these labels, once. The caller checks."""
        yield from self._filed.get(None, ())
        for label in labels.items():
            yield from self._filed.get(label, ())


def _labels_to_file_under(selector: PodSelector) -> set[tuple[str, str] | None]:
    anchors = selector.anchors
    # The last requirement tends to be the most specific: label keys are merged in at the end.
    return {(anchors[-1].key, value) for value in anchors[-1].values} if anchors else {None}
