"""Tells, far more cheaply than a cycle could, whether a waiting group has any chance."""

import math
from collections.abc import Collection, Iterable
from functools import partial
from typing import NamedTuple

from gangline.engine.cache.cache import Cache
from gangline.engine.decisions import RoomNeeded
from gangline.engine.events import (
    Event,
    GroupChanged,
    HoldEnded,
    HoldGranted,
    RulesChanged,
    RunningChanged,
)
from gangline.engine.framework.calls import PluginError
from gangline.engine.placement.evaluator import Evaluator, WhatIf
from gangline.engine.precedence.order import QueuedGroup, position
from gangline.engine.precedence.victim_scope import NOBODY, VictimScope, VictimTraits
from gangline.engine.preemption.running import RunningPods
from gangline.engine.scheduling_queue.free_slots import Free, FreeSlots
from gangline.model.groups import GroupKey
from gangline.model.pods import Pod, Shape
from gangline.state.trial import Trial

_SPARE_SHAPES = 256


class _Viewpoint(NamedTuple):
    """What makes the same cluster look emptier or fuller to one group than to another."""

    scope: VictimScope
    holders: tuple[GroupKey, ...]


class QueueingHints:
    def __init__(self, cache: Cache, evaluator: Evaluator, running: RunningPods) -> None:
        self._cache = cache
        self._evaluator = evaluator
        self._running = running
        self._slots: dict[_Viewpoint, FreeSlots] = {}
        self._gained: dict[Shape, None] | None = None
        # The counts can be corrected for pods that moved, but not for a change to their basis.
        self._basis: object = None
        self._counted_at: int | None = None
        stale = (RunningChanged, GroupChanged, HoldGranted, HoldEnded, RulesChanged)
        cache.events.subscribe(self._note, *stale)

    def has_room(self, needed: RoomNeeded, group: QueuedGroup, now: float) -> bool:
        self._catch_up()
        holds = self._cache.reservations.holds_against(group, now)
        viewpoint = _Viewpoint(needed.scope, tuple([hold.owner.key for hold in holds]))
        if (slots := self._slots.get(viewpoint)) is None:
            slots = FreeSlots(self._evaluator, partial(self._free_from, viewpoint))
            self._slots[viewpoint] = slots
        try:
            room = sum([min(count, slots.room_for(shape)) for shape, count in needed.shapes])
        except PluginError:
            # The cycle will meet the same error, and report it.
            return True
        return room >= needed.members

    def gained(self) -> Collection[Shape] | None:
        """The shapes that have gained room since the last call. None stands for any."""
        self._catch_up()
        gained, self._gained = self._gained, {}
        return gained

    def is_victim_of_any(self, pod: Pod, scopes: Iterable[VictimScope]) -> bool:
        traits = VictimTraits.of([pod], self._cache.priorities.as_victims([pod])[pod.key])
        return any(scope.covers(traits) for scope in scopes)

    def _note(self, event: Event) -> None:
        self._counted_at = None
        if isinstance(event, RulesChanged):
            self._basis = None

    def _catch_up(self) -> None:
        cache = self._cache
        version = cache.cluster.version
        if version == self._counted_at:
            return
        self._counted_at = version
        holds = [
            (key, position(hold.owner), hold.scope, hold.until)
            for key, hold in cache.reservations.holds.items()
        ]
        basis, known = (cache.cluster.nodes.version, holds), sum(map(len, self._slots.values()))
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
        what_if = self._without_victims(viewpoint.scope, shapes)
        with Trial(cache.cluster, lambda _: None) as trial, evaluator.under(what_if):
            cache.fill_seats(trial, map(cache.reservations.holds.__getitem__, viewpoint.holders))
            return {x.name: x.free.copy() for shape in shapes for x in evaluator.demands(shape)}

    def _without_victims(self, scope: VictimScope, shapes: Collection[Shape]) -> WhatIf | None:
        running = self._running
        if scope == NOBODY or not (covered := running.within(scope)).any():
            return None
        supplies = {demand.name for shape in shapes for demand in self._evaluator.demands(shape)}
        leaving = running.table["present"] & (running.table["leaves_at"] < math.inf)
        return WhatIf(running.freed_by(covered | leaving, supplies))
