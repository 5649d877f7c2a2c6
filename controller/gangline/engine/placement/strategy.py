"""The ways to place a group, cheapest first. Each is tried only if those before it fall short.

1. A group that has preempted goes to its nominated nodes.
2. Identical, independent members are placed by counting, which is exact.
3. The greedy pass fills the best domain. It is done if it reaches the upper bound.
4. The solver gets a copy of the problem, off the loop, and a later cycle confirms its answer.
5. If a filter refuses that answer, backtracking through the real filters takes over, in slices.

The last two outlast a cycle, so they are carried from one to the next as a `Search`.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from gangline.config import SearchConfig
from gangline.engine.decisions import Answer
from gangline.engine.placement.assignment import Assignment
from gangline.engine.placement.bounds import Bounds
from gangline.engine.placement.closest_domain import place_in_closest_domain
from gangline.engine.placement.greedy import place_greedily
from gangline.engine.placement.identical import BatchPlacer, is_countable
from gangline.engine.placement.partitions import whole
from gangline.engine.placement.search.backtrack import Backtracker, confirm, exhaustive
from gangline.engine.placement.search.problem import Problem, pose

# Backtracking runs on the event loop, so it gives way to other groups after this much work.
_SLICE = 200
# How often a plan that the cluster overtook is searched for again, before the group backs off.
_RETRIES = 3
# With more usable nodes than this, the greedy choice of preferred domains is not improved.
MAX_NODES_TO_NARROW = 256


class Verdict(Enum):
    PLACED = auto()
    IMPOSSIBLE = auto()
    EXHAUSTED = auto()
    UNDECIDED = auto()


@dataclass(frozen=True, slots=True)
class Search:
    members: Hashable
    digest: bytes
    version: int
    problem: Problem | None = None
    """What to ask the solver."""
    retries: int = 0
    backtracker: Backtracker | None = None
    verdict: Verdict = Verdict.UNDECIDED
    opaque: bool = False
    """Whether the verdict also rests on plugins' state, which the digest does not cover."""

    @property
    def underway(self) -> bool:
        return self.verdict is Verdict.UNDECIDED


class Placer:
    def __init__(self, budget: SearchConfig) -> None:
        self._budget = budget
        self._batches = BatchPlacer()

    def place(
        self,
        assignment: Assignment,
        nominated: list[list[int]] | None,
        search: Search | None,
        answer: Answer | None,
    ) -> tuple[Verdict, Search | None]:
        """Only `PLACED` leaves anything in the assignment."""
        if nominated and confirm(assignment, nominated):
            place_greedily(assignment)
            return Verdict.PLACED, search
        if is_countable(assignment):
            return Verdict.PLACED if self._batches.place(assignment) else Verdict.IMPOSSIBLE, None
        return _search(assignment, search, answer, self._budget)


def _search(
    assignment: Assignment, search: Search | None, answer: Answer | None, budget: SearchConfig
) -> tuple[Verdict, Search | None]:
    bounds = Bounds(assignment)
    most = bounds.most()
    if not most or not any(fit.open.any() for fit in bounds.fits.values()):
        return Verdict.IMPOSSIBLE, None
    members = assignment.root.members
    if search and search.members != members:
        search = None
    if search and search.backtracker:
        return _backtrack(assignment, search, budget)
    if search and answer and answer.rows and confirm(assignment, answer.rows):
        if assignment.placed < most:
            # Room may have come free during the search, or the budget may have cut it short.
            place_greedily(assignment)
        return Verdict.PLACED, None

    quality = _quality(assignment) if place_greedily(assignment) else None
    if assignment.placed == most and _narrow_enough(assignment):
        return Verdict.PLACED, None
    can_start = bool(quality) or place_in_closest_domain(assignment)
    if search and answer:
        if can_start:
            return Verdict.PLACED, None
        return _after_failure(assignment, search, answer, budget)
    assignment.undo()
    return _ask(assignment, members, search, quality, can_start)


def _quality(assignment: Assignment) -> tuple[int, ...]:
    return (-assignment.placed, *assignment.spans().values())


def _narrow_enough(assignment: Assignment) -> bool:
    """Whether it is pointless, or too costly, to search for a placement in fewer domains."""
    spread = [
        (request, level, np.array([assignment.placed_in(request)]), spanned)
        for request in assignment.root.walk()
        for level in request.preferred
        if (spanned := len(assignment.domains(request, level))) > 1
    ]
    if not spread:
        return True
    moves, everywhere = assignment.undo(), whole(assignment.nodes)
    usable = np.any([fit.slots > 0 for fit in Bounds(assignment).fits.values()], axis=0)
    enough = np.count_nonzero(usable) > MAX_NODES_TO_NARROW or all(
        spanned <= Bounds(assignment, request).fewest_domains(level, everywhere, None, count)[0]
        for request, level, count, spanned in spread
    )
    assignment.redo(moves)
    return bool(enough)


def _ask(
    assignment: Assignment,
    members: Hashable,
    earlier: Search | None = None,
    to_beat: tuple[int, ...] | None = None,
    can_start: bool = False,
) -> tuple[Verdict, Search]:
    problem, _ = pose(assignment, to_beat)
    problem.has_fallback = can_start
    search = Search(members, problem.digest(), assignment.evaluator.cluster.version, problem)
    if earlier is None or can_start:
        return Verdict.UNDECIDED, search
    if earlier.underway:
        return Verdict.UNDECIDED, replace(search, retries=earlier.retries)
    unchanged = earlier.version == search.version or not earlier.opaque
    if unchanged and earlier.digest == search.digest:
        return earlier.verdict, earlier
    return Verdict.UNDECIDED, search


def _after_failure(
    assignment: Assignment, search: Search, answer: Answer, budget: SearchConfig
) -> tuple[Verdict, Search | None]:
    if answer.rows is None:
        verdict = Verdict.IMPOSSIBLE if answer.complete else Verdict.EXHAUSTED
        # A solver that failed or ran out of time may do better with the same problem.
        lasting = answer.complete or answer.out_of_work
        return verdict, replace(search, verdict=verdict) if lasting else None
    overtaken = search.version != assignment.evaluator.cluster.version
    if overtaken and search.retries < _RETRIES:
        _, again = _ask(assignment, search.members)
        if again.digest != search.digest:
            return Verdict.UNDECIDED, replace(again, retries=search.retries + 1)
    # A filter has refused the answer. Another may pass, as the solver does not know every rule.
    return _backtrack(assignment, replace(search, backtracker=exhaustive()), budget)


def _backtrack(
    assignment: Assignment, search: Search, budget: SearchConfig
) -> tuple[Verdict, Search | None]:
    assert search.backtracker
    found = search.backtracker.run(assignment, _SLICE)
    if found and assignment.keeps_domains():
        place_greedily(assignment)
        return Verdict.PLACED, None
    assignment.undo()
    if found is None and search.backtracker.work < budget.backtrack_steps:
        return Verdict.UNDECIDED, search
    verdict = Verdict.IMPOSSIBLE if found is False else Verdict.EXHAUSTED
    return verdict, replace(search, backtracker=None, verdict=verdict, opaque=True)
