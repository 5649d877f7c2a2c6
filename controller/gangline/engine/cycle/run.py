"""One cycle: from the cache, a group and the time to a plan, or to why there is none."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from gangline.engine.cache.followers import is_follower, look_ahead
from gangline.engine.cache.membership import Membership
from gangline.engine.cache.reservations import Reservation
from gangline.engine.cycle.admission import held_back
from gangline.engine.cycle.holds import HoldPlanner
from gangline.engine.cycle.moving import consolidation_for, could_consolidate, relocation_for
from gangline.engine.cycle.quota import Quota
from gangline.engine.cycle.reclaim import is_due, lingering, losses_of, reclaimed_among
from gangline.engine.cycle.setting import CycleContext, holds_by_itself, take_reserved_room
from gangline.engine.cycle.state import GroupState
from gangline.engine.decisions import (
    Eviction,
    Pause,
    Placement,
    Plan,
    Reason,
    SolveRequest,
    Waiting,
)
from gangline.engine.events import HoldEnded
from gangline.engine.framework.prebind import awaited
from gangline.engine.messages import message_for
from gangline.engine.placement.assignment import Assignment, Move
from gangline.engine.placement.diagnose import diagnose
from gangline.engine.placement.elastic import keep_to_minimum, prefer_important
from gangline.engine.placement.greedy import place_greedily
from gangline.engine.placement.min_resources import lacking_resources
from gangline.engine.placement.ranks import arrange_ranks
from gangline.engine.placement.request import build_request
from gangline.engine.placement.search.solver import solve
from gangline.engine.placement.strategy import Verdict
from gangline.engine.precedence.order import QueuedGroup
from gangline.engine.precedence.victim_scope import NOBODY, VictimScope
from gangline.engine.preemption.planner import PreemptionPlan, Preemptor
from gangline.engine.preemption.rounds import Searching
from gangline.engine.sharing.reclaim import Restraint
from gangline.model.pods import Pod
from gangline.state.trial import Trial

_VICTIM_CHECK_SECONDS = 2
_HOLD_REVIEW_SECONDS = 60
_MOVE_REVIEW_SECONDS = 60


@dataclass(slots=True)
class CycleResult:
    outcome: Plan | Eviction | SolveRequest | Waiting | Pause
    """A plan, or what an eviction must prepare, is left in the trial for the caller to commit."""
    hold: Reservation | None = None
    relocation: Sequence[Placement] = ()
    """Where a broken gang could run whole."""


def run_cycle(
    context: CycleContext,
    membership: Membership,
    queued: QueuedGroup,
    state: GroupState,
    trial: Trial,
    now: float,
) -> CycleResult:
    """It reads the cache, and changes it only through the trial."""
    cache = context.cache
    if waiting := held_back(context, membership, queued, now):
        return CycleResult(waiting)
    reserved_nodes = take_reserved_room(context, membership, queued, trial, now)
    avoiding = cache.refusals.any_left(now) and not state.last_resort
    closed_nodes = cache.refusals.close_nodes(queued.key, cache.cluster, trial) if avoiding else 0
    for each in membership.walk() if avoiding else ():
        if not each.group.roles:
            each.waiting = cache.refusals.existing(each.waiting, max(1, each.need))
    look_ahead(membership)
    with context.tracer.span("classify"):
        root = build_request(membership, context.evaluator.plugins, cache.cluster)
    if isinstance(root, Waiting):
        return CycleResult(root)
    assignment = Assignment(root, context.evaluator, trial)
    avoided = cache.refusals.victims if avoiding else []
    with Quota(context.sharing, assignment, queued) as quota:
        return _Cycle(
            context, assignment, quota, queued, state, reserved_nodes, closed_nodes, avoided, now
        ).run()


def reserve_early(context: CycleContext, plan: Plan, trial: Trial) -> Plan | None:
    """The part of the plan that must be prepared before evicting. The trial has it reserved."""
    plugins, cluster = context.evaluator.plugins, context.cache.cluster
    early = {key: names & plugins.early for key, names in plan.stateful.items()}
    if not any(early.values()):
        return None
    trial.rollback(0)
    for pod, node in plan.placements:
        trial.reserving(pod)
        for call in plugins.reserve:
            if call.plugin in early.get(pod.key, ()):
                call(pod, cluster.nodes.row(node), cluster)
    plan = replace(plan, stateful=early)
    return plan if awaited(plan, plugins, cluster) else None


@dataclass(slots=True)
class _Cycle:
    context: CycleContext
    assignment: Assignment
    quota: Quota
    queued: QueuedGroup
    state: GroupState
    reserved_nodes: int
    """On how many nodes room is reserved for others."""
    closed_nodes: int
    """How many nodes it avoids, because the API server has refused binds to them."""
    avoided_victims: Sequence[Pod]
    now: float

    def run(self) -> CycleResult:
        # The room beyond its pods' is not reserved, so a group that has evicted does not ask again.
        nominated = self.context.cache.reservations.nominations.get(self.queued.key)
        self.quota.leave_room_for_others(len(nominated.seats) if nominated else 0)
        waiting = (
            self.quota.over_limit()
            or (None if nominated else lacking_resources(self.assignment))
            or self._try_placing()
        )
        if not isinstance(waiting, Waiting) or waiting.needed is None:
            return CycleResult(waiting)
        if waiting.reason is Reason.UNSUPPORTED:
            return CycleResult(waiting)
        scope = self._scope()
        if scope != NOBODY and not nominated and self.now < (due := self._may_evict_at()):
            scope = NOBODY
            waiting = replace(waiting, restraint="new nodes may yet arrive").until(due)
        if scope != NOBODY:
            with self.context.tracer.span("preempt"):
                if outcome := self._make_room(scope, waiting):
                    return CycleResult(outcome)
            payoff = self.state.payoff
            waiting = replace(waiting, setback=payoff.setback)
            if restraint := self.state.restraint:
                waiting = replace(waiting, restraint=restraint.why).until(restraint.until)
                scope = scope.by_priority if restraint.why else scope
            if scope.crosses_queues and not scope.insists:
                waiting = waiting.until(self.context.sharing.insists_at(self.queued))
            if self.now < payoff.paused_until:
                scope, waiting = NOBODY, waiting.until(payoff.paused_until)
            elif self.now <= (next_round_at := self.state.preemption.next_round_at):
                waiting = waiting.until(next_round_at)
        elif self._seats_are_being_cleared():
            return CycleResult(self._awaiting_victims(waiting))
        if waiting.reason is Reason.UNSCHEDULABLE:
            if isinstance(moved := self._move(waiting), CycleResult):
                return moved
            waiting = moved
        assert waiting.needed
        waiting = replace(waiting, needed=waiting.needed._replace(scope=scope))
        if self.closed_nodes or (scope != NOBODY and self.avoided_victims):
            if self.now >= (due := self.state.last_resort_at):
                return CycleResult(Pause.LAST_RESORT)
            refused = replace(waiting, reason=Reason.ERROR, why=self.state.refusal, refused=True)
            return CycleResult(refused.until(due))
        waiting = self.quota.for_autoscalers(waiting)
        return (
            self._hold(scope.without_shares, waiting)
            if waiting.needed and waiting.needed.shapes and waiting.reason is not Reason.OVER_QUOTA
            else CycleResult(waiting)
        )

    def _may_evict_at(self) -> float:
        """A gang that lacks members is burning money already, so it does not wait for nodes."""
        delay = self.context.config.priorities.preemption_delay_seconds
        return self.queued.since + delay if delay and not self.queued.broken else -math.inf

    def _seats_are_being_cleared(self) -> bool:
        """For the replacement of a moved pod, which may evict nobody itself."""
        if not (rows := self._nominated_rows()):
            return False
        return self._preemptor(NOBODY).pods_are_leaving(rows, ())

    def _move(self, waiting: Waiting) -> CycleResult | Waiting:
        context, queued, now = self.context, self.queued, self.now
        if queued.may_move and (found := relocation_for(context, self.assignment, queued, now)):
            return CycleResult(waiting, relocation=found)
        able = self._scope() != NOBODY and now >= self.state.payoff.paused_until
        if not (able and could_consolidate(context, queued)):
            return waiting
        if now < (due := queued.since + context.config.holds.after_seconds):
            return waiting.until(due)
        avoided = list(self.avoided_victims)
        with context.tracer.span("consolidate"):
            moves = consolidation_for(context, self.assignment, queued, avoided, now)
        if moves and (outcome := self._evict(moves.plan, NOBODY, waiting)):
            if isinstance(outcome, Eviction) and outcome.victims:
                outcome.destinations = moves.destinations
            return CycleResult(outcome)
        # No hint tells when the scattered room has become enough.
        pods = (pod for each in self.assignment.root.pod_sets for pod in each.pods)
        devices = sum(count for pod in pods for name, count in pod.shape.requests if "/" in name)
        # One device fits wherever one is free, so the sweep is enough for such a pod.
        return waiting if devices == 1 else waiting.until(now + _MOVE_REVIEW_SECONDS)

    def _preemptor(self, scope: VictimScope) -> Preemptor:
        running = self.context.running
        leaving = running.leaving(self.now, self.context.config.priorities.victim_patience_seconds)
        return Preemptor(self.assignment, running, scope, leaving, self.now, self.avoided_victims)

    def _try_placing(self) -> Plan | SolveRequest | Waiting | Pause:
        tracer, state = self.context.tracer, self.state
        with tracer.span("place", pod_sets=len(self.assignment.root.pod_sets)):
            verdict = self._place()
        if verdict is Verdict.PLACED:
            return self._finish()
        if verdict is Verdict.UNDECIDED:
            if not (state.search and (problem := state.search.problem)):
                return Pause.SLICE_OVER
            state.search = replace(state.search, problem=None)
            return SolveRequest(partial(solve, problem, self.context.config.search))
        with tracer.span("diagnose"):
            waiting = diagnose(self.assignment, verdict is Verdict.EXHAUSTED, self.reserved_nodes)
        # A search that failed is not remembered, and no event will announce that it could succeed.
        return (
            waiting.until(self.now)
            if verdict is Verdict.EXHAUSTED and not state.search
            else waiting
        )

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
        own = self.context.cache.reservations.nominations.get(self.queued.key)
        if assignment.root.membership.group.minimum is None:
            if own:
                assignment.prefer_seats(own.seats)
        elif assignment.root.elastic:
            prefer_important(assignment)
            if not own and self.context.minimums.rival(self.queued):
                keep_to_minimum(assignment)
        arrange_ranks(assignment)
        if (self.reserved_nodes or self.closed_nodes) and not holds_by_itself(assignment):
            message = "it would fit only beside pods that are not bound yet"
            return Waiting(Reason.UNSCHEDULABLE, message, retry_at=self.now + _VICTIM_CHECK_SECONDS)
        if isinstance(plan := self.quota.overdrawn() or self._plan(assignment.moves), Plan):
            for pod_set, pods, rows in assignment.undo() if plan.followers else ():
                for pod, row in zip(pods, rows, strict=True):
                    if not is_follower(pod):
                        assignment.place(pod_set, [row], [pod])
        return plan

    def _plan(self, moves: list[Move]) -> Plan:
        root, used = self.assignment.root, {move.pod_set for move in moves}
        leaves = (each for each in root.walk() if not each.composite)
        plan = Plan(
            root.membership.group,
            self.assignment.placements(moves),
            required=sum(leaf.need for leaf in leaves if not used.isdisjoint(leaf.pod_sets)),
            stateful={pod.key: x.stateful for x, pods, _ in moves if x.stateful for pod in pods},
            leaves_members=self.quota.left_out
            or sum(len(x.pods) for x in moves) < sum(len(x.pods) for x in root.pod_sets),
        )
        if root.membership.group.first_pod_leads:
            plan.followers = [each for each in plan.placements if is_follower(each.pod)]
            plan.placements = [each for each in plan.placements if not is_follower(each.pod)]
            plan.required -= len(plan.followers)
        return plan

    def _scope(self) -> VictimScope:
        """Members beyond a gang's minimum evict nobody, unless a guarantee covers them."""
        root, scope = self.assignment.root, self.queued.scope
        needy = self.assignment.least(root) > 0 or root.membership.group.minimum is None
        able = self.queued.priority.may_preempt and self.context.evaluator.plugins.preempt
        covered = scope.reclaims and scope.below == -math.inf and not root.composite
        return scope if (needy or covered) and able else NOBODY

    def _make_room(
        self, scope: VictimScope, waiting: Waiting
    ) -> Plan | Eviction | SolveRequest | Waiting | Pause | None:
        """Reclaim and priority are tried together, and then priority alone if that differs."""
        quota, state, running = self.quota, self.state, self.context.running
        if quota.standing and quota.standing.hinted == NOBODY and not self._nominated_rows():
            return None
        if not (quota.standing and quota.standing.hinted.crosses_queues):
            return self._preempt(scope.by_priority, waiting)
        if state.restraint is None:
            narrowed = quota.keep_to_guarantee()
            quota.evict_only_for_its_due()
            outcome = self._preempt(scope, waiting)
            quota.open_all_nodes()
            if outcome or not (narrowed or state.restraint):
                return outcome
            state.restraint = state.restraint or Restraint("")
        if not running.within(scope.by_priority).any():
            return None
        return self._preempt(scope.by_priority, waiting)

    def _preempt(
        self, scope: VictimScope, waiting: Waiting
    ) -> Plan | Eviction | SolveRequest | Waiting | Pause | None:
        """Returns None if evicting is of no use for now."""
        context, rounds, key = self.context, self.state.preemption, self.queued.key
        assignment, payoff = self.assignment, self.state.payoff
        preemptor = self._preemptor(scope)
        members = [pod for each in assignment.root.pod_sets for pod in each.pods]
        leader = assignment.root.membership.lone_leader
        payoff.inherit([*members, leader] if leader else members, context.cache, self.now)
        if (rows := self._nominated_rows()) and rounds.awaits_victims(preemptor, rows):
            return self._awaiting_victims(waiting)
        payoff.room_lost(context.cache, self.now)
        if payoff.is_paused(context.cache, self.now) or not rounds.may_search(preemptor):
            return None
        if not context.searches.take_turn(key, (key.namespace, scope, waiting.needed)):
            return Pause.AWAITING_TURN
        answer, self.state.answer = self.state.answer, None
        found = rounds.search(preemptor, answer, context.config.search)
        return self._evict(found, scope, waiting) if isinstance(found, PreemptionPlan) else found

    def _evict(
        self, found: PreemptionPlan, scope: VictimScope, waiting: Waiting
    ) -> Plan | Eviction | Waiting | None:
        context, now = self.context, self.now
        if not (absent := found.victims + found.leaving):
            self.assignment.redo(found.moves)
            return self._finish()
        if objection := self.context.evaluator.plugins.objection_to_evicting(found.victims):
            return replace(waiting, restraint=objection)
        if isinstance(placed := self.quota.judge(found), Waiting):
            return replace(waiting, restraint=message_for(placed))
        plan, awaiting = self._plan(found.moves), self._awaiting_victims(waiting)
        if reclaimed := reclaimed_among(found.victims, scope, context):
            due = is_due(found.victims, placed.scope, context)
            self.state.restraint = (
                context.sharing.brake.restraint(len(reclaimed), now) if due else Restraint("")
            )
            if self.state.restraint:
                return None
        prepared = self.state.preemption.prepared_for == self.assignment.root.members
        if (
            found.victims
            and not prepared
            and (early := reserve_early(self.context, plan, self.assignment.trial))
        ):
            self.state.preemption.prepare(self.assignment.root.members)
            return Eviction([], early, awaiting, absent, prepares=True)
        annotations = self.state.payoff.annotations(self.now) if found.victims else {}
        return Eviction(
            found.victims,
            plan,
            awaiting,
            absent,
            annotations=annotations,
            leader=self.assignment.root.membership.lone_leader if annotations else None,
            reclaimed=reclaimed,
            hurried=lingering(found.leaving, scope, context, now),
            losses=losses_of(found.victims, context.sharing, now),
        )

    def _awaiting_victims(self, waiting: Waiting) -> Waiting:
        return Waiting(
            Reason.UNSCHEDULABLE,
            "waiting for evicted or terminating pods to leave the nominated nodes",
            waiting.needed,
            retry_at=self.now + _VICTIM_CHECK_SECONDS,
            nominated=True,
            setback=self.state.payoff.setback,
        )

    def _hold(self, scope: VictimScope, waiting: Waiting) -> CycleResult:
        config, reservations = self.context.config.holds, self.context.cache.reservations
        assignment, queued, history = self.assignment, self.queued, self.state.holds
        least = assignment.least(assignment.root)
        size = len(assignment.root.running) + least
        if not (config.enabled and least):
            return CycleResult(waiting)
        due = queued.since + config.after_seconds if size >= config.min_members else math.inf
        if early := self.now < due and not (queued.broken and size >= config.min_members):
            waiting = waiting.until(due)
            if not self._may_hold_for_guarantee():
                return CycleResult(waiting)
        if not reservations.has_share_for(queued, int(assignment.nodes.present.sum())):
            return CycleResult(waiting.or_until(HoldEnded))
        with self.context.tracer.span("hold"):
            self.quota.keep_to_guarantee()
            planner = HoldPlanner(assignment, queued, self.context.running, scope, self.now)
            hold = planner.plan(history, reservations.holds.get(queued.key), config, self.now)
        if hold:
            hold.early = early
            hold.stand_ins = {
                x.key: x for x in assignment.root.membership.waiting if is_follower(x)
            }
        if hold or history.shunned:
            waiting = waiting.until(self.now + _HOLD_REVIEW_SECONDS)
        return CycleResult(waiting, hold)

    def _may_hold_for_guarantee(self) -> bool:
        """One group of each queue does, since together they could ask for more than is covered."""
        queued, holds = self.queued, self.context.cache.reservations.holds
        if not (queued.traits.queue and queued.request and queued.request.largest):
            return False
        others = (x.owner for x in holds.values() if x.early and x.owner.key != queued.key)
        return not (
            queued.traits.borrows or any(x.traits.queue == queued.traits.queue for x in others)
        )
