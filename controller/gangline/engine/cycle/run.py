"""One cycle: from a snapshot, a group and the time to a plan, or to why there is none."""

import math
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from gangline.config import Config
from gangline.engine.cache.cache import Store
from gangline.engine.cache.membership import Roster
from gangline.engine.cache.reservations import Claimant, Hold
from gangline.engine.cycle.holds import plan_hold
from gangline.engine.cycle.state import EvictionSearch, Memory
from gangline.engine.decisions import Eviction, Placement, Plan, Question, Reason, Waiting
from gangline.engine.placement.assignment import Board, Move
from gangline.engine.placement.diagnose import diagnose
from gangline.engine.placement.evaluator import Evaluator
from gangline.engine.placement.greedy import place_greedily
from gangline.engine.placement.identical import Shortlist, is_countable
from gangline.engine.placement.min_resources import lacking_resources
from gangline.engine.placement.ranks import arrange_ranks
from gangline.engine.placement.request import build_request
from gangline.engine.placement.search.backtrack import confirm
from gangline.engine.placement.search.solver import solve
from gangline.engine.placement.strategy import Verdict, place
from gangline.engine.placement.tally import Tally
from gangline.engine.preemption.planner import Clearance, Preemptor, room_is_coming
from gangline.engine.preemption.running import Occupants
from gangline.engine.preemption.solver import solve_eviction
from gangline.engine.preemption.turns import Turns
from gangline.state.trial import Trial
from gangline.telemetry.tracing import Tracer
from gangline.text import counted

# How often victims that the cluster overtook are searched for again, before the group backs off.
_RETRIES = 3
_MAX_ROUND_BACKOFF_SECONDS = 60
_VICTIM_CHECK_SECONDS = 2
_HOLD_REVIEW_SECONDS = 60


@dataclass(slots=True)
class Context:
    store: Store
    evaluator: Evaluator
    occupants: Occupants
    config: Config
    tracer: Tracer
    turns: Turns = field(default_factory=Turns)
    shortlist: Shortlist = field(default_factory=Shortlist)
    tally: Tally = field(default_factory=Tally)


@dataclass(slots=True)
class Result:
    outcome: Plan | Eviction | Question | Waiting | None
    """A plan is left in the trial, for the caller to commit. None means that the search goes on."""
    hold: Hold | None = None


def run_cycle(
    context: Context, roster: Roster, claimant: Claimant, memory: Memory, trial: Trial, now: float
) -> Result:
    """It changes nothing but `memory`, the trial, and the context's turns and shared passes."""
    store = context.store
    promised = 0
    if store.claims.holds or store.claims.nominations:
        own = {pod.key for each in roster.walk() for pod in each.waiting}
        promised = store.seat_promised(trial, store.claims.seats_against(claimant, own, now))
    with context.tracer.span("classify"):
        root = build_request(roster, context.evaluator.plugins, store.cluster)
    if isinstance(root, Waiting):
        return Result(root)
    return _Cycle(
        context, Board(root, context.evaluator, trial), claimant, memory, promised, now
    ).run()


@dataclass(slots=True)
class _Cycle:
    context: Context
    board: Board
    claimant: Claimant
    memory: Memory
    promised: int
    """The number of nodes on which room is promised to others."""
    now: float

    def run(self) -> Result:
        tracer, memory = self.context.tracer, self.memory
        if lacking := lacking_resources(self.board):
            return Result(lacking)
        with tracer.span("place", cohorts=len(self.board.root.cohorts)):
            verdict = self._place()
        if verdict is Verdict.PLACED:
            return Result(self._finish())
        if verdict is Verdict.UNDECIDED:
            if memory.search and (problem := memory.search.problem):
                memory.search = replace(memory.search, problem=None)
                return Result(Question(partial(solve, problem, self.context.config.search)))
            return Result(None)
        with tracer.span("diagnose"):
            waiting = diagnose(self.board, exhausted=verdict is Verdict.EXHAUSTED)
        if self.promised:
            note = f"room on {counted(self.promised, 'node')} is promised to other waiting pods"
            waiting = replace(waiting, message=f"{waiting.message} ({note})")
        if waiting.wanted is None or waiting.reason is Reason.UNSUPPORTED:
            return Result(waiting)
        if self._evicts_below is not None:
            with tracer.span("preempt"):
                if result := self._preempt(waiting):
                    return result
            wanted = waiting.wanted._replace(evicts_below=self._evicts_below)
            retry_at = memory.next_round_at if memory.next_round_at > self.now else math.inf
            waiting = replace(waiting, wanted=wanted, retry_at=retry_at)
        return self._hold(waiting)

    def _place(self) -> Verdict:
        board, memory = self.board, self.memory
        if (rows := self._nominated_rows()) and confirm(board, rows):
            place_greedily(board)
            return Verdict.PLACED
        if memory.answer and memory.eviction and memory.eviction.candidates:
            # The answer is about victims. Searching for a placement again would only delay it.
            return Verdict.PLACED if place_greedily(board) else Verdict.IMPOSSIBLE
        answer, memory.answer = memory.answer, None
        if is_countable(board):
            memory.search = None
            return Verdict.PLACED if self._count() else Verdict.IMPOSSIBLE
        verdict, memory.search = place(board, memory.search, answer, self.context.config.search)
        return verdict

    def _count(self) -> bool:
        if level := self.board.root.required:
            return self.context.tally.place(self.board, level)
        return self.context.shortlist.place(self.board)

    def _nominated_rows(self) -> list[list[int]] | None:
        nominations, nodes = self.context.store.claims.nominations, self.board.nodes
        if not nominations:
            return None
        named = [
            [nodes.row(nominations[pod.key][0]) for pod in cohort.pods if pod.key in nominations]
            for cohort in self.board.root.cohorts
        ]
        return [[row for row in rows if row is not None] for rows in named] if any(named) else None

    def _finish(self) -> Plan | Waiting:
        board = self.board
        arrange_ranks(board)
        if self.promised:
            # The plan must hold without the promised pods too: they may never come.
            moves = board.undo()
            board.trial.rollback(0)
            if not board.try_redo(moves):
                board.undo()
                message = "it would fit only beside pods that are not bound yet"
                return Waiting(
                    Reason.UNSCHEDULABLE, message, retry_at=self.now + _VICTIM_CHECK_SECONDS
                )
        return self._plan(board.moves)

    def _plan(self, moves: list[Move]) -> Plan:
        names, root = self.board.nodes.names, self.board.root
        used = {move.cohort for move in moves}
        leaves = (branch for branch in root.walk() if not branch.composite)
        return Plan(
            root.roster.group,
            [
                Placement(pod, names[row])
                for move in moves
                for pod, row in zip(move.pods, move.rows, strict=True)
            ],
            required=sum(leaf.need for leaf in leaves if not used.isdisjoint(leaf.cohorts)),
            stakes={pod.key: c.stakes for c, pods, _ in moves if c.stakes for pod in pods},
        )

    @property
    def _evicts_below(self) -> int | None:
        """Members beyond a gang's minimum wait for room, and evict nobody."""
        root, standing = self.board.root, self.claimant.standing
        needy = self.board.least(root) > 0 or root.roster.group.minimum is None
        able = standing.may_preempt and self.context.evaluator.plugins.preempt
        return standing.priority if needy and able else None

    def _preempt(self, waiting: Waiting) -> Result | None:
        occupants, memory, now = self.context.occupants, self.memory, self.now
        answer, memory.answer = memory.answer, None
        search, memory.eviction = memory.eviction, None
        leaving = occupants.leaving(now, self.context.config.priorities.victim_patience_seconds)
        if rows := self._nominated_rows():
            awaited = np.isin(occupants.table["row"], [row for each in rows for row in each])
            awaited[
                [occupants.slots[p.key] for p in memory.awaited if p.key in occupants.slots]
            ] = True
            if (awaited & leaving).any() or room_is_coming(self.board, rows):
                return Result(awaiting_victims(waiting, now))
            # The room was lost, or a victim is overdue.
            memory.next_round_at = now + min(2**memory.rounds / 2, _MAX_ROUND_BACKOFF_SECONDS)
        priority = self.claimant.standing.priority
        if now < memory.next_round_at or not occupants.outranked(priority).any():
            return None
        if room_is_coming(self.board, None):
            return None
        claimant = self.claimant
        likeness = (claimant.key.namespace, priority, waiting.wanted)
        if not self.context.turns.take(claimant.key, likeness):
            return Result(None)

        preemptor = Preemptor(self.board, occupants, priority, leaving, now)
        members, retries = self.board.root.members, 0
        if search and search.members != members:
            search = None
        if search and search.candidates and answer:
            if clearance := preemptor.prove(answer, search.candidates):
                return self._evict(clearance, waiting)
            retries = search.retries + 1
        if retries <= _RETRIES and (posed := preemptor.problem()):
            problem, candidates = posed
            memory.eviction = EvictionSearch(members, problem.digest(), None, retries)
            if not (search and search.digest == memory.eviction.digest):
                memory.eviction.candidates = candidates
                return Result(
                    Question(partial(solve_eviction, problem, self.context.config.search))
                )
        clearance = preemptor.by_trial()
        return self._evict(clearance, waiting) if clearance else None

    def _evict(self, clearance: Clearance, waiting: Waiting) -> Result:
        memory = self.memory
        if not (clearance.victims or clearance.leaving):
            self.board.redo(clearance.moves)
            return Result(self._finish())
        if lapse := self.context.evaluator.plugins.lapse_in_evicting(clearance.victims):
            # The plugin's own message could name an object in a victim's namespace.
            message = f"{waiting.message} (nothing is evicted, because plugin {lapse} failed)"
            return Result(replace(waiting, message=message))
        memory.awaited = clearance.victims + clearance.leaving
        memory.rounds, memory.eviction = memory.rounds + 1, None
        plan = self._plan(clearance.moves)
        return Result(Eviction(clearance.victims, plan, awaiting_victims(waiting, self.now)))

    def _hold(self, waiting: Waiting) -> Result:
        config, claims, claimant = (
            self.context.config.holds,
            self.context.store.claims,
            self.claimant,
        )
        root = self.board.root
        least = self.board.least(root)
        if not (config.enabled and least and len(root.running) + least >= config.min_members):
            return Result(waiting)
        due = claimant.since + config.after_seconds
        if self.now < due and not claimant.broken:
            return Result(replace(waiting, retry_at=min(waiting.retry_at, due)))
        if not claims.has_share_for(claimant, int(self.board.nodes.present.sum())):
            return Result(replace(waiting, wants_hold=True))
        below = self._evicts_below
        with self.context.tracer.span("hold"):
            hold = plan_hold(
                self.board,
                claimant,
                claims.holds.get(claimant.key),
                self.memory.holds,
                self.context.occupants,
                -math.inf if below is None else below,
                config,
                self.now,
            )
        if hold or self.memory.holds.shunned:
            waiting = replace(
                waiting, retry_at=min(waiting.retry_at, self.now + _HOLD_REVIEW_SECONDS)
            )
        return Result(waiting, hold)


def awaiting_victims(waiting: Waiting, now: float) -> Waiting:
    message = "waiting for evicted or terminating pods to leave the nominated nodes"
    retry_at = now + _VICTIM_CHECK_SECONDS
    return Waiting(Reason.UNSCHEDULABLE, message, waiting.wanted, retry_at=retry_at, nominated=True)
