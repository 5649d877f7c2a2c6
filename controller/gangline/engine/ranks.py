"""Puts neighbouring ranks in the same or neighbouring domains."""

from itertools import groupby

import numpy as np

from gangline.engine.board import Board
from gangline.engine.partitions import Partition
from gangline.engine.request import Branch, Cohort
from gangline.model.pods import Pod, Shape


def arrange_ranks(board: Board) -> None:
    """Let members of one shape swap nodes. The swap is dropped if any filter objects to it."""
    swaps: dict[str, tuple[Cohort, Pod]] = {}
    _plan_swaps(board, board.root, None, swaps)
    if not swaps:
        return
    original = board.undo()
    seats = [
        (*swaps.get(pod.key, (move.cohort, pod)), row)
        for move in original
        for pod, row in zip(move.pods, move.rows, strict=True)
    ]
    for cohort, run in groupby(seats, key=lambda seat: seat[0]):
        _, pods, rows = zip(*run, strict=True)
        if not board.try_place(cohort, rows, pods):
            board.undo()
            board.redo(original)
            return


def _plan_swaps(
    board: Board, branch: Branch, finest: Partition | None, swaps: dict[str, tuple[Cohort, Pod]]
) -> None:
    # A partition's ids follow the order of the wider levels, so the finest one sorts by all.
    finest = branch.preferred[-1] if branch.preferred else branch.required or finest
    for child in branch.children:
        _plan_swaps(board, child, finest, swaps)
    if branch.composite or finest is None:
        return
    seats: dict[Shape, list[tuple[Cohort, Pod, int]]] = {}
    own = set(branch.cohorts)
    for cohort, pods, rows in board.moves:
        if cohort in own:
            seated = zip([cohort] * len(pods), pods, rows, strict=True)
            seats.setdefault(cohort.shape, []).extend(seated)
    for alike in seats.values():
        at = [row for _, _, row in alike]
        by_place = np.lexsort((board.nodes.name_order[at], finest.ids[at])).tolist()
        by_rank = sorted(alike, key=lambda seat: (seat[1].rank, seat[1].name))
        if [at[seat] for seat in by_place] != [row for _, _, row in by_rank]:
            for seat, (cohort, pod, _) in zip(by_place, by_rank, strict=True):
                swaps[alike[seat][1].key] = (cohort, pod)
