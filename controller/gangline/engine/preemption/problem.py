"""An eviction problem as plain arrays, which outlast the cycle."""

import hashlib
import pickle
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gangline.engine.placement.search.problem import Problem
from gangline.plugin import Aim, Bools, EvictionPolicy, Floats, Highest, Ints, Overruns, Total

Cost = tuple[float, ...]


@dataclass(slots=True)
class EvictionProblem:
    placement: Problem
    """The placement problem as it would be with every victim gone."""
    free: Ints
    """What is free while every victim is there, with a row for each supply."""
    # These three have an entry for each pod that could be evicted.
    victim: Ints
    row: Ints
    takes: Ints
    """What each pod takes of each supply."""
    victims: int
    policy: EvictionPolicy
    targets: tuple[int, ...]
    """How many members to make room for. The first that is possible is taken."""
    tiers: Sequence[Bools] = ()
    """Ever larger sets of nodes. The first that will do is used, before totals are compared."""

    def free_without(self, evicted: Bools) -> Ints:
        free, gone = self.free.copy(), evicted[self.victim]
        for supply, takes in zip(free, self.takes[gone].T, strict=True):
            np.add.at(supply, self.row[gone], takes)
        return free

    def cost(self, evicted: Bools) -> Cost:
        return tuple(cost_by(aim, evicted) for aim in self.policy.aims)

    def digest(self) -> bytes:
        """A hash of what decides whether there is an answer. Costs only choose among answers."""
        relevant = (self.victim, self.row, self.takes, self.policy.limits)
        return hashlib.blake2b(self.placement.digest() + pickle.dumps(relevant)).digest()


@dataclass(slots=True)
class Choice:
    evicted: Bools
    rows: list[list[int]]
    """A node for each member, by pod set."""
    cost: Cost


def cost_by(aim: Aim, evicted: Bools) -> float:
    if isinstance(aim, Total):
        return float(aim.values[evicted].sum())
    if isinstance(aim, Highest):
        return float(aim.values[evicted].max()) if evicted.any() else -np.inf
    return float(np.count_nonzero(overdrawn(aim, evicted)))


def overdrawn(budgets: Overruns, evicted: Bools) -> Bools:
    drawn = np.bincount(
        budgets.budgets, draws(budgets) * evicted[budgets.victims], len(budgets.allowed)
    )
    return drawn > np.maximum(budgets.allowed, 0)


def protected(budgets: Overruns) -> Ints:
    """The victims that draw on a budget with too little left."""
    return budgets.victims[budgets.allowed[budgets.budgets] < draws(budgets)]


def draws(budgets: Overruns) -> Ints:
    return np.ones(len(budgets.victims), np.int64) if budgets.amounts is None else budgets.amounts


def joined(first: Overruns | None, second: Overruns) -> Overruns:
    if first is None:
        return second
    return Overruns(
        np.concatenate([first.victims, second.victims]),
        np.concatenate([first.budgets, second.budgets + len(first.allowed)]),
        np.concatenate([first.allowed, second.allowed]),
        np.concatenate([draws(first), draws(second)]),
    )


def weights(policy: EvictionPolicy, victims: int, broken: list[Overruns]) -> Floats:
    """One number per victim that stands in for the aims. `broken` are those that cannot be met."""
    weight, scale = np.full(victims, 1e-9), 1.0
    for aim in policy.aims:
        if isinstance(aim, Total) and aim.values.any():
            # The first aim counts in its smallest step, and later aims only break its ties.
            unit = aim.values[aim.values > 0].min() if scale == 1 else aim.values.max()
            weight += scale * aim.values / unit
            scale /= 1000
    for budgets in broken:
        # A budget's victims share the price of breaking it, so breaking few is cheapest.
        sharers = np.bincount(budgets.budgets)[budgets.budgets]
        tight = sharers > budgets.allowed[budgets.budgets]
        weight += np.bincount(budgets.victims, 100 * tight / sharers, victims)
    return weight
