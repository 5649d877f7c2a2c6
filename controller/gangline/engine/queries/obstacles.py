"""What stands in a waiting group's way: rule by rule, who has the room, and for whom it is kept."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gangline.engine.cache.membership import assemble
from gangline.engine.cache.reservations import Purpose, Reservation
from gangline.engine.cycle.setting import CycleContext, reservations_against
from gangline.engine.decisions import Waiting
from gangline.engine.messages import in_order
from gangline.engine.placement.assignment import Assignment
from gangline.engine.placement.diagnose import rejections
from gangline.engine.placement.request import PodSet, build_request
from gangline.engine.precedence.order import QueuedGroup, position
from gangline.engine.queries.holders import Amounts, Holder, Team, holdings, teams_of, workload_name
from gangline.engine.queries.restraints import standing_in_queue, why_no_preemption
from gangline.model.nodes import Node
from gangline.model.quantity import written_amount
from gangline.plugin import Bools, Mask, Refusal
from gangline.state.trial import Trial

_MAX_SHAPES = 8


@dataclass
class ShapeReport:
    example: str
    pods: int
    requests: dict[str, str]
    nodes: int
    removed: dict[str, int]
    """How many nodes each rule removed. A node counts against every resource that it lacks."""
    room_for: int
    refusal: str = ""


class Reserved(NamedTuple):
    """Room that the group could use, and that is kept for another."""

    holder: str
    priority: int
    nodes: list[str]
    is_hold: bool
    """Otherwise the holder has evicted for it, or is being moved there."""
    since: float
    until: float
    """A hold lets those backfill that will be gone by then."""


@dataclass
class Obstacles:
    shapes: list[ShapeReport] = field(default_factory=list)
    holders: list[Holder] = field(default_factory=list)
    """The largest come first."""
    teams: list[Team] = field(default_factory=list)
    reserved: list[Reserved] = field(default_factory=list)
    preemption: str = ""
    queue: str = ""
    """Its queue, and where it stands there, as a sentence."""
    usable: list[Node] = field(default_factory=list)
    """The nodes that only their load keeps the group from."""
    scarce: str = ""
    """The resource that others have, and that the group lacks."""


def obstacles(queued: QueuedGroup, context: CycleContext, now: float) -> Obstacles:
    cache, evaluator, found = context.cache, context.evaluator, Obstacles()
    if isinstance(membership := assemble(queued.key, cache), Waiting):
        return found
    root = build_request(membership, evaluator.plugins, cache.cluster)
    if isinstance(root, Waiting) or not root.pod_sets:
        return found
    nodes, amounts = cache.cluster.nodes, Amounts(evaluator)
    usable = np.zeros(nodes.size, bool)
    shortfalls: Counter[str] = Counter()
    decisive: set[str] = set()
    with Trial(cache.cluster, evaluator.plugins.unreserve) as trial:
        reservations = reservations_against(context, membership, queued, trial, now)
        cache.fill_seats(trial, reservations)
        assignment = Assignment(root, evaluator, trial)
        for pod_set in root.pod_sets[:_MAX_SHAPES]:
            found.shapes.append(_shape_report(assignment, pod_set))
            allowed = _if_empty(assignment, pod_set)
            usable |= allowed
            lost, spare = _lost_slots(assignment, pod_set, allowed)
            lost += _lost_to_claims(assignment, pod_set, allowed, amounts)
            shortfalls += lost
            decisive |= {name for name, slots in lost.items() if slots > spare and "/" in name}
    found.usable = list(filter(None, map(nodes.get, np.flatnonzero(usable).tolist())))
    # Work that has the accelerators usually has the CPUs too, and nobody is waiting for those.
    found.scarce = max(
        sorted(shortfalls), key=lambda x: (x in decisive, shortfalls[x], "/" in x), default=""
    )
    held = holdings(cache, queued.key, usable, found.scarce, context.sharing, amounts)
    found.holders, found.teams = [each.holder for each in held], teams_of(held, found.scarce)
    found.reserved = list(_reserved(reservations, {node.name for node in found.usable}, context))
    if held or not found.reserved:
        found.preemption = why_no_preemption(assignment, queued, [each.traits for each in held])
    found.queue = standing_in_queue(queued, context.sharing)
    return found


def _reserved(
    reservations: list[Reservation], usable: set[str], context: CycleContext
) -> Iterator[Reserved]:
    for each in sorted(reservations, key=lambda x: (position(x.owner), x.owner.key)):
        if nodes := sorted(each.nodes & usable):
            owner, is_hold = each.owner, each.purpose is Purpose.HOLD
            name, until = workload_name(owner.key, context.cache), each.until
            priority = owner.priority.as_preemptor
            yield Reserved(
                name, priority, nodes, is_hold, owner.since, until if is_hold else -math.inf
            )


def _shape_report(assignment: Assignment, pod_set: PodSet) -> ShapeReport:
    fit, present = assignment.fit(pod_set), assignment.nodes.present
    return ShapeReport(
        pod_set.pods[0].name,
        len(pod_set.pods),
        {
            name: written_amount(name, amount)
            for name, amount in pod_set.shape.requests
            if name != "pods"
        },
        int(present.sum()),
        dict(in_order(rejections(fit.findings, present))),
        int(fit.slots[fit.open].sum()),
        next((each.reason for each in fit.findings if isinstance(each, Refusal)), ""),
    )


def _if_empty(assignment: Assignment, pod_set: PodSet) -> Bools:
    nodes = assignment.nodes
    allowed = nodes.present.copy()
    for finding in assignment.evaluator.shape_fit(pod_set.shape).findings:
        if isinstance(finding, Mask):
            allowed &= finding.allowed
    for name, amount in pod_set.shape.requests:
        allowed &= nodes.allocatable(name) >= amount
    return allowed


def _lost_slots(
    assignment: Assignment, pod_set: PodSet, allowed: Bools
) -> tuple[Counter[str], int]:
    """For each resource, how many more of the pods would fit if other pods had none of it.

    The number is how many slots the pods could do without.
    """
    cluster, requests = assignment.evaluator.cluster, pod_set.shape.requests
    if_empty = np.min([cluster.nodes.allocatable(name) // need for name, need in requests], axis=0)
    wanted = np.minimum(if_empty, len(pod_set.pods)) * allowed
    lost = {name: wanted - np.maximum(cluster.free(name), 0) // need for name, need in requests}
    counts = Counter({name: int(np.maximum(each, 0).sum()) for name, each in lost.items()})
    return counts, max(0, int(wanted.sum()) - len(pod_set.pods))


def _lost_to_claims(
    assignment: Assignment, pod_set: PodSet, allowed: Bools, amounts: Amounts
) -> Counter[str]:
    """How many more of the pods could fit on the nodes whose devices others are using."""
    without = np.minimum(assignment.evaluator.shape_fit(pod_set.shape).slots, len(pod_set.pods))
    lost = np.maximum(without - assignment.fit(pod_set).slots, 0) * allowed
    in_use = amounts.devices_in_use
    wanted = (name for name in in_use if amounts.of(pod_set.pods[:1], name))
    return Counter({name: int(lost[in_use[name]].sum()) for name in wanted})
