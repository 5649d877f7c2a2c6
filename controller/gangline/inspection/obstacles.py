"""What stands in a waiting group's way: rule by rule, who has the room, and why they stay."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from gangline.engine.cache.membership import assemble
from gangline.engine.cache.reservations import Claimant
from gangline.engine.decisions import Waiting
from gangline.engine.placement.assignment import Board
from gangline.engine.placement.diagnose import rejections
from gangline.engine.placement.request import Cohort, build_request
from gangline.engine.scheduler import Scheduler
from gangline.inspection.quantities import quantity
from gangline.model.groups import GroupKey
from gangline.model.nodes import Node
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


@dataclass
class Holder:
    name: str
    pods: int
    priority: int
    holds: dict[str, str]


@dataclass
class Obstacles:
    shapes: list[ShapeReport] = field(default_factory=list)
    holders: list[Holder] = field(default_factory=list)
    """The largest first."""
    preemption: str = ""
    usable: list[Node] = field(default_factory=list)
    """The nodes that only their load keeps the group from."""
    scarce: str = ""
    """The resource whose use by others costs the group the most room."""


def obstacles(scheduler: Scheduler, claimant: Claimant) -> Obstacles:
    store, found = scheduler.store, Obstacles()
    roster = assemble(claimant.key, store)
    root = (
        roster
        if isinstance(roster, Waiting)
        else build_request(roster, scheduler.plugins, store.cluster)
    )
    if isinstance(root, Waiting) or not root.cohorts:
        return found
    nodes = store.cluster.nodes
    usable = np.zeros(nodes.size, bool)
    shortfalls: Counter[str] = Counter()
    with Trial(store.cluster, scheduler.plugins.unreserve) as trial:
        board = Board(root, scheduler.evaluator, trial)
        for cohort in root.cohorts[:_MAX_SHAPES]:
            found.shapes.append(_shape_report(board, cohort))
            allowed = _if_empty(board, cohort)
            usable |= allowed
            shortfalls += _lost_slots(board, cohort, allowed)
    found.usable = list(filter(None, map(nodes.get, np.flatnonzero(usable).tolist())))
    found.scarce = max(shortfalls, key=shortfalls.__getitem__, default="")
    found.holders = _holders(scheduler, claimant.key, usable, found.scarce)
    started = board.least(root) == 0
    found.preemption = _why_no_preemption(scheduler, claimant, found.holders, started)
    return found


def _shape_report(board: Board, cohort: Cohort) -> ShapeReport:
    fit, present = board.fit(cohort), board.nodes.present
    return ShapeReport(
        cohort.pods[0].name,
        len(cohort.pods),
        {name: quantity(name, amount) for name, amount in cohort.shape.requests if name != "pods"},
        int(present.sum()),
        dict(rejections(fit.findings, present).most_common()),
        int(fit.slots[fit.open].sum()),
        next((each.reason for each in fit.findings if isinstance(each, Refusal)), ""),
    )


def _if_empty(board: Board, cohort: Cohort) -> Bools:
    nodes = board.nodes
    allowed = nodes.present.copy()
    for finding in board.evaluator.shape_fit(cohort.shape).findings:
        if isinstance(finding, Mask):
            allowed &= finding.allowed
    for name, amount in cohort.shape.requests:
        allowed &= nodes.allocatable(name) >= amount
    return allowed


def _lost_slots(board: Board, cohort: Cohort, allowed: Bools) -> Counter[str]:
    """By resource: how many more of the pods would fit but for what other pods have of it."""
    cluster, requests = board.evaluator.cluster, cohort.shape.requests
    if_empty = np.min([cluster.nodes.allocatable(name) // need for name, need in requests], axis=0)
    wanted = np.minimum(if_empty, len(cohort.pods)) * allowed
    lost = {name: wanted - np.maximum(cluster.free(name), 0) // need for name, need in requests}
    return Counter({name: int(np.maximum(each, 0).sum()) for name, each in lost.items()})


def _holders(scheduler: Scheduler, own: GroupKey, usable: Bools, resource: str) -> list[Holder]:
    store, groups = scheduler.store, scheduler.store.groups
    amounts: Counter[GroupKey] = Counter()
    counts: Counter[GroupKey] = Counter()
    for pod, row in store.cluster.placed.values():
        if usable[row] and (amount := pod.shape.request(resource)):
            root = groups.lineage(groups.key_of(pod)).root
            amounts[root] += amount
            counts[root] += 1
    del amounts[own]
    holders = []
    for root, amount in sorted(amounts.items(), key=lambda item: (-item[1], item[0])):
        group = groups.get(root)
        members = [store.pods[str(root)]] if root.lone else list(store.groups.members_under(root))
        priority = store.priorities.standing(root, members).as_victim
        kind = "Pod" if root.lone else group.kind.name if group else "PodGroup"
        holders.append(
            Holder(f"{kind} {root}", counts[root], priority, {resource: quantity(resource, amount)})
        )
    return holders


def _why_no_preemption(
    scheduler: Scheduler, claimant: Claimant, holders: list[Holder], started: bool
) -> str:
    priority = claimant.standing.priority
    if not holders:
        return "it is not other pods' requests that keep it out"
    if not scheduler.plugins.preempt:
        return "it is switched off"
    if not claimant.standing.may_preempt:
        return "its preemptionPolicy is Never"
    if not any(each.priority < priority for each in holders):
        return f"nothing that holds the room has a priority below its own, {priority}"
    if started:
        return "members beyond a gang's minimum evict nobody"
    return f"it would not fit even without all that may be evicted below its priority, {priority}"
