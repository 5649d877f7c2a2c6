"""The cheap way to place a tree: the best region first, and the best nodes in it."""

from itertools import islice

import numpy as np

from gangline.engine.board import Board, Move
from gangline.engine.regions import regions
from gangline.engine.request import Branch, Cohort
from gangline.engine.room import Room
from gangline.plugin import Bools, Ints, Slope

_REGIONS_PER_BRANCH = 12
# Retries in a tree multiply, so they also share one allowance. What is left over is searched.
_SPARE_TRIES = 48
_NO_CAP = 2**31


def place_greedily(board: Board) -> bool:
    """Start the root, or add to it. On failure the board is as it was."""
    before = board.placed
    _Greedy(board, frugal=False).grow(board.root, None)
    # One child's optional members may have taken the room of another's minimum.
    crowded_out = board.root.composite and board.least(board.root) > 0
    if crowded_out and _Greedy(board, frugal=True).grow(board.root, None):
        _Greedy(board, frugal=False).grow(board.root, None)
    return board.placed > before


def place_minimum(board: Board, within: Bools | None = None) -> bool:
    """Just enough members to start the root, or all that fit if it has started."""
    before = board.placed
    _Greedy(board, frugal=board.least(board.root) > 0).grow(board.root, within)
    return board.placed > before


def fill_partly(board: Board, branch: Branch, within: Bools | None) -> None:
    """Place what fits, with no regard for the branch's minimum. For explanations only."""
    _Greedy(board, frugal=False).fill(branch, within, _NO_CAP)


class _Greedy:
    def __init__(self, board: Board, frugal: bool) -> None:
        self._board = board
        self._frugal = frugal
        self._spare_tries = _SPARE_TRIES

    def grow(self, branch: Branch, within: Bools | None) -> bool:
        """Returns whether the branch is started. If it is not, nothing was placed."""
        board = self._board
        cap = board.least(branch) if self._frugal and not branch.composite else _NO_CAP
        mark, before = board.mark(), board.placed
        best: list[Move] = []
        best_count = 0
        # Each region is worked out after the last try was undone, so the room stays true.
        tries = regions(Room(board, branch), branch, within, cap)
        for region in islice(tries, _REGIONS_PER_BRANCH):
            if region.most <= best_count:
                break
            self.fill(branch, region.nodes, region.most)
            count = board.placed - before if board.least(branch) == 0 else 0
            if count == region.most or (count and self._frugal):
                return True
            moves = board.undo(mark)
            if count > best_count:
                best, best_count = moves, count
            self._spare_tries -= 1
            if self._spare_tries < 0:
                break
        board.redo(best)
        return board.least(branch) == 0

    def fill(self, branch: Branch, within: Bools | None, most: int) -> None:
        if branch.composite:
            self._fill_children(branch, within)
        else:
            self._fill_members(branch, within, most)

    def _fill_children(self, branch: Branch, within: Bools | None) -> None:
        def hardest_first(child: Branch) -> tuple[int, bool, int]:
            domains = child.required.count if child.required else 0
            return -domains, not child.running, -child.need

        for child in sorted(branch.children, key=hardest_first):
            if self._frugal and self._board.least(branch) == 0:
                break
            self.grow(child, within)

    def _fill_members(self, branch: Branch, within: Bools | None, most: int) -> None:
        board = self._board
        mark, before = board.mark(), board.placed
        best: list[Move] = []
        best_count = 0
        orders = self._orders([each for each in branch.cohorts if board.remaining(each)], within)
        for order in orders:
            self._sweep(order, within, before + most)
            count = board.placed - before
            if count == most or len(orders) == 1:
                return
            moves = board.undo(mark)
            if count > best_count:
                best, best_count = moves, count
        board.redo(best)

    def _orders(self, cohorts: list[Cohort], within: Bools | None) -> list[tuple[Cohort, ...]]:
        if len(cohorts) < 2:
            return [tuple(cohorts)]
        per_node, choice = {}, {}
        for cohort in cohorts:
            slots = self._board.fit(cohort).slots
            slots = slots if within is None else slots[within]
            per_node[cohort] = slots.max(initial=0), slots.sum()
            choice[cohort] = slots.sum() / self._board.remaining(cohort)
        largest = tuple(sorted(cohorts, key=per_node.__getitem__))
        scarcest = tuple(sorted(cohorts, key=choice.__getitem__))
        return list(dict.fromkeys([largest, scarcest, largest[::-1]]))

    def _sweep(self, order: tuple[Cohort, ...], within: Bools | None, goal: int) -> None:
        board = self._board
        while True:
            before = board.placed
            for cohort in order:
                if count := min(board.remaining(cohort), goal - board.placed):
                    _place_cohort(board, cohort, within, count)
            # A member that depends on another may fit now that the other is there.
            order = tuple(each for each in order if each.stakes and board.remaining(each))
            if board.placed in (before, goal) or not order:
                return


def _place_cohort(board: Board, cohort: Cohort, within: Bools | None, count: int) -> None:
    for _ in range(count if cohort.stakes else 1):
        fit = board.fit(cohort)
        rows = np.flatnonzero(fit.open if within is None else fit.open & within)
        if not len(rows):
            return
        scores = board.scores(cohort)
        if cohort.stakes:
            board.place(cohort, [int(rows[scores.first[rows].argmax()])])
        else:
            board.place(cohort, _best_slots(rows, fit.slots, scores, count).tolist())


def _best_slots(rows: Ints, slots: Ints, scores: Slope, count: int) -> Ints:
    """The nodes that `count` pods would choose one after another, found without a loop."""
    if len(rows) > count:
        rows = rows[np.argpartition(-scores.first[rows], count)[:count]]
    rows = rows[np.argsort(-scores.first[rows], kind="stable")]
    slots, step = np.minimum(slots[rows], count), np.minimum(scores.step[rows], 0)
    if not step.any():
        # A node that gets no worse as it fills is filled before the next is begun.
        used = np.searchsorted(np.cumsum(slots), count) + 1
        return np.repeat(rows[:used], slots[:used])[:count]
    node = np.repeat(np.arange(len(rows)), slots)
    earlier_on_node = np.arange(len(node)) - (np.cumsum(slots) - slots)[node]
    value = scores.first[rows[node]] + earlier_on_node * step[node]
    return rows[node[np.argsort(-value, kind="stable")[:count]]]
