"""Takes one group from the greedy pass, through the solver, to backtracking.

The slow parts happen between cycles, or in slices, so a search is carried from cycle to cycle as
a `Search`.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from gangline.config import SearchConfig
from gangline.engine.placement.assignment import Board
from gangline.engine.placement.bounds import Room
from gangline.engine.placement.closest_domain import place_in_roomiest
from gangline.engine.placement.greedy import place_greedily
from gangline.engine.placement.partitions import whole
from gangline.engine.placement.search.backtrack import Backtracker, confirm, exhaustive
from gangline.engine.placement.search.problem import Problem, pose
from gangline.engine.placement.search.solver import Answer

# Backtracking runs on the event loop, so it gives way to other groups after this much work.
_SLICE = 200
# How often a plan that the cluster overtook is searched for again, before the group backs off.
_RETRIES = 3
# On more usable nodes than this, the greedy choice of preferred domains stands.
MAX_NODES_TO_NARROW = 256


class Verdict(Enum):
    PLACED = auto()
    IMPOSSIBLE = auto()
    EXHAUSTED = auto()
    UNDECIDED = auto()


@dataclass(frozen=True, slots=True)
class Search:
    members: Hashable
    digest: bytes
    version: int
    problem: Problem | None = None
    """What to ask the solver."""
    retries: int = 0
    backtracker: Backtracker | None = None
    verdict: Verdict = Verdict.UNDECIDED
    opaque: bool = False
    """Whether the verdict also rests on plugins' state, which the digest does not cover."""

    @property
    def underway(self) -> bool:
        return self.verdict is Verdict.UNDECIDED


def place(
    board: Board, search: Search | None, answer: Answer | None, budget: SearchConfig
) -> tuple[Verdict, Search | None]:
    """Only `PLACED` leaves anything on the board."""
    root = board.root
    room = Room(board, root)
    most = room.most(root)
    if not most or not any(fit.open.any() for fit in room.fits.values()):
        return Verdict.IMPOSSIBLE, None
    members = root.members
    if search and search.members != members:
        search = None
    if search and search.backtracker:
        return _backtrack(board, search, budget)
    if search and answer and answer.rows and confirm(board, answer.rows):
        if board.placed < most:
            # Room may have come free during the search, or the budget may have cut it short.
            place_greedily(board)
        return Verdict.PLACED, None

    quality = _quality(board) if place_greedily(board) else None
    if board.placed == most and _narrow_enough(board):
        return Verdict.PLACED, None
    can_start = bool(quality) or place_in_roomiest(board)
    if search and answer:
        if can_start:
            return Verdict.PLACED, None
        return _after_failure(board, search, answer, budget)
    board.undo()
    return _ask(board, members, search, quality, can_start)


def _quality(board: Board) -> tuple[int, ...]:
    return (-board.placed, *board.spans().values())


def _narrow_enough(board: Board) -> bool:
    """Whether it is pointless, or too costly, to search for a placement in fewer domains."""
    spread = [
        (branch, level, board.placed_in(branch), spanned)
        for branch in board.root.walk()
        for level in branch.preferred
        if (spanned := len(set(level.ids[board.occupied(branch)].tolist()))) > 1
    ]
    if not spread:
        return True
    moves = board.undo()
    room = Room(board, board.root)
    usable = np.any([fit.slots > 0 for fit in room.fits.values()], axis=0)
    enough = np.count_nonzero(usable) > MAX_NODES_TO_NARROW or all(
        spanned
        <= room.fewest_domains(branch, level, whole(board.nodes), None, np.array([count]))[0]
        for branch, level, count, spanned in spread
    )
    board.redo(moves)
    return bool(enough)


def _ask(
    board: Board,
    members: Hashable,
    earlier: Search | None = None,
    to_beat: tuple[int, ...] | None = None,
    can_start: bool = False,
) -> tuple[Verdict, Search]:
    problem, _ = pose(board, to_beat)
    problem.has_fallback = can_start
    search = Search(members, problem.digest(), board.evaluator.cluster.version, problem)
    if earlier is None or can_start:
        return Verdict.UNDECIDED, search
    if earlier.underway:
        return Verdict.UNDECIDED, replace(search, retries=earlier.retries)
    unchanged = earlier.version == search.version or not earlier.opaque
    if unchanged and earlier.digest == search.digest:
        return earlier.verdict, earlier
    return Verdict.UNDECIDED, search


def _after_failure(
    board: Board, search: Search, answer: Answer, budget: SearchConfig
) -> tuple[Verdict, Search | None]:
    if answer.rows is None:
        verdict = Verdict.IMPOSSIBLE if answer.complete else Verdict.EXHAUSTED
        return verdict, replace(search, verdict=verdict)
    overtaken = search.version != board.evaluator.cluster.version
    if overtaken and search.retries < _RETRIES:
        _, again = _ask(board, search.members)
        if again.digest != search.digest:
            return Verdict.UNDECIDED, replace(again, retries=search.retries + 1)
    # A veto proves nothing: the solver does not know every rule.
    return _backtrack(board, replace(search, backtracker=exhaustive()), budget)


def _backtrack(board: Board, search: Search, budget: SearchConfig) -> tuple[Verdict, Search | None]:
    assert search.backtracker
    found = search.backtracker.run(board, _SLICE)
    if found and board.keeps_domains():
        place_greedily(board)
        return Verdict.PLACED, None
    board.undo()
    if found is None and search.backtracker.work < budget.backtrack_steps:
        return Verdict.UNDECIDED, search
    verdict = Verdict.IMPOSSIBLE if found is False else Verdict.EXHAUSTED
    return verdict, replace(search, backtracker=None, verdict=verdict, opaque=True)
