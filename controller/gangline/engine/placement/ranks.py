"""Puts neighbouring ranks in the same or neighbouring domains."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from msgspec import structs

from gangline.engine.placement.assignment import Assignment
from gangline.engine.placement.partitions import Partition
from gangline.engine.placement.request import GroupRequest, PodSet
from gangline.model.pods import Pod
from gangline.plugin import Ints


class _Seat(NamedTuple):
    pod_set: PodSet
    pod: Pod
    row: int


def _same_but_for_size(pod_set: PodSet) -> Hashable:
    resources = tuple((name, 1) for name, _ in pod_set.shape.requests)
    return structs.replace(pod_set.shape, requests=resources), pod_set.pods[0].peers.preferences


def _same_shape(pod_set: PodSet) -> Hashable:
    return pod_set.shape, pod_set.pods[0].peers.preferences


def _interchangeable(pod_set: PodSet) -> Hashable:
    return pod_set


def arrange_ranks(assignment: Assignment) -> None:
    """Let the members of a group swap nodes, as freely as the filters accept."""
    leaves = list(_leaves(assignment.root, None))
    if not leaves or _already_by_name(assignment):
        return
    original = list(assignment.moves)
    seats = [
        _Seat(pod_set, pod, row)
        for pod_set, pods, rows in original
        for pod, row in zip(pods, rows, strict=True)
    ]
    leaf_of = {pod_set: leaf for leaf, _ in leaves for pod_set in leaf.pod_sets}
    seats_of: dict[GroupRequest | None, list[_Seat]] = {}
    for seat in seats:
        seats_of.setdefault(leaf_of.get(seat.pod_set), []).append(seat)
    refused = None
    for kind_of in (_same_but_for_size, _same_shape, _interchangeable):
        swaps: dict[str, _Seat] = {}
        for leaf, levels in leaves:
            swaps |= _swaps(assignment, leaf, levels, seats_of.get(leaf, []), kind_of)
        if not swaps:
            break
        if swaps != refused:
            assignment.undo()
            if _try_seats(assignment, [swaps.get(seat.pod.key, seat) for seat in seats]):
                return
            refused = swaps
    if refused:
        assignment.undo()
        assignment.redo(original)


def _already_by_name(assignment: Assignment) -> bool:
    """Whether one pod set, whose pods are in rank order, is on nodes in name order already."""
    root = assignment.root
    if len(assignment.moves) != 1 or root.composite or root.preferred or root.running:
        return False
    places = assignment.nodes.name_order[assignment.moves[0].rows].tolist()
    return bool(places == sorted(places))


def _try_seats(assignment: Assignment, seats: list[_Seat]) -> bool:
    for pod_set, run in groupby(seats, key=lambda seat: seat.pod_set):
        _, pods, rows = zip(*run, strict=True)
        if not assignment.try_place(pod_set, rows, pods):
            return False
    return True


def _leaves(
    request: GroupRequest, above: list[Partition] | None
) -> Iterator[tuple[GroupRequest, list[Partition]]]:
    """The groups that are under any topology, each with the levels that it may span."""
    levels = [x for x in above or () if not request.stays_within(x)] if request.required else above
    if request.preferred:
        levels = [*(levels or ()), *request.preferred]
    if levels is not None and not request.composite:
        yield request, levels
    for child in request.children:
        yield from _leaves(child, levels)


def _swaps(
    assignment: Assignment,
    leaf: GroupRequest,
    levels: list[Partition],
    seats: list[_Seat],
    kind_of: Callable[[PodSet], Hashable],
) -> dict[str, _Seat]:
    """Who should have each seat, by the key of the pod that has it now."""
    kinds: dict[Hashable, list[_Seat]] = {}
    kin = {pod_set: kinds.setdefault(kind_of(pod_set), []) for pod_set in leaf.pod_sets}
    for seat in seats:
        kin[seat.pod_set].append(seat)
    fixed = [(row, pod.rank) for row, pod in zip(leaf.running, leaf.membership.placed, strict=True)]
    ids = [*(level.ids for level in levels), assignment.nodes.name_order]
    swaps: dict[str, _Seat] = {}
    # A rare kind of member, such as a leader, has the least choice, so it is ordered first.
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
