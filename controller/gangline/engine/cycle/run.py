"""One cycle: from the cache, a group and the time to a plan, or to why there is none."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gangline.engine.cache.followers import is_follower, look_ahead
from gangline.engine.cache.membership import Membership
from gangline.engine.cache.reservations import Reservation
from gangline.engine.cycle.admission import held_back
from gangline.engine.cycle.evicting import Evicting
from gangline.engine.cycle.holds import HoldPlanner
from gangline.engine.cycle.moving import consolidation_for, could_consolidate, relocation_for
from gangline.engine.cycle.placing import Placing
from gangline.engine.cycle.quota import Quota
from gangline.engine.cycle.setting import CycleContext, take_reserved_room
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
from gangline.engine.placement.assignment import Assignment
from gangline.engine.placement.min_resources import lacking_resources
from gangline.engine.placement.request import build_request
from gangline.engine.precedence.order import QueuedGroup
from gangline.engine.precedence.victim_scope import NOBODY, VictimScope
from gangline.state.trial import Trial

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
        shared = context, assignment, quota, queued, state, now
        placing = Placing(*shared, reserved_nodes, closed_nodes)
        return _Cycle(*shared, placing, Evicting(*shared, placing, avoided)).run()


@dataclass(slots=True)
class _Cycle:
    context: CycleContext
    assignment: Assignment
    quota: Quota
    queued: QueuedGroup
    state: GroupState
    now: float
    placing: Placing
    evicting: Evicting

    def run(self) -> CycleResult:
        # The room beyond its pods' is not reserved, so a group that has evicted does not ask again.
        nominated = self.context.cache.reservations.nominations.get(self.queued.key)
        self.quota.leave_room_for_others(len(nominated.seats) if nominated else 0)
        waiting = (
            self.quota.over_limit()
            or (None if nominated else lacking_resources(self.assignment))
            or self.placing.try_placing()
        )
        if not isinstance(waiting, Waiting) or waiting.needed is None:
            return CycleResult(waiting)
        if waiting.reason is Reason.UNSUPPORTED:
            return CycleResult(waiting)
        scope = self.evicting.scope()
        if scope != NOBODY and not nominated and self.now < (due := self.evicting.may_evict_at()):
            scope = NOBODY
            waiting = replace(waiting, restraint="new nodes may yet arrive").until(due)
        if scope != NOBODY:
            with self.context.tracer.span("preempt"):
                if outcome := self.evicting.make_room(scope, waiting):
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
        elif self.evicting.seats_are_being_cleared():
            return CycleResult(self.evicting.awaiting_victims(waiting))
        if waiting.reason is Reason.UNSCHEDULABLE:
            if isinstance(moved := self._move(waiting), CycleResult):
                return moved
            waiting = moved
        assert waiting.needed
        waiting = replace(waiting, needed=waiting.needed._replace(scope=scope))
        if self.placing.closed_nodes or (scope != NOBODY and self.evicting.avoided_victims):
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

    def _move(self, waiting: Waiting) -> CycleResult | Waiting:
        context, queued, now = self.context, self.queued, self.now
        if queued.may_move and (found := relocation_for(context, self.assignment, queued, now)):
            return CycleResult(waiting, relocation=found)
        able = self.evicting.scope() != NOBODY and now >= self.state.payoff.paused_until
        if not (able and could_consolidate(context, queued)):
            return waiting
        if now < (due := queued.since + context.config.holds.after_seconds):
            return waiting.until(due)
        avoided = list(self.evicting.avoided_victims)
        with context.tracer.span("consolidate"):
            moves = consolidation_for(context, self.assignment, queued, avoided, now)
        if moves and (outcome := self.evicting.evict(moves.plan, NOBODY, waiting)):
            if isinstance(outcome, Eviction) and outcome.victims:
                outcome.destinations = moves.destinations
            return CycleResult(outcome)
        # No hint tells when the scattered room has become enough.
        pods = (pod for each in self.assignment.root.pod_sets for pod in each.pods)
        devices = sum(count for pod in pods for name, count in pod.shape.requests if "/" in name)
        # One device fits wherever one is free, so the sweep is enough for such a pod.
        return waiting if devices == 1 else waiting.until(now + _MOVE_REVIEW_SECONDS)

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
