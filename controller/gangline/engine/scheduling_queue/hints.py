"""Tells, far more cheaply than a cycle could, whether a waiting group has any chance."""

import math
from collections.abc import Collection, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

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
from gangline.engine.placement.levels import own_levels
from gangline.engine.placement.partitions import Partition, partition_at
from gangline.engine.precedence.order import QueuedGroup, position
from gangline.engine.precedence.victim_scope import NOBODY, VictimScope, VictimTraits
from gangline.engine.preemption.running import RunningPods
from gangline.engine.scheduling_queue.free_slots import Free, FreeSlots
from gangline.model.groups import GroupKey
from gangline.model.pods import Pod, Shape
from gangline.plugin import Bools
from gangline.state.trial import Trial

_SPARE_SHAPES = 256


class _Viewpoint(NamedTuple):
    """What makes the same cluster look emptier or fuller to one group than to another."""

    scope: VictimScope
    holders: tuple[GroupKey, ...]
    levels: tuple[str, ...]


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
        self._rules_changes = 0
        stale = (RunningChanged, GroupChanged, HoldGranted, HoldEnded, RulesChanged)
        cache.events.subscribe(self._note, *stale)

    def has_room(self, needed: RoomNeeded, group: QueuedGroup, now: float) -> bool:
        self._catch_up()
        holds = self._cache.reservations.holds_against(group, now)
        viewpoint = _Viewpoint(
            needed.scope, tuple([hold.owner.key for hold in holds]), needed.levels
        )
        try:
            if (slots := self._slots.get(viewpoint)) is None:
                level, look = self._level(group, needed.levels), partial(self._free_from, viewpoint)
                slots = self._slots[viewpoint] = FreeSlots(self._evaluator, look, level)
            room = sum([min(count, slots.room_for(shape)) for shape, count in needed.shapes])
        except PluginError:
            # The cycle will meet the same error, and report it.
            return True
        return room >= needed.members

    @property
    def rules_version(self) -> object:
        """It changes whenever an answer of `nodes_for` may have."""
        return self._cache.cluster.nodes.version, self._rules_changes

    def nodes_for(self, group: QueuedGroup) -> Bools:
        """The nodes that the static filters allow for any of its waiting pods."""
        try:
            allowed: Bools = np.any([self._evaluator.allowed(x) for x in group.shapes], axis=0)
        except PluginError:
            return np.zeros(self._cache.cluster.nodes.size, bool)
        return allowed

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
            self._basis, self._rules_changes = None, self._rules_changes + 1

    def _level(self, queued: QueuedGroup, names: tuple[str, ...]) -> Partition | None:
        nodes, group = self._cache.cluster.nodes, self._cache.groups.get(queued.key)
        if not (names and group):
            return None
        levels = own_levels(group, self._evaluator.plugins, nodes)[: len(names)]
        return partition_at(levels, nodes) if tuple(x.name for x in levels) == names else None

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
