"""Tells, far more cheaply than a cycle could, that a waiting group still has no chance."""

import math
from collections.abc import Collection
from functools import partial
from typing import NamedTuple

from gangline.engine.cache.cache import Store
from gangline.engine.cache.reservations import Claimant
from gangline.engine.decisions import Wanted
from gangline.engine.framework.calls import PluginError
from gangline.engine.placement.evaluator import Evaluator, Outlook
from gangline.engine.preemption.running import Occupants
from gangline.engine.scheduling_queue.free_slots import Census, Free
from gangline.model.groups import GroupKey
from gangline.model.pods import Shape
from gangline.state.trial import Trial

_SPARE_SHAPES = 256


class _Viewpoint(NamedTuple):
    """What makes the same cluster look roomier or tighter to one group than to another."""

    evicts_below: int | None
    holders: tuple[GroupKey, ...]


class RoomHints:
    def __init__(self, store: Store, evaluator: Evaluator, occupants: Occupants) -> None:
        self._store = store
        self._evaluator = evaluator
        self._occupants = occupants
        self._censuses: dict[_Viewpoint, Census] = {}
        self._gained: dict[Shape, None] | None = None
        self._basis: object = None
        self._version: object = None

    def has_room(self, wanted: Wanted, claimant: Claimant, now: float) -> bool:
        self._catch_up()
        holds = self._store.claims.holds_against(claimant, now)
        viewpoint = _Viewpoint(wanted.evicts_below, tuple([hold.holder.key for hold in holds]))
        if (census := self._censuses.get(viewpoint)) is None:
            census = Census(self._evaluator, partial(self._free_from, viewpoint))
            self._censuses[viewpoint] = census
        try:
            room = sum([min(count, census.room_for(shape)) for shape, count in wanted.shapes])
        except PluginError:
            # The cycle will meet the same error, and report it.
            return True
        return room >= wanted.members

    def gained(self) -> Collection[Shape] | None:
        """The shapes that have gained room since the last call. None stands for any."""
        self._catch_up()
        gained, self._gained = self._gained, {}
        return gained

    def _catch_up(self) -> None:
        store, rules = self._store, self._evaluator.rules_version
        version = (store.cluster.version, store.changes, store.claims.version, rules)
        if version == self._version:
            return
        self._version = version
        basis = (rules, [hold.terms for hold in store.claims.holds.values()])
        known = sum(map(len, self._censuses.values()))
        if basis != self._basis or known > 2 * len(store.arrivals) + _SPARE_SHAPES:
            self._censuses, self._gained, self._basis = {}, None, basis
        try:
            for census in self._censuses.values():
                gained = census.update()
                if self._gained is not None:
                    self._gained |= dict.fromkeys(gained)
        except PluginError:
            self._censuses, self._gained = {}, None

    def _free_from(self, viewpoint: _Viewpoint, shapes: Collection[Shape]) -> Free:
        store, evaluator = self._store, self._evaluator
        holds = (store.claims.holds[key] for key in viewpoint.holders)
        seats = {key: node for hold in holds for key, node in hold.seats.items()}
        outlook = self._without_victims(viewpoint.evicts_below, shapes)
        with Trial(store.cluster, lambda _: None) as trial, evaluator.under(outlook):
            store.seat_promised(trial, seats)
            return {x.name: x.free.copy() for shape in shapes for x in evaluator.demands(shape)}

    def _without_victims(self, below: int | None, shapes: Collection[Shape]) -> Outlook | None:
        occupants = self._occupants
        if below is None or not (lower := occupants.outranked(below)).any():
            return None
        supplies = {demand.name for shape in shapes for demand in self._evaluator.demands(shape)}
        leaving = occupants.table["present"] & (occupants.table["leaves_at"] < math.inf)
        return Outlook(occupants.relief(lower | leaving, supplies))
