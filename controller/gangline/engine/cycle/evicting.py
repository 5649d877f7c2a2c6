"""The part of a cycle that makes room for a group, by priority or by reclaim."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gangline.engine.cycle.placing import VICTIM_CHECK_SECONDS, Placing
from gangline.engine.cycle.quota import Quota
from gangline.engine.cycle.reclaim import is_due, lingering, losses_of, reclaimed_among
from gangline.engine.cycle.setting import CycleContext
from gangline.engine.cycle.state import GroupState
from gangline.engine.decisions import (
    Eviction,
    Pause,
    Plan,
    Reason,
    SolveRequest,
    Waiting,
)
from gangline.engine.framework.prebind import awaited
from gangline.engine.messages import message_for
from gangline.engine.placement.assignment import Assignment
from gangline.engine.precedence.order import QueuedGroup
from gangline.engine.precedence.victim_scope import NOBODY, VictimScope
from gangline.engine.preemption.planner import PreemptionPlan, Preemptor
from gangline.engine.sharing.reclaim import Restraint
from gangline.model.pods import Pod
from gangline.state.trial import Trial


@dataclass(slots=True)
class Evicting:
    context: CycleContext
    assignment: Assignment
    quota: Quota
    queued: QueuedGroup
    state: GroupState
    now: float
    placing: Placing
    avoided_victims: Sequence[Pod]

    def scope(self) -> VictimScope:
        """Members beyond a gang's minimum evict nobody, unless a guarantee covers them."""
        root, scope = self.assignment.root, self.queued.scope
        needy = self.assignment.least(root) > 0 or root.membership.group.minimum is None
        able = self.queued.priority.may_preempt and self.context.evaluator.plugins.preempt
        covered = scope.reclaims and scope.below == -math.inf and not root.composite
        return scope if (needy or covered) and able else NOBODY

    def may_evict_at(self) -> float:
        """A gang that lacks members already leaves GPUs idle, so it waits for no new node."""
        delay = self.context.config.priorities.preemption_delay_seconds
        return self.queued.since + delay if delay and not self.queued.broken else -math.inf

    def seats_are_being_cleared(self) -> bool:
        """For the replacement of a moved pod, which may evict nobody itself."""
        if not (rows := self.placing.nominated_rows()):
            return False
        return self._preemptor(NOBODY).pods_are_leaving(rows, ())

    def make_room(
        self, scope: VictimScope, waiting: Waiting
    ) -> Plan | Eviction | SolveRequest | Waiting | Pause | None:
        """Reclaim and priority are tried together, and then priority alone if that differs."""
        quota, state, running = self.quota, self.state, self.context.running
        if quota.standing and quota.standing.hinted == NOBODY and not self.placing.nominated_rows():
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

    def _preemptor(self, scope: VictimScope) -> Preemptor:
        running = self.context.running
        leaving = running.leaving(self.now, self.context.config.priorities.victim_patience_seconds)
        return Preemptor(self.assignment, running, scope, leaving, self.now, self.avoided_victims)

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
        if (rows := self.placing.nominated_rows()) and rounds.awaits_victims(preemptor, rows):
            return self.awaiting_victims(waiting)
        payoff.room_lost(context.cache, self.now)
        if payoff.is_paused(context.cache, self.now) or not rounds.may_search(preemptor):
            return None
        if not context.searches.take_turn(key, (key.namespace, scope, waiting.needed)):
            return Pause.AWAITING_TURN
        answer, self.state.answer = self.state.answer, None
        found = rounds.search(preemptor, answer, context.config.search)
        return self.evict(found, scope, waiting) if isinstance(found, PreemptionPlan) else found

    def evict(
        self, found: PreemptionPlan, scope: VictimScope, waiting: Waiting
    ) -> Plan | Eviction | Waiting | None:
        context, now = self.context, self.now
        if not (absent := found.victims + found.leaving):
            self.assignment.redo(found.moves)
            return self.placing.finish()
        if objection := self.context.evaluator.plugins.objection_to_evicting(found.victims):
            return replace(waiting, restraint=objection)
        if isinstance(placed := self.quota.judge(found), Waiting):
            return replace(waiting, restraint=message_for(placed))
        plan, awaiting = self.placing.plan(found.moves), self.awaiting_victims(waiting)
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

    def awaiting_victims(self, waiting: Waiting) -> Waiting:
        return Waiting(
            Reason.UNSCHEDULABLE,
            "waiting for evicted or terminating pods to leave the nominated nodes",
            waiting.needed,
            retry_at=self.now + VICTIM_CHECK_SECONDS,
            nominated=True,
            setback=self.state.payoff.setback,
        )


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
