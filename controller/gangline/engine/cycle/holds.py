"""Chooses the nodes to keep for a gang that has waited too long: those that are nearest to free."""

import math
from dataclasses import dataclass, field

import numpy as np

from gangline.config import HoldConfig
from gangline.engine.cache.reservations import Hold, QueuedGroup
from gangline.engine.placement.assignment import Assignment
from gangline.engine.placement.bounds import Bounds
from gangline.engine.placement.evaluator import WhatIf
from gangline.engine.placement.greedy import place_minimum
from gangline.engine.preemption.planner import MAX_REMOVED, removal_could_help
from gangline.engine.preemption.running import RunningPods
from gangline.plugin import Bools, Demand


@dataclass(slots=True)
class HoldHistory:
    """What one gang's earlier holds have shown."""

    shunned: dict[str, float] = field(default_factory=dict)
    """Nodes on which a hold stalled, with the time until which they are left alone."""


def plan_hold(
    assignment: Assignment,
    queued: QueuedGroup,
    current: Hold | None,
    history: HoldHistory,
    running: RunningPods,
    evicts_below: float,
    config: HoldConfig,
    now: float,
) -> Hold | None:
    """None if the gang would not fit even once all running work has ended."""
    planner = _Planner(assignment, queued, running, evicts_below, now)
    history.shunned = {name: until for name, until in history.shunned.items() if until > now}
    hold, stuck = planner.plan(history)
    if hold is None or current is None:
        return hold
    hold.since = current.since
    if hold.shortfall >= current.shortfall:
        hold.shortfall, hold.progress_at = current.shortfall, current.progress_at
    if now - hold.progress_at < config.stall_seconds or now < hold.until:
        return hold
    history.shunned |= dict.fromkeys(stuck, now + config.stall_seconds)
    return planner.plan(history)[0]


class _Planner:
    def __init__(
        self,
        assignment: Assignment,
        queued: QueuedGroup,
        running: RunningPods,
        evicts_below: float,
        now: float,
    ) -> None:
        self._assignment = assignment
        self._claimant = queued
        self._running = running
        self._evicts_below = evicts_below
        self._now = now
        table = running.table
        self._ending: Bools = table["present"] & ~table["fixed"]
        if queued.broken:
            self._ending &= ~running.members_of(queued.key) | (table["leaves_at"] < math.inf)
        self._awaited: Bools = self._ending & ~(
            table["evictable"] & (table["priority"] < evicts_below)
        )
        fits = Bounds(assignment).fits.values()
        self._supplies = {demand.name for fit in fits for demand in fit.demands}
        self._demands = [each for fit in fits for each in fit.findings if isinstance(each, Demand)]

    def plan(self, history: HoldHistory) -> tuple[Hold | None, list[str]]:
        """The hold, and those of its nodes that are not free yet."""
        assignment, running, nodes = self._assignment, self._running, self._assignment.nodes
        within = None
        if history.shunned:
            within = np.ones(nodes.size, bool)
            within[[row for name in history.shunned if (row := nodes.row(name)) is not None]] = (
                False
            )
        delayed = running.freed_by(self._awaited, self._supplies)
        delayed |= running.freed_by_plugins(self._awaited, self._demands)
        checkpoint = assignment.trial.checkpoint()
        removed = self._ending.sum() <= MAX_REMOVED and removal_could_help(assignment)
        if removed:
            assignment.trial.remove(running.pods_in(self._ending))
        extra = {} if removed else running.freed_by(self._ending, self._supplies)
        with assignment.evaluator.under(WhatIf(extra, delayed)):
            placed = place_minimum(assignment, within)
            lacking = self._lacking()
        moves = assignment.undo()
        assignment.trial.rollback(checkpoint)
        if not placed:
            return None, []

        seats = {
            pod.key: nodes.names[row]
            for move in moves
            for pod, row in zip(move.pods, move.rows, strict=True)
        }
        table = running.table
        deadlines = table["ends_at"][self._awaited & (lacking[table["row"]] > 0)]
        until = float(deadlines[deadlines < math.inf].max(initial=-math.inf))
        hold = Hold(
            self._claimant,
            seats,
            self._now,
            until,
            self._evicts_below,
            float(lacking.sum()),
            self._now,
        )
        return hold, [nodes.names[row] for row in np.flatnonzero(lacking)]

    def _lacking(self) -> np.ndarray:
        """Per node: how far it is from having room for the members on the assignment, in pods."""
        assignment = self._assignment
        lacking = np.zeros(assignment.nodes.size)
        for pod_set in assignment.root.pod_sets:
            if rows := list(assignment.rows(pod_set)):
                short = -assignment.evaluator.readiness(pod_set.shape)[rows]
                lacking[rows] = np.maximum(lacking[rows], short)
        return lacking
