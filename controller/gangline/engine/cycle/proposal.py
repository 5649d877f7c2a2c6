"""Confirms a plan that was made off the loop, and assumes it a slice at a time.

Other groups are placed between the slices. They see the part that is assumed, so it stays valid.
A later member whose node they have taken goes to another, or a busy cluster would spoil every plan.
"""

from collections import Counter, deque
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Self

import numpy as np

from gangline.engine.cache.membership import Membership
from gangline.engine.cycle.setting import CycleContext, holds_by_itself, take_reserved_room
from gangline.engine.decisions import Plan, Waiting
from gangline.engine.placement.assignment import Assignment
from gangline.engine.placement.request import PodSet, build_request
from gangline.engine.precedence.order import QueuedGroup
from gangline.model.pods import Pod
from gangline.state.time_slice import SliceOver
from gangline.state.trial import Trial


@dataclass(slots=True)
class Proposal:
    plan: Plan
    """Its placements are those that have been assumed so far."""
    seats: deque[tuple[str, str]]
    """The keys and nodes of the other members, in an order in which the filters accepted them."""
    version: int
    """That of the cluster in which they did."""

    @classmethod
    def of(cls, plan: Plan, version: int) -> Self:
        seats = deque((pod.key, node) for pod, node in plan.placements)
        return cls(replace(plan, placements=[], stateful={}, heavy=True), seats, version)


def confirm_more(
    context: CycleContext,
    membership: Membership,
    queued: QueuedGroup,
    proposal: Proposal,
    trial: Trial,
    now: float,
) -> Plan | None:
    """The next part, which is left in the trial. None if the plan no longer holds."""
    cluster = context.cache.cluster
    unchanged = cluster.version == proposal.version
    reserved_nodes = take_reserved_room(context, membership, queued, trial, now)
    root = build_request(membership, context.evaluator.plugins, cluster)
    if isinstance(root, Waiting) or membership.group.uid != proposal.plan.group.uid:
        return None
    assignment = Assignment(root, context.evaluator, trial)
    with cluster.time_slice.begin(restartable=False):
        holds = _take_seats(assignment, proposal.seats, unchanged and not reserved_nodes)
    if not holds or (reserved_nodes and not holds_by_itself(assignment)):
        return None
    if not (assignment.keeps_domains() and (proposal.seats or assignment.whole(root))):
        return None
    if not _followers_fit(proposal.plan, assignment):
        return None
    proposal.version = cluster.version if unchanged else -1
    moves = assignment.moves
    stateful = {pod.key: x.stateful for x, pods, _ in moves if x.stateful for pod in pods}
    return replace(proposal.plan, placements=assignment.placements(moves), stateful=stateful)


def _followers_fit(plan: Plan, assignment: Assignment) -> bool:
    if not plan.followers:
        return True
    slots = assignment.evaluator.shape_fit(plan.followers[0].pod.shape).slots
    wanted = Counter(assignment.nodes.row(node) for _, node in plan.followers)
    return all(row is not None and slots[row] >= count for row, count in wanted.items())


def _take_seats(assignment: Assignment, seats: deque[tuple[str, str]], unchanged: bool) -> bool:
    members = {pod.key: (each, pod) for each in assignment.root.pod_sets for pod in each.pods}
    if not all(key in members for key, _ in seats):
        return False
    reserving = {call.plugin for call in assignment.evaluator.plugins.reserve}
    counted: set[PodSet] = set()
    while seats and not (assignment.placed and assignment.evaluator.cluster.time_slice.over):
        (pod_set, pod), mark = members[seats[0][0]], assignment.mark()
        try:
            if not (pod_set.stateful or pod_set in counted):
                counted.add(pod_set)
                run = list(next(groupby(seats, lambda seat: members[seat[0]][0]))[1])
                rows = [row for _, node in run if (row := assignment.nodes.row(node)) is not None]
                if len(rows) == len(run):
                    assignment.try_place(pod_set, rows, [members[key][1] for key, _ in run])
            if assignment.mark() == mark:
                row = assignment.nodes.row(seats[0][1])
                # A plugin may count on `filter` having been called just before `reserve`.
                if not unchanged or pod_set.refusal or reserving & pod_set.stateful:
                    row = _this_or_nearest(assignment, pod_set, pod, row)
                if row is None:
                    return False
                assignment.place(pod_set, [row], [pod])
        except SliceOver:
            assignment.undo(mark)
            break
        for _ in assignment.moves[-1].pods:
            seats.popleft()
    return True


def _this_or_nearest(
    assignment: Assignment, pod_set: PodSet, pod: Pod, row: int | None
) -> int | None:
    """The planned node if it still fits, and else the best one in the same domains."""
    allowed = assignment.evaluator.fit(pod_set, pod).open
    if row is None or allowed[row]:
        return row
    for request in assignment.root.walk():
        if pod_set in request.pod_sets:
            if required := request.required:
                allowed = allowed & (required.ids == required.ids[row])
            for level in request.preferred:
                if (near := allowed & (level.ids == level.ids[row])).any():
                    allowed = near
    rows = np.flatnonzero(allowed)
    scores = assignment.evaluator.scores(pod_set, pod).first
    return int(rows[scores[rows].argmax()]) if len(rows) else None
