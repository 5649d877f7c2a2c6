"""Identical, independent members are placed by counting slots, with no loop over pods or nodes."""

import numpy as np

from gangline.engine.board import Board
from gangline.plugin import Ints, Slope


def is_countable(board: Board) -> bool:
    """Whether the request is one such class of members that may go anywhere."""
    root = board.root
    plain = not (root.composite or root.required or root.preferred or root.quotas)
    return plain and len(root.cohorts) == 1 and not root.cohorts[0].stakes


def place_by_counting(board: Board) -> bool:
    """As many members as fit, unless those are too few to start the group."""
    (cohort,) = board.root.cohorts
    slots, waiting = board.fit(cohort).slots, len(cohort.pods)
    rows = (slots > 0).nonzero()[0]
    count = waiting if len(rows) >= waiting else min(waiting, int(slots.sum()))
    if count < max(board.root.need, 1):
        return False
    board.place(cohort, best_slots(rows, slots, board.scores(cohort), count))
    return True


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
