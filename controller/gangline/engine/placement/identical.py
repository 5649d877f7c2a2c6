"""Places identical, independent members by counting slots, with no loop over pods or nodes.

Groups of one shape that follow each other share a single pass of the filters and scores.
"""

from collections.abc import Hashable

import numpy as np

from gangline.engine.placement.assignment import Assignment
from gangline.engine.placement.domains import domain_scores
from gangline.engine.placement.partitions import Partition
from gangline.engine.placement.request import PodSet
from gangline.plugin import Ints, Slope

# How many further pods get a node chosen for them, in case the next groups are of the same shape.
_AHEAD = 64
# A score need not be quite linear, so it is asked for again after this many groups.
_GROUPS_PER_PASS = 16


def is_countable(assignment: Assignment) -> bool:
    """Whether the request is one pod set of such members, with no level that is only preferred."""
    root = assignment.root
    if root.composite or root.preferred or root.role_minimums or len(root.pod_sets) != 1:
        return False
    return not (root.pod_sets[0].dependent or root.pod_sets[0].refusal)


class BatchPlacer:
    def __init__(self) -> None:
        # All that is kept below holds for one shape, required level and version of the cluster.
        self._kept_for: Hashable = None
        self._next_rows: list[int] = []
        self._groups = 0
        self._node_slots = self._domain_slots = np.zeros(0, np.int64)
        self._scores: Slope | None = None

    def place(self, assignment: Assignment) -> bool:
        """Place as many members as fit, unless those are too few to start the group."""
        (pod_set,), level = assignment.root.pod_sets, assignment.root.required
        cluster = assignment.evaluator.cluster
        # What borrowers have changes with each plan, and where a guarantee holds with each queue.
        covered = pod_set.covered
        unique = covered and (covered.lent or covered.nodes is not None)
        kind = object() if unique else (pod_set.shape, pod_set.counted)
        follows = (kind, level, cluster.version) == self._kept_for
        if level:
            rows = self._in_one_domain(assignment, pod_set, level, follows)
        else:
            rows = self._anywhere(assignment, pod_set, follows)
        if rows:
            assignment.place(pod_set, rows)
            self._kept_for = (kind, level, cluster.version)
        return bool(rows)

    def _anywhere(self, assignment: Assignment, pod_set: PodSet, follows: bool) -> list[int]:
        waiting = len(pod_set.pods)
        rows = self._next_rows if follows else []
        if len(rows) < waiting:
            slots, count = assignment.fit(pod_set).slots, waiting + _AHEAD * follows
            usable = (slots > 0).nonzero()[0]
            room = count if len(usable) >= count else min(count, int(slots.sum()))
            if room < max(assignment.root.need, 1):
                return []
            rows = best_slots(usable, slots, assignment.scores(pod_set), room)
        self._next_rows = rows[waiting:]
        return rows[:waiting]

    def _in_one_domain(
        self, assignment: Assignment, pod_set: PodSet, level: Partition, follows: bool
    ) -> list[int]:
        if not follows or self._groups == _GROUPS_PER_PASS:
            self._node_slots = assignment.fit(pod_set).slots.copy()
            self._domain_slots = level.totals(self._node_slots).astype(np.int64)
            self._kept_for, self._groups, self._scores = None, 0, None
        if (domain := self._best_domain(assignment, len(pod_set.pods), level)) is None:
            return []
        if self._scores is None:
            scores = assignment.scores(pod_set)
            self._scores = Slope(scores.first.copy(), scores.step)
        count = min(len(pod_set.pods), int(self._domain_slots[domain]))
        rows = (level.ids == domain).nonzero()[0]
        chosen = best_slots(rows[self._node_slots[rows] > 0], self._node_slots, self._scores, count)

        # Each pod takes one slot from its node and its domain, and moves its node's score a step.
        taken = np.array(chosen)
        np.subtract.at(self._node_slots, taken, 1)
        np.add.at(self._scores.first, taken, self._scores.step[taken])
        self._domain_slots[domain] -= count
        self._groups += 1
        # Ranks follow node names, so in this order no members have to swap afterwards.
        return sorted(chosen, key=assignment.nodes.name_order.__getitem__)

    def _best_domain(self, assignment: Assignment, waiting: int, level: Partition) -> int | None:
        root, room = assignment.root, self._domain_slots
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


def best_slots(rows: Ints, slots: Ints, scores: Slope, count: int) -> list[int]:
    """The nodes among `rows` that `count` pods would choose one after another."""
    first = scores.first if len(rows) == len(slots) else scores.first[rows]
    if count == 1:
        return [int(rows[first.argmax()])]
    if len(rows) > count:
        rows = rows[np.argpartition(-first, count)[:count]]
    rows = rows[np.argsort(-scores.first[rows], kind="stable")]
    slots, step = np.minimum(slots[rows], count), np.minimum(scores.step[rows], 0)
    if step.any():
        node = np.repeat(np.arange(len(rows)), slots)
        earlier_on_node = np.arange(len(node)) - (np.cumsum(slots) - slots)[node]
        value = scores.first[rows[node]] + earlier_on_node * step[node]
        ranked = rows[node[np.argsort(-value, kind="stable")]]
    else:
        # A node that gets no worse as it fills is filled before the next is begun.
        used = np.searchsorted(np.cumsum(slots), count) + 1
        ranked = np.repeat(rows[:used], slots[:used])
    chosen: list[int] = ranked[:count].tolist()
    return chosen
