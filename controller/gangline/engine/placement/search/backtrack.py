"""Depth-first search through the real filters, for the rules that the solver cannot see."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from gangline.engine.placement.assignment import Board
from gangline.engine.placement.bounds import Room
from gangline.engine.placement.request import Branch
from gangline.plugin import Bools

# A cohort's index, and a node.
Step = tuple[int, int]

# What may be spent on wrong turns while a solver's plan is put in order.
_ORDERING_WORK = 200


class Backtracker:
    """Tries every order and every node, and each set of placements once. It can be paused."""

    def __init__(
        self, options: Callable[[Board], Iterator[Step]], goal: Callable[[Board], bool]
    ) -> None:
        self.work = 0
        self._options = options
        self._goal = goal
        self._path: list[Step] = []
        self._untried: list[Iterator[Step]] = []
        self._seen: set[int] = set()

    def run(self, board: Board, work: int) -> bool | None:
        """True with the goal on the board, False if there is none, None if the work is used up."""
        mark, limit = board.mark(), self.work + work
        self._resume(board)
        stale = len(self._untried)
        state = sum(map(_fingerprint, self._path))
        while self._untried and self.work < limit:
            step = next(self._untried[-1], None)
            if step is None:
                self._untried.pop()
                if self._path:
                    state -= _fingerprint(self._path.pop())
                    board.undo(board.mark() - 1)
            elif (reached := state + _fingerprint(step)) not in self._seen:
                cohort = board.root.cohorts[step[0]]
                # Options that were listed before a pause may have closed since.
                if len(self._untried) <= stale and not board.fit(cohort).open[step[1]]:
                    continue
                state = reached
                self._seen.add(state)
                self._path.append(step)
                board.place(cohort, [step[1]])
                if self._goal(board):
                    return True
                self._untried.append(self._options(board))
                self.work += step_cost(board)
        board.undo(mark)
        return None if self._untried else False

    def _resume(self, board: Board) -> None:
        mark = board.mark()
        for index, row in self._path:
            cohort = board.root.cohorts[index]
            if not board.fit(cohort).open[row]:
                # The cluster changed under the search while it was paused.
                board.undo(mark)
                self._path, self._untried, self._seen = [], [], set()
                break
            board.place(cohort, [row])
        self._untried = self._untried or [self._options(board)]


def step_cost(board: Board) -> int:
    """Work is counted in passes of the filters over up to a few thousand nodes."""
    return len(board.root.cohorts) * (1 + board.nodes.size // 4096)


def exhaustive() -> Backtracker:
    return Backtracker(_every_step, lambda board: board.whole(board.root))


def _every_step(board: Board) -> Iterator[Step]:
    # The options are worked out now, because the board will be another when they are read.
    room = Room(board, board.root)
    options = []
    if room.most(board.root):
        for leaf, within in _leaves(board, board.root, None):
            for cohort in filter(board.remaining, leaf.cohorts):
                allowed = room.fits[cohort].open
                rows = np.flatnonzero(allowed if within is None else allowed & within)
                options.append((cohort.index, rows[np.argsort(-board.scores(cohort).first[rows])]))
    options.sort(key=lambda option: len(option[1]))
    return ((index, int(row)) for index, rows in options for row in rows)


def _leaves(
    board: Board, branch: Branch, within: Bools | None
) -> Iterator[tuple[Branch, Bools | None]]:
    within = board.confined(branch, within)
    if not branch.composite:
        yield branch, within
    for child in branch.children:
        yield from _leaves(board, child, within)


def confirm(board: Board, rows: list[list[int]]) -> bool:
    """Put a solver's plan on the empty board, in an order that every filter accepts."""
    placed = _place_counted(board, rows) and _place_in_order(board, rows)
    if placed and board.whole(board.root) and board.keeps_domains():
        return True
    board.undo()
    return False


def _place_counted(board: Board, rows: list[list[int]]) -> bool:
    return all(
        board.try_place(cohort, chosen, cohort.pods[: len(chosen)])
        for cohort, chosen in zip(board.root.cohorts, rows, strict=True)
        if chosen and not cohort.stakes
    )


def _place_in_order(board: Board, rows: list[list[int]]) -> bool:
    members = sum(map(len, rows))
    cohorts = [cohort for cohort in board.root.cohorts if cohort.stakes and rows[cohort.index]]
    # A pod that needs company goes as soon as it can: it may be one that only the first pod can be.
    cohorts.sort(key=lambda cohort: not cohort.pods[0].peers.affinity)

    def planned_steps(board: Board) -> Iterator[Step]:
        for cohort in filter(board.remaining, cohorts):
            left = Counter(rows[cohort.index])
            left.subtract(board.rows(cohort))
            if wanted := [row for row, count in left.most_common() if count]:
                allowed = board.fit(cohort).open[wanted]
                yield from ((cohort.index, row) for row in np.array(wanted)[allowed].tolist())

    search = Backtracker(planned_steps, lambda board: board.placed == members)
    return not cohorts or bool(search.run(board, members * step_cost(board) + _ORDERING_WORK))


def _fingerprint(step: Step) -> int:
    """Sums of these identify a set of placements, whatever their order."""
    return int.from_bytes(hashlib.blake2b(b"%d %d" % step, digest_size=12).digest())
