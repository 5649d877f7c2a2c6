"""Depth-first search through the real filters, for the rules that the solver cannot see."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from gangline.engine.placement.assignment import Assignment
from gangline.engine.placement.bounds import Bounds
from gangline.engine.placement.request import GroupRequest, PodSet
from gangline.plugin import Bools

# A pod set's index, and a node.
Step = tuple[int, int]

# This much work may go into dead ends while a solver's plan is put in order.
_ORDERING_WORK = 200


class Backtracker:
    """Tries every order and every node, and each set of placements once. It can be paused."""

    def __init__(
        self, options: Callable[[Assignment], Iterator[Step]], goal: Callable[[Assignment], bool]
    ) -> None:
        self.work = 0
        self._options = options
        self._goal = goal
        self._path: list[Step] = []
        self._untried: list[Iterator[Step]] = []
        self._seen: set[int] = set()

    def run(self, assignment: Assignment, work: int) -> bool | None:
        """Returns True with the goal placed, False if it is out of reach, None if work ran out."""
        mark, limit = assignment.mark(), self.work + work
        self._resume(assignment)
        stale = len(self._untried)
        state = sum(map(_fingerprint, self._path))
        while self._untried and self.work < limit:
            step = next(self._untried[-1], None)
            if step is None:
                self._untried.pop()
                if self._path:
                    state -= _fingerprint(self._path.pop())
                    assignment.undo(assignment.mark() - 1)
            elif (reached := state + _fingerprint(step)) not in self._seen:
                pod_set = assignment.root.pod_sets[step[0]]
                # Options that were listed before a pause may have closed since.
                if len(self._untried) <= stale and not assignment.fit(pod_set).open[step[1]]:
                    continue
                state = reached
                self._seen.add(state)
                self._path.append(step)
                assignment.place(pod_set, [step[1]])
                if self._goal(assignment):
                    return True
                self._untried.append(self._options(assignment))
                self.work += step_cost(assignment)
        assignment.undo(mark)
        return None if self._untried else False

    def _resume(self, assignment: Assignment) -> None:
        mark = assignment.mark()
        for index, row in self._path:
            pod_set = assignment.root.pod_sets[index]
            if not assignment.fit(pod_set).open[row]:
                # The cluster changed under the search while it was paused.
                assignment.undo(mark)
                self._path, self._untried, self._seen = [], [], set()
                break
            assignment.place(pod_set, [row])
        self._untried = self._untried or [self._options(assignment)]


def step_cost(assignment: Assignment) -> int:
    """Work is counted in passes of the filters over up to a few thousand nodes."""
    return len(assignment.root.pod_sets) * (1 + assignment.nodes.size // 4096)


def exhaustive() -> Backtracker:
    return Backtracker(_every_step, lambda assignment: assignment.whole(assignment.root))


def _every_step(assignment: Assignment) -> Iterator[Step]:
    # The options are worked out now, because the assignment will have changed when they are read.
    bounds = Bounds(assignment)
    options = []
    if bounds.most():
        for leaf, within in _leaves(assignment, assignment.root, None):
            for pod_set in filter(assignment.remaining, leaf.pod_sets):
                allowed = bounds.fits[pod_set].open
                rows = np.flatnonzero(allowed if within is None else allowed & within)
                options.append(
                    (pod_set.index, rows[np.argsort(-assignment.scores(pod_set).first[rows])])
                )
    options.sort(key=lambda option: len(option[1]))
    return ((index, int(row)) for index, rows in options for row in rows)


def _leaves(
    assignment: Assignment, request: GroupRequest, within: Bools | None
) -> Iterator[tuple[GroupRequest, Bools | None]]:
    within = assignment.confined(request, within)
    if not request.composite:
        yield request, within
    for child in request.children:
        yield from _leaves(assignment, child, within)


def confirm(assignment: Assignment, rows: list[list[int]]) -> bool:
    """Put a solver's plan on the empty assignment, in an order that every filter accepts."""
    counted = [each for each in assignment.root.pod_sets if not each.dependent]
    placed = _place_as_listed(assignment, counted, rows) and _place_in_order(assignment, rows)
    if placed and assignment.whole(assignment.root) and assignment.keeps_domains():
        return True
    assignment.undo()
    return False


def _place_as_listed(assignment: Assignment, pod_sets: list[PodSet], rows: list[list[int]]) -> bool:
    return all(
        assignment.try_place(pod_set, chosen, pod_set.pods[: len(chosen)])
        for pod_set in pod_sets
        if (chosen := rows[pod_set.index])
    )


def _place_in_order(assignment: Assignment, rows: list[list[int]]) -> bool:
    members = sum(map(len, rows))
    pod_sets = [
        pod_set for pod_set in assignment.root.pod_sets if pod_set.dependent and rows[pod_set.index]
    ]
    # Pods with affinity go first, because some may lead a domain only while nobody else is there.
    pod_sets.sort(key=lambda pod_set: not pod_set.pods[0].peers.affinity)

    planned = {}
    for pod_set in pod_sets:
        counts = Counter(rows[pod_set.index])
        planned[pod_set] = np.array(list(counts)), np.array(list(counts.values()))

    def best_row(pod_set: PodSet, tried: list[int]) -> int | None:
        nodes, wanted = planned[pod_set]
        taken = np.bincount(np.array(assignment.rows(pod_set), int), minlength=nodes.max() + 1)
        taken[tried] = members
        left = (wanted - taken[nodes]) * assignment.fit(pod_set).open[nodes]
        return int(nodes[left.argmax()]) if left.max() > 0 else None

    def planned_steps(assignment: Assignment) -> Iterator[Step]:
        # The first step nearly always works, so the others are worked out only if it does not.
        for pod_set in filter(assignment.remaining, pod_sets):
            tried: list[int] = []
            while (row := best_row(pod_set, tried)) is not None:
                tried.append(row)
                yield pod_set.index, row

    mark = assignment.mark()
    if _place_as_listed(assignment, pod_sets, rows):
        return True
    assignment.undo(mark)
    search = Backtracker(planned_steps, lambda assignment: assignment.placed == members)
    return bool(search.run(assignment, members * step_cost(assignment) + _ORDERING_WORK))


def _fingerprint(step: Step) -> int:
    """The sum of the fingerprints identifies a set of placements, whatever their order."""
    return int.from_bytes(hashlib.blake2b(b"%d %d" % step, digest_size=12).digest())
