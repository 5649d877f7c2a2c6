"""Upper bounds on what fits, for all the domains of a partition at once.

They are exact for identical, independent members. For others they reject most of what is
impossible before any search.
"""

from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from gangline.engine.placement.assignment import Assignment
from gangline.engine.placement.partitions import Partition, nest, whole
from gangline.engine.placement.request import GroupRequest, PodSet
from gangline.model.pods import Shape
from gangline.plugin import Bools, Floats, Ints

# Sums of bytes are taken in floating point, and a bound must err upwards.
_SLACK = 1 + 1e-12


class Capacity(NamedTuple):
    members: Ints
    headroom: Floats


class Bounds:
    """It describes the assignment as it is, and is out of date after the next move."""

    def __init__(self, assignment: Assignment, request: GroupRequest | None = None) -> None:
        self.assignment = assignment
        request = self.request = request or assignment.root
        self.fits = {
            each: assignment.fit(each) for each in request.pod_sets if assignment.remaining(each)
        }

    @property
    def occupied(self) -> list[int]:
        return self.assignment.occupied(self.request)

    def most(self) -> int:
        """The most further members that could be placed, if the group is to be started."""
        members, _ = self.bound(self.request, whole(self.assignment.nodes), None)
        return int(members[0])

    def bound(
        self, request: GroupRequest, outer: Partition, within: Bools | None
    ) -> tuple[Ints, Bools]:
        """Per domain: the most members that the group could place, and whether it could start."""
        self.assignment.evaluator.cluster.time_slice.check()
        within = self.assignment.confined(request, within)
        if request.required is None or request.required is outer:
            return self._bound(request, outer, within)
        inner, parents = nest(outer, request.required, self.assignment.nodes)
        members = np.zeros(outer.count, np.int64)
        np.maximum.at(members, parents, self._bound(request, inner, within)[0])
        return members, (members > 0) | (self.assignment.least(request) == 0)

    def _bound(
        self, request: GroupRequest, outer: Partition, within: Bools | None
    ) -> tuple[Ints, Bools]:
        members = self._capacity(request, outer, within).members
        startable = np.ones(outer.count, bool)
        if request.composite:
            groups, theirs = self.children(request, outer, within)
            members = np.minimum(members, theirs)
            startable &= groups >= request.need
        startable &= members >= self.assignment.least(request)
        return members * startable, startable

    def children(
        self, request: GroupRequest, outer: Partition, within: Bools | None
    ) -> tuple[Ints, Ints]:
        """Per domain: the most children that could be started together, and their most members."""
        below = {child: self.bound(child, outer, within) for child in request.children}
        alone = np.zeros(outer.count, np.int64)
        for _, startable in below.values():
            alone += startable
        groups: Ints = alone
        for (level, shape), needs in self._rivals(request).items():
            # A rack with room for 7 takes one replica of 4, whatever its neighbours have to spare.
            inner, parents = nest(outer, level or outer, self.assignment.nodes)
            slots = self._shape_slots(shape, inner, within)
            each = np.searchsorted(np.cumsum(sorted(needs.values())), slots, side="right")
            together = np.bincount(parents, each, outer.count).astype(np.int64)
            groups = np.minimum(groups, alone - sum(below[child][1] for child in needs) + together)
        offers = np.reshape([members for members, _ in below.values()], (len(below), outer.count))
        largest = np.sort(offers.astype(np.int64), axis=0)[::-1]
        return groups, (largest * (np.arange(len(below))[:, None] < groups)).sum(axis=0)

    def _rivals(
        self, request: GroupRequest
    ) -> dict[tuple[Partition | None, Shape], dict[GroupRequest, int]]:
        """The children that need pods of one shape within a domain of one level, and how many."""
        rivals: dict[tuple[Partition | None, Shape], dict[GroupRequest, int]] = {}
        for child in request.children:
            waiting: Counter[Shape] = Counter()
            for pod_set in child.pod_sets:
                waiting[pod_set.shape] += self.assignment.remaining(pod_set)
            optional = max(0, waiting.total() - self.assignment.least(child))
            for shape, count in waiting.items():
                if count > optional:
                    rivals.setdefault((child.required, shape), {})[child] = count - optional
        return {key: needs for key, needs in rivals.items() if len(needs) > 1}

    def capacity(self, partition: Partition, within: Bools | None) -> Capacity:
        """How many members each domain could take, whatever the minimum and the inner levels."""
        return self._capacity(self.request, partition, within)

    def _capacity(
        self, request: GroupRequest, partition: Partition, within: Bools | None
    ) -> Capacity:
        pod_sets = [pod_set for pod_set in request.pod_sets if pod_set in self.fits]
        by_shape: dict[Shape, list[PodSet]] = {}
        for pod_set in pod_sets:
            by_shape.setdefault(pod_set.shape, []).append(pod_set)
        members, headroom = np.zeros(partition.count), np.zeros(partition.count)
        for shape, alike in by_shape.items():
            counts = [self.assignment.remaining(pod_set) for pod_set in alike]
            slots = [_totals(partition, self.fits[pod_set].slots, within) for pod_set in alike]
            shared, taken = slots[0], np.minimum(slots[0], counts[0])
            if len(alike) > 1:
                shared = self._shape_slots(shape, partition, within)
                taken = np.minimum(shared, sum(map(np.minimum, slots, counts)))
            members += taken
            headroom += shared / sum(counts) / len(by_shape)
        if len(pod_sets) > 1:
            members = np.minimum(members, self._by_supply(pod_sets, partition, within))
        return Capacity(members.astype(np.int64), headroom)

    def usable(self, level: Partition, within: Bools | None) -> Ints:
        """The capacity, without the room that is too scattered for a child to use in one domain."""
        request, members = self.request, self.capacity(level, within).members
        if request.composite and all(child.stays_within(level) for child in request.children):
            return np.minimum(members, self.children(request, level, within)[1])
        return members

    def _shape_slots(self, shape: Shape, partition: Partition, within: Bools | None) -> Floats:
        return _totals(partition, self.assignment.evaluator.shape_fit(shape).slots, within)

    def _by_supply(
        self, pod_sets: list[PodSet], partition: Partition, within: Bools | None
    ) -> Ints:
        """How many members each domain's total supplies could serve, the smallest first."""
        needs: dict[Hashable, Floats] = {}
        supply: dict[Hashable, Ints] = {}
        for position, pod_set in enumerate(pod_sets):
            usable = self.fits[pod_set].slots > 0
            for demand in self.fits[pod_set].demands:
                needs.setdefault(demand.name, np.zeros(len(pod_sets)))[position] = demand.need
                supply[demand.name] = np.maximum(supply.get(demand.name, 0), demand.free * usable)
        counts = [self.assignment.remaining(pod_set) for pod_set in pod_sets]
        most = np.full(partition.count, sum(counts))
        for name, need in needs.items():
            self.assignment.evaluator.cluster.time_slice.check()
            ladder = np.cumsum(np.sort(np.repeat(need, counts)))
            totals = _totals(partition, supply[name], within) * _SLACK
            most = np.minimum(most, np.searchsorted(ladder, totals, side="right"))
        return most

    def fewest_domains(
        self, level: Partition, outer: Partition, within: Bools | None, target: Ints
    ) -> Ints:
        """Per outer domain: the fewest domains of `level` that could hold `target` more members."""
        inner, parents = nest(outer, level, self.assignment.nodes)
        room = self.capacity(inner, within).members
        occupied = np.zeros(inner.count + 1, bool)
        occupied[inner.ids[self.occupied]] = True
        order = np.lexsort((-room, ~occupied[:-1], parents))
        room, parents = room[order], parents[order]
        before = np.cumsum(room) - room
        before -= before[np.searchsorted(parents, parents)]
        used = occupied[order] | ((before < target[parents]) & (room > 0))
        return np.bincount(parents[used], minlength=outer.count)


def _totals(partition: Partition, per_node: Ints, within: Bools | None) -> Floats:
    if within is not None:
        per_node = per_node * within
    if partition.count == 1 and not partition.levels and not partition.ids.any():
        return np.array([per_node.sum(dtype=float)])
    return partition.totals(per_node)
