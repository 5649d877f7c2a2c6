"""How many pods of each waiting shape the cluster has room for.

Counting one shape takes a pass over every node. With thousands of shapes waiting, that is too slow
to repeat whenever a pod leaves, so the counts are corrected for the nodes that changed.
"""

from collections.abc import Callable, Collection, Hashable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gangline.engine.placement.evaluator import MAX_SLOTS, Evaluator
from gangline.model.pods import Shape
from gangline.plugin import Bools, Ints

# Each supply costs an array. Ignoring further ones only makes a count too high, which is safe.
_MAX_SUPPLIES = 32
# How many pairs of shape and node are worked out at once.
_CELLS = 2**18

Free = Mapping[Hashable, Ints]


class _Table(NamedTuple):
    """The shapes' rules as arrays. Apart from `masks`, they have an entry for each shape."""

    masks: Bools
    """It has a row for each node, and a column for each distinct static mask."""
    mask_ids: Ints
    needs: dict[Hashable, Ints]


class FreeSlots:
    """Its counts are void once a node has changed, or after `RulesChanged`."""

    def __init__(self, evaluator: Evaluator, look: Callable[[Collection[Shape]], Free]) -> None:
        """`look` gives copies of what the nodes have free of the supplies that shapes draw on."""
        self._evaluator = evaluator
        self._look = look
        self._shapes: list[Shape] = []
        self._room: dict[Shape, int] = {}
        self._needs: list[dict[Hashable, int]] = []
        self._mask_ids: list[int] = []
        self._masks: dict[bytes, int] = {}
        self._free: dict[Hashable, Ints] = {}
        self._askers: set[Shape] = set()
        self._table: _Table | None = None

    def __len__(self) -> int:
        return len(self._shapes)

    def room_for(self, shape: Shape) -> int:
        if shape not in self._room:
            self._add(shape)
        return self._room[shape]

    def update(self) -> list[Shape]:
        """Catch up with the cluster. Returns the shapes that have more room than before."""
        if not self._free:
            return []
        before, found = self._free, self._look(self._askers)
        # A supply that is no longer asked about limits nobody.
        after = {
            name: found[name] if name in found else np.full_like(old, 2**62)
            for name, old in before.items()
        }
        rows = np.flatnonzero(np.any([after[name] != before[name] for name in before], axis=0))
        self._free = after
        if not len(rows):
            return []
        table = self._table = self._table or self._tabulate()
        change, step = np.zeros(len(self), np.int64), 1 + _CELLS // len(self)
        for start in range(0, len(rows), step):
            part = rows[start : start + step]
            change += _slots(table, after, part) - _slots(table, before, part)
        for index in np.flatnonzero(change).tolist():
            self._room[self._shapes[index]] += int(change[index])
        return [self._shapes[index] for index in np.flatnonzero(change > 0).tolist()]

    def _add(self, shape: Shape) -> None:
        allowed = self._evaluator.allowed(shape)
        needs: dict[Hashable, int] = {}
        for demand in self._evaluator.demands(shape):
            needs[demand.name] = max(demand.need, needs.get(demand.name, 0))
        unknown = [name for name, need in needs.items() if need and name not in self._free]
        if unknown := unknown[: _MAX_SUPPLIES - len(self._free)]:
            found = self._look([shape])
            self._free |= {name: found[name] for name in unknown if name in found}
            self._askers.add(shape)
        needs = {name: need for name, need in needs.items() if need and name in self._free}
        slots = allowed * MAX_SLOTS
        for name, need in needs.items():
            np.minimum(slots, self._free[name] // need, out=slots)
        self._room[shape] = int(np.maximum(slots, 0).sum())
        self._shapes.append(shape)
        self._needs.append(needs)
        self._mask_ids.append(self._masks.setdefault(allowed.tobytes(), len(self._masks)))
        self._table = None

    def _tabulate(self) -> _Table:
        return _Table(
            np.array([np.frombuffer(mask, bool) for mask in self._masks]).T,
            np.array(self._mask_ids),
            {name: np.array([each.get(name, 0) for each in self._needs]) for name in self._free},
        )


def _slots(table: _Table, free: Free, rows: NDArray[np.intp]) -> Ints:
    """For each shape, its room on these nodes."""
    slots = table.masks[rows][:, table.mask_ids] * MAX_SLOTS
    for name, needs in table.needs.items():
        fitting = free[name][rows, None] // np.maximum(needs, 1)
        np.minimum(slots, fitting, out=slots, where=needs > 0)
    total: Ints = np.maximum(slots, 0).sum(axis=0)
    return total
