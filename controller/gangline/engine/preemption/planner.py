"""Preemption within a cycle: pose the problem, and prove its answer with every filter."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from gangline.engine.placement.assignment import Assignment, Move
from gangline.engine.placement.bounds import Bounds
from gangline.engine.placement.evaluator import WhatIf
from gangline.engine.placement.greedy import place_minimum
from gangline.engine.placement.search.backtrack import confirm
from gangline.engine.placement.search.problem import pose
from gangline.engine.placement.search.solver import Answer
from gangline.engine.preemption.problem import EvictionProblem, overdrawn, protected, weights
from gangline.engine.preemption.running import Freed, RunningPods
from gangline.engine.preemption.victims import VictimTable, policy_for
from gangline.model.pods import Pod
from gangline.plugin import Bools, Demand, EvictionPolicy, Finding, Highest, Ints, Mask

# Taking pods off their nodes happens on the event loop, so only this many are tried at once.
MAX_REMOVED = 5000


@dataclass(slots=True)
class PosedVictims:
    """The pods of an eviction problem, as they were when it was posed."""

    pods: list[Pod | None]
    slots: Ints
    victim_of: Ints

    def chosen(self, evicted: Bools) -> list[Pod]:
        return [
            pod for slot in self.slots[evicted[self.victim_of]].tolist() if (pod := self.pods[slot])
        ]


@dataclass(slots=True)
class PreemptionPlan:
    """A placement that every filter accepts once the victims, and the pods that are leaving, go."""

    moves: list[Move]
    victims: list[Pod]
    leaving: list[Pod]


class Preemptor:
    """For one cycle. The assignment must be empty, and is left so."""

    def __init__(
        self,
        assignment: Assignment,
        running: RunningPods,
        priority: int,
        leaving: Bools,
        now: float,
    ) -> None:
        self._assignment = assignment
        self._running = running
        self._leaving = leaving
        self._lower = running.below(priority, assignment.root.membership.group.key)
        self._now = now
        fits = Bounds(assignment).fits.values()
        self._demands = {x.name: x for fit in fits for x in fit.findings if isinstance(x, Demand)}

    def problem(self) -> tuple[EvictionProblem, PosedVictims] | None:
        """None if even evicting everything would not free enough."""
        assignment, running = self._assignment, self._running
        if not self._could_free_enough() or (asked := self._ask()) is None:
            return None
        victims, policy, eligible = asked
        slots, victim_of = victims.slots[eligible], victims.victim_of[eligible]
        gone = self._leaving.copy()
        gone[slots] = True
        with assignment.evaluator.under(WhatIf(self._freed_by(gone))):
            if not (most := Bounds(assignment).most(assignment.root)):
                return None
            placement, supplies = pose(assignment, None, scaled=False)

        pods, needs = running.table[slots], running.needs()
        holds = np.zeros((len(slots), len(supplies)), np.int64)
        free = np.zeros_like(placement.free)
        for index, (name, optimistic) in enumerate(supplies.items()):
            if (demand := self._demands.get(name)) and demand.held_by:
                holds[:, index] = demand.held_by(running.pods_in(slots))
            elif name in needs:
                holds[:, index] = needs[name][pods["shape"]]
            free[index] = optimistic
            np.subtract.at(free[index], pods["row"], holds[:, index])
        least = max(1, assignment.least(assignment.root))
        # The members of a basic group are each their own preemptor, and need not take turns.
        basic = assignment.root.membership.group.minimum is None and most > least
        problem = EvictionProblem(
            placement,
            free,
            victim_of,
            pods["row"].copy(),
            holds,
            len(victims),
            deepcopy(policy),
            (most, least) if basic else (least,),
        )
        return problem, PosedVictims(list(running.pods), slots, victim_of)

    def prove(self, answer: Answer, candidates: PosedVictims) -> PreemptionPlan | None:
        if answer.rows is None or answer.evicted is None:
            return None
        victims = self._still_evictable(candidates.chosen(answer.evicted))
        if victims is None:
            return None
        assignment = self._assignment
        leaving = self._leaving_from([row for rows in answer.rows for row in rows])
        checkpoint = assignment.trial.checkpoint()
        assignment.trial.remove(victims + leaving)
        proven = confirm(assignment, answer.rows)
        moves = assignment.undo()
        assignment.trial.rollback(checkpoint)
        return PreemptionPlan(moves, victims, leaving) if proven else None

    def by_trial(self) -> PreemptionPlan | None:
        """For rules that the solver cannot see: lift victims, place, and put most of them back."""
        company, obstructed = self._company(), removal_could_help(self._assignment)
        worthwhile = obstructed or (company and self._could_free_enough())
        if not worthwhile or (asked := self._ask()) is None:
            return None
        victims, policy, eligible = asked
        allowed = np.zeros(len(victims), bool)
        allowed[victims.victim_of[eligible]] = True
        if policy.limits:
            allowed[protected(policy.limits)] = False
        needed = allowed & np.isin(np.arange(len(victims)), victims.containing(company))
        if needed.any() and (plan := self._remove_cheapest(victims, policy, allowed & ~needed)):
            return plan
        return self._remove_cheapest(victims, policy, allowed) if obstructed else None

    def _could_free_enough(self) -> bool:
        assignment = self._assignment
        with assignment.evaluator.under(WhatIf(self._freed_by(self._lower | self._leaving))):
            return Bounds(assignment).most(assignment.root) > 0

    def _freed_by(self, chosen: Bools) -> Freed:
        running, demands = self._running, self._demands
        return running.freed_by(chosen, set(demands)) | running.freed_by_plugins(
            chosen, demands.values()
        )

    def _holders(self, chosen: Bools) -> Ints:
        """Per node, how many of these pods hold some of a stateful plugin's supplies."""
        pods, rows = self._running.pods_in(chosen), self._running.table["row"][chosen]
        holding = np.zeros(len(pods), bool)
        for held_by in filter(None, (each.held_by for each in self._demands.values())):
            holding |= held_by(pods) > 0
        return np.bincount(rows[holding], minlength=self._assignment.nodes.size)

    def _company(self) -> list[Pod]:
        """The running pods that members must be near. The solver does not know to spare them."""
        assignment = self._assignment
        terms = {
            term for pod_set in assignment.root.pod_sets for term in pod_set.pods[0].peers.affinity
        }
        return [pod for term in terms for pod in assignment.evaluator.cluster.pods(term.pods)]

    def _remove_cheapest(
        self, victims: VictimTable, policy: EvictionPolicy, allowed: Bools
    ) -> PreemptionPlan | None:
        weight, limits = weights(policy, len(victims), []), policy.limits
        level = next((a.values for a in policy.aims if isinstance(a, Highest)), victims.priority)
        order = np.lexsort((weight, level))
        order = order[allowed[order]]
        order = order[np.cumsum(victims.size[order]) <= MAX_REMOVED]
        units: dict[int, list[Pod]] = {victim: [] for victim in order.tolist()}
        for victim, pod in zip(
            victims.victim_of.tolist(), self._running.pods_in(victims.slots), strict=True
        ):
            if victim in units:
                units[victim].append(pod)

        levels = np.unique(level[order])
        for ceiling in dict.fromkeys([*levels[:3], *levels[-1:]] or [0]):
            removed = {victim: pods for victim, pods in units.items() if level[victim] <= ceiling}
            if found := self._try_without(removed):
                moves, needed = found
                evicted = np.isin(np.arange(len(victims)), needed)
                if not (limits and overdrawn(limits, evicted).any()):
                    leaving = self._running.pods_in(self._leaving)
                    return PreemptionPlan(
                        moves, [pod for each in needed for pod in units[each]], leaving
                    )
        return None

    def _try_without(self, units: dict[int, list[Pod]]) -> tuple[list[Move], list[int]] | None:
        assignment, running = self._assignment, self._running
        removed = [pod for pods in units.values() for pod in pods]
        chosen = np.zeros_like(self._leaving)
        chosen[[running.slots[pod.key] for pod in removed]] = True
        rows = {pod.key: assignment.evaluator.cluster.placed[pod.key][1] for pod in removed}
        checkpoint = assignment.trial.checkpoint()
        what_if = WhatIf({}, self._freed_by(chosen), self._holders(chosen))
        assignment.trial.remove(removed + running.pods_in(self._leaving))
        with assignment.evaluator.under(what_if):
            placed = place_minimum(assignment)
        moves = assignment.undo()

        def put_back(batch: Sequence[int]) -> list[int]:
            """Returns those that must stay out."""
            pods, before = (
                [pod for each in batch for pod in units[each]],
                assignment.trial.checkpoint(),
            )
            assignment.trial.add(pods, [rows[pod.key] for pod in pods])
            harmless = assignment.try_redo(moves)
            assignment.undo()
            if harmless or not batch:
                return []
            assignment.trial.rollback(before)
            half = len(batch) // 2
            return put_back(batch[:half]) + put_back(batch[half:]) if half else list(batch)

        found = (moves, put_back(list(units)[::-1])) if placed else None
        assignment.trial.rollback(checkpoint)
        return found

    def _ask(self) -> tuple[VictimTable, EvictionPolicy, Bools] | None:
        """The victims, the policy, and which of the victims' pods it allows."""
        evaluator = self._assignment.evaluator
        victims = VictimTable(self._running, self._lower, self._now)
        group = self._assignment.root.membership.group
        if (policy := policy_for(group, victims, evaluator.plugins, evaluator.cluster)) is None:
            return None
        eligible = np.ones(len(victims), bool) if policy.eligible is None else policy.eligible
        return victims, policy, eligible[victims.victim_of]

    def _still_evictable(self, pods: list[Pod]) -> list[Pod] | None:
        """The solver's victims as they are now, or None if one may not be evicted any more."""
        running, slots = self._running, []
        for pod in pods:
            slot = running.slots.get(pod.key)
            current = None if slot is None else running.pods[slot]
            if slot is not None and current and current.uid == pod.uid and not self._leaving[slot]:
                slots.append(slot)
        if not self._lower[slots].all():
            return None
        # A group that goes whole may have grown since.
        units = running.table["unit"]
        whole = running.pods_in(self._lower & np.isin(units, units[slots]))
        return sorted(whole, key=lambda pod: pod.key)

    def _leaving_from(self, rows: list[int]) -> list[Pod]:
        running = self._running
        return running.pods_in(self._leaving & np.isin(running.table["row"], rows))


def room_is_coming(assignment: Assignment, nominated: list[list[int]] | None) -> bool:
    """Whether pods that are gone still hold what the group needs, or has been promised."""
    findings = (each for fit in Bounds(assignment).fits.values() for each in fit.findings)
    coming = {x.name: x.coming for x in findings if isinstance(x, Demand) and x.coming is not None}
    if not coming:
        return False
    rows = [row for each in nominated or () for row in each]
    if any(each[rows].any() for each in coming.values()):
        return True
    with assignment.evaluator.under(WhatIf(coming)):
        soon = Bounds(assignment).most(assignment.root)
    return soon > Bounds(assignment).most(assignment.root)


def removal_could_help(assignment: Assignment) -> bool:
    """Whether running pods stand in the way through a rule other than the additive ones."""
    for pod_set, fit in Bounds(assignment).fits.items():
        if not pod_set.stateful:
            continue
        allowed = assignment.evaluator.allowed(pod_set.shape)
        for finding in fit.findings[len(assignment.evaluator.shape_fit(pod_set.shape).findings) :]:
            if finding.evicting_helps and _obstructs(finding, allowed, len(pod_set.pods)):
                return True
    return False


def _obstructs(finding: Finding, allowed: Bools, members: int) -> bool:
    if isinstance(finding, Mask):
        return bool((allowed & ~finding.allowed).any())
    if isinstance(finding, Demand):
        return bool((allowed & (finding.free < finding.need * members)).any())
    return True
