"""Chooses the nodes to keep for a gang that has waited too long: those that are nearest to free."""

import math
from dataclasses import dataclass, field

import numpy as np

from gangline.config import HoldConfig
from gangline.engine.cache.reservations import Claimant, Hold
from gangline.engine.placement.assignment import Board
from gangline.engine.placement.bounds import Room
from gangline.engine.placement.evaluator import Outlook
from gangline.engine.placement.greedy import place_minimum
from gangline.engine.preemption.planner import MAX_LIFTED, lifting_could_help
from gangline.engine.preemption.running import Occupants
from gangline.plugin import Bools, Demand


@dataclass(slots=True)
class HoldHistory:
    """What one gang's earlier holds have shown."""

    shunned: dict[str, float] = field(default_factory=dict)
    """Nodes on which a hold stalled, with the time until which they are left alone."""


def plan_hold(
    board: Board,
    claimant: Claimant,
    current: Hold | None,
    history: HoldHistory,
    occupants: Occupants,
    evicts_below: float,
    config: HoldConfig,
    now: float,
) -> Hold | None:
    """None if the gang would not fit even once all running work has ended."""
    planner = _Planner(board, claimant, occupants, evicts_below, now)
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
        board: Board,
        claimant: Claimant,
        occupants: Occupants,
        evicts_below: float,
        now: float,
    ) -> None:
        self._board = board
        self._claimant = claimant
        self._occupants = occupants
        self._evicts_below = evicts_below
        self._now = now
        table = occupants.table
        self._ending: Bools = table["present"] & ~table["fixed"]
        if claimant.broken:
            self._ending &= ~occupants.members_of(claimant.key) | (table["leaves_at"] < math.inf)
        self._awaited: Bools = self._ending & ~(
            table["evictable"] & (table["priority"] < evicts_below)
        )
        fits = Room(board, board.root).fits.values()
        self._supplies = {demand.name for fit in fits for demand in fit.demands}
        self._demands = [each for fit in fits for each in fit.findings if isinstance(each, Demand)]

    def plan(self, history: HoldHistory) -> tuple[Hold | None, list[str]]:
        """The hold, and those of its nodes that are not free yet."""
        board, occupants, nodes = self._board, self._occupants, self._board.nodes
        within = None
        if history.shunned:
            within = np.ones(nodes.size, bool)
            within[[row for name in history.shunned if (row := nodes.row(name)) is not None]] = (
                False
            )
        delayed = occupants.relief(self._awaited, self._supplies)
        delayed |= occupants.held(self._awaited, self._demands)
        checkpoint = board.trial.checkpoint()
        lifted = self._ending.sum() <= MAX_LIFTED and lifting_could_help(board)
        if lifted:
            board.trial.remove(occupants.pods_in(self._ending))
        extra = {} if lifted else occupants.relief(self._ending, self._supplies)
        with board.evaluator.under(Outlook(extra, delayed)):
            placed = place_minimum(board, within)
            lacking = self._lacking()
        moves = board.undo()
        board.trial.rollback(checkpoint)
        if not placed:
            return None, []

        seats = {
            pod.key: nodes.names[row]
            for move in moves
            for pod, row in zip(move.pods, move.rows, strict=True)
        }
        table = occupants.table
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
        """Per node: how far it is from having room for the members on the board, in pods."""
        board = self._board
        lacking = np.zeros(board.nodes.size)
        for cohort in board.root.cohorts:
            if rows := list(board.rows(cohort)):
                short = -board.evaluator.readiness(cohort.shape)[rows]
                lacking[rows] = np.maximum(lacking[rows], short)
        return lacking
