"""Upper bounds on what fits, for all the domains of a partition at once.

They are exact for identical, independent members. For others they reject most of what is
impossible before any search.
"""

from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from gangline.engine.placement.assignment import Board
from gangline.engine.placement.partitions import Partition, nest, whole
from gangline.engine.placement.request import Branch, Cohort
from gangline.model.pods import Shape
from gangline.plugin import Bools, Floats, Ints

# Sums of bytes are taken in floating point, and a bound must err upwards.
_SLACK = 1 + 1e-12


class Capacity(NamedTuple):
    members: Ints
    headroom: Floats


class Room:
    """It describes the board as it is, and is out of date after the next move."""

    def __init__(self, board: Board, branch: Branch) -> None:
        self.board = board
        self.fits = {each: board.fit(each) for each in branch.cohorts if board.remaining(each)}

    def most(self, branch: Branch) -> int:
        """The most further members that could be placed, if the branch is to be started."""
        members, _ = self.bound(branch, whole(self.board.nodes), None)
        return int(members[0])

    def bound(self, branch: Branch, outer: Partition, within: Bools | None) -> tuple[Ints, Bools]:
        """Per domain: the most members that the branch could place, and whether it could start."""
        within = self.board.confined(branch, within)
        if branch.required is None or branch.required is outer:
            return self._bound(branch, outer, within)
        inner, parents = nest(outer, branch.required, self.board.nodes)
        members = np.zeros(outer.count, np.int64)
        np.maximum.at(members, parents, self._bound(branch, inner, within)[0])
        return members, (members > 0) | (self.board.least(branch) == 0)

    def _bound(self, branch: Branch, outer: Partition, within: Bools | None) -> tuple[Ints, Bools]:
        members = self.capacity(branch, outer, within).members
        startable = np.ones(outer.count, bool)
        if branch.composite:
            groups, theirs = self.children(branch, outer, within)
            members = np.minimum(members, theirs)
            startable &= groups >= branch.need
        startable &= members >= self.board.least(branch)
        return members * startable, startable

    def children(self, branch: Branch, outer: Partition, within: Bools | None) -> tuple[Ints, Ints]:
        """Per domain: the most children that could be started together, and their most members."""
        below = {child: self.bound(child, outer, within) for child in branch.children}
        alone = np.zeros(outer.count, np.int64)
        for _, startable in below.values():
            alone += startable
        groups: Ints = alone
        for (level, shape), needs in self._rivals(branch).items():
            # A rack with room for 7 takes one replica of 4, whatever its neighbours have to spare.
            inner, parents = nest(outer, level or outer, self.board.nodes)
            slots = _totals(inner, self.board.evaluator.shape_fit(shape).slots, within)
            each = np.searchsorted(np.cumsum(sorted(needs.values())), slots, side="right")
            together = np.bincount(parents, each, outer.count).astype(np.int64)
            groups = np.minimum(groups, alone - sum(below[child][1] for child in needs) + together)
        offers = np.reshape([members for members, _ in below.values()], (len(below), outer.count))
        largest = np.sort(offers.astype(np.int64), axis=0)[::-1]
        return groups, (largest * (np.arange(len(below))[:, None] < groups)).sum(axis=0)

    def _rivals(self, branch: Branch) -> dict[tuple[Partition | None, Shape], dict[Branch, int]]:
        """Children that need pods of one shape within a domain of one level, and how many."""
        rivals: dict[tuple[Partition | None, Shape], dict[Branch, int]] = {}
        for child in branch.children:
            waiting: Counter[Shape] = Counter()
            for cohort in child.cohorts:
                waiting[cohort.shape] += self.board.remaining(cohort)
            optional = max(0, waiting.total() - self.board.least(child))
            for shape, count in waiting.items():
                if count > optional:
                    rivals.setdefault((child.required, shape), {})[child] = count - optional
        return {key: needs for key, needs in rivals.items() if len(needs) > 1}

    def capacity(self, branch: Branch, partition: Partition, within: Bools | None) -> Capacity:
        """How many members each domain could take, whatever the minimum and the inner levels."""
        cohorts = [cohort for cohort in branch.cohorts if cohort in self.fits]
        by_shape: dict[Shape, list[Cohort]] = {}
        for cohort in cohorts:
            by_shape.setdefault(cohort.shape, []).append(cohort)
        members, headroom = np.zeros(partition.count), np.zeros(partition.count)
        for shape, alike in by_shape.items():
            counts = [self.board.remaining(cohort) for cohort in alike]
            slots = [_totals(partition, self.fits[cohort].slots, within) for cohort in alike]
            shared, taken = slots[0], np.minimum(slots[0], counts[0])
            if len(alike) > 1:
                shared = _totals(partition, self.board.evaluator.shape_fit(shape).slots, within)
                taken = np.minimum(shared, sum(map(np.minimum, slots, counts)))
            members += taken
            headroom += shared / sum(counts) / len(by_shape)
        if len(cohorts) > 1:
            members = np.minimum(members, self._by_supply(cohorts, partition, within))
        return Capacity(members.astype(np.int64), headroom)

    def usable(self, branch: Branch, level: Partition, within: Bools | None) -> Ints:
        """The capacity, less what is cut up too finely for children that each need one domain."""
        members = self.capacity(branch, level, within).members
        if branch.composite and all(child.stays_within(level) for child in branch.children):
            return np.minimum(members, self.children(branch, level, within)[1])
        return members

    def _by_supply(self, cohorts: list[Cohort], partition: Partition, within: Bools | None) -> Ints:
        """A domain's total of anything feeds at most so many members, the most modest first."""
        needs: dict[Hashable, Floats] = {}
        supply: dict[Hashable, Ints] = {}
        for position, cohort in enumerate(cohorts):
            usable = self.fits[cohort].slots > 0
            for demand in self.fits[cohort].demands:
                needs.setdefault(demand.name, np.zeros(len(cohorts)))[position] = demand.need
                supply[demand.name] = np.maximum(supply.get(demand.name, 0), demand.free * usable)
        counts = [self.board.remaining(cohort) for cohort in cohorts]
        most = np.full(partition.count, sum(counts))
        for name, need in needs.items():
            ladder = np.cumsum(np.sort(np.repeat(need, counts)))
            totals = _totals(partition, supply[name], within) * _SLACK
            most = np.minimum(most, np.searchsorted(ladder, totals, side="right"))
        return most

    def fewest_domains(
        self, branch: Branch, level: Partition, outer: Partition, within: Bools | None, target: Ints
    ) -> Ints:
        """Per outer domain: the fewest domains of `level` that could hold `target` more members."""
        inner, parents = nest(outer, level, self.board.nodes)
        room = self.capacity(branch, inner, within).members
        occupied = np.zeros(inner.count + 1, bool)
        occupied[inner.ids[self.board.occupied(branch)]] = True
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
