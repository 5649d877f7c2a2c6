"""Chooses the fewest movable pods whose room lets a group start, and who all fit elsewhere."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from gangline.engine.cache.cache import Cache
from gangline.engine.decisions import Placement
from gangline.engine.jobs.suspension import loss_from_evicting
from gangline.engine.moves.destinations import Destinations, find_destinations
from gangline.engine.placement.assignment import Assignment
from gangline.engine.placement.bounds import Bounds
from gangline.engine.placement.evaluator import WhatIf
from gangline.engine.placement.greedy import place_minimum
from gangline.engine.placement.min_resources import deficits
from gangline.engine.precedence.order import QueuedGroup
from gangline.engine.precedence.victim_scope import VictimScope
from gangline.engine.preemption.planner import PreemptionPlan, Preemptor
from gangline.engine.preemption.problem import joined
from gangline.engine.preemption.running import RunningPods
from gangline.engine.preemption.solver import solve_at_once, solve_eviction
from gangline.model.pods import Pod
from gangline.plugin import Bools, Ints, Overruns

# With up to so many movable victims, every choice is tried.
_EXACT_VICTIMS = 10
_ROUNDS = 12
_FEW_VICTIMS = 4


class Consolidation(NamedTuple):
    plan: PreemptionPlan
    destinations: list[Placement]


def moving_scope(queued: QueuedGroup, any_priority: bool) -> VictimScope:
    """Without `any_priority`, a plugin has been promised only victims that the group outranks."""
    scope = VictimScope(queued.priority.as_preemptor, queued.traits.queue, moves=True)
    return scope if any_priority else scope.but(reclaims_below=scope.below)


def consolidate(preemptor: Preemptor, cache: Cache) -> Consolidation | None:
    """The preemptor must have a moving scope."""
    if not (preemptor.could_free_enough() and preemptor.options):
        return None
    if np.count_nonzero(preemptor.options.unprotected) <= _EXACT_VICTIMS:
        return _by_trying_all(preemptor, cache)
    return _by_solver(preemptor, cache)


def enough_in_all(assignment: Assignment, running: RunningPods, leaving: Bools) -> bool:
    """Moving frees nothing, so what the group needs must be free already, somewhere."""
    cluster, root = assignment.evaluator.cluster, assignment.root
    least = max(1, assignment.least(root))
    resources = {name for each in root.pod_sets for name, _ in each.shape.requests}
    coming = running.freed_by(leaving, set(resources))
    for name in resources:
        amounts = sorted(x.shape.request(name) for x in root.pod_sets for _ in x.pods)
        free = np.maximum(cluster.free(name) + coming.get(name, 0), 0)[assignment.nodes.present]
        if sum(amounts[:least]) > free.sum(dtype=float):
            return False
    return True


def _by_trying_all(preemptor: Preemptor, cache: Cache) -> Consolidation | None:
    assignment, running = preemptor.assignment, preemptor.running
    leaving = running.pods_in(preemptor.leaving)
    for pods in _choices(preemptor):
        cache.cluster.time_slice.check()
        gone = running.slots_of(pods) | preemptor.leaving
        with assignment.without(what_if=WhatIf(preemptor.freed_by(gone))):
            if not Bounds(assignment).most():
                continue
        with assignment.without(pods + leaving):
            plan = (
                PreemptionPlan(assignment.undo(), pods, leaving)
                if place_minimum(assignment)
                else None
            )
        if plan and (found := _destinations(preemptor, plan, cache)).left_out is None:
            return Consolidation(plan, found.found)
    return None


def _choices(preemptor: Preemptor) -> Iterator[list[Pod]]:
    """The fewest pods first, and among equals the cheapest."""
    options = preemptor.options
    assert options
    order, _ = options.cheapest_first()
    victims = [list(options.victims.pods(x)) for x in order[options.unprotected[order]].tolist()]
    subsets = (x for count in range(len(victims) + 1) for x in combinations(victims, count))
    choices = ([pod for victim in subset for pod in victim] for subset in subsets)
    return filter(options.affords, sorted(choices, key=len))


def _by_solver(preemptor: Preemptor, cache: Cache) -> Consolidation | None:
    """The solver knows nothing of destinations, so each answer that lacks them is ruled out."""
    if (posed := preemptor.pose()) is None:
        return None
    (problem, victims), budget = posed, cache.config.search
    for _ in range(_ROUNDS):
        if (answer := solve_at_once(problem, budget)) is None:
            cache.cluster.time_slice.leave_the_loop()
            answer = solve_eviction(problem, budget)
        if (plan := preemptor.prove(answer, victims)) is None:
            return None
        if (found := _destinations(preemptor, plan, cache)).left_out is None:
            return Consolidation(plan, found.found)
        limits = joined(problem.policy.limits, _ruling_out(preemptor, plan, found))
        problem.policy = replace(problem.policy, limits=limits)
    return None


def _ruling_out(preemptor: Preemptor, plan: PreemptionPlan, found: Destinations) -> Overruns:
    """A small choice is ruled out alone. Otherwise, more pods of the shape that did not fit."""
    assert preemptor.options and found.left_out
    table, shape = preemptor.options.victims, found.left_out.shape
    chosen = np.unique(table.containing(plan.victims))
    if len(chosen) <= _FEW_VICTIMS:
        return _at_most(len(chosen) - 1, chosen)
    alike = [pod for pod in preemptor.running.pods_in(table.slots) if pod.shape == shape]
    fitted = Counter(pod.shape for pod, _ in found.found)[shape]
    return _at_most(fitted, table.containing(alike))


def _at_most(count: int, victims: Ints) -> Overruns:
    return Overruns(victims, np.zeros(len(victims), np.int64), np.array([count]))


def _destinations(preemptor: Preemptor, plan: PreemptionPlan, cache: Cache) -> Destinations:
    assignment, movers = preemptor.assignment, plan.victims
    own = assignment.root.membership.group.key
    with assignment.without(movers + plan.leaving):
        whole = not deficits(assignment) and assignment.try_redo(plan.moves)
        if not whole or loss_from_evicting(movers, cache):
            return Destinations([], (movers or assignment.root.pod_sets[0].pods)[0])
        found = find_destinations(movers, own, cache, assignment.evaluator, assignment.trial)
    assignment.classify_again()
    return found
