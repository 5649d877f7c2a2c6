"""Orders victims by what it costs to make room by evicting them. It works at any scale."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from gangline.engine.preemption.problem import EvictionProblem, draws
from gangline.plugin import Bools, Floats, Ints, Overruns

# Dropping victims that overdraw one budget changes the order, which can overdraw another.
_BUDGET_ROUNDS = 4
_ALREADY_CHOSEN = 1e-6


class Ranking:
    """It ranks one region. `pods` are the indexes of the problem's pods on that region's nodes."""

    def __init__(
        self,
        problem: EvictionProblem,
        rows: Ints,
        pods: Ints,
        weight: Floats,
        budgets: Sequence[Overruns],
    ) -> None:
        self.rows = rows
        self._problem = problem
        self._free = problem.free[:, rows]
        self._slots = problem.placement.slots[:, rows]
        self.order = self._ordered(pods, weight)
        for round_ in range(_BUDGET_ROUNDS):
            over = np.concatenate([[], *(past_budget(self.order, each) for each in budgets)])
            if not len(over):
                break
            pods = pods[~np.isin(problem.victim[pods], over)]
            last = round_ == _BUDGET_ROUNDS - 1
            self.order = (
                self.order[~np.isin(self.order, over)] if last else self._ordered(pods, weight)
            )
        self._pods = pods[np.isin(problem.victim[pods], self.order)]
        self._turn = _turns(self.order, problem.victim[self._pods])

    def free_after(self, count: int) -> Ints:
        """What the region's nodes have free once the first `count` victims are gone."""
        free, gone = self._free.copy(), self._pods[self._turn < count]
        at = np.searchsorted(self.rows, self._problem.row[gone])
        for supply, takes in zip(free, self._problem.takes[gone].T, strict=True):
            np.add.at(supply, at, takes)
        return free

    def slots_in(self, free: Ints, at: Ints | slice = slice(None)) -> Ints:
        """How many pods of each pod set fit on each node, given what is free there."""
        slots = self._slots[:, at].copy()
        for own, needs in zip(slots, self._problem.placement.need, strict=True):
            for supply, need in zip(free, needs.tolist(), strict=True):
                if need:
                    np.minimum(own, np.maximum(supply, 0) // need, out=own)
        return slots

    def fewest(self, members: int) -> int | None:
        """The fewest victims that make room for so many members, or None if all will not do."""
        if self._fitting(len(self.order)) < members:
            return None
        return bisect_left(range(len(self.order)), members, key=self._fitting)

    def against_overshoot(self, count: int, members: int, weight: Floats) -> Floats | None:
        """If the last victim frees more than is needed, returns new weights to rank by.

        A large group is cheap for each node that it frees, but only if those nodes are needed.
        """
        problem, pods = self._problem, self._pods
        if not count or np.count_nonzero(problem.victim[pods] == self.order[count - 1]) < 2:
            return None
        at = np.searchsorted(self.rows, problem.row[pods])
        share = self._shares_of_shortfall(pods, at).max(axis=1)
        members_freed = np.bincount(
            problem.victim[pods], share * self._slots.max(axis=0)[at], problem.victims
        )
        surplus = np.maximum(members_freed / (members - self._fitting(count - 1)), 1)
        if surplus[self.order[count - 1]] == 1:
            return None
        surplus[self.order[: count - 1]] = _ALREADY_CHOSEN
        tilted: Floats = weight * surplus
        return tilted

    def _fitting(self, count: int) -> int:
        slots = self.slots_in(self.free_after(count)).sum(axis=1)
        return int(np.minimum(slots, self._problem.placement.counts).sum())

    def nodes_by_turn(self) -> Ints:
        """The nodes that have victims, in the order of their first victim."""
        rows = self._problem.row[self._pods[np.argsort(self._turn, kind="stable")]]
        return _first_of_each(rows)

    def _shares_of_shortfall(self, pods: Ints, at: Ints) -> Floats:
        """For each pod and supply, the share that the pod takes of what its node lacks."""
        placement = self._problem.placement
        wanted = np.minimum(
            placement.need.T.astype(float) @ self._slots, placement.free[:, self.rows]
        )
        shortfall = (np.maximum(wanted - self._free, 0) * (wanted > 0))[:, at].T
        shares: Floats = np.minimum(self._problem.takes[pods], shortfall) / np.maximum(shortfall, 1)
        return shares

    def _ordered(self, pods: Ints, weight: Floats) -> Ints:
        problem, placement = self._problem, self._problem.placement
        at = np.searchsorted(self.rows, problem.row[pods])
        useful = self._shares_of_shortfall(pods, at).sum(axis=1)
        pods, at, useful = pods[useful > 0], at[useful > 0], useful[useful > 0]
        if not len(pods):
            return np.zeros(0, np.int64)
        victims = problem.victim[pods]
        _, local = np.unique(victims, return_inverse=True)
        rate = weight[victims] / np.bincount(local, useful)[local]
        order = np.lexsort((rate, at))
        pods, at, cost = pods[order], at[order], (rate * useful)[order]

        # Going through each node's pods, add up the cost so far and the members that then fit.
        start = np.searchsorted(at, at)
        freed = _running_total(problem.takes[pods], start).T
        gained = self.slots_in(self._free[:, at] + freed, at) - self.slots_in(self._free)[:, at]
        scarcity = placement.counts / np.maximum(self._slots.sum(axis=1), 1)
        placed = scarcity @ gained
        price = np.where(
            placed > 0, _running_total(cost, start) / np.maximum(placed, 1e-12), np.inf
        )
        # A pod's price is the best of all the prefixes of its node's pods that include it.
        rank = np.unique(price, return_inverse=True)[1] + at * len(price)
        best = np.minimum.accumulate(rank[::-1])[::-1] - at * len(price)
        victims = problem.victim[pods[np.argsort(best, kind="stable")]]
        return _first_of_each(victims)


def reprieve(
    problem: EvictionProblem, rows: list[list[int]], evicted: Ints, weight: Floats
) -> Bools:
    """Spare every victim that this placement does not need gone, the most costly first."""
    load = np.zeros_like(problem.free)
    for needs, taken in zip(problem.placement.need, rows, strict=True):
        load += np.outer(needs, np.bincount(np.array(taken, np.int64), minlength=load.shape[1]))
    chosen = np.zeros(problem.victims, bool)
    chosen[evicted] = True
    pods = np.flatnonzero(chosen[problem.victim] & (load.sum(axis=0) > 0)[problem.row])
    slack = (problem.free_without(chosen) - load).T
    # Only the supplies that members draw on have to add up.
    takes = problem.takes * (load.T[problem.row] > 0)
    slack *= load.T > 0

    by_victim: dict[int, list[int]] = {}
    for pod, victim in zip(pods.tolist(), problem.victim[pods].tolist(), strict=True):
        by_victim.setdefault(victim, []).append(pod)
    chosen[:] = False
    for victim in sorted(by_victim, key=lambda each: -weight[each]):
        own = by_victim[victim]
        np.subtract.at(slack, problem.row[own], takes[own])
        if (slack[problem.row[own]] < 0).any():
            np.add.at(slack, problem.row[own], takes[own])
            chosen[victim] = True
    return chosen


def _first_of_each(values: Ints) -> Ints:
    firsts: Ints = np.sort(np.unique(values, return_index=True)[1])
    return values[firsts]


def _turns(order: Ints, victims: Ints) -> Ints:
    """Where each of the victims stands in the order."""
    sorter = np.argsort(order)
    turns: Ints = sorter[np.searchsorted(order, victims, sorter=sorter)]
    return turns


def _running_total(values: np.ndarray, start: Ints) -> np.ndarray:
    total = np.cumsum(values, axis=0)
    result: np.ndarray = total - (total - values)[start]
    return result


def past_budget(order: Ints, budgets: Overruns) -> Ints:
    """The victims that find a budget used up, if all are evicted in this order."""
    drawing = np.flatnonzero(np.isin(budgets.victims, order))
    turn = _turns(order, budgets.victims[drawing])
    drawing = drawing[np.lexsort((turn, budgets.budgets[drawing]))]
    budget = budgets.budgets[drawing]
    so_far = _running_total(draws(budgets)[drawing], np.searchsorted(budget, budget))
    return budgets.victims[drawing[so_far > budgets.allowed[budget]]]
