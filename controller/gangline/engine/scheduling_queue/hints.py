"""Tells, far more cheaply than a cycle could, that a waiting group still has no chance."""

import math
from collections.abc import Collection
from functools import partial
from typing import NamedTuple

from gangline.engine.cache.cache import Cache
from gangline.engine.cache.reservations import QueuedGroup
from gangline.engine.decisions import RoomNeeded
from gangline.engine.framework.calls import PluginError
from gangline.engine.placement.evaluator import Evaluator, WhatIf
from gangline.engine.preemption.running import RunningPods
from gangline.engine.scheduling_queue.free_slots import Free, FreeSlots
from gangline.model.groups import GroupKey
from gangline.model.pods import Shape
from gangline.state.trial import Trial

_SPARE_SHAPES = 256


class _Viewpoint(NamedTuple):
    """What makes the same cluster look roomier or tighter to one group than to another."""

    evicts_below: int | None
    holders: tuple[GroupKey, ...]


class RoomHints:
    def __init__(self, cache: Cache, evaluator: Evaluator, running: RunningPods) -> None:
        self._cache = cache
        self._evaluator = evaluator
        self._running = running
        self._slots: dict[_Viewpoint, FreeSlots] = {}
        self._gained: dict[Shape, None] | None = None
        self._basis: object = None
        self._version: object = None

    def has_room(self, wanted: RoomNeeded, queued: QueuedGroup, now: float) -> bool:
        self._catch_up()
        holds = self._cache.claims.holds_against(queued, now)
        viewpoint = _Viewpoint(wanted.evicts_below, tuple([hold.holder.key for hold in holds]))
        if (slots := self._slots.get(viewpoint)) is None:
            slots = FreeSlots(self._evaluator, partial(self._free_from, viewpoint))
            self._slots[viewpoint] = slots
        try:
            room = sum([min(count, slots.room_for(shape)) for shape, count in wanted.shapes])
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
        cache, rules = self._cache, self._evaluator.rules_version
        version = (cache.cluster.version, cache.changes, cache.claims.version, rules)
        if version == self._version:
            return
        self._version = version
        basis = (rules, [hold.terms for hold in cache.claims.holds.values()])
        known = sum(map(len, self._slots.values()))
        if basis != self._basis or known > 2 * len(cache.arrivals) + _SPARE_SHAPES:
            self._slots, self._gained, self._basis = {}, None, basis
        try:
            for slots in self._slots.values():
                gained = slots.update()
                if self._gained is not None:
                    self._gained |= dict.fromkeys(gained)
        except PluginError:
            self._slots, self._gained = {}, None

    def _free_from(self, viewpoint: _Viewpoint, shapes: Collection[Shape]) -> Free:
        cache, evaluator = self._cache, self._evaluator
        holds = (cache.claims.holds[key] for key in viewpoint.holders)
        seats = {key: node for hold in holds for key, node in hold.seats.items()}
        what_if = self._without_victims(viewpoint.evicts_below, shapes)
        with Trial(cache.cluster, lambda _: None) as trial, evaluator.under(what_if):
            cache.seat_promised(trial, seats)
            return {x.name: x.free.copy() for shape in shapes for x in evaluator.demands(shape)}

    def _without_victims(self, below: int | None, shapes: Collection[Shape]) -> WhatIf | None:
        running = self._running
        if below is None or not (lower := running.outranked(below)).any():
            return None
        supplies = {demand.name for shape in shapes for demand in self._evaluator.demands(shape)}
        leaving = running.table["present"] & (running.table["leaves_at"] < math.inf)
        return WhatIf(running.freed_by(lower | leaving, supplies))
