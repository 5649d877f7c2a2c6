"""The cheap way to place a tree: the best region first, and the best nodes in it."""

from collections.abc import Iterator
from itertools import islice

from gangline.engine.placement.assignment import Board, Move
from gangline.engine.placement.bounds import Room
from gangline.engine.placement.domains import (
    Region,
    narrowest,
    nodes_in,
    required_domains,
    supply,
    widest_domain,
)
from gangline.engine.placement.identical import best_slots
from gangline.engine.placement.partitions import Partition
from gangline.engine.placement.request import Branch, Cohort
from gangline.plugin import Bools

_DOMAINS_PER_BRANCH = 12
_NARROW_TRIES = 4
# Retries in a tree multiply, so they also share one allowance. What is left over is searched.
_SPARE_TRIES = 48
_TIGHTENING_TRIES = 100
# Dependent members are placed one by one, on the event loop. So many of them count as one try.
_MOVES_PER_TRY = 10
_NO_CAP = 2**31


def place_greedily(board: Board, within: Bools | None = None) -> bool:
    """Start the root, or add to it. On failure the board is as it was."""
    before = board.placed
    _Greedy(board, frugal=False).grow(board.root, within)
    # One child's optional members may have taken the room of another's minimum.
    crowded_out = board.root.composite and board.least(board.root) > 0
    if crowded_out and _Greedy(board, frugal=True).grow(board.root, within):
        _Greedy(board, frugal=False).grow(board.root, within)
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
        self._tightening_tries = _TIGHTENING_TRIES

    def grow(self, branch: Branch, within: Bools | None) -> bool:
        """Returns whether the branch is started. If it is not, nothing was placed."""
        board = self._board
        mark = board.mark()
        best: list[Move] = []
        best_count, best_nodes = 0, within
        for region, narrow in self._regions(branch, within):
            if region.most <= best_count:
                break
            count = self._try(branch, region)
            enough = count == region.most or (count and self._frugal)
            if enough and (narrow or not branch.preferred):
                return True
            moves = board.undo(mark)
            if count > best_count:
                best, best_count, best_nodes = moves, count, region.nodes
            if enough:
                break
            self._spare_tries -= _cost(moves)
        for level in branch.preferred if best else ():
            best = self._tightened(branch, level, Region(best_nodes, best_count), best)
            used = level.ids[board.occupied(branch) + _rows(best)].tolist()
            best_nodes = nodes_in(level, used, best_nodes)
        board.redo(best)
        return board.least(branch) == 0

    def _regions(self, branch: Branch, within: Bools | None) -> Iterator[tuple[Region, bool]]:
        """Where to try, and whether that is as narrow as the preferred levels could be."""
        cap = self._board.least(branch) if self._frugal and not branch.composite else _NO_CAP
        # Each region is worked out after the last try was undone, so the room stays true.
        room = Room(self._board, branch)
        for domain in self._domains(room, branch, within):
            most = min(domain.most, cap)
            narrow = narrowest(room, branch, branch.preferred, domain.nodes, most)
            for nodes in islice(narrow, _NARROW_TRIES) if branch.preferred else ():
                yield Region(nodes, most), True
                if self._spare_tries < 0:
                    break
            yield Region(domain.nodes, most), False

    def _domains(self, room: Room, branch: Branch, within: Bools | None) -> Iterator[Region]:
        for tried, domain in enumerate(required_domains(room, branch, within)):
            if tried == _DOMAINS_PER_BRANCH or (tried and self._spare_tries < 0):
                # The tightest are the hardest to fill, and one child that fails can fail the tree.
                yield from widest_domain(room, branch, within) if branch.depth > 1 else ()
                return
            yield domain

    def _try(self, branch: Branch, region: Region) -> int:
        """How many members it placed, or 0 if they do not start the branch."""
        before = self._board.placed
        self.fill(branch, region.nodes, region.most)
        return 0 if self._board.least(branch) else self._board.placed - before

    def _tightened(
        self, branch: Branch, level: Partition, region: Region, best: list[Move]
    ) -> list[Move]:
        """As many members in fewer domains, by bisecting on how many of the largest are used."""
        board = self._board
        mark = board.mark()
        domains = supply(Room(board, branch), branch, level, region.nodes, region.most)
        low = domains.needed
        while self._tightening_tries > 0:
            high = len(set(level.ids[_rows(best)].tolist()).difference(domains.occupied))
            if low >= high:
                break
            # The bound is seldom far off, and the first placement often is.
            count = min((low + high) // 2, low + 1 + low // 2)
            nodes = nodes_in(level, domains.occupied + domains.largest[:count], region.nodes)
            fits = self._try(branch, Region(nodes, region.most)) >= region.most
            moves = board.undo(mark)
            self._tightening_tries -= _cost(moves)
            best, low = (moves, low) if fits else (best, count + 1)
        return best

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


def _cost(moves: list[Move]) -> int:
    return 1 + len(moves) // _MOVES_PER_TRY


def _rows(moves: list[Move]) -> list[int]:
    return [row for move in moves for row in move.rows]


def _place_cohort(board: Board, cohort: Cohort, within: Bools | None, count: int) -> None:
    # Dependent members change the room for each other, so they go one at a time.
    for batch in [1] * count if cohort.stakes else [count]:
        fit = board.fit(cohort)
        rows = (fit.open if within is None else fit.open & within).nonzero()[0]
        if not len(rows):
            return
        board.place(cohort, best_slots(rows, fit.slots, board.scores(cohort), batch))
