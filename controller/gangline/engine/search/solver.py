"""Solves a placement problem under a budget. It touches no shared state, so a thread may run it."""

import time
from dataclasses import dataclass

from gangline.config import SearchConfig
from gangline.engine.search.bins import bin_nodes
from gangline.engine.search.formulation import Formulation
from gangline.engine.search.milp import Result, Status, Terms, total
from gangline.engine.search.problem import Problem, Quality
from gangline.plugin import Bools, Ints

# What starting the solver costs, in branch-and-bound nodes.
START_COST = 10


@dataclass(slots=True)
class Answer:
    rows: list[list[int]] | None = None
    """A node for each pod that is placed, by cohort. The filters have yet to confirm it."""
    complete: bool = True
    """Whether everything was searched, so that no rows means that there is no placement."""
    evicted: Bools | None = None
    """For an eviction problem, the victims."""


def solve(problem: Problem, budget: SearchConfig, deadline: float | None = None) -> Answer:
    return _Solver(problem, budget, deadline or time.monotonic() + budget.timeout_seconds).run()


class _Solver:
    def __init__(self, problem: Problem, budget: SearchConfig, deadline: float) -> None:
        self._problem = problem
        self._budget = budget
        self._nodes_left = budget.solver_nodes
        self._deadline = deadline
        self._answer = Answer()
        self._best = problem.to_beat
        self._occupied: dict[tuple[int, int], int] = {}
        for tree in problem.tree.walk():
            for level in tree.preferred:
                self._occupied[level.tier] = self._occupied.get(level.tier, 0) + len(level.occupied)

    def run(self) -> Answer:
        for rows, most in self._problem.regions:
            ideal = (-most, *(max(1, count) for _, count in sorted(self._occupied.items())))
            if self._best is not None and ideal >= self._best:
                continue
            if self._nodes_left <= 0 or time.monotonic() > self._deadline:
                self._answer.complete = False
                break
            self._search(rows, most)
        return self._answer

    def _search(self, rows: Ints, most: int) -> None:
        problem = self._problem
        binning = bin_nodes(problem, rows)
        if len(binning.bins) > (limit := self._budget.solver_variables // len(problem.counts)):
            self._answer.complete = False
            del binning.bins[limit:]
        model = Formulation(problem, binning)
        members = model.members(range(len(problem.counts)))
        fewest = -self._best[0] + (not model.spans) if self._best else max(1, problem.tree.least)
        fewest = max(fewest, problem.just or 0)
        model.program.row(total(members), at_least=fewest, at_most=most)

        # Aims are met one after another, each holding those before it at their best.
        aims = [total(members, -1) if fewest < most else {}]
        aims += [total(switches) for _, switches in sorted(model.spans.items())]
        aims = [total(members)] if problem.just else aims
        values = None
        for aim in aims:
            result = self._minimise(model, aim)
            if result.values is None:
                break
            values = result.values
            model.program.row(aim, at_most=sum(values[x] * c for x, c in aim.items()))
        if values is not None:
            placed = model.rows_of(values)
            quality = self._quality(placed)
            if self._best is None or quality < self._best:
                self._best, self._answer.rows = quality, placed

    def _minimise(self, model: Formulation, aim: Terms) -> Result:
        result = model.program.minimise(aim, self._nodes_left, self._deadline - time.monotonic())
        self._nodes_left -= result.nodes + START_COST
        self._answer.complete &= result.status is not Status.STOPPED
        return result

    def _quality(self, placed: list[list[int]]) -> Quality:
        spans = dict.fromkeys(sorted(self._occupied), 0)
        for tree in self._problem.tree.walk():
            rows = [row for cohort in tree.cohorts for row in placed[cohort]]
            for level in tree.preferred:
                spans[level.tier] += len(level.occupied.union(level.ids[rows].tolist()))
        return (-sum(map(len, placed)), *spans.values())
