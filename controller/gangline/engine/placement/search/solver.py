"""Solves a placement problem under a budget. It reads nothing but the problem."""

import numpy as np

from gangline.config import SearchConfig
from gangline.engine.decisions import Answer
from gangline.engine.placement.search.bins import Binning, bin_nodes
from gangline.engine.placement.search.budget import Budget
from gangline.engine.placement.search.formulation import Formulation
from gangline.engine.placement.search.milp import Status, TooLarge, total
from gangline.engine.placement.search.problem import Problem, Quality
from gangline.plugin import Ints

# Each of several regions first gets a short try, so that a hard one cannot hide an easy one.
_FIRST_TRY_SHARE = 0.02
# A gang that could start waits for a better placement for only this share of the budget.
_IMPROVING_SHARE = 0.1


def solve(problem: Problem, budget: SearchConfig, deadline: float | None = None) -> Answer:
    return _Solver(problem, Budget(budget, deadline)).run()


class _Solver:
    def __init__(self, problem: Problem, budget: Budget) -> None:
        self._problem = problem
        self._budget = budget
        self._answer = Answer()
        self._best = problem.to_beat
        self._occupied: dict[tuple[int, int], int] = {}
        for tree in problem.tree.walk():
            for level in tree.preferred:
                self._occupied[level.tier] = self._occupied.get(level.tier, 0) + len(level.occupied)

    def run(self) -> Answer:
        regions = self._problem.regions
        if self._best or self._problem.has_fallback:
            self._budget.cut_to(_IMPROVING_SHARE)
        if len(regions) > 1:
            # Half is kept back, in case every region needs more than a short try.
            regions = [
                (rows, most)
                for rows, most in regions
                if not (self._budget.has_left(0.5) and self._decide(rows, most, _FIRST_TRY_SHARE))
            ]
        regions = [(rows, most) for rows, most in regions if not self._decide(rows, most, 1)]
        self._answer.complete &= not regions
        self._answer.out_of_work = not (self._answer.complete or self._budget.timed_out)
        return self._answer

    def _decide(self, rows: Ints, most: int, share: float) -> bool:
        """Returns whether the region has nothing better to offer than the answer so far."""
        ideal = (-most, *(max(1, count) for _, count in sorted(self._occupied.items())))
        if self._best is not None and ideal >= self._best:
            return True
        problem = self._problem
        if _most_under_caps(problem, rows) < max(1, problem.tree.least, problem.just or 0):
            return True
        if not self._budget.has_left():
            return False
        binning = bin_nodes(problem, rows)
        if len(binning.bins) > (
            limit := self._budget.config.solver_variables // len(problem.counts)
        ):
            self._answer.complete = False
            del binning.bins[limit:]
        try:
            return self._solve(binning, most, share)
        except TooLarge:
            return False

    def _solve(self, binning: Binning, most: int, share: float) -> bool:
        problem = self._problem
        model = Formulation(problem, binning, self._budget.config.solver_variables)
        members = model.members(range(len(problem.counts)))
        fewest = -self._best[0] + (not model.spans) if self._best else max(1, problem.tree.least)
        fewest = max(fewest, problem.just or 0)
        model.program.row(total(members), at_least=fewest, at_most=most)

        # Aims are met one after another, and each keeps the earlier ones at their best.
        aims = [total(members, -1) if fewest < most else {}]
        aims += [total(switches) for _, switches in sorted(model.spans.items())]
        aims = [total(members)] if problem.just else aims
        decided, nodes = True, int(self._budget.config.solver_nodes * share)
        for aim in aims:
            result = self._budget.minimise(model.program, aim, nodes, share)
            decided &= result.status is not Status.STOPPED
            if (values := result.values) is None:
                break
            model.program.row(aim, at_most=sum(values[x] * c for x, c in aim.items()))
            self._offer(model.rows_of(values))
        return decided

    def _offer(self, placed: list[list[int]]) -> None:
        quality = self._quality(placed)
        if self._best is None or quality < self._best:
            self._best, self._answer.rows = quality, placed
            self._budget.cut_to(_IMPROVING_SHARE)

    def _quality(self, placed: list[list[int]]) -> Quality:
        spans = dict.fromkeys(sorted(self._occupied), 0)
        for tree in self._problem.tree.walk():
            rows = [row for pod_set in tree.pod_sets for row in placed[pod_set]]
            for level in tree.preferred:
                spans[level.tier] += len(level.occupied.union(level.ids[rows].tolist()))
        return (-sum(map(len, placed)), *spans.values())


def _most_under_caps(problem: Problem, rows: Ints) -> int:
    """700 pods that need a rack each do not fit 63 racks, and no search is needed to see it."""
    most = everyone = int(problem.counts.sum())
    for domains, pod_sets, room in problem.caps():
        used = np.unique(domains[rows[problem.slots[:, rows][pod_sets].any(axis=0)]])
        if (used >= 0).all():
            capped = int(problem.counts[pod_sets].sum())
            most = min(most, everyone - capped + int(room[used].sum()))
    return most
