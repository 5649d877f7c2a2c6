"""Adds to or takes from a proven choice of victims, until it is just what the group needs."""

from collections.abc import Sequence

import numpy as np

from gangline.engine.placement.assignment import Move
from gangline.engine.placement.bounds import Bounds
from gangline.engine.placement.evaluator import WhatIf
from gangline.engine.placement.greedy import place_greedily, place_minimum
from gangline.engine.placement.min_resources import counted_nodes, deficits
from gangline.engine.preemption.by_trial import MAX_REMOVED, removal_could_help
from gangline.engine.preemption.planner import PreemptionPlan, Preemptor
from gangline.engine.preemption.ranking import past_budget
from gangline.model.pods import Pod

# Each try places the whole group, so the search ends after this many victims that are needed.
_MAX_MISSES = 32


def topped_up(preemptor: Preemptor, plan: PreemptionPlan) -> PreemptionPlan | None:
    """Adds the cheapest victims until `minResources` is free too. None if it cannot be."""
    assignment, running, options = preemptor.assignment, preemptor.running, preemptor.options
    if not assignment.root.membership.group.min_resources:
        return plan
    assert options
    victims, leaving = plan.victims, running.pods_in(preemptor.leaving)
    for resource, _ in assignment.root.membership.group.min_resources:
        with assignment.without(victims + leaving):
            lacking = deficits(assignment).get(resource, 0)
        if lacking:
            victims = victims + _holding(preemptor, victims, resource, lacking)
    with assignment.without(victims + leaving):
        if deficits(assignment) or not (
            options.affords(victims) and assignment.try_redo(plan.moves)
        ):
            return None
    return PreemptionPlan(plan.moves, victims, leaving)


def _holding(preemptor: Preemptor, chosen: list[Pod], resource: str, amount: float) -> list[Pod]:
    """The cheapest further victims that hold so much of a resource, if there are enough."""
    running, options = preemptor.running, preemptor.options
    assert options
    victims, pods = options.victims, running.table[options.victims.slots]
    if (needs := running.need_of(resource)) is None:
        return []
    counted = counted_nodes(preemptor.assignment)[pods["row"]]
    held = np.bincount(victims.victim_of, needs[pods["shape"]] * counted, len(victims))
    taken, (order, _) = np.unique(victims.containing(chosen)), options.cheapest_first()
    order = order[(options.unprotected & (held > 0))[order] & ~np.isin(order, taken)]
    if limits := options.policy.limits:
        order = order[~np.isin(order, past_budget(np.concatenate([taken, order]), limits))]
    count = np.searchsorted(np.cumsum(held[order]), amount) + 1
    if count > len(order) or victims.size[order[:count]].sum() > MAX_REMOVED:
        return []
    return running.pods_in(victims.slots[np.isin(victims.victim_of, order[:count])])


def reprieved(preemptor: Preemptor, plan: PreemptionPlan) -> PreemptionPlan:
    """Spares each victim without whose room the group fits, on the same nodes or on others."""
    if not plan.victims:
        return plan
    misses, obstructed = 0, removal_could_help(preemptor.assignment)
    for unit in _likeliest_first(preemptor, plan):
        rest = [pod for pod in plan.victims if pod.key not in unit]
        if moves := _placed_without(preemptor, rest, plan.moves, obstructed):
            plan = PreemptionPlan(moves, rest, preemptor.running.pods_in(preemptor.leaving))
        elif (misses := misses + 1) == _MAX_MISSES:
            break
    return plan


def _likeliest_first(preemptor: Preemptor, plan: PreemptionPlan) -> list[set[str]]:
    """The keys of each victim's pods. First come those that would fit back, then the costliest."""
    assignment, options = preemptor.assignment, preemptor.options
    assert options
    cluster = assignment.evaluator.cluster
    units: dict[int, list[tuple[Pod, int]]] = {}
    for victim, pod in zip(
        options.victims.containing(plan.victims).tolist(), plan.victims, strict=True
    ):
        units.setdefault(victim, []).append((pod, cluster.placed[pod.key][1]))
    order, _ = options.cheapest_first()
    ranked = [units[victim] for victim in order[np.isin(order, list(units))][::-1].tolist()]

    def in_the_way(unit: list[tuple[Pod, int]]) -> bool:
        return any(
            cluster.free(x)[row] < need for pod, row in unit for x, need in pod.shape.requests
        )

    if len(ranked) > _MAX_MISSES:
        with assignment.without(plan.victims + plan.leaving):
            assignment.try_redo(plan.moves)
            ranked.sort(key=in_the_way)
    return [{pod.key for pod, _ in unit} for unit in ranked]


def _placed_without(
    preemptor: Preemptor, victims: list[Pod], moves: Sequence[Move], obstructed: bool
) -> list[Move]:
    """A placement of as many members as `moves` has, if one is found without just these victims."""
    assignment, running = preemptor.assignment, preemptor.running
    members, gone = (
        sum(len(move.pods) for move in moves),
        running.slots_of(victims) | preemptor.leaving,
    )
    if not obstructed:
        with assignment.without(what_if=WhatIf(preemptor.freed_by(gone))):
            if Bounds(assignment).most() < members:
                return []
    with assignment.without(running.pods_in(gone)):
        if deficits(assignment):
            return []
        if not assignment.try_redo(moves):
            assignment.undo()
            beyond_minimum = members > assignment.least(assignment.root)
            (place_greedily if beyond_minimum else place_minimum)(assignment)
        return assignment.undo() if assignment.placed >= members else []
