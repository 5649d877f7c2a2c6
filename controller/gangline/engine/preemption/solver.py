"""Solves an eviction problem under a budget: a ranking first, then exactly where that is cheap."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from gangline.config import SearchConfig
from gangline.engine.decisions import Answer
from gangline.engine.placement.search.budget import START_COST, Budget
from gangline.engine.placement.search.solver import solve
from gangline.engine.preemption.exact import cheapest
from gangline.engine.preemption.problem import (
    Choice,
    EvictionProblem,
    overdrawn,
    protected,
    weights,
)
from gangline.engine.preemption.ranking import Ranking, reprieve
from gangline.plugin import Bools, Floats, Highest, Ints, Overruns

# Up to this many usable nodes, every region is solved exactly. Beyond it, the best few are.
EXACT_NODES = 64
_BEST_REGIONS = 4
_NEIGHBOURHOOD = 16
_CEILINGS = 8
_OVERSHOOT_ROUNDS = 4
# Ranking so many takes a few milliseconds.
_PODS_AT_ONCE = 5000


def solve_eviction(problem: EvictionProblem, budget: SearchConfig) -> Answer:
    left = Budget(budget)
    solver = _Solver(problem, left)
    for members in problem.targets:
        if choice := solver.run(members):
            return Answer(choice.rows, evicted=choice.evicted)
    return Answer(complete=not left.cut_short, out_of_work=left.cut_short and not left.timed_out)


def solve_at_once(problem: EvictionProblem, budget: SearchConfig) -> Answer | None:
    """The answer, if the ranking alone gives it. That takes less time than handing it over."""
    solver = _Solver(problem, Budget(budget))
    if len(problem.victim) > _PODS_AT_ONCE or not solver.ranking_may_do:
        return None
    found, _, _ = solver.rank(problem.targets[0])
    if found and solver.is_settled(choice := found[0][0]):
        return Answer(choice.rows, evicted=choice.evicted)
    return None


class _Solver:
    def __init__(self, problem: EvictionProblem, budget: Budget) -> None:
        self._problem = problem
        self._budget = budget
        placement, tree = problem.placement, problem.placement.tree
        usable = placement.slots.sum(axis=0) > 0
        self._regions = [rows[usable[rows]] for rows, _ in placement.regions]
        region_of = np.full(len(usable), len(self._regions))
        for index, rows in enumerate(self._regions):
            region_of[rows] = index
        regions = region_of[problem.row]
        ends = np.cumsum(np.bincount(regions, minlength=len(self._regions)))
        self._pods = np.split(np.argsort(regions, kind="stable"), ends)
        self.countable = len(placement.counts) == 1 and not (
            placement.relations or tree.composite or tree.preferred or tree.role_minimums
        )
        # In a small cluster the exact answer is cheap.
        lacking = (placement.need.max(axis=0) > problem.free[:, usable].T).any(axis=0)
        self.ranking_may_do = self.countable and len(usable) > EXACT_NODES and lacking.sum() <= 1

    def run(self, members: int) -> Choice | None:
        found, tier, weight = self.rank(members)
        best = found[0][0] if found else None
        if best and self.ranking_may_do and self.is_settled(best):
            return best
        small = sum(map(len, self._regions)) <= EXACT_NODES
        regions = [rows[tier[rows]] for rows in self._regions]
        for rows in regions if small else [_neighbourhood(*each) for each in found]:
            if 0 < len(rows) <= EXACT_NODES and not (best and not best.evicted.any()):
                choice = cheapest(
                    self._problem, rows, members, best.cost if best else None, self._budget
                )
                if choice and (
                    choice := self._trimmed(choice.rows, np.flatnonzero(choice.evicted), weight)
                ):
                    best = choice if best is None or choice.cost < best.cost else best
        return best

    def rank(self, members: int) -> tuple[list[tuple[Choice, Ranking]], Bools, Floats]:
        """The best few choices by ranking, with the nodes and the weights that they went by."""
        everywhere = np.ones(self._problem.free.shape[1], bool)
        for allowed, kept, weight in self._relaxations():
            for tier in (*self._problem.tiers, everywhere):
                if found := self._by_ranking(members, tier, allowed, kept, weight):
                    return found, tier, weight
        return [], everywhere, weight

    def is_settled(self, choice: Choice) -> bool:
        """If alike members lack one supply, ranking errs only by budgets and by wide victims."""
        problem = self._problem
        costs = zip(problem.policy.aims, choice.cost, strict=True)
        gone = choice.evicted[problem.victim]
        spans = len(
            set(zip(problem.victim[gone].tolist(), problem.row[gone].tolist(), strict=True))
        )
        overruns = any(cost for aim, cost in costs if isinstance(aim, Overruns))
        return not overruns and spans == np.count_nonzero(choice.evicted)

    def _relaxations(self) -> Iterator[tuple[Bools, list[Overruns], Floats]]:
        """Yields the victims to allow and the budgets to keep, the best by the aims first."""
        problem, policy = self._problem, self._problem.policy
        options: list[list[Bools | tuple[Overruns, bool]]] = []
        for aim in policy.aims:
            if isinstance(aim, Overruns) and len(aim.victims):
                options.append([(aim, True), (aim, False)])
            elif isinstance(aim, Highest):
                options.append([aim.values <= ceiling for ceiling in _ceilings(aim.values)])
        for combination in product(*options):
            allowed = np.ones(problem.victims, bool)
            kept = [policy.limits] if policy.limits else []
            broken: list[Overruns] = []
            for option in combination:
                if isinstance(option, tuple):
                    (kept if option[1] else broken).append(option[0])
                else:
                    allowed &= option
            for budgets in kept:
                allowed[protected(budgets)] = False
            yield allowed, kept, weights(policy, problem.victims, broken)

    def _by_ranking(
        self, members: int, tier: Bools, allowed: Bools, kept: list[Overruns], weight: Floats
    ) -> list[tuple[Choice, Ranking]]:
        problem, hopeful = self._problem, []
        for rows, pods in zip(self._regions, self._pods, strict=False):
            if not self._budget.has_left():
                break
            if problem.placement.slots[:, (inside := rows[tier[rows]])].sum() < members:
                continue
            there = pods[allowed[problem.victim[pods]] & tier[problem.row[pods]]]
            tries = self._rankings(inside, there, members, kept, weight)
            if cheapest_try := min(tries, key=lambda each: each[0], default=None):
                hopeful.append(cheapest_try)
        found = []
        for _, count, ranking in sorted(hopeful, key=lambda each: each[0]):
            if choice := self._grow(ranking, count, members, weight):
                found.append((choice, ranking))
            if len(found) == _BEST_REGIONS:
                break
        return sorted(found, key=lambda each: each[0].cost)

    def _rankings(
        self, rows: Ints, pods: Ints, members: int, kept: list[Overruns], weight: Floats
    ) -> Iterator[tuple[float, int, Ranking]]:
        """Yields rankings, each with the weight and the number of the victims that it takes."""
        tilted: Floats | None = weight
        for _ in range(_OVERSHOOT_ROUNDS):
            if tilted is None:
                return
            ranking = Ranking(self._problem, rows, pods, tilted, kept)
            if (count := ranking.fewest(members)) is None:
                return
            yield weight[ranking.order[:count]].sum(), count, ranking
            tilted = ranking.against_overshoot(count, members, weight)

    def _grow(self, ranking: Ranking, count: int, members: int, weight: Floats) -> Choice | None:
        """Evict further down the ranking until the members really fit."""
        placement, step = self._problem.placement, max(1, count // 16)
        budget = self._budget
        if self.countable:
            seats = np.repeat(ranking.rows, ranking.slots_in(ranking.free_after(count))[0])
            # Room that is free already is used first, as it needs no victim.
            idle = np.repeat(ranking.rows, ranking.slots_in(ranking.free_after(0))[0])
            gained = np.bincount(seats) - np.bincount(idle, minlength=seats.max() + 1)
            taken = [*idle.tolist(), *np.repeat(np.arange(len(gained)), gained).tolist()]
            return self._trimmed([taken[:members]], ranking.order[:count], weight)
        preference = np.zeros(placement.slots.shape[1])
        in_turn = ranking.nodes_by_turn()
        preference[in_turn] = -np.arange(1, len(in_turn) + 1)
        while budget.has_left():
            free, slots = placement.free.copy(), np.zeros_like(placement.slots)
            free[:, ranking.rows] = np.maximum(ranking.free_after(count), 0)
            slots[:, ranking.rows] = ranking.slots_in(free[:, ranking.rows])
            regions = [(ranking.rows, int(placement.counts.sum()))]
            trial = replace(
                placement, free=free, slots=slots, regions=regions, preference=preference
            )
            budget.nodes -= START_COST
            if rows := solve(replace(trial, just=members), budget.config, budget.deadline).rows:
                return self._trimmed(rows, ranking.order[:count], weight)
            if count >= len(ranking.order):
                break
            count, step = min(count + step, len(ranking.order)), 2 * step
        return None

    def _trimmed(self, rows: list[list[int]], evicted: Ints, weight: Floats) -> Choice | None:
        problem = self._problem
        needed = reprieve(problem, rows, evicted, weight)
        if problem.policy.limits and overdrawn(problem.policy.limits, needed).any():
            return None
        return Choice(needed, rows, problem.cost(needed))


def _neighbourhood(choice: Choice, ranking: Ranking) -> Ints:
    """The nodes that a choice uses, and the next cheapest."""
    used = np.unique([row for rows in choice.rows for row in rows])
    others = ranking.nodes_by_turn()
    room = min(max(_NEIGHBOURHOOD, 3 * len(used)), EXACT_NODES) - len(used)
    return np.concatenate([used, others[~np.isin(others, used)][: max(room, 0)]])


def _ceilings(values: Ints) -> list[int]:
    """The lowest values, and a sample of the rest that includes the highest."""
    levels: list[int] = np.unique(values).tolist() or [0]
    stride = 1 + len(levels) // _CEILINGS
    return sorted({*levels[:_CEILINGS], *levels[::-stride]})
