"""The part of a cycle that places a group in the room that is free, and makes the plan."""

from dataclasses import dataclass, replace
from functools import partial

from gangline.engine.cache.followers import is_follower
from gangline.engine.cycle.quota import Quota
from gangline.engine.cycle.setting import CycleContext, holds_by_itself
from gangline.engine.cycle.state import GroupState
from gangline.engine.decisions import (
    Pause,
    Plan,
    Reason,
    SolveRequest,
    Waiting,
)
from gangline.engine.placement.assignment import Assignment, Move
from gangline.engine.placement.diagnose import diagnose
from gangline.engine.placement.elastic import keep_to_minimum, prefer_important
from gangline.engine.placement.greedy import place_greedily
from gangline.engine.placement.ranks import arrange_ranks
from gangline.engine.placement.search.solver import solve
from gangline.engine.placement.strategy import Verdict
from gangline.engine.precedence.order import QueuedGroup
from gangline.engine.preemption.rounds import Searching

VICTIM_CHECK_SECONDS = 2


@dataclass(slots=True)
class Placing:
    context: CycleContext
    assignment: Assignment
    quota: Quota
    queued: QueuedGroup
    state: GroupState
    now: float
    reserved_nodes: int
    """On how many nodes room is reserved for others."""
    closed_nodes: int
    """How many nodes it avoids, because the API server has refused binds to them."""

    def try_placing(self) -> Plan | SolveRequest | Waiting | Pause:
        tracer, state = self.context.tracer, self.state
        with tracer.span("place", pod_sets=len(self.assignment.root.pod_sets)):
            verdict = self._place()
        if verdict is Verdict.PLACED:
            return self.finish()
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
        nominated = self.nominated_rows()
        verdict, state.search = placer.place(self.assignment, nominated, state.search, answer)
        return verdict

    def nominated_rows(self) -> list[list[int]] | None:
        """For each pod set, the nodes that its pods are nominated for."""
        if (own := self.context.cache.reservations.nominations.get(self.queued.key)) is None:
            return None
        nodes = self.assignment.nodes
        named = [
            [nodes.row(own.seats[pod.key]) for pod in pod_set.pods if pod.key in own.seats]
            for pod_set in self.assignment.root.pod_sets
        ]
        return [[row for row in rows if row is not None] for rows in named] if any(named) else None

    def finish(self) -> Plan | Waiting:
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
            return Waiting(Reason.UNSCHEDULABLE, message, retry_at=self.now + VICTIM_CHECK_SECONDS)
        if isinstance(plan := self.quota.overdrawn() or self.plan(assignment.moves), Plan):
            for pod_set, pods, rows in assignment.undo() if plan.followers else ():
                for pod, row in zip(pods, rows, strict=True):
                    if not is_follower(pod):
                        assignment.place(pod_set, [row], [pod])
        return plan

    def plan(self, moves: list[Move]) -> Plan:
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
