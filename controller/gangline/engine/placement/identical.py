"""Identical, independent members are placed by counting slots, with no loop over pods or nodes."""

import numpy as np

from gangline.engine.placement.assignment import Board
from gangline.engine.placement.request import Cohort
from gangline.model.pods import Shape
from gangline.plugin import Ints, Slope

# How many further pods get a node chosen for them, in case the next groups are of the same shape.
_AHEAD = 64


def is_countable(board: Board) -> bool:
    """Whether the request is one such class of members, with no levels that are only preferred."""
    root = board.root
    plain = not (root.composite or root.preferred or root.quotas)
    return (
        plain and len(root.cohorts) == 1 and not (root.cohorts[0].stakes or root.cohorts[0].refusal)
    )


class Shortlist:
    """For members that may go anywhere.

    Groups of one shape that follow each other share a single pass of the filters and scores.
    """

    def __init__(self) -> None:
        self._shape: Shape | None = None
        self._version = -1
        self._next_rows: list[int] = []

    def place(self, board: Board) -> bool:
        """As many members as fit, unless those are too few to start the group."""
        (cohort,) = board.root.cohorts
        cluster, waiting = board.evaluator.cluster, len(cohort.pods)
        in_a_run = (cohort.shape, cluster.version) == (self._shape, self._version)
        rows = self._next_rows if in_a_run else []
        if len(rows) < waiting:
            rows = _choose(board, cohort, waiting + _AHEAD * in_a_run)
        if not rows:
            return False
        board.place(cohort, rows[:waiting])
        self._shape, self._version, self._next_rows = cohort.shape, cluster.version, rows[waiting:]
        return True


def _choose(board: Board, cohort: Cohort, count: int) -> list[int]:
    """Up to `count` rows, or none if they would be too few to start the group."""
    slots = board.fit(cohort).slots
    rows = (slots > 0).nonzero()[0]
    room = count if len(rows) >= count else min(count, int(slots.sum()))
    if room < max(board.root.need, 1):
        return []
    return best_slots(rows, slots, board.scores(cohort), room)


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
