"""Evicts as little as possible: the order of what is spared, and disruption budgets."""

import math
from collections.abc import Iterator
from itertools import compress
from typing import Literal

import numpy as np
from msgspec import Struct, field

from gangline.plugin import (
    Aim,
    Cluster,
    EvictionPolicy,
    Floats,
    Highest,
    Kind,
    LabelSelector,
    Overruns,
    Plugin,
    Pod,
    PodSelector,
    Total,
    Victims,
    Watch,
    hook,
)

_BUDGET = Kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets")


class _Spec(Struct, rename="camel"):
    selector: LabelSelector | None = None
    min_available: int | str | None = None
    max_unavailable: int | str | None = None

    def __post_init__(self) -> None:
        self.allows(0)

    def allows(self, pods: int) -> int:
        if self.max_unavailable is not None:
            return _of(self.max_unavailable, pods)
        return pods - _of(self.min_available or 0, pods)


class _Status(Struct, rename="camel"):
    disruptions_allowed: int = 0
    current_healthy: int = 0
    observed_generation: int = 0
    disrupted_pods: dict[str, str] = {}


class _Metadata(Struct):
    generation: int = 0


class _Budget(Struct):
    metadata: _Metadata = field(default_factory=_Metadata)
    spec: _Spec = field(default_factory=_Spec)
    status: _Status | None = None


class Preemption(Plugin):
    sees_reclaim = True

    class Args(Struct, frozen=True, rename="camel"):
        disruption_budgets: Literal["BestEffort", "Strict"] = "BestEffort"
        victims: Literal["AnyScheduler", "OwnSchedulerNames"] = "AnyScheduler"

    args: Args

    def __init__(self, args: Args) -> None:
        super().__init__(args)
        self._budgets: dict[str, _Budget] = {}
        # The pods that each budget covered when its present status was first used.
        self._counted: dict[str, set[tuple[str, str]]] = {}

    @hook
    def watches(self) -> list[Watch]:
        return [Watch(_BUDGET, _Budget)]

    @hook
    def object_changed(self, key: str, value: _Budget | None) -> bool:
        if self._budgets.get(key) == value:
            return False
        self._counted.pop(key, None)
        if value is None:
            del self._budgets[key]
        else:
            self._budgets[key] = value
        return self.args.disruption_budgets == "Strict"

    @hook
    def preempt(self, victims: Victims, costs: Floats, cluster: Cluster) -> EvictionPolicy:
        budgets = self._disruption_budgets(victims, cluster)
        strict = self.args.disruption_budgets == "Strict" or victims.moving
        aims: list[Aim] = [
            Highest(victims.level),
            _gang_minimums(victims),
            Total(victims.size),
            *([Total(victims.seniority)] if victims.seniority.any() else []),
            Total(costs),
        ]
        if victims.moving:
            aims = [Total(victims.size), Total(costs)]
        # A borrower's own budget delays reclaim for a time only. After that it is a preference.
        firm = ~victims.overdue[budgets.victims]
        limits = Overruns(budgets.victims[firm], budgets.budgets[firm], budgets.allowed)
        return EvictionPolicy(
            aims=aims if strict and firm.all() else [budgets, *aims],
            eligible=victims.ours if self.args.victims == "OwnSchedulerNames" else None,
            limits=limits if strict else None,
        )

    def _disruption_budgets(self, victims: Victims, cluster: Cluster) -> Overruns:
        drawing, budgets, allowed = [], [], []
        for index, (covered, allowance) in enumerate(self._coverage(victims, cluster)):
            drawing += covered
            budgets += [index] * len(covered)
            allowed.append(allowance)
        return Overruns(*(np.array(each, np.int64) for each in (drawing, budgets, allowed)))

    def _coverage(self, victims: Victims, cluster: Cluster) -> Iterator[tuple[list[int], int]]:
        """For each budget: the victim of each pod that it covers, and how many may go."""
        for key, budget in sorted(self._budgets.items()):
            if budget.spec.selector is None:
                continue
            namespace = frozenset([key.partition("/")[0]])
            pods = cluster.pods(PodSelector(budget.spec.selector.requirements, namespace))
            status = budget.status
            counted = [pod for pod in pods if not (status and pod.name in status.disrupted_pods)]
            covered = victims.containing(counted)
            yield covered[covered >= 0].tolist(), self._allowance(key, counted, victims)

    def _allowance(self, key: str, pods: list[Pod], victims: Victims) -> int:
        """The status lags, so the pods that it still counts and that are going are taken off."""
        spec, status = self._budgets[key].spec, self._budgets[key].status
        generation = self._budgets[key].metadata.generation
        pods = [pod for pod in pods if pod.node]
        staying = list(compress(pods, ~victims.leaving(pods)))
        healthy = status.current_healthy if status else 0
        if healthy:
            pods = staying = [pod for pod in staying if pod.ready]
        before = self._counted.setdefault(key, {(pod.key, pod.uid) for pod in pods})
        lost = len(before - {(pod.key, pod.uid) for pod in staying})
        if healthy:
            # A pod that came and went between two statuses may never cause another.
            lost = max(0, lost - max(0, len(before) - healthy))
        if status is None:
            return spec.allows(len(before)) - lost
        if 0 < status.observed_generation < generation:
            return 0
        return status.disruptions_allowed - max(lost, healthy - len(staying))


def _gang_minimums(victims: Victims) -> Overruns:
    members = np.flatnonzero(victims.gang >= 0)
    _, first, gangs = np.unique(victims.gang[members], return_index=True, return_inverse=True)
    # Evicting its head breaks a gang, however many members it has to spare.
    draws = 1 + (victims.spare * victims.leads)[members]
    return Overruns(members, gangs, victims.spare[members[first]], draws)


def _of(amount: int | str, pods: int) -> int:
    if isinstance(amount, int):
        return amount
    if not (amount.endswith("%") and amount[:-1].isdecimal()):
        raise ValueError(f"{amount!r} is neither a number nor a percentage")
    return math.ceil(pods * int(amount[:-1]) / 100)
