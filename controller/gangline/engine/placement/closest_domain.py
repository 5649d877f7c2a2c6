"""Finds the domain in which a group gets furthest, however much room that wastes."""

import numpy as np

from gangline.engine.placement.assignment import Assignment
from gangline.engine.placement.bounds import Bounds
from gangline.engine.placement.greedy import fill_partly, place_greedily
from gangline.engine.placement.partitions import Partition
from gangline.engine.placement.request import GroupRequest
from gangline.plugin import Bools, Ints, Mask

# Bounds overrate some domains, so the most promising are really filled, up to these limits.
_DOMAINS_TRIED = 8
_MOVES_TRIED = 300


def place_in_closest_domain(assignment: Assignment) -> bool:
    """This is for when the tightest domains are too hard to fill. A failure places nothing."""
    root = assignment.root
    within = assignment.confined(root, None)
    if root.required is None or within is None or root.running:
        return False
    domain = closest_domain(assignment, root, root.required, within)
    return place_greedily(assignment, root.required.ids == domain)


def closest_domain(
    assignment: Assignment, request: GroupRequest, required: Partition, within: Bools
) -> int:
    """Chooses among the domains that have nodes in `within`, which must not be empty."""
    domains, hopes = _by_promise(Bounds(assignment, request), required, within)
    counted = len(request.pod_sets) == 1 and not (
        request.composite or request.pod_sets[0].dependent
    )
    if counted or len(domains) == 1:
        return domains[0]
    mark, before, moves = assignment.mark(), assignment.placed, 0
    closest, furthest = domains[0], 0
    for domain in domains:
        if hopes[domain] <= furthest or moves > _MOVES_TRIED:
            break
        fill_partly(assignment, request, within & (required.ids == domain))
        placed = assignment.placed - before
        reached = started_children(assignment, request) if request.composite else placed
        if reached > furthest:
            closest, furthest = domain, reached
        moves += len(assignment.undo(mark))
    return closest


def started_children(assignment: Assignment, request: GroupRequest) -> int:
    return sum(assignment.least(child) == 0 for child in request.children)


def _by_promise(bounds: Bounds, required: Partition, within: Bools) -> tuple[list[int], Ints]:
    """The best few domains, and for every domain the most members or children that could start."""
    request = bounds.request
    members, headroom = bounds.capacity(required, within)
    hopes = bounds.children(request, required, within)[0] if request.composite else members
    # If none has any room, a domain that the pods may use is nearer than one that they may not.
    allowed = np.zeros(len(within), np.int64)
    for fit in bounds.fits.values() if not members.any() else ():
        masks = [each.allowed for each in fit.findings if isinstance(each, Mask)]
        allowed += np.all([within, *masks], axis=0)
    order = np.lexsort((required.totals(allowed) == 0, -headroom, -members, -hopes))
    return order[required.totals(within * 1)[order] > 0][:_DOMAINS_TRIED].tolist(), hopes
