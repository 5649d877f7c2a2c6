"""Identical, independent members that must share a domain are placed by counting per domain."""

from collections.abc import Hashable

import numpy as np

from gangline.engine.placement.assignment import Assignment
from gangline.engine.placement.domains import domain_scores
from gangline.engine.placement.identical import best_slots
from gangline.engine.placement.partitions import Partition
from gangline.engine.placement.request import PodSet
from gangline.plugin import Slope

# A score need not be quite linear, so it is asked for again after this many groups.
_GROUPS_PER_PASS = 16


class Tally:
    """Groups of one shape and level that follow each other share a pass of the filters and scores.

    Each pod takes one slot from its node and from its domain, and moves its node's score one step.
    """

    def __init__(self) -> None:
        self._valid_for: Hashable = None
        self._groups = 0
        self._slots = np.zeros(0, np.int64)
        self._room = np.zeros(0, np.int64)
        self._scores: Slope | None = None

    def place(self, assignment: Assignment, level: Partition) -> bool:
        """As many members as fit in one domain, unless those are too few to start the group."""
        (pod_set,) = assignment.root.pod_sets
        cluster = assignment.evaluator.cluster
        in_a_run = (pod_set.shape, level, cluster.version) == self._valid_for
        if not in_a_run or self._groups == _GROUPS_PER_PASS:
            self._count(assignment, pod_set, level)
        if (domain := self._best_domain(assignment, pod_set, level)) is None:
            return False
        count = min(len(pod_set.pods), int(self._room[domain]))
        scores = self._scores = self._scores or _own_copy(assignment.scores(pod_set))
        rows = (level.ids == domain).nonzero()[0]
        chosen = best_slots(rows[self._slots[rows] > 0], self._slots, scores, count)
        # This is the order that ranks take, so nobody has to swap afterwards.
        chosen.sort(key=assignment.nodes.name_order.__getitem__)
        assignment.place(pod_set, chosen)

        taken = np.array(chosen)
        np.subtract.at(self._slots, taken, 1)
        np.add.at(scores.first, taken, scores.step[taken])
        self._room[domain] -= count
        self._valid_for, self._groups = (pod_set.shape, level, cluster.version), self._groups + 1
        return True

    def _count(self, assignment: Assignment, pod_set: PodSet, level: Partition) -> None:
        self._slots = assignment.fit(pod_set).slots.copy()
        self._room = level.totals(self._slots).astype(np.int64)
        self._valid_for, self._groups, self._scores = None, 0, None

    def _best_domain(self, assignment: Assignment, pod_set: PodSet, level: Partition) -> int | None:
        root, room, waiting = assignment.root, self._room, len(pod_set.pods)
        need = max(root.need, 1)
        if root.running:
            pinned = int(level.ids[root.running[0]])
            return pinned if min(room[pinned], waiting) >= need else None
        members = np.minimum(room, waiting)
        members *= members >= need
        if not (most := members.max(initial=0)):
            return None
        fullest = (members == most).nonzero()[0]
        if len(fullest) == 1:
            return int(fullest[0])
        scores = domain_scores(assignment, root, level, members, room / waiting)
        return int(fullest[scores[fullest].argmax()])


def _own_copy(scores: Slope) -> Slope:
    return Slope(scores.first.copy(), scores.step)
