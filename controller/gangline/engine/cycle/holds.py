"""Chooses the nodes to hold for a gang that has waited too long: those nearest to being free."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from gangline.config import HoldConfig
from gangline.engine.cache.cache import Cache
from gangline.engine.cache.membership import membership_of
from gangline.engine.cache.reservations import Purpose, Reservation
from gangline.engine.placement.assignment import Assignment
from gangline.engine.placement.bounds import Bounds
from gangline.engine.placement.evaluator import WhatIf
from gangline.engine.placement.greedy import place_minimum
from gangline.engine.precedence.order import QueuedGroup
from gangline.engine.precedence.victim_scope import VictimScope
from gangline.engine.preemption.by_trial import MAX_REMOVED, removal_could_help
from gangline.engine.preemption.running import RunningPods
from gangline.engine.preemption.victims import options_for
from gangline.plugin import Bools, Demand, Floats


@dataclass(slots=True)
class HoldHistory:
    """What one gang's earlier holds have shown."""

    shortfall: float = math.inf
    """The fewest pods' worth of room that its present hold has ever lacked."""
    progress_at: float = 0
    shunned: dict[str, float] = field(default_factory=dict)
    """The nodes on which a hold stalled, each with the time until which it is left alone."""


def published_hold(queued: QueuedGroup, cache: Cache) -> Reservation | None:
    """A status names the first nodes and not the seats, so the pods are spread evenly."""
    group, shown = cache.groups.get(queued.key), cache.groups.shown_on(queued.key)
    held = shown.status.held if shown else None
    if not (group and held and held.node_names) or queued.key in cache.reservations.nominations:
        return None
    membership = membership_of(group, cache.cluster)
    pods = [pod for each in membership.walk() for pod in each.waiting[: each.need]]
    seats = {
        pod.key: held.node_names[at]
        for number, pod in enumerate(pods)
        if (at := number * held.nodes // len(pods)) < len(held.node_names)
    }
    return Reservation(Purpose.HOLD, queued, seats) if seats else None


class _Proposal(NamedTuple):
    hold: Reservation
    lacking: Floats
    """How far each node is from having room for its seats, in pods."""


class HoldPlanner:
    def __init__(
        self,
        assignment: Assignment,
        group: QueuedGroup,
        running: RunningPods,
        scope: VictimScope,
        now: float,
    ) -> None:
        self._assignment = assignment
        self._group = group
        self._running = running
        self._scope = scope
        table = running.table
        self._ending: Bools = table["present"] & ~table["fixed"]
        if group.broken:
            self._ending &= ~running.members_of(group.key) | (table["leaves_at"] < math.inf)
        self._awaited: Bools = self._ending & ~self._evictable(now)
        fits = Bounds(assignment).fits.values()
        self._supplies = {demand.name for fit in fits for demand in fit.demands}
        self._demands = [each for fit in fits for each in fit.findings if isinstance(each, Demand)]

    def plan(
        self, history: HoldHistory, holding: Reservation | None, config: HoldConfig, now: float
    ) -> Reservation | None:
        """Returns None if the gang would not fit even once all running work has ended."""
        history.shunned = {name: until for name, until in history.shunned.items() if until > now}
        # What is still taken for pods that are gone would look as if it never came free.
        draining = any(each.coming is not None for each in self._demands)
        if holding and draining and now - history.progress_at < config.stall_seconds:
            return replace(holding, owner=self._group, scope=self._scope)
        if (proposal := self._propose(history)) is None:
            return None
        hold, lacking = proposal
        if not holding or lacking.sum() < history.shortfall:
            history.shortfall, history.progress_at = lacking.sum(), now
        if now - history.progress_at < config.stall_seconds or now < hold.until:
            return hold
        stalled = [self._assignment.nodes.names[row] for row in np.flatnonzero(lacking)]
        history.shunned |= dict.fromkeys(stalled, now + config.stall_seconds)
        return self._elsewhere(history, now)

    def _evictable(self, now: float) -> Bools:
        """The pods that the holder need not wait for, because it may evict them."""
        assignment, evictable = self._assignment, self._running.victims(self._scope)
        if not evictable.any():
            return evictable
        group = assignment.root.membership.group
        options = options_for(
            group, self._running, evictable, self._scope, assignment.evaluator, now
        )
        evictable = np.zeros_like(evictable)
        if options:
            evictable[options.victims.slots] = options.unprotected[options.victims.victim_of]
        return evictable

    def _elsewhere(self, history: HoldHistory, now: float) -> Reservation | None:
        if (proposal := self._propose(history)) is None:
            return None
        history.shortfall, history.progress_at = proposal.lacking.sum(), now
        return proposal.hold

    def _propose(self, history: HoldHistory) -> _Proposal | None:
        assignment, running, nodes = self._assignment, self._running, self._assignment.nodes
        within = None
        if history.shunned:
            within = nodes.by_name(dict.fromkeys(history.shunned, 1)) == 0
        delayed = running.freed_by(self._awaited, self._supplies)
        delayed |= running.freed_by_plugins(self._awaited, self._demands)
        remove = self._ending.sum() <= MAX_REMOVED and removal_could_help(assignment)
        extra = {} if remove else running.freed_by(self._ending, self._supplies)
        removed = running.pods_in(self._ending) if remove else []
        with assignment.without(removed, WhatIf(extra, delayed)):
            if not place_minimum(assignment, within):
                return None
            seats = {pod.key: node for pod, node in assignment.placements(assignment.moves)}
            lacking = self._lacking()

        table = running.table
        deadlines = table["ends_at"][self._awaited & (lacking[table["row"]] > 0)]
        until = float(deadlines[deadlines < math.inf].max(initial=-math.inf))
        hold = Reservation(Purpose.HOLD, self._group, seats, scope=self._scope, until=until)
        return _Proposal(hold, lacking)

    def _lacking(self) -> Floats:
        assignment = self._assignment
        lacking = np.zeros(assignment.nodes.size)
        for pod_set in assignment.root.pod_sets:
            if rows := list(assignment.rows(pod_set)):
                short = -assignment.evaluator.readiness(pod_set.shape)[rows]
                lacking[rows] = np.maximum(lacking[rows], short)
        return lacking
