"""Building blocks for indexes that follow pods as they come and go."""

from collections.abc import Collection, Hashable, Iterator
from typing import Generic, TypeVar

import numpy as np

from gangline.model.selectors import Labels, PodSelector
from gangline.plugin.values import Ints

T = TypeVar("T", bound=Hashable)

# Below this many nodes, filling a fresh array is cheaper than keeping one per tally.
_DENSE_FROM = 32

# A label, a key with any value, or None for every pod.
_Place = tuple[str, str] | str | None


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
        self._filed: dict[_Place, dict[T, None]] = {}

    def __bool__(self) -> bool:
        return bool(self._filed)

    def add(self, selector: PodSelector, item: T) -> None:
        options = _places_for(selector)
        if self._filed_under(options, item) is None:
            for place in min(options, key=self._crowd):
                self._filed.setdefault(place, {})[item] = None

    def remove(self, selector: PodSelector, item: T) -> None:
        for place in self._filed_under(_places_for(selector), item) or ():
            del self._filed[place][item]
            if not self._filed[place]:
                del self._filed[place]

    def candidates(self, labels: Labels) -> Iterator[T]:
        """Each item whose selector might match these labels, once. The caller checks."""
        yield from self._filed.get(None, ())
        for label in labels.items():
            yield from self._filed.get(label, ())
            yield from self._filed.get(label[0], ())

    def crowd(self, selector: PodSelector) -> int:
        """How many other items would be candidates for the same label as one with this selector."""
        return min(map(self._crowd, _places_for(selector)))

    def _crowd(self, places: Collection[_Place]) -> int:
        return max([len(self._filed.get(place, ())) for place in places], default=0)

    def _filed_under(self, options: list[set[_Place]], item: T) -> set[_Place] | None:
        found = [x for x in options if all(item in self._filed.get(place, ()) for place in x)]
        return max(found, key=len, default=None)


def _places_for(selector: PodSelector) -> list[set[_Place]]:
    """The ways to file it. Of equally empty ones the first is taken, so the likeliest leads."""
    # The last requirement tends to be the most specific: label keys are merged in at the end.
    anchors = sorted(selector.anchors, key=lambda each: each.operator == "In")[::-1]
    return [
        {(each.key, value) for value in each.values} if each.operator == "In" else {each.key}
        for each in anchors
    ] or [{None}]
