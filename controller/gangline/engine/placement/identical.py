"""Identical, independent members are placed by counting slots, with no loop over pods or nodes."""

import numpy as np

from gangline.engine.placement.assignment import Assignment
from gangline.engine.placement.request import PodSet
from gangline.model.pods import Shape
from gangline.plugin import Ints, Slope

# How many further pods get a node chosen for them, in case the next groups are of the same shape.
_AHEAD = 64


def is_countable(assignment: Assignment) -> bool:
    """Whether the request is one such class of members, with no levels that are only preferred."""
    root = assignment.root
    plain = not (root.composite or root.preferred or root.role_minimums)
    return (
        plain
        and len(root.pod_sets) == 1
        and not (root.pod_sets[0].stateful or root.pod_sets[0].refusal)
    )


class Shortlist:
    """For members that may go anywhere.

    Groups of one shape that follow each other share a single pass of the filters and scores.
    """

    def __init__(self) -> None:
        self._shape: Shape | None = None
        self._version = -1
        self._next_rows: list[int] = []

    def place(self, assignment: Assignment) -> bool:
        """As many members as fit, unless those are too few to start the group."""
        (pod_set,) = assignment.root.pod_sets
        cluster, waiting = assignment.evaluator.cluster, len(pod_set.pods)
        in_a_run = (pod_set.shape, cluster.version) == (self._shape, self._version)
        rows = self._next_rows if in_a_run else []
        if len(rows) < waiting:
            rows = _choose(assignment, pod_set, waiting + _AHEAD * in_a_run)
        if not rows:
            return False
        assignment.place(pod_set, rows[:waiting])
        self._shape, self._version, self._next_rows = pod_set.shape, cluster.version, rows[waiting:]
        return True


def _choose(assignment: Assignment, pod_set: PodSet, count: int) -> list[int]:
    """Up to `count` rows, or none if they would be too few to start the group."""
    slots = assignment.fit(pod_set).slots
    rows = (slots > 0).nonzero()[0]
    room = count if len(rows) >= count else min(count, int(slots.sum()))
    if room < max(assignment.root.need, 1):
        return []
    return best_slots(rows, slots, assignment.scores(pod_set), room)


def best_slots(rows: Ints, slots: Ints, scores: Slope, count: int) -> list[int]:
    """The nodes among `rows` that `count` pods would choose one after another."""
    first = scores.first if len(rows) == len(slots) else scores.first[rows]
    if count == 1:
        return [int(rows[first.argmax()])]
    if len(rows) > count:
        rows = rows[np.argpartition(-first, count)[:count]]
    rows = rows[np.argsort(-scores.first[rows], kind="stable")]
    slots, step = np.minimum(slots[rows], count), np.minimum(scores.step[rows], 0)
    if step.any():
        node = np.repeat(np.arange(len(rows)), slots)
        earlier_on_node = np.arange(len(node)) - (np.cumsum(slots) - slots)[node]
        value = scores.first[rows[node]] + earlier_on_node * step[node]
        ranked = rows[node[np.argsort(-value, kind="stable")]]
    else:
        # A node that gets no worse as it fills is filled before the next is begun.
        used = np.searchsorted(np.cumsum(slots), count) + 1
        ranked = np.repeat(rows[:used], slots[:used])
    chosen: list[int] = ranked[:count].tolist()
    return chosen
