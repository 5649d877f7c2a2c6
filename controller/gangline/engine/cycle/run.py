"""One cycle: from a snapshot, a group and the time to a plan, or to why there is none."""

import math
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from gangline.config import Config
from gangline.engine.cache.cache import Cache
from gangline.engine.cache.membership import Membership
from gangline.engine.cache.reservations import Hold, QueuedGroup
from gangline.engine.cycle.holds import plan_hold
from gangline.engine.cycle.state import EvictionSearch, GroupState
from gangline.engine.decisions import Eviction, Placement, Plan, Reason, SolveRequest, Waiting
from gangline.engine.placement.assignment import Assignment, Move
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
from gangline.engine.preemption.planner import PreemptionPlan, Preemptor, room_is_coming
from gangline.engine.preemption.running import RunningPods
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
    cache: Cache
    evaluator: Evaluator
    running: RunningPods
    config: Config
    tracer: Tracer
    turns: Turns = field(default_factory=Turns)
    shortlist: Shortlist = field(default_factory=Shortlist)
    tally: Tally = field(default_factory=Tally)


@dataclass(slots=True)
class Result:
    outcome: Plan | Eviction | SolveRequest | Waiting | None
    """A plan is left in the trial, for the caller to commit. None means that the search goes on."""
    hold: Hold | None = None


def run_cycle(
    context: Context,
    membership: Membership,
    queued: QueuedGroup,
    state: GroupState,
    trial: Trial,
    now: float,
) -> Result:
    """It changes nothing but `state`, the trial, and the context's turns and shared passes."""
    cache = context.cache
    promised = 0
    if cache.claims.holds or cache.claims.nominations:
        own = {pod.key for each in membership.walk() for pod in each.waiting}
        promised = cache.seat_promised(trial, cache.claims.seats_against(queued, own, now))
    with context.tracer.span("classify"):
        root = build_request(membership, context.evaluator.plugins, cache.cluster)
    if isinstance(root, Waiting):
        return Result(root)
    return _Cycle(
        context, Assignment(root, context.evaluator, trial), queued, state, promised, now
    ).run()


@dataclass(slots=True)
class _Cycle:
    context: Context
    assignment: Assignment
    queued: QueuedGroup
    state: GroupState
    promised: int
    """The number of nodes on which room is promised to others."""
    now: float

    def run(self) -> Result:
        tracer, state = self.context.tracer, self.state
        if lacking := lacking_resources(self.assignment):
            return Result(lacking)
        with tracer.span("place", pod_sets=len(self.assignment.root.pod_sets)):
            verdict = self._place()
        if verdict is Verdict.PLACED:
            return Result(self._finish())
        if verdict is Verdict.UNDECIDED:
            if state.search and (problem := state.search.problem):
                state.search = replace(state.search, problem=None)
                return Result(SolveRequest(partial(solve, problem, self.context.config.search)))
            return Result(None)
        with tracer.span("diagnose"):
            waiting = diagnose(self.assignment, exhausted=verdict is Verdict.EXHAUSTED)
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
            retry_at = state.next_round_at if state.next_round_at > self.now else math.inf
            waiting = replace(waiting, wanted=wanted, retry_at=retry_at)
        return self._hold(waiting)

    def _place(self) -> Verdict:
        assignment, state = self.assignment, self.state
        if (rows := self._nominated_rows()) and confirm(assignment, rows):
            place_greedily(assignment)
            return Verdict.PLACED
        if state.answer and state.eviction and state.eviction.candidates:
            # The answer is about victims. Searching for a placement again would only delay it.
            return Verdict.PLACED if place_greedily(assignment) else Verdict.IMPOSSIBLE
        answer, state.answer = state.answer, None
        if is_countable(assignment):
            state.search = None
            return Verdict.PLACED if self._count() else Verdict.IMPOSSIBLE
        verdict, state.search = place(assignment, state.search, answer, self.context.config.search)
        return verdict

    def _count(self) -> bool:
        if level := self.assignment.root.required:
            return self.context.tally.place(self.assignment, level)
        return self.context.shortlist.place(self.assignment)

    def _nominated_rows(self) -> list[list[int]] | None:
        nominations, nodes = self.context.cache.claims.nominations, self.assignment.nodes
        if not nominations:
            return None
        named = [
            [nodes.row(nominations[pod.key][0]) for pod in pod_set.pods if pod.key in nominations]
            for pod_set in self.assignment.root.pod_sets
        ]
        return [[row for row in rows if row is not None] for rows in named] if any(named) else None

    def _finish(self) -> Plan | Waiting:
        assignment = self.assignment
        arrange_ranks(assignment)
        if self.promised:
            # The plan must hold without the promised pods too: they may never come.
            moves = assignment.undo()
            assignment.trial.rollback(0)
            if not assignment.try_redo(moves):
                assignment.undo()
                message = "it would fit only beside pods that are not bound yet"
                return Waiting(
                    Reason.UNSCHEDULABLE, message, retry_at=self.now + _VICTIM_CHECK_SECONDS
                )
        return self._plan(assignment.moves)

    def _plan(self, moves: list[Move]) -> Plan:
        names, root = self.assignment.nodes.names, self.assignment.root
        used = {move.pod_set for move in moves}
        leaves = (request for request in root.walk() if not request.composite)
        return Plan(
            root.membership.group,
            [
                Placement(pod, names[row])
                for move in moves
                for pod, row in zip(move.pods, move.rows, strict=True)
            ],
            required=sum(leaf.need for leaf in leaves if not used.isdisjoint(leaf.pod_sets)),
            stateful={pod.key: c.stateful for c, pods, _ in moves if c.stateful for pod in pods},
        )

    @property
    def _evicts_below(self) -> int | None:
        """Members beyond a gang's minimum wait for room, and evict nobody."""
        root, standing = self.assignment.root, self.queued.standing
        needy = self.assignment.least(root) > 0 or root.membership.group.minimum is None
        able = standing.may_preempt and self.context.evaluator.plugins.preempt
        return standing.priority if needy and able else None

    def _preempt(self, waiting: Waiting) -> Result | None:
        running, state, now = self.context.running, self.state, self.now
        answer, state.answer = state.answer, None
        search, state.eviction = state.eviction, None
        leaving = running.leaving(now, self.context.config.priorities.victim_patience_seconds)
        if rows := self._nominated_rows():
            awaited = np.isin(running.table["row"], [row for each in rows for row in each])
            awaited[[running.slots[p.key] for p in state.awaited if p.key in running.slots]] = True
            if (awaited & leaving).any() or room_is_coming(self.assignment, rows):
                return Result(awaiting_victims(waiting, now))
            # The room was lost, or a victim is overdue.
            state.next_round_at = now + min(2**state.rounds / 2, _MAX_ROUND_BACKOFF_SECONDS)
        priority = self.queued.standing.priority
        if now < state.next_round_at or not running.outranked(priority).any():
            return None
        if room_is_coming(self.assignment, None):
            return None
        queued = self.queued
        likeness = (queued.key.namespace, priority, waiting.wanted)
        if not self.context.turns.take(queued.key, likeness):
            return Result(None)

        preemptor = Preemptor(self.assignment, running, priority, leaving, now)
        members, retries = self.assignment.root.members, 0
        if search and search.members != members:
            search = None
        if search and search.candidates and answer:
            if plan := preemptor.prove(answer, search.candidates):
                return self._evict(plan, waiting)
            retries = search.retries + 1
        if retries <= _RETRIES and (posed := preemptor.problem()):
            problem, candidates = posed
            state.eviction = EvictionSearch(members, problem.digest(), None, retries)
            if not (search and search.digest == state.eviction.digest):
                state.eviction.candidates = candidates
                return Result(
                    SolveRequest(partial(solve_eviction, problem, self.context.config.search))
                )
        plan = preemptor.by_trial()
        return self._evict(plan, waiting) if plan else None

    def _evict(self, plan: PreemptionPlan, waiting: Waiting) -> Result:
        state = self.state
        if not (plan.victims or plan.leaving):
            self.assignment.redo(plan.moves)
            return Result(self._finish())
        if objection := self.context.evaluator.plugins.objection_to_evicting(plan.victims):
            # The plugin's own message could name an object in a victim's namespace.
            message = f"{waiting.message} (nothing is evicted, because plugin {objection} failed)"
            return Result(replace(waiting, message=message))
        state.awaited = plan.victims + plan.leaving
        state.rounds, state.eviction = state.rounds + 1, None
        return Result(
            Eviction(plan.victims, self._plan(plan.moves), awaiting_victims(waiting, self.now))
        )

    def _hold(self, waiting: Waiting) -> Result:
        config, claims, queued = (
            self.context.config.holds,
            self.context.cache.claims,
            self.queued,
        )
        root = self.assignment.root
        least = self.assignment.least(root)
        if not (config.enabled and least and len(root.running) + least >= config.min_members):
            return Result(waiting)
        due = queued.since + config.after_seconds
        if self.now < due and not queued.broken:
            return Result(replace(waiting, retry_at=min(waiting.retry_at, due)))
        if not claims.has_share_for(queued, int(self.assignment.nodes.present.sum())):
            return Result(replace(waiting, wants_hold=True))
        below = self._evicts_below
        with self.context.tracer.span("hold"):
            hold = plan_hold(
                self.assignment,
                queued,
                claims.holds.get(queued.key),
                self.state.holds,
                self.context.running,
                -math.inf if below is None else below,
                config,
                self.now,
            )
        if hold or self.state.holds.shunned:
            waiting = replace(
                waiting, retry_at=min(waiting.retry_at, self.now + _HOLD_REVIEW_SECONDS)
            )
        return Result(waiting, hold)


def awaiting_victims(waiting: Waiting, now: float) -> Waiting:
    message = "waiting for evicted or terminating pods to leave the nominated nodes"
    retry_at = now + _VICTIM_CHECK_SECONDS
    return Waiting(Reason.UNSCHEDULABLE, message, waiting.wanted, retry_at=retry_at, nominated=True)
