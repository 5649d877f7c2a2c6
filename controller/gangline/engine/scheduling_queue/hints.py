"""Tells, far more cheaply than a cycle could, whether a waiting group has any chance."""

import math
from collections.abc import Collection, Hashable, Iterable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from gangline.engine.cache.cache import Cache
from gangline.engine.decisions import MAX_HINTED_SHAPES, Reason, RoomNeeded, Waiting
from gangline.engine.events import (
    ClusterChanged,
    CoverageChanged,
    Event,
    GroupChanged,
    HoldEnded,
    HoldGranted,
    RoomFreed,
    RulesChanged,
    RunningChanged,
    SharesChanged,
    VictimAppeared,
)
from gangline.engine.framework.calls import PluginError
from gangline.engine.placement.evaluator import Evaluator, WhatIf
from gangline.engine.placement.levels import own_levels
from gangline.engine.placement.partitions import Partition, partition_at
from gangline.engine.precedence.order import QueuedGroup, position, precedes
from gangline.engine.precedence.victim_scope import NOBODY, VictimScope, VictimTraits
from gangline.engine.preemption.running import RunningPods
from gangline.engine.scheduling_queue.free_slots import Free, FreeSlots
from gangline.model.groups import GroupKey
from gangline.model.pods import Pod, Shape
from gangline.plugin import Bools
from gangline.state.trial import Trial

_SPARE_SHAPES = 256
_VIEWPOINTS_WITH_HOLDS = 16


class _Viewpoint(NamedTuple):
    """What makes the same cluster look emptier or fuller to one group than to another."""

    scope: VictimScope
    holders: tuple[GroupKey, ...]
    levels: tuple[str, ...]


class QueueingHints:
    def __init__(self, cache: Cache, evaluator: Evaluator, running: RunningPods) -> None:
        self.time_slice = cache.cluster.time_slice
        self.sharing = running.sharing
        self._cache = cache
        self._evaluator = evaluator
        self._running = running
        self._slots: dict[_Viewpoint, FreeSlots] = {}
        self._with_holds: dict[_Viewpoint, FreeSlots] = {}
        # Scopes that cross queues change too often for their counts to be worth correcting.
        self._passing: dict[_Viewpoint, FreeSlots] = {}
        self._futile: dict[Hashable, QueuedGroup] = {}
        self._holds: Mapping[GroupKey, object] = {}
        self._gained: dict[Shape, None] | None = None
        # The counts can be corrected for pods that moved, but not for a change to their basis.
        self._basis: object = None
        self._counted_at: int | None = None
        self._rules_changes = 0
        stale = (
            RunningChanged,
            GroupChanged,
            HoldGranted,
            HoldEnded,
            RulesChanged,
            CoverageChanged,
        )
        cache.events.subscribe(self._note, *stale)
        changes = (RoomFreed, ClusterChanged, SharesChanged, VictimAppeared)
        cache.events.subscribe(lambda _: self._futile.clear(), *changes)

    def could_start(self, waiting: Waiting, group: QueuedGroup, now: float, exactly: bool) -> bool:
        """Whether a cycle could place the group, or would now give it another reason."""
        needed = waiting.needed
        assert needed
        if (standing := self.sharing.standing(group)) is None:
            return self._has_room(needed, group, now, exactly)
        before, group = group, self.sharing.current(group)
        scope = standing.hinted if needed.scope != NOBODY or group.scope.crosses_queues else NOBODY
        if not group.priority.may_preempt or (waiting.setback and waiting.setback.pause_seconds):
            scope = NOBODY
        elif scope.crosses_queues:
            scope = group.scope
        if waiting.reason is Reason.OVER_QUOTA:
            if standing.over_limit and (scope == NOBODY or scope.queue != group.traits.queue):
                return False
            if not standing.over_limit and self.sharing.is_admitted(group):
                return True
        elif standing.over_limit and not waiting.nominated:
            return True
        if before.traits.borrows and not group.traits.borrows:
            # It may hold room now.
            return True
        if (first := self._futile.get(_likeness(needed, group))) and precedes(first, group):
            return False
        return self._has_room(needed._replace(scope=scope), group, now, exactly)

    def note_futile(self, waiting: Waiting, group: QueuedGroup) -> None:
        """A hint cannot see fair shares. So one cycle answers for the equal groups behind it."""
        own_trouble = waiting.nominated or waiting.setback or waiting.refused
        if group.request and waiting.needed and waiting.needed.countable and not own_trouble:
            self._futile[_likeness(waiting.needed, group)] = group

    def standing_of(self, group: QueuedGroup) -> Hashable:
        """What a group's hint depends on in its queue. None if that is too much to tell."""
        standing = self.sharing.standing(group)
        if not standing or standing.limited or standing.hinted.crosses_queues:
            return None
        holds = self._cache.reservations.holds.values()
        if not holds:
            return standing.entitlement.covered, standing.hinted
        group = self.sharing.current(group)
        binding = tuple([hold for hold in holds if hold.binds(group, self.sharing.now)])
        return standing.entitlement.covered, standing.hinted, binding

    def _has_room(self, needed: RoomNeeded, group: QueuedGroup, now: float, exactly: bool) -> bool:
        """Each waiting group can be bound by other holds, which are costly to count for each.

        Leaving holds out only adds room. So the counts without any, and those with a few that have
        refused others, settle most cases. Unless asked `exactly`, it says yes to the rest.
        """
        self._catch_up()
        holds, plain = self._cache.reservations.holds, _Viewpoint(needed.scope, (), needed.levels)
        try:
            if needed.scope.crosses_queues:
                return self._fits(self._passing, plain, needed, group)
            if not self._fits(self._slots, plain, needed, group):
                return False
            for viewpoint in self._with_holds:
                alike = viewpoint._replace(holders=()) == plain
                applies = alike and all(holds[x].binds(group, now) for x in viewpoint.holders)
                if applies and not self._fits(self._with_holds, viewpoint, needed, group):
                    return False
            return not (exactly and holds) or self._fits_beside_holds(plain, needed, group, now)
        except PluginError:
            # The cycle will meet the same error, and report it.
            return True

    def _fits_beside_holds(
        self, plain: _Viewpoint, needed: RoomNeeded, group: QueuedGroup, now: float
    ) -> bool:
        binding = self._cache.reservations.holds_against(group, now)
        holders = tuple([x.owner.key for x in sorted(binding, key=lambda x: position(x.owner))])
        if not holders or self._fits({}, plain._replace(holders=holders), needed, group):
            return True
        # The fewest holds that refuse it are kept, since they apply to the most other groups.
        for power in range(len(holders).bit_length() + 1):
            viewpoint, tried = plain._replace(holders=holders[: 2**power]), dict(self._with_holds)
            if not self._fits(tried, viewpoint, needed, group):
                self._with_holds = tried
                break
        if len(self._with_holds) > _VIEWPOINTS_WITH_HOLDS:
            self._drop(next(iter(self._with_holds)))
        return False

    def _fits(
        self,
        kept: dict[_Viewpoint, FreeSlots],
        viewpoint: _Viewpoint,
        needed: RoomNeeded,
        group: QueuedGroup,
    ) -> bool:
        if (slots := kept.get(viewpoint)) is None:
            level, look = self._level(group, needed.levels), partial(self._free_from, viewpoint)
            slots = kept[viewpoint] = FreeSlots(self._evaluator, look, level)
        return sum([min(n, slots.room_for(shape)) for shape, n in needed.shapes]) >= needed.members

    def _drop(self, viewpoint: _Viewpoint) -> None:
        """Those that it has refused would hear of no more room, so they are checked again."""
        self._gain(self._with_holds.pop(viewpoint).shapes)

    def _gain(self, shapes: Iterable[Shape]) -> None:
        if self._gained is not None:
            self._gained |= dict.fromkeys(shapes)

    @property
    def rules_version(self) -> object:
        """It changes whenever an answer of `nodes_for` may have."""
        return self._cache.cluster.nodes.version, self._rules_changes

    def nodes_for(self, group: QueuedGroup) -> Bools:
        """The nodes that the static filters allow for any of its waiting pods."""
        if len(group.shapes) > MAX_HINTED_SHAPES:
            return self._cache.cluster.nodes.present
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
        if self.sharing.books:
            # Its queue is not known yet, as the cache is in the middle of a change.
            return any(scope.but(critical=True).covers(traits) for scope in scopes)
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
        self._counted_at, self._passing = version, {}
        holds = {
            key: (position(hold.owner), hold.scope, hold.until, hold.early)
            for key, hold in cache.reservations.holds.items()
        }
        for viewpoint in list(self._with_holds):
            if any(holds.get(key) != self._holds.get(key) for key in viewpoint.holders):
                self._drop(viewpoint)
        self._holds, basis = holds, cache.cluster.nodes.version
        known = sum(map(len, self._slots.values()))
        if basis != self._basis or known > 2 * len(cache.arrivals) + _SPARE_SHAPES:
            self._slots, self._with_holds, self._gained, self._basis = {}, {}, None, basis
        try:
            for slots in (*self._slots.values(), *self._with_holds.values()):
                self._gain(slots.update())
        except PluginError:
            self._slots, self._with_holds, self._gained = {}, {}, None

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


def _likeness(needed: RoomNeeded, group: QueuedGroup) -> Hashable:
    able = (group.priority, group.traits, group.time_limit)
    return needed._replace(scope=NOBODY), group.request, group.key.namespace, able
