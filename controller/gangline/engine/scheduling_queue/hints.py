"""Tells, far more cheaply than a cycle could, whether a waiting group has any chance."""

import math
from collections.abc import Collection, Hashable, Iterable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from gangline.engine.cache.cache import Cache
from gangline.engine.cache.reservations import Purpose, Reservation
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
from gangline.engine.precedence.order import QueuedGroup, among_queues, position, precedes
from gangline.engine.precedence.quota_request import QuotaRequest
from gangline.engine.precedence.victim_scope import NOBODY, VictimScope, VictimTraits
from gangline.engine.preemption.running import RunningPods
from gangline.engine.scheduling_queue.free_slots import Free, FreeSlots
from gangline.engine.scheduling_queue.seats import Seats
from gangline.model.groups import GroupKey
from gangline.model.pods import Pod, Shape
from gangline.plugin import Bools

_SPARE_SHAPES = 256
_VIEWPOINTS_WITH_HOLDS = 16


class _Viewpoint(NamedTuple):
    """What makes the same cluster look emptier or fuller to one group than to another."""

    scope: VictimScope
    holders: tuple[GroupKey, ...]
    levels: tuple[str, ...]
    nominees_from: float = math.inf
    """The nominations of this priority and above are counted."""


class QueueingHints:
    def __init__(self, cache: Cache, evaluator: Evaluator, running: RunningPods) -> None:
        self.time_slice = cache.cluster.time_slice
        self.sharing = running.sharing
        self._cache = cache
        self._evaluator = evaluator
        self._running = running
        self._slots: dict[_Viewpoint, FreeSlots] = {}
        self._with_holds: dict[_Viewpoint, FreeSlots] = {}
        self._refusing: dict[GroupKey, None] = {}
        self._seats = Seats(cache, evaluator)
        self._futile: dict[Hashable, QueuedGroup] = {}
        self._holds: Mapping[GroupKey, object] = {}
        self._gained: dict[Shape, None] | None = None
        # The counts can be corrected for pods that moved, but not for a change to their basis.
        self._basis: object = None
        self._counted_at: object = None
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
        needed, sharing = waiting.needed, self.sharing
        assert needed
        if (standing := sharing.standing(group)) is None:
            plain = _Viewpoint(needed.scope, (), needed.levels)
            return self._has_room(plain, needed, group, now, exactly)
        scope, paused = standing.hinted, waiting.setback and waiting.setback.pause_seconds
        if not group.priority.may_preempt or paused or waiting.nominated:
            scope = NOBODY
        elif scope.crosses_queues:
            scope = sharing.current(group).scope
        elif needed.scope == NOBODY and not standing.scope.crosses_queues:
            scope = NOBODY
        if waiting.reason is Reason.OVER_QUOTA:
            if standing.over_limit and (scope == NOBODY or scope.queue != group.traits.queue):
                return False
            if not standing.over_limit and sharing.is_admitted(sharing.current(group)):
                return True
        elif standing.over_limit and not waiting.nominated:
            return True
        newly_covered = group.traits.borrows and standing.entitlement.covered
        if newly_covered and not sharing.current(group).traits.borrows:
            # It may hold room now.
            return True
        # With no claim to reclaim, only its priority could take a nominee's room.
        exempt = standing.scope.reclaims or group.key in self._cache.reservations.nominations
        plain = _Viewpoint(scope, (), needed.levels, math.inf if exempt else standing.scope.below)
        return self._has_room(plain, needed, group, now, exactly)

    def note_futile(self, waiting: Waiting, group: QueuedGroup) -> None:
        """A hint cannot see fair shares. So one cycle answers for the equal groups behind it."""
        own_trouble = waiting.nominated or waiting.setback or waiting.refused
        if group.request and waiting.needed and waiting.needed.countable and not own_trouble:
            self._futile[_likeness(waiting.needed, group)] = group

    def standing_of(self, request: QuotaRequest) -> object:
        """What the hints for a request depend on in its queue. None if that is too much to tell."""
        if (books := self.sharing.catch_up()) is None:
            return None
        standing, holds = books.standings.standing(request), self._cache.reservations.holds
        if standing.hinted.crosses_queues:
            return None
        rank, covered, _ = standing.entitlement
        # Only these holds have refused any group, and whom they bind depends on the ranks.
        owners = [holds[key].owner for key in self._refusing if key in holds]
        ahead = [(each.key, each.rank < rank, each.rank == rank) for each in owners]
        return covered, standing.hinted, bool(standing.over_limit), ahead

    def _has_room(
        self, plain: _Viewpoint, needed: RoomNeeded, group: QueuedGroup, now: float, exactly: bool
    ) -> bool:
        """Each waiting group can be bound by other holds, which are costly to count for each.

        Leaving holds out only adds room. So the counts without any, and those with a few that have
        refused others, settle most cases. Unless asked `exactly`, it says yes to the rest.
        """
        self._catch_up()
        holds, scope = self._cache.reservations.holds, plain.scope
        try:
            if not (scope.crosses_queues or self._fits(self._slots, plain, needed, group)):
                return False
            group = self.sharing.current(group)
            first = self._futile and self._futile.get(_likeness(needed, group))
            if first and precedes(first, group):
                return False
            if scope.crosses_queues:
                # Such scopes change too often for their counts to be worth keeping.
                binding = self._cache.reservations.against(group, now)
                return self._fits_beside(binding, plain, needed, group)
            for viewpoint in self._with_holds:
                alike = viewpoint.scope == scope and viewpoint[2:] == plain[2:]
                applies = alike and all(holds[x].binds(group, now) for x in viewpoint.holders)
                if applies and not self._fits(self._with_holds, viewpoint, needed, group):
                    return False
            return not exactly or self._fits_exactly(plain, needed, group, now)
        except PluginError:
            # The cycle will meet the same error, and report it.
            return True

    def _fits_exactly(
        self, plain: _Viewpoint, needed: RoomNeeded, group: QueuedGroup, now: float
    ) -> bool:
        """Beside the reservations that bind it. Only those on nodes with room can matter."""
        reservations, names = self._cache.reservations, self._cache.cluster.nodes.names
        if not (reservations.holds or reservations.nominations):
            return True
        slots = [self._slots[plain].slots_for(shape) for shape, _ in needed.shapes]
        with_room = {names[row] for row in np.flatnonzero(np.any(slots, axis=0)).tolist()}
        binding = [
            each
            for each in (*reservations.holds.values(), *reservations.nominations.values())
            if not with_room.isdisjoint(each.seats.values()) and each.binds(group, now)
        ]
        counted = self._nominations_in(plain)
        if not (binding := [each for each in binding if each not in counted]):
            return True
        if self._fits_beside([*counted, *binding], plain, needed, group):
            return True
        owners = [each.owner for each in binding if each.purpose is Purpose.HOLD]
        owners.sort(key=among_queues if group.request else position)
        # The fewest holds that refuse it are kept, since they apply to the most other groups.
        for power in range(len(owners).bit_length() + 1) if owners else ():
            holders, tried = tuple([x.key for x in owners[: 2**power]]), dict(self._with_holds)
            if not self._fits(tried, plain._replace(holders=holders), needed, group):
                self._with_holds = tried
                self._refusing = dict.fromkeys(key for each in tried for key in each.holders)
                break
        if len(self._with_holds) > _VIEWPOINTS_WITH_HOLDS:
            self._drop(next(iter(self._with_holds)))
        return False

    def _fits_beside(
        self, binding: list[Reservation], plain: _Viewpoint, needed: RoomNeeded, group: QueuedGroup
    ) -> bool:
        look = partial(self._free_beside, binding, plain.scope)
        return _suffice(FreeSlots(self._evaluator, look, self._level(group, plain.levels)), needed)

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
        return _suffice(slots, needed)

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
        version = cache.cluster.version, cache.reservations.version
        if version == self._counted_at:
            return
        self._counted_at = version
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
        holds = map(self._cache.reservations.holds.__getitem__, viewpoint.holders)
        return self._free_beside(
            [*holds, *self._nominations_in(viewpoint)], viewpoint.scope, shapes
        )

    def _nominations_in(self, viewpoint: _Viewpoint) -> list[Reservation]:
        """Seats for pods that are to come are left out, as their owner may be any waiting group."""
        return [
            each
            for each in self._cache.reservations.nominations.values()
            if each.owner.priority.as_preemptor >= viewpoint.nominees_from and not each.stand_ins
        ]

    def _free_beside(
        self, reservations: Iterable[Reservation], scope: VictimScope, shapes: Collection[Shape]
    ) -> Free:
        evaluator = self._evaluator
        with evaluator.under(self._without_victims(scope, shapes)):
            free = {x.name: x.free.copy() for shape in shapes for x in evaluator.demands(shape)}
        return self._seats.left_beside(reservations, free)

    def _without_victims(self, scope: VictimScope, shapes: Collection[Shape]) -> WhatIf | None:
        running = self._running
        if scope == NOBODY or not (covered := running.within(scope)).any():
            return None
        supplies = {demand.name for shape in shapes for demand in self._evaluator.demands(shape)}
        leaving = running.table["present"] & (running.table["leaves_at"] < math.inf)
        return WhatIf(running.freed_by(covered | leaving, supplies))


def _suffice(slots: FreeSlots, needed: RoomNeeded) -> bool:
    return sum([min(n, slots.room_for(shape)) for shape, n in needed.shapes]) >= needed.members


def _likeness(needed: RoomNeeded, group: QueuedGroup) -> Hashable:
    able = (group.priority, group.traits, group.time_limit)
    return needed._replace(scope=NOBODY), group.request, group.key.namespace, able
