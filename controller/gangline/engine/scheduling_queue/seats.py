"""What reservations take of each supply, so that a hint need not put their pods on the nodes."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from itertools import groupby

import numpy as np

from gangline.engine.cache.cache import Cache
from gangline.engine.cache.reservations import Purpose, Reservation
from gangline.engine.events import GroupChanged, RulesChanged
from gangline.engine.placement.evaluator import Evaluator
from gangline.engine.scheduling_queue.free_slots import Free
from gangline.model.groups import GroupKey
from gangline.plugin import Ints
from gangline.state.columns import HUGE, saturating_sums

_SPARE = 64

_Taken = dict[Hashable, Ints]
"""For each supply, an array of two lines: the rows of the seats, and what each takes."""


class Seats:
    def __init__(self, cache: Cache, evaluator: Evaluator) -> None:
        self._cache = cache
        self._evaluator = evaluator
        self._known: dict[GroupKey, dict[Purpose, tuple[object, _Taken]]] = {}
        cache.events.subscribe(lambda event: self._known.pop(event.root, None), GroupChanged)
        cache.events.subscribe(lambda _: self._known.clear(), RulesChanged)

    def left_beside(self, reservations: Iterable[Reservation], free: Free) -> Free:
        live = self._cache.reservations
        if len(self._known) > 2 * (len(live.holds) + len(live.nominations)) + _SPARE:
            self._known.clear()
        taken, left = [self._taken_by(each) for each in reservations], dict(free)
        for name in free:
            if parts := [each[name] for each in taken if name in each]:
                rows, amounts = np.concatenate(parts, axis=1)
                left[name] = free[name] - saturating_sums(rows, amounts, len(free[name]))
        return left

    def _taken_by(self, reservation: Reservation) -> _Taken:
        known = self._known.setdefault(reservation.owner.key, {})
        basis = reservation.seats, self._cache.cluster.nodes.version
        if (found := known.get(reservation.purpose)) is None or found[0] != basis:
            found = (dict(reservation.seats), basis[1]), self._add_up(reservation)
            known[reservation.purpose] = found
        return found[1]

    def _add_up(self, reservation: Reservation) -> _Taken:
        seats = self._cache.seated([reservation]).values()
        taken: dict[Hashable, list[tuple[int, int]]] = defaultdict(list)
        for shape, alike in groupby(seats, key=lambda seat: seat[0].shape):
            rows = [row for _, row in alike]
            for demand in self._evaluator.demands(shape):
                taken[demand.name] += [(row, min(demand.need, HUGE)) for row in rows]
        return {name: np.array(pairs, np.int64).T for name, pairs in taken.items()}
