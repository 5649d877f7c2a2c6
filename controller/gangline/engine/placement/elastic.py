"""Chooses who starts, when not all the members of an elastic gang do."""

import numpy as np

from gangline.engine.placement.assignment import Assignment
from gangline.engine.placement.greedy import fill_in_order, place_minimum
from gangline.engine.precedence.members import importance, tier
from gangline.plugin import Bools


def prefer_important(assignment: Assignment) -> None:
    """Placement seeks the most members, and may have left out a large one that matters more."""
    root = assignment.root
    if len(root.pod_sets) < 2 or root.composite:
        return
    if assignment.placed == sum(len(each.pods) for each in root.pod_sets):
        return
    before, domain = _worth(assignment), assignment.confined(root, None)
    moves = assignment.undo()
    _fill_by_importance(assignment, domain, len(root.membership.waiting))
    if not (assignment.whole(root) and _worth(assignment) < before):
        assignment.undo()
        assignment.redo(moves)


def keep_to_minimum(assignment: Assignment) -> None:
    """Leave out the optional members. The others stay on the nodes that were chosen for all."""
    root, moves = assignment.root, assignment.undo()
    least, chosen = assignment.least(root), np.zeros(assignment.nodes.size, bool)
    if 0 < least < sum(len(move.pods) for move in moves):
        chosen[[row for move in moves for row in move.rows]] = True
        if not root.composite:
            _fill_by_importance(assignment, chosen, least)
        if not assignment.whole(root):
            assignment.undo()
            place_minimum(assignment, chosen)
        if assignment.whole(root):
            return
    assignment.undo()
    assignment.redo(moves)


def _fill_by_importance(assignment: Assignment, within: Bools | None, most: int) -> None:
    order = sorted(assignment.root.pod_sets, key=lambda each: importance(each.pods[0]))
    fill_in_order(assignment, tuple(order), within, most)


def _worth(assignment: Assignment) -> tuple[object, ...]:
    """Lower is better: the most members of each tier in turn, and then the lowest ranks."""
    placed = [pod for move in assignment.moves for pod in move.pods]
    counts = dict.fromkeys(sorted(set(map(tier, assignment.root.membership.waiting))), 0)
    for pod in placed:
        counts[tier(pod)] -= 1
    return *counts.values(), sorted(pod.rank for pod in placed)
