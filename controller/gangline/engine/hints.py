"""Tells, far more cheaply than a cycle could, that a waiting group still has no chance."""

from collections.abc import Hashable

from gangline.engine.calls import PluginError
from gangline.engine.claims import Claimant, Hold
from gangline.engine.fit import Evaluator, Outlook
from gangline.engine.occupants import Occupants
from gangline.engine.outcomes import Wanted
from gangline.engine.store import Store
from gangline.model.pods import Shape
from gangline.state.trial import Trial


class RoomHints:
    def __init__(self, store: Store, evaluator: Evaluator, occupants: Occupants) -> None:
        self._store = store
        self._evaluator = evaluator
        self._occupants = occupants
        self._slots: dict[Hashable, int] = {}
        self._version = (-1, -1)

    def has_room(self, wanted: Wanted, claimant: Claimant, now: float) -> bool:
        store = self._store
        if (version := (store.cluster.version, store.changes)) != self._version:
            self._slots, self._version = {}, version
        holds = store.claims.holds_against(claimant, now) if store.claims.holds else ()
        room = 0
        for shape, count in wanted.shapes:
            key = (shape, wanted.evicts_below, holds)
            if (slots := self._slots.get(key)) is None:
                try:
                    slots = self._slots[key] = self._count(shape, wanted.evicts_below, holds)
                except PluginError:
                    # The cycle will meet the same error, and report it.
                    return True
            room += min(count, slots)
        return room >= wanted.members

    def _count(self, shape: Shape, evicts_below: int | None, holds: tuple[Hold, ...]) -> int:
        evaluator, outlook = self._evaluator, None
        if evicts_below is not None and (lower := self._occupants.outranked(evicts_below)).any():
            supplies = {demand.name for demand in evaluator.demands(shape)}
            leaving = self._occupants.table["leaves_at"] < float("inf")
            outlook = Outlook(
                self._occupants.relief(
                    lower | (leaving & self._occupants.table["present"]), supplies
                )
            )
        with Trial(self._store.cluster, lambda _: None) as trial, evaluator.under(outlook):
            self._store.seat_promised(
                trial, {k: n for hold in holds for k, n in hold.seats.items()}
            )
            return int(evaluator.shape_fit(shape).slots.sum())
