"""Puts neighbouring ranks in the same or neighbouring domains."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from msgspec import structs

from gangline.engine.placement.assignment import Board
from gangline.engine.placement.partitions import Partition
from gangline.engine.placement.request import Branch, Cohort
from gangline.model.pods import Pod
from gangline.plugin import Ints


class _Seat(NamedTuple):
    cohort: Cohort
    pod: Pod
    row: int


def _same_but_for_size(cohort: Cohort) -> Hashable:
    resources = tuple((name, 1) for name, _ in cohort.shape.requests)
    return structs.replace(cohort.shape, requests=resources), cohort.pods[0].peers.preferences


def _same_shape(cohort: Cohort) -> Hashable:
    return cohort.shape, cohort.pods[0].peers.preferences


def _interchangeable(cohort: Cohort) -> Hashable:
    return cohort


def arrange_ranks(board: Board) -> None:
    """Let members of a group swap nodes: as freely as every filter accepts."""
    leaves = list(_leaves(board.root, None))
    if not leaves or _already_by_name(board):
        return
    original = list(board.moves)
    seats = [
        _Seat(cohort, pod, row)
        for cohort, pods, rows in original
        for pod, row in zip(pods, rows, strict=True)
    ]
    refused = None
    for kind_of in (_same_but_for_size, _same_shape, _interchangeable):
        swaps: dict[str, _Seat] = {}
        for leaf, levels in leaves:
            swaps |= _swaps(board, leaf, levels, seats, kind_of)
        if not swaps:
            break
        if swaps != refused:
            board.undo()
            if _try_seats(board, [swaps.get(seat.pod.key, seat) for seat in seats]):
                return
            refused = swaps
    if refused:
        board.undo()
        board.redo(original)


def _already_by_name(board: Board) -> bool:
    """A cohort's pods are in the order of their ranks, and here only node names order the seats."""
    root = board.root
    if len(board.moves) != 1 or root.composite or root.preferred or root.running:
        return False
    places = board.nodes.name_order[board.moves[0].rows].tolist()
    return bool(places == sorted(places))


def _try_seats(board: Board, seats: list[_Seat]) -> bool:
    for cohort, run in groupby(seats, key=lambda seat: seat.cohort):
        _, pods, rows = zip(*run, strict=True)
        if not board.try_place(cohort, rows, pods):
            return False
    return True


def _leaves(
    branch: Branch, above: list[Partition] | None
) -> Iterator[tuple[Branch, list[Partition]]]:
    """The groups that are under any topology, each with the levels that it may span."""
    levels = [x for x in above or () if not branch.stays_within(x)] if branch.required else above
    if branch.preferred:
        levels = [*(levels or ()), *branch.preferred]
    if levels is not None and not branch.composite:
        yield branch, levels
    for child in branch.children:
        yield from _leaves(child, levels)


def _swaps(
    board: Board,
    leaf: Branch,
    levels: list[Partition],
    seats: list[_Seat],
    kind_of: Callable[[Cohort], Hashable],
) -> dict[str, _Seat]:
    """Who should have each seat, by the key of the pod that has it now."""
    kinds: dict[Hashable, list[_Seat]] = {}
    kin = {cohort: kinds.setdefault(kind_of(cohort), []) for cohort in leaf.cohorts}
    for seat in seats:
        if seat.cohort in kin:
            kin[seat.cohort].append(seat)
    fixed = [(row, pod.rank) for row, pod in zip(leaf.running, leaf.roster.seated, strict=True)]
    ids = [*(level.ids for level in levels), board.nodes.name_order]
    swaps: dict[str, _Seat] = {}
    # The few, such as a leader, have the least choice. The many line up around them.
    for alike in sorted(filter(None, kinds.values()), key=len):
        by_rank = sorted(alike, key=lambda seat: (seat.pod.rank, seat.pod.name))
        order = _by_place([seat.row for seat in alike], ids, fixed, by_rank[len(alike) // 2].pod)
        pairs = [(alike[index], taker) for index, taker in zip(order, by_rank, strict=True)]
        fixed += [(seat.row, taker.pod.rank) for seat, taker in pairs]
        if any(seat.row != taker.row for seat, taker in pairs):
            swaps |= {seat.pod.key: taker._replace(row=seat.row) for seat, taker in pairs}
    return swaps


def _by_place(
    rows: list[int], levels: Sequence[Ints], fixed: list[tuple[int, int]], median: Pod
) -> list[int]:
    """Sorts rows by domain: by the lowest rank that is fixed in it, and otherwise by name."""
    keys: list[Ints] = []
    for ids in levels:
        if fixed and len(rows) > 1:
            lowest = {ids[row]: rank for row, rank in sorted(fixed, key=lambda each: -each[1])}
            keys.append(np.array([lowest.get(each, median.rank) for each in ids[rows]]))
        keys.append(ids[rows])
    order: list[int] = np.lexsort(keys[::-1]).tolist()
    return order
