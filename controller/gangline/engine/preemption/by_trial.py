"""Chooses victims for rules that the solver cannot see, such as anti-affinity.

It takes the cheapest victims off their nodes, places the group, and puts back all that it can.
"""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from gangline.engine.placement.assignment import Assignment, Move
from gangline.engine.placement.bounds import Bounds
from gangline.engine.placement.evaluator import WhatIf
from gangline.engine.placement.greedy import place_minimum
from gangline.engine.placement.request import PodSet
from gangline.engine.preemption.planner import PreemptionPlan, Preemptor
from gangline.engine.preemption.victims import Options
from gangline.model.pods import Pod
from gangline.plugin import Bools, Demand, Finding, Ints, Mask

# Taking pods off their nodes happens on the event loop, so only this many are tried at once.
MAX_REMOVED = 5000


def choose_by_trial(preemptor: Preemptor) -> PreemptionPlan | None:
    assignment = preemptor.assignment
    # The solver does not know to spare the running pods that members must be near.
    terms = {term for each in assignment.root.pod_sets for term in each.pods[0].peers.affinity}
    neighbours = [pod for term in terms for pod in assignment.evaluator.cluster.pods(term.pods)]
    obstructed = removal_could_help(assignment)
    worthwhile = obstructed or (neighbours and preemptor.could_free_enough())
    if not worthwhile or (options := preemptor.options) is None:
        return None
    victims, allowed = options.victims, options.unprotected
    needed = allowed & np.isin(np.arange(len(victims)), victims.containing(neighbours))
    if needed.any() and (plan := _cheapest(preemptor, options, allowed & ~needed)):
        return plan
    return _cheapest(preemptor, options, allowed) if obstructed else None


def removal_could_help(assignment: Assignment) -> bool:
    """Whether running pods stand in the way through a rule other than the additive ones."""
    evaluator = assignment.evaluator
    fits = {each: fit for each, fit in Bounds(assignment).fits.items() if each.stateful}
    for pod_set, fit in fits.items():
        allowed = evaluator.allowed(pod_set.shape)
        for finding in fit.findings[len(evaluator.shape_fit(pod_set.shape).findings) :]:
            # Unlike members may each have room, and yet need the same part of a device.
            contested = len(fits) > 1 and isinstance(finding, Demand) and finding.held_by
            if finding.evicting_helps and (
                contested or _obstructs(finding, allowed, len(pod_set.pods))
            ):
                return True
    return False


def _obstructs(finding: Finding, allowed: Bools, members: int) -> bool:
    if isinstance(finding, Mask):
        return bool((allowed & ~finding.allowed).any())
    if isinstance(finding, Demand):
        return bool((allowed & (finding.free < finding.need * members)).any())
    return True


def _cheapest(preemptor: Preemptor, options: Options, allowed: Bools) -> PreemptionPlan | None:
    running, victims = preemptor.running, options.victims
    order, level = options.cheapest_first()
    order = order[allowed[order]]
    order = order[np.cumsum(victims.size[order]) <= MAX_REMOVED]
    units: dict[int, list[Pod]] = {victim: [] for victim in order.tolist()}
    for victim, pod in zip(victims.victim_of.tolist(), running.pods_in(victims.slots), strict=True):
        if victim in units:
            units[victim].append(pod)

    levels = np.unique(level[order])
    for ceiling in dict.fromkeys([*levels[:3], *levels[-1:]] or [0]):
        removed = {victim: pods for victim, pods in units.items() if level[victim] <= ceiling}
        if found := _try_without(preemptor, removed):
            moves, needed = found
            if options.affords(pods := [pod for each in needed for pod in units[each]]):
                return PreemptionPlan(moves, pods, running.pods_in(preemptor.leaving))
    return None


def _try_without(
    preemptor: Preemptor, units: dict[int, list[Pod]]
) -> tuple[list[Move], list[int]] | None:
    """A placement, and the victims that it needs gone. `units` has the cheapest first."""
    assignment, running, trial = preemptor.assignment, preemptor.running, preemptor.assignment.trial
    removed = [pod for pods in units.values() for pod in pods]
    chosen = running.slots_of(removed)
    rows = {pod.key: assignment.evaluator.cluster.placed[pod.key][1] for pod in removed}
    what_if = WhatIf({}, preemptor.freed_by(chosen), _holders(preemptor, chosen))

    def reprieve(batch: Sequence[int], fits: Callable[[set[int]], bool]) -> list[int]:
        """Put these victims back. Returns those that must stay out."""
        pods, before = [pod for each in batch for pod in units[each]], trial.checkpoint()
        trial.add(pods, taken := [rows[pod.key] for pod in pods])
        if fits(set(taken)) or not batch:
            return []
        trial.rollback(before)
        half = len(batch) // 2
        return reprieve(batch[:half], fits) + reprieve(batch[half:], fits) if half else list(batch)

    def all_fit(_: object = None) -> bool:
        fits = assignment.try_redo(moves)
        assignment.undo()
        return fits

    with assignment.without(removed + running.pods_in(preemptor.leaving)):
        with assignment.evaluator.under(what_if):
            placed = place_minimum(assignment)
        moves = assignment.undo()
        if not placed:
            return None
        # Placing every member again for each victim is quadratic, so slots are tried first.
        costliest_first, emptied = list(units)[::-1], trial.checkpoint()
        needed = reprieve(costliest_first, _has_slots(assignment, moves))
        if all_fit():
            return moves, needed
        trial.rollback(emptied)
        return moves, reprieve(costliest_first, all_fit)


def _has_slots(assignment: Assignment, moves: list[Move]) -> Callable[[set[int]], bool]:
    """A test that every placement passes, after pods have come back to the nodes that it is given.

    It asks the filters once for each pod set, and not once for each member.
    """
    seats: dict[PodSet, Counter[int]] = {}
    for move in moves:
        seats.setdefault(move.pod_set, Counter()).update(move.rows)
    wanted = {each: (np.array(list(x)), np.array(list(x.values()))) for each, x in seats.items()}

    def has_slots(changed: set[int]) -> bool:
        nearest_first = sorted(seats, key=lambda each: seats[each].keys().isdisjoint(changed))
        return all(
            (assignment.fit(each).slots[wanted[each][0]] >= wanted[each][1]).all()
            for each in nearest_first
        )

    return has_slots


def _holders(preemptor: Preemptor, chosen: Bools) -> Ints:
    """For each node, how many of these pods have some of a stateful plugin's supplies."""
    pods, rows = preemptor.running.pods_in(chosen), preemptor.running.table["row"][chosen]
    holding = np.zeros(len(pods), bool)
    for held_by in filter(None, (each.held_by for each in preemptor.demands.values())):
        holding |= held_by(pods) > 0
    return np.bincount(rows[holding], minlength=preemptor.assignment.nodes.size)
