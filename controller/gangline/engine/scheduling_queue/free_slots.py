"""How many pods of each waiting shape the cluster, or its best domain of one level, has room for.

Counting one shape takes a pass over every node. With thousands of shapes waiting, that is too slow
to repeat whenever a pod leaves, so the counts are corrected for the nodes that changed.
"""

from collections.abc import Callable, Collection, Hashable, Mapping
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gangline.engine.placement.evaluator import MAX_SLOTS, Evaluator
from gangline.engine.placement.partitions import Partition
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

    def __init__(
        self,
        evaluator: Evaluator,
        look: Callable[[Collection[Shape]], Free],
        level: Partition | None = None,
    ) -> None:
        """`look` gives copies of what the nodes have free of the supplies that shapes draw on."""
        self._evaluator = evaluator
        self._look = look
        self._level = level
        self._shapes: dict[Shape, int] = {}
        # With a level, the shapes whose best domain may have lost room, and so are counted again.
        self._too_high: set[Shape] = set()
        self._room: dict[Shape, int] = {}
        self._needs: list[dict[Hashable, int]] = []
        self._mask_ids: list[int] = []
        self._masks: dict[bytes, int] = {}
        self._free: dict[Hashable, Ints] = {}
        self._askers: set[Shape] = set()
        self._table: _Table | None = None

    def __len__(self) -> int:
        return len(self._shapes)

    @property
    def shapes(self) -> Collection[Shape]:
        return self._shapes

    def room_for(self, shape: Shape) -> int:
        if shape not in self._room:
            self._add(shape)
        elif shape in self._too_high:
            self._too_high.remove(shape)
            self._count(shape)
        return self._room[shape]

    def slots_for(self, shape: Shape) -> Ints:
        """Node by node, for a shape that has been counted."""
        index = self._shapes[shape]
        slots: Ints = np.frombuffer(list(self._masks)[self._mask_ids[index]], bool) * MAX_SLOTS
        for name, need in self._needs[index].items():
            np.minimum(slots, self._free[name] // need, out=slots)
        return np.maximum(slots, 0)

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
        shapes = list(self._shapes)
        if self._level:
            change = self._change_in_best_domain(self._level, table, before, rows)
        else:
            change = _slots(table, after, rows) - _slots(table, before, rows)
        for index in np.flatnonzero(change).tolist():
            self._room[shapes[index]] += int(change[index])
        return [shapes[index] for index in np.flatnonzero(change > 0).tolist()]

    def _change_in_best_domain(
        self, level: Partition, table: _Table, before: Free, rows: NDArray[np.intp]
    ) -> Ints:
        """Only gains are returned. After a loss, it is not known which domain is now the best."""
        room = np.fromiter(self._room.values(), np.int64)
        best, lost = room.copy(), np.zeros(len(room), bool)
        for domain in set(level.ids[rows].tolist()) - {level.count}:
            inside = np.flatnonzero(level.ids == domain)
            then, now = _slots(table, before, inside), _slots(table, self._free, inside)
            lost |= (then >= room) & (now < then)
            np.maximum(best, now, out=best)
        self._too_high.update(compress(self._shapes, lost.tolist()))
        return best - room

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
        self._shapes[shape] = len(self._shapes)
        self._needs.append(needs)
        self._mask_ids.append(self._masks.setdefault(allowed.tobytes(), len(self._masks)))
        self._table = None
        self._count(shape)

    def _count(self, shape: Shape) -> None:
        slots, level = self.slots_for(shape), self._level
        self._room[shape] = int(level.totals(slots).max(initial=0) if level else slots.sum())

    def _tabulate(self) -> _Table:
        return _Table(
            np.array([np.frombuffer(mask, bool) for mask in self._masks]).T,
            np.array(self._mask_ids),
            {name: np.array([each.get(name, 0) for each in self._needs]) for name in self._free},
        )


def _slots(table: _Table, free: Free, rows: NDArray[np.intp]) -> Ints:
    """For each shape, its room on these nodes."""
    total, step = np.zeros(len(table.mask_ids), np.int64), 1 + _CELLS // len(table.mask_ids)
    for start in range(0, len(rows), step):
        part = rows[start : start + step]
        slots = table.masks[part][:, table.mask_ids] * MAX_SLOTS
        for name, needs in table.needs.items():
            fitting = free[name][part, None] // np.maximum(needs, 1)
            np.minimum(slots, fitting, out=slots, where=needs > 0)
        total += np.maximum(slots, 0).sum(axis=0)
    return total
