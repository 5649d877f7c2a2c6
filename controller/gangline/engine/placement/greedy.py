"""The cheap way to place a tree: the best region first, and the best nodes in it."""

from collections.abc import Iterator
from itertools import islice

from gangline.engine.placement.assignment import Assignment, Move
from gangline.engine.placement.bounds import Bounds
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
from gangline.engine.placement.request import GroupRequest, PodSet
from gangline.plugin import Bools

_DOMAINS_PER_GROUP = 12
_NARROW_TRIES = 4
# Retries multiply in a tree, so all its groups share one allowance. The solver does the rest.
_SPARE_TRIES = 48
_TIGHTENING_TRIES = 100
# Dependent members are placed one by one, on the event loop. This many count as one try.
_MOVES_PER_TRY = 10
_NO_CAP = 2**31


def place_greedily(assignment: Assignment, within: Bools | None = None) -> bool:
    """Start the root, or add to it. On failure the assignment is as it was."""
    before = assignment.placed
    _Greedy(assignment, frugal=False).grow(assignment.root, within)
    # One child's optional members may have taken the room of another's minimum.
    crowded_out = assignment.root.composite and assignment.least(assignment.root) > 0
    if crowded_out and _Greedy(assignment, frugal=True).grow(assignment.root, within):
        _Greedy(assignment, frugal=False).grow(assignment.root, within)
    return assignment.placed > before


def place_minimum(assignment: Assignment, within: Bools | None = None) -> bool:
    """Place just enough members to start the root, or all that fit if it has started."""
    before = assignment.placed
    _Greedy(assignment, frugal=assignment.least(assignment.root) > 0).grow(assignment.root, within)
    return assignment.placed > before


def fill_partly(assignment: Assignment, request: GroupRequest, within: Bools | None) -> None:
    """Place what fits, with no regard for the group's minimum. The result is never bound."""
    _Greedy(assignment, frugal=False).fill(request, within, _NO_CAP)


def fill_in_order(
    assignment: Assignment, order: tuple[PodSet, ...], within: Bools | None, goal: int
) -> None:
    """Place one pod set after another, until the assignment has `goal` members."""
    while True:
        before = assignment.placed
        for pod_set in order:
            if count := min(assignment.remaining(pod_set), goal - assignment.placed):
                _place_pod_set(assignment, pod_set, within, count)
        # A member that depends on another may fit now that the other is there.
        order = tuple(each for each in order if each.dependent and assignment.remaining(each))
        if assignment.placed in (before, goal) or not order:
            return


class _Greedy:
    def __init__(self, assignment: Assignment, frugal: bool) -> None:
        self._assignment = assignment
        self._frugal = frugal
        self._spare_tries = _SPARE_TRIES
        self._tightening_tries = _TIGHTENING_TRIES

    def grow(self, request: GroupRequest, within: Bools | None) -> bool:
        """Returns whether the group is started. If it is not, nothing was placed."""
        assignment = self._assignment
        mark = assignment.mark()
        best: list[Move] = []
        best_count, best_nodes = 0, within
        for region, narrow in self._regions(request, within):
            if region.most <= best_count:
                break
            count = self._try(request, region)
            enough = count == region.most or (count and self._frugal)
            if enough and (narrow or not request.preferred):
                return True
            moves = assignment.undo(mark)
            if count > best_count:
                best, best_count, best_nodes = moves, count, region.nodes
            if enough:
                break
            self._spare_tries -= _cost(moves)
        for level in request.preferred if best else ():
            best = self._tightened(request, level, Region(best_nodes, best_count), best)
            used = level.ids[assignment.occupied(request) + _rows(best)].tolist()
            best_nodes = nodes_in(level, used, best_nodes)
        assignment.redo(best)
        return assignment.least(request) == 0

    def _regions(
        self, request: GroupRequest, within: Bools | None
    ) -> Iterator[tuple[Region, bool]]:
        """Where to try, and whether that is as narrow as the preferred levels could be."""
        cap = self._assignment.least(request) if self._frugal and not request.composite else _NO_CAP
        # Each region is worked out after the last try was undone, so the bounds stay true.
        bounds = Bounds(self._assignment, request)
        for domain in self._domains(bounds, within):
            most = min(domain.most, cap)
            narrow = narrowest(bounds, request.preferred, domain.nodes, most)
            for nodes in islice(narrow, _NARROW_TRIES) if request.preferred else ():
                yield Region(nodes, most), True
                if self._spare_tries < 0:
                    break
            yield Region(domain.nodes, most), False

    def _domains(self, bounds: Bounds, within: Bools | None) -> Iterator[Region]:
        for tried, domain in enumerate(required_domains(bounds, within)):
            if tried == _DOMAINS_PER_GROUP or (tried and self._spare_tries < 0):
                # Tight domains are the hardest to fill, and one failed child can fail the tree.
                yield from widest_domain(bounds, within) if bounds.request.depth > 1 else ()
                return
            yield domain

    def _try(self, request: GroupRequest, region: Region) -> int:
        """How many members it placed, or 0 if they do not start the group."""
        before = self._assignment.placed
        self.fill(request, region.nodes, region.most)
        return 0 if self._assignment.least(request) else self._assignment.placed - before

    def _tightened(
        self, request: GroupRequest, level: Partition, region: Region, best: list[Move]
    ) -> list[Move]:
        """Place as many members in fewer domains, by bisecting on how many are used."""
        assignment = self._assignment
        mark = assignment.mark()
        domains = supply(Bounds(assignment, request), level, region.nodes, region.most)
        low = domains.needed
        while self._tightening_tries > 0:
            high = len(set(level.ids[_rows(best)].tolist()).difference(domains.occupied))
            if low >= high:
                break
            # The lower bound is usually close and the first placement is not, so start low.
            count = min((low + high) // 2, low + 1 + low // 2)
            nodes = nodes_in(level, domains.occupied + domains.largest[:count], region.nodes)
            fits = self._try(request, Region(nodes, region.most)) >= region.most
            moves = assignment.undo(mark)
            self._tightening_tries -= _cost(moves)
            best, low = (moves, low) if fits else (best, count + 1)
        return best

    def fill(self, request: GroupRequest, within: Bools | None, most: int) -> None:
        if request.composite:
            self._fill_children(request, within)
        else:
            self._fill_members(request, within, most)

    def _fill_children(self, request: GroupRequest, within: Bools | None) -> None:
        def hardest_first(child: GroupRequest) -> tuple[int, bool, int]:
            domains = child.required.count if child.required else 0
            return -domains, not child.running, -child.need

        least = self._assignment.least
        started = {child for child in request.children if not least(child)}
        for child in sorted(request.children, key=hardest_first):
            if self._frugal and len(started) >= request.need:
                break
            if self.grow(child, within):
                started.add(child)

    def _fill_members(self, request: GroupRequest, within: Bools | None, most: int) -> None:
        assignment = self._assignment
        mark, before = assignment.mark(), assignment.placed
        best: list[Move] = []
        best_count = 0
        orders = self._orders(list(filter(assignment.remaining, request.pod_sets)), within)
        if heads := request.heads:
            orders = [tuple(sorted(each, key=lambda x: x not in heads)) for each in orders]
        for order in orders:
            fill_in_order(assignment, order, within, before + most)
            count = assignment.placed - before
            if count == most or len(orders) == 1:
                return
            moves = assignment.undo(mark)
            if count > best_count:
                best, best_count = moves, count
        assignment.redo(best)

    def _orders(self, pod_sets: list[PodSet], within: Bools | None) -> list[tuple[PodSet, ...]]:
        if len(pod_sets) < 2:
            return [tuple(pod_sets)]
        per_node, choice = {}, {}
        for pod_set in pod_sets:
            slots = self._assignment.fit(pod_set).slots
            slots = slots if within is None else slots[within]
            per_node[pod_set] = slots.max(initial=0), slots.sum()
            choice[pod_set] = slots.sum() / self._assignment.remaining(pod_set)
        largest = tuple(sorted(pod_sets, key=per_node.__getitem__))
        scarcest = tuple(sorted(pod_sets, key=choice.__getitem__))
        return list(dict.fromkeys([largest, scarcest, largest[::-1]]))


def _cost(moves: list[Move]) -> int:
    return 1 + len(moves) // _MOVES_PER_TRY


def _rows(moves: list[Move]) -> list[int]:
    return [row for move in moves for row in move.rows]


def _place_pod_set(
    assignment: Assignment, pod_set: PodSet, within: Bools | None, count: int
) -> None:
    # Dependent members change the room for each other, so they go one at a time.
    for batch in [1] * count if pod_set.dependent else [count]:
        fit = assignment.fit(pod_set)
        rows = (fit.open if within is None else fit.open & within).nonzero()[0]
        if not len(rows):
            return
        assignment.place(pod_set, best_slots(rows, fit.slots, assignment.scores(pod_set), batch))
