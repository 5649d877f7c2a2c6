"""Finds the domain in which a branch gets furthest, however much room that wastes."""

import numpy as np

from gangline.engine.placement.assignment import Board
from gangline.engine.placement.bounds import Room
from gangline.engine.placement.greedy import fill_partly, place_greedily
from gangline.engine.placement.partitions import Partition
from gangline.engine.placement.request import Branch
from gangline.plugin import Bools, Ints, Mask

# Bounds flatter some domains, so the most promising are filled for real, up to these limits.
_DOMAINS_TRIED = 8
_MOVES_TRIED = 300


def place_in_roomiest(board: Board) -> bool:
    """For when the tightest domains are too hard to fill. On failure the board is as it was."""
    root = board.root
    within = board.confined(root, None)
    if root.required is None or within is None or root.running:
        return False
    domain = roomiest_domain(board, root, root.required, within)
    return place_greedily(board, root.required.ids == domain)


def roomiest_domain(board: Board, branch: Branch, required: Partition, within: Bools) -> int:
    """Of those that have nodes in `within`, which must not be empty."""
    domains, hopes = _by_promise(Room(board, branch), branch, required, within)
    counted = len(branch.cohorts) == 1 and not (branch.composite or branch.cohorts[0].stakes)
    if counted or len(domains) == 1:
        return domains[0]
    mark, before, moves = board.mark(), board.placed, 0
    roomiest, furthest = domains[0], 0
    for domain in domains:
        if hopes[domain] <= furthest or moves > _MOVES_TRIED:
            break
        fill_partly(board, branch, within & (required.ids == domain))
        reached = started_children(board, branch) if branch.composite else board.placed - before
        if reached > furthest:
            roomiest, furthest = domain, reached
        moves += len(board.undo(mark))
    return roomiest


def started_children(board: Board, branch: Branch) -> int:
    return sum(board.least(child) == 0 for child in branch.children)


def _by_promise(
    room: Room, branch: Branch, required: Partition, within: Bools
) -> tuple[list[int], Ints]:
    """The best few domains, and for every domain the most members or children that could start."""
    members, headroom = room.capacity(branch, required, within)
    hopes = room.children(branch, required, within)[0] if branch.composite else members
    # If none has any room, a domain that the pods may use is nearer than one that they may not.
    allowed = np.zeros(len(within), np.int64)
    for fit in room.fits.values() if not members.any() else ():
        masks = [each.allowed for each in fit.findings if isinstance(each, Mask)]
        allowed += np.all([within, *masks], axis=0)
    order = np.lexsort((required.totals(allowed) == 0, -headroom, -members, -hopes))
    return order[required.totals(within * 1)[order] > 0][:_DOMAINS_TRIED].tolist(), hopes
