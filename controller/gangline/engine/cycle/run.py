"""One cycle: from the cache, a group and the time to a plan, or to why there is none."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from gangline.config import Config
from gangline.engine.cache.cache import Cache
from gangline.engine.cache.membership import Membership
from gangline.engine.cache.reservations import Reservation
from gangline.engine.cycle.holds import HoldPlanner
from gangline.engine.cycle.state import GroupState
from gangline.engine.decisions import Eviction, Pause, Plan, Reason, SolveRequest, Waiting
from gangline.engine.diagnosis import Diagnosis
from gangline.engine.events import HoldEnded
from gangline.engine.placement.assignment import Assignment, Move
from gangline.engine.placement.diagnose import diagnose
from gangline.engine.placement.evaluator import Evaluator
from gangline.engine.placement.greedy import place_greedily
from gangline.engine.placement.min_resources import lacking_resources
from gangline.engine.placement.ranks import arrange_ranks
from gangline.engine.placement.request import build_request
from gangline.engine.placement.search.solver import solve
from gangline.engine.placement.strategy import Placer, Verdict
from gangline.engine.precedence.order import QueuedGroup
from gangline.engine.precedence.searches import SearchesInFlight
from gangline.engine.precedence.victim_scope import NOBODY, VictimScope
from gangline.engine.preemption.planner import PreemptionPlan, Preemptor
from gangline.engine.preemption.rounds import Searching
from gangline.engine.preemption.running import RunningPods
from gangline.state.trial import Trial
from gangline.telemetry.tracing import Tracer

_VICTIM_CHECK_SECONDS = 2
_HOLD_REVIEW_SECONDS = 60


class CycleContext(NamedTuple):
    """What all cycles share."""

    cache: Cache
    evaluator: Evaluator
    running: RunningPods
    placer: Placer
    searches: SearchesInFlight
    config: Config
    tracer: Tracer


@dataclass(slots=True)
class CycleResult:
    outcome: Plan | Eviction | SolveRequest | Waiting | Pause
    """A plan is left in the trial, for the caller to commit."""
    hold: Reservation | None = None


def run_cycle(
    context: CycleContext,
    membership: Membership,
    queued: QueuedGroup,
    state: GroupState,
    trial: Trial,
    now: float,
) -> CycleResult:
    """It reads the cache, and changes it only through the trial."""
    cache, reserved_nodes = context.cache, 0
    if cache.reservations.holds or cache.reservations.nominations:
        reserved_nodes = cache.fill_seats(trial, cache.reservations.against(queued, now))
    with context.tracer.span("classify"):
        root = build_request(membership, context.evaluator.plugins, cache.cluster)
    if isinstance(root, Waiting):
        return CycleResult(root)
    assignment = Assignment(root, context.evaluator, trial)
    return _Cycle(context, assignment, queued, state, reserved_nodes, now).run()


@dataclass(slots=True)
class _Cycle:
    context: CycleContext
    assignment: Assignment
    queued: QueuedGroup
    state: GroupState
    reserved_nodes: int
    """On how many nodes room is reserved for others."""
    now: float

    def run(self) -> CycleResult:
        tracer, state = self.context.tracer, self.state
        if lacking := lacking_resources(self.assignment):
            return CycleResult(lacking)
        with tracer.span("place", pod_sets=len(self.assignment.root.pod_sets)):
            verdict = self._place()
        if verdict is Verdict.PLACED:
            return CycleResult(self._finish())
        if verdict is Verdict.UNDECIDED:
            if not (state.search and (problem := state.search.problem)):
                return CycleResult(Pause.SLICE_OVER)
            state.search = replace(state.search, problem=None)
            return CycleResult(SolveRequest(partial(solve, problem, self.context.config.search)))
        with tracer.span("diagnose"):
            waiting = diagnose(self.assignment, verdict is Verdict.EXHAUSTED, self.reserved_nodes)
        if waiting.needed is None or waiting.reason is Reason.UNSUPPORTED:
            return CycleResult(waiting)
        if (scope := self._scope()) != NOBODY:
            with tracer.span("preempt"):
                if outcome := self._preempt(scope, waiting):
                    return CycleResult(outcome)
            needed = waiting.needed._replace(scope=scope)
            waiting = replace(waiting, needed=needed, retry_at=state.preemption.next_round_at)
        return self._hold(scope, waiting)

    def _place(self) -> Verdict:
        state, placer = self.state, self.context.placer
        if isinstance(state.preemption.state, Searching):
            # The answer is about victims. Searching for a placement again would only delay it.
            return Verdict.PLACED if place_greedily(self.assignment) else Verdict.IMPOSSIBLE
        answer, state.answer = state.answer, None
        nominated = self._nominated_rows()
        verdict, state.search = placer.place(self.assignment, nominated, state.search, answer)
        return verdict

    def _nominated_rows(self) -> list[list[int]] | None:
        """For each pod set, the nodes that its pods are nominated for."""
        if (own := self.context.cache.reservations.nominations.get(self.queued.key)) is None:
            return None
        nodes = self.assignment.nodes
        named = [
            [nodes.row(own.seats[pod.key]) for pod in pod_set.pods if pod.key in own.seats]
            for pod_set in self.assignment.root.pod_sets
        ]
        return [[row for row in rows if row is not None] for rows in named] if any(named) else None

    def _finish(self) -> Plan | Waiting:
        assignment = self.assignment
        arrange_ranks(assignment)
        if self.reserved_nodes:
            # The pods of others' reservations may never come, so the plan must hold without them.
            moves = assignment.undo()
            assignment.trial.rollback(0)
            if not assignment.try_redo(moves):
                assignment.undo()
                message = "it would fit only beside pods that are not bound yet"
                retry_at = self.now + _VICTIM_CHECK_SECONDS
                return Waiting(Reason.UNSCHEDULABLE, message, retry_at=retry_at)
        return self._plan(assignment.moves)

    def _plan(self, moves: list[Move]) -> Plan:
        root, used = self.assignment.root, {move.pod_set for move in moves}
        leaves = (each for each in root.walk() if not each.composite)
        return Plan(
            root.membership.group,
            self.assignment.placements(moves),
            required=sum(leaf.need for leaf in leaves if not used.isdisjoint(leaf.pod_sets)),
            stateful={pod.key: x.stateful for x, pods, _ in moves if x.stateful for pod in pods},
        )

    def _scope(self) -> VictimScope:
        """Members beyond a gang's minimum wait for room, and evict nobody."""
        root = self.assignment.root
        needy = self.assignment.least(root) > 0 or root.membership.group.minimum is None
        able = self.queued.priority.may_preempt and self.context.evaluator.plugins.preempt
        return self.queued.scope if needy and able else NOBODY

    def _preempt(
        self, scope: VictimScope, waiting: Waiting
    ) -> Plan | Eviction | SolveRequest | Waiting | Pause | None:
        """Returns None if evicting is of no use for now."""
        context, rounds, key = self.context, self.state.preemption, self.queued.key
        patience = context.config.priorities.victim_patience_seconds
        leaving = context.running.leaving(self.now, patience)
        preemptor = Preemptor(self.assignment, context.running, scope, leaving, self.now)
        if (rows := self._nominated_rows()) and rounds.awaits_victims(preemptor, rows):
            return self._awaiting_victims(waiting)
        if not rounds.may_search(preemptor):
            return None
        if not context.searches.take_turn(key, (key.namespace, scope, waiting.needed)):
            return Pause.AWAITING_TURN
        answer, self.state.answer = self.state.answer, None
        found = rounds.search(preemptor, answer, context.config.search)
        return self._evict(found, waiting) if isinstance(found, PreemptionPlan) else found

    def _evict(self, found: PreemptionPlan, waiting: Waiting) -> Plan | Eviction | Waiting:
        if not (absent := found.victims + found.leaving):
            self.assignment.redo(found.moves)
            return self._finish()
        if plugin := self.context.evaluator.plugins.objection_to_evicting(found.victims):
            # The plugin's own message could name an object in a victim's namespace.
            assert isinstance(waiting.why, Diagnosis)
            return replace(waiting, why=waiting.why._replace(failed_plugin=plugin))
        self.state.preemption.evict(found)
        plan = self._plan(found.moves)
        return Eviction(found.victims, plan, self._awaiting_victims(waiting), absent)

    def _awaiting_victims(self, waiting: Waiting) -> Waiting:
        return Waiting(
            Reason.UNSCHEDULABLE,
            "waiting for evicted or terminating pods to leave the nominated nodes",
            waiting.needed,
            retry_at=self.now + _VICTIM_CHECK_SECONDS,
            nominated=True,
        )

    def _hold(self, scope: VictimScope, waiting: Waiting) -> CycleResult:
        config, reservations = self.context.config.holds, self.context.cache.reservations
        assignment, queued, history = self.assignment, self.queued, self.state.holds
        least = assignment.least(assignment.root)
        size = len(assignment.root.running) + least
        if not (config.enabled and least and size >= config.min_members):
            return CycleResult(waiting)
        due = queued.since + config.after_seconds
        if self.now < due and not queued.broken:
            return CycleResult(waiting.until(due))
        if not reservations.has_share_for(queued, int(assignment.nodes.present.sum())):
            return CycleResult(waiting.or_until(HoldEnded))
        with self.context.tracer.span("hold"):
            planner = HoldPlanner(assignment, queued, self.context.running, scope)
            hold = planner.plan(history, queued.key in reservations.holds, config, self.now)
        if hold or history.shunned:
            waiting = waiting.until(self.now + _HOLD_REVIEW_SECONDS)
        return CycleResult(waiting, hold)
