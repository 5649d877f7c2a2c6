"""The victims that one group could evict, and what the plugins make of them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gangline.engine.framework.calls import HookCall
from gangline.engine.placement.evaluator import Evaluator
from gangline.engine.precedence.victim_scope import VictimScope, VictimTraits
from gangline.engine.preemption.problem import joined, overdrawn, protected, weights
from gangline.engine.preemption.running import RunningPods
from gangline.model.groups import Group
from gangline.model.pods import Pod
from gangline.plugin import Bools, EvictionPolicy, Highest, Ints, Overruns, Total, Victims

_BELOW_PRIORITIES = 2**34


class VictimTable:
    def __init__(self, running: RunningPods, chosen: Bools, scope: VictimScope, now: float) -> None:
        self._running = running
        self._scope = scope
        self._now = now
        slots = np.flatnonzero(chosen)
        self.slots: Ints = slots[np.argsort(running.table["tiebreak"][slots], kind="stable")]
        pods = running.table[self.slots]
        _, first, inverse = np.unique(pods["unit"], return_index=True, return_inverse=True)
        # Victims are numbered by their first pod, so that the numbers do not depend on history.
        self.victim_of: Ints = np.argsort(np.argsort(first))[inverse]
        self._by_slot = np.full(len(running.pods) + 1, -1)
        self._by_slot[self.slots] = self.victim_of
        leaders = pods[np.sort(first)]
        self.priority: Ints = leaders["traits"]["priority"]
        self.ours: Bools = np.bincount(self.victim_of, ~pods["ours"]) == 0
        self.gang: Ints = leaders["gang"]
        self.spare: Ints = leaders["spare"]
        self.seniority: Ints = leaders["seniority"]
        self.leads: Bools = leaders["leads"]
        self.size: Ints = np.bincount(self.victim_of)
        ran = np.maximum(now - pods["started"], 0)
        self.running_seconds = np.bincount(self.victim_of, ran).astype(float)
        self._traits = traits = leaders["traits"]
        self.reclaimed: Bools = np.zeros(len(first), bool)
        self.level = self.priority
        if scope.crosses_queues:
            self.reclaimed = ~scope.by_priority.mask(traits)
            places = _places_in_queues(traits["queue"], self.priority)
            self.level = np.where(self.reclaimed, places - _BELOW_PRIORITIES, self.priority)
        self.overdue: Bools = self.reclaimed & scope.insists
        self.moving = scope.moves
        if scope.moves:
            self.reclaimed = ~self.reclaimed

    def outranked(self) -> tuple[Victims, Ints]:
        """Those that any plugin may be shown, and the number that each has here."""
        shown = ~self.reclaimed | (self.priority < self._scope.below) & self._traits["evictable"]
        chosen = np.zeros(len(self._running.pods), bool)
        chosen[self.slots[shown[self.victim_of]]] = True
        return VictimTable(self._running, chosen, self._scope, self._now), np.flatnonzero(shown)

    def share_budgets(self) -> Overruns | None:
        """What may be taken of each queue that is evicted from for a fair share."""
        if not (self._scope.budgets and (books := self._running.sharing.books)):
            return None
        queues, drawing = self._traits["queue"], []
        by_share = self.reclaimed & ~self._scope.without_shares.mask(self._traits)
        # No queue is under two budgets.
        under = {x: index for index, each in enumerate(self._scope.budgets) for x in each.queues}
        budget_of = np.full(len(self), -1)
        budget_of[by_share] = [under.get(x, -1) for x in queues[by_share].tolist()]
        budget_of = budget_of[self.victim_of]
        for index, (_, key, allowed) in enumerate(self._scope.budgets):
            chosen = np.flatnonzero(budget_of == index)
            charges = (
                books.ledger.charged[x.key].charge
                for x in self._running.pods_in(self.slots[chosen])
            )
            amounts = [sum([n for cell, n in charge if key in cell]) for charge in charges]
            totals = np.bincount(self.victim_of[chosen], np.array(amounts, float), len(self))
            # In the largest unit that they share, the numbers stay small for the solver.
            whole = np.minimum(totals, 2**60).astype(np.int64)
            unit, victims = max(1, int(np.gcd.reduce(whole, initial=0))), np.flatnonzero(whole)
            drawing.append(
                (
                    victims,
                    np.full(len(victims), index),
                    [min(allowed // unit, 2**60)],
                    whole[victims] // unit,
                )
            )
        return Overruns(*(np.concatenate(each) for each in zip(*drawing, strict=True)))

    def __len__(self) -> int:
        return len(self.size)

    def pods(self, victim: int) -> Sequence[Pod]:
        return self._running.pods_in(self.slots[self.victim_of == victim])

    def containing(self, pods: Iterable[Pod]) -> Ints:
        slots = self._running.slots
        return self._by_slot[np.array([slots.get(pod.key, -1) for pod in pods], np.int64)]

    def leaving(self, pods: Iterable[Pod]) -> Bools:
        return np.array([self._running.is_evicting(pod) for pod in pods], bool)


def _places_in_queues(queues: Ints, priorities: Ints) -> Ints:
    """How many lower priorities each victim's own queue has. No number is compared across them."""
    pairs, inverse = np.unique(queues * _BELOW_PRIORITIES + priorities, return_inverse=True)
    owners = (pairs + _BELOW_PRIORITIES // 2) // _BELOW_PRIORITIES
    places: Ints = (np.arange(len(pairs)) - np.searchsorted(owners, owners))[inverse]
    return places


class ProspectiveVictims:
    """Waiting pods, as the victims that they would be if they started now."""

    def __init__(self, pods: Sequence[Pod], traits: VictimTraits, scope: VictimScope) -> None:
        self._pods = pods
        self._shown = traits.priority < scope.below
        self._victim_of = {pod.key: victim for victim, pod in enumerate(pods)}
        self.priority: Ints = np.full(len(pods), traits.priority)
        self.level = self.priority
        self.reclaimed: Bools = np.full(len(pods), not scope.by_priority.covers(traits))
        self.overdue: Bools = self.reclaimed & scope.insists
        self.size: Ints = np.ones(len(pods), np.int64)
        self.running_seconds = np.zeros(len(pods))
        self.ours: Bools = np.ones(len(pods), bool)
        self.gang: Ints = np.full(len(pods), -1)
        self.spare: Ints = np.zeros(len(pods), np.int64)
        self.seniority = self.spare
        self.moving = False
        self.leads: Bools = np.zeros(len(pods), bool)

    def __len__(self) -> int:
        return len(self._pods)

    def pods(self, victim: int) -> Sequence[Pod]:
        return [self._pods[victim]]

    def containing(self, pods: Iterable[Pod]) -> Ints:
        return np.array([self._victim_of.get(pod.key, -1) for pod in pods], np.int64)

    def leaving(self, pods: Iterable[Pod]) -> Bools:
        return np.zeros(len(list(pods)), bool)

    def outranked(self) -> tuple[Victims, Ints]:
        return self, np.arange(len(self) * self._shown)


class Options(NamedTuple):
    """What the `preempt` hook lets one group do with the victims in its scope."""

    victims: VictimTable
    policy: EvictionPolicy
    eligible: Bools

    @property
    def unprotected(self) -> Bools:
        """The eligible victims that draw on no limit with nothing left."""
        allowed = self.eligible.copy()
        if self.policy.limits:
            allowed[protected(self.policy.limits)] = False
        return allowed

    def allows(self, pods: Sequence[Pod]) -> bool:
        """Whether these pods may all be evicted together."""
        chosen = self.victims.containing(pods)
        return bool((chosen >= 0).all() and self.eligible[chosen].all()) and self.affords(pods)

    def affords(self, pods: Sequence[Pod]) -> bool:
        evicted = np.isin(np.arange(len(self.victims)), self.victims.containing(pods))
        return not (self.policy.limits and overdrawn(self.policy.limits, evicted).any())

    def cheapest_first(self) -> tuple[Ints, Ints]:
        """The victims in the order in which to take them, and the level that goes before cost."""
        highest = (aim.values for aim in self.policy.aims if isinstance(aim, Highest))
        level = next(highest, self.victims.level)
        return np.lexsort((weights(self.policy, len(self.victims), []), level)), level


def options_for(
    group: Group,
    running: RunningPods,
    chosen: Bools,
    scope: VictimScope,
    evaluator: Evaluator,
    now: float,
) -> Options | None:
    """Returns None if no `preempt` hook lets the group evict."""
    victims = VictimTable(running, chosen, scope, now)
    if (policy := policy_for(group, victims, evaluator)) is None:
        return None
    eligible = np.ones(len(victims), bool) if policy.eligible is None else policy.eligible
    if shares := victims.share_budgets():
        policy = replace(policy, limits=joined(policy.limits, shares))
        eligible = eligible & ~np.isin(np.arange(len(victims)), protected(shares))
    return Options(victims, policy, eligible)


def policy_for(
    group: Group, victims: VictimTable | ProspectiveVictims, evaluator: Evaluator
) -> EvictionPolicy | None:
    plugins, cluster = evaluator.plugins, evaluator.cluster
    costs = np.zeros(len(victims))
    for call in plugins.victim_cost:
        blind = call.plugin not in plugins.see_reclaim and victims.reclaimed.any()
        shown, numbers = victims.outranked() if blind else (victims, np.arange(len(victims)))
        if (len(numbers) or not blind) and (cost := call(shown, cluster)) is not None:
            call.check_scores(cost, len(shown))
            costs[numbers] += call.weight * np.maximum(cost, 0)
    for call in plugins.preempt:
        if policy := call.one(EvictionPolicy, group, victims, costs, cluster):
            _check(call, policy, len(victims))
            return policy
    return None


def _check(call: HookCall, policy: EvictionPolicy, size: int) -> None:
    if policy.eligible is not None:
        call.check_array(policy.eligible, "b", size)
    for aim in (*policy.aims, *filter(None, [policy.limits])):
        if isinstance(aim, Total | Highest):
            call.check_scores(aim.values, size)
        elif isinstance(aim, Overruns):
            call.check_array(aim.victims, "i", len(aim.budgets))
            if aim.amounts is not None:
                call.check_array(aim.amounts, "i", len(aim.budgets))
            for ids, end in ((aim.victims, size), (aim.budgets, len(aim.allowed))):
                if ((ids < 0) | (ids >= end)).any():
                    raise call.error("gave Overruns with an index that is out of range")
        else:
            raise call.error(f"gave {type(aim).__name__} as an aim")
