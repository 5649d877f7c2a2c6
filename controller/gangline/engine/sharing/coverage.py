"""Which units one queue's guarantee covers: each in turn, if it fits beside those before it."""

import math
from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Iterable

from gangline.engine.precedence.quota_request import Cell, Charge
from gangline.engine.sharing.charges import by_key
from gangline.engine.sharing.tree import QueueNode, QueueTree
from gangline.engine.sharing.units import Unit

Terms = tuple[tuple[int, int], ...] | None
"""What a charge takes of each guarantee, by quota key. None if it can never be covered."""

_Item = tuple[tuple[object, ...], Unit]
_CACHED = 1024


class Coverage:
    """Adding or removing a unit returns the others that become covered by that, or stop being."""

    def __init__(self, queue: QueueNode, tree: QueueTree) -> None:
        self.taken: Counter[int] = Counter()
        """What the covered units take of each guarantee."""
        self.uncovered: Counter[int] = Counter()
        """What the others are charged, by quota key."""
        self.borrowed_charges: Counter[Charge] = Counter()
        self.borrowers: set[Unit] = set()
        self._guarantees = queue.guarantees
        self._tree = tree
        self._terms: dict[Charge, Terms] = {}
        self._items: dict[Unit, _Item] = {}
        self._covered: list[_Item] = []
        self._borrowing: list[_Item] = []

    def __contains__(self, unit: Unit) -> bool:
        return unit in self._items

    def terms(self, charge: Charge) -> Terms:
        if charge not in self._terms:
            if len(self._terms) > _CACHED:
                self._terms.clear()
            self._terms[charge] = self._work_out_terms(charge)
        return self._terms[charge]

    def fits(self, charge: Charge, beside: Iterable[Charge] = ()) -> bool:
        """Whether it fits beside what is covered, and those of the others that fit."""
        if (terms := self.terms(charge)) is None:
            return False
        taken = self.taken
        for other in beside:
            if (more := self.terms(other)) and self._has_room(more, taken):
                taken = taken + Counter(dict(more))
        return self._has_room(terms, taken)

    def least_borrowed(self, key: int) -> float:
        """The least of a quota key that evicting any of its borrowers frees."""
        pieces = {piece for unit in self.borrowers for piece in unit.pieces}
        return min([by_key(piece).get(key, 0) for piece in pieces], default=math.inf)

    def add(self, unit: Unit, order: tuple[object, ...]) -> list[Unit]:
        item = self._items[unit] = (order, unit)
        if covered := self.fits(unit.charge):
            insort(self._covered, item)
        else:
            insort(self._borrowing, item)
        self._count(unit, covered, 1)
        if covered or self.terms(unit.charge) is None or not self._covered[-1:] > [item]:
            return []
        return [each for each in self._judge_from(item) if each is not unit]

    def remove(self, unit: Unit) -> list[Unit]:
        item, covered = self._items.pop(unit), unit not in self.borrowers
        items = self._covered if covered else self._borrowing
        del items[bisect_left(items, item)]
        self._count(unit, covered, -1)
        later = bisect_left(self._borrowing, item)
        if not (covered and unit.charge) or later == len(self._borrowing):
            return []
        return self._judge_from(self._borrowing[later])

    def _judge_from(self, first: _Item) -> list[Unit]:
        """Nothing before `first` can change, so only the rest is judged again."""
        start = bisect_left(self._covered, first)
        lifted, self._covered[start:] = self._covered[start:], []
        for item in lifted:
            self._move(item[1], to_covered=False)
            insort(self._borrowing, item)
        flipped = dict.fromkeys(unit for _, unit in lifted)
        at, hopeful = bisect_left(self._borrowing, first), self._any_fits()
        while hopeful and at < len(self._borrowing):
            if not self.fits((unit := self._borrowing[at][1]).charge):
                at += 1
                continue
            self._covered.append(self._borrowing.pop(at))
            self._move(unit, to_covered=True)
            if flipped.pop(unit, True):
                flipped[unit] = None
            hopeful = self._any_fits()
        return list(flipped)

    def _any_fits(self) -> bool:
        return any(map(self.fits, self.borrowed_charges))

    def _move(self, unit: Unit, *, to_covered: bool) -> None:
        self._count(unit, not to_covered, -1)
        self._count(unit, to_covered, 1)

    def _count(self, unit: Unit, covered: bool, sign: int) -> None:
        if covered:
            for key, amount in self.terms(unit.charge) or ():
                self.taken[key] += sign * amount
            return
        (self.borrowers.add if sign > 0 else self.borrowers.remove)(unit)
        self.borrowed_charges[unit.charge] += sign
        if not self.borrowed_charges[unit.charge]:
            del self.borrowed_charges[unit.charge]
        for key, amount in by_key(unit.charge).items():
            self.uncovered[key] += sign * amount

    def _has_room(self, terms: Iterable[tuple[int, int]], taken: Counter[int]) -> bool:
        return all(taken[key] + amount <= self._guarantees[key] for key, amount in terms)

    def _work_out_terms(self, charge: Charge) -> Terms:
        # A limit on CPU, which nobody is guaranteed, must not make all work on GPUs borrow.
        counted = [each for each in charge if not self._is_incidental(each[0])] or charge
        terms: Counter[int] = Counter()
        for cell, amount in counted:
            if not (own := self._guarantees_in(cell)):
                return None
            terms.update(dict.fromkeys(own, amount))
        return tuple(terms.items())

    def _is_incidental(self, cell: Cell) -> bool:
        key = self._tree.keys.get(cell[0])
        return key is None or ("/" not in key.resource and self._tree.guaranteed.isdisjoint(cell))

    def _guarantees_in(self, cell: Cell) -> list[int]:
        """A guarantee of one model needs none of all models. The reverse does not hold."""
        keys = self._tree.keys
        own = [key for key in cell if self._guarantees.get(key)]
        for key in cell:
            matters = key not in own and (key in self._guarantees or key in self._tree.guaranteed)
            if matters and not any(keys[each].is_narrower_than(keys[key]) for each in own):
                return []
        return own
