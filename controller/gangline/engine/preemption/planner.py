"""Poses the search for one group's victims, and proves its answer with every filter."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gangline.engine.decisions import Answer
from gangline.engine.placement.assignment import Assignment, Move
from gangline.engine.placement.bounds import Bounds
from gangline.engine.placement.evaluator import WhatIf
from gangline.engine.placement.search.backtrack import confirm
from gangline.engine.placement.search.problem import pose
from gangline.engine.precedence.victim_scope import VictimScope
from gangline.engine.preemption.packing import packing_tiers
from gangline.engine.preemption.problem import EvictionProblem
from gangline.engine.preemption.running import Freed, RunningPods
from gangline.engine.preemption.victims import Options, options_for
from gangline.model.pods import Pod
from gangline.plugin import Bools, Demand, Ints


@dataclass(slots=True)
class PosedVictims:
    """The pods of an eviction problem, as they were when it was posed."""

    keys: list[str]
    uids: list[str]
    victim_of: Ints

    def chosen(self, evicted: Bools) -> dict[str, str]:
        """The uid of each pod, by its key."""
        return {
            self.keys[x]: self.uids[x] for x in np.flatnonzero(evicted[self.victim_of]).tolist()
        }


@dataclass(slots=True)
class PreemptionPlan:
    """A placement that every filter accepts once the victims, and the pods that are leaving, go."""

    moves: list[Move]
    victims: list[Pod]
    leaving: list[Pod]


class Preemptor:
    """It serves one cycle. The assignment must be empty, and is left so."""

    def __init__(
        self,
        assignment: Assignment,
        running: RunningPods,
        scope: VictimScope,
        leaving: Bools,
        now: float,
        avoided: Sequence[Pod] = (),
    ) -> None:
        self.assignment = assignment
        self.running = running
        self.leaving = leaving
        self.now = now
        self._scope = scope
        self._avoided = avoided

    @cached_property
    def demands(self) -> dict[object, Demand]:
        findings = (x for fit in Bounds(self.assignment).fits.values() for x in fit.findings)
        return {each.name: each for each in findings if isinstance(each, Demand)}

    @cached_property
    def candidates(self) -> Bools:
        found = self.running.victims(self._scope, self.assignment.root.membership.group.key)
        return found & ~self.running.with_their_units(self._avoided) if self._avoided else found

    def has_candidates(self) -> bool:
        return bool(self.running.within(self._scope).any())

    def pods_are_leaving(self, nominated: list[list[int]], awaited: Sequence[Pod]) -> bool:
        """Whether the group's nominated nodes are still being cleared for it."""
        running, rows = self.running, [row for each in nominated for row in each]
        relevant = np.isin(running.table["row"], rows) | running.slots_of(awaited)
        return bool((relevant & self.leaving).any()) or self.room_is_coming(rows)

    def room_is_coming(self, nominated: Sequence[int] = ()) -> bool:
        """Whether pods that are gone still hold something, such as a device, that would help."""
        assignment = self.assignment
        coming = {x.name: x.coming for x in self.demands.values() if x.coming is not None}
        if not coming:
            return False
        if any(each[list(nominated)].any() for each in coming.values()):
            return True
        with assignment.without(what_if=WhatIf(coming)):
            soon = Bounds(assignment).most()
        return soon > Bounds(assignment).most()

    def could_free_enough(self) -> bool:
        with self.assignment.without(what_if=WhatIf(self.freed_by(self.candidates | self.leaving))):
            return Bounds(self.assignment).most() > 0

    def freed_by(self, chosen: Bools) -> Freed:
        demands = self.demands.values()
        freed = self.running.freed_by(chosen, {each.name for each in demands})
        return freed | self.running.freed_by_plugins(chosen, demands)

    @cached_property
    def options(self) -> Options | None:
        evaluator, group = self.assignment.evaluator, self.assignment.root.membership.group
        return options_for(group, self.running, self.candidates, self._scope, evaluator, self.now)

    def pose(self) -> tuple[EvictionProblem, PosedVictims] | None:
        """Returns None if even evicting all that it may would not free enough."""
        assignment, running = self.assignment, self.running
        if not self.could_free_enough() or (options := self.options) is None:
            return None
        victims, policy, eligible = options
        allowed = eligible[victims.victim_of]
        slots, victim_of = victims.slots[allowed], victims.victim_of[allowed]
        gone = self.leaving.copy()
        gone[slots] = True
        with assignment.without(what_if=WhatIf(self.freed_by(gone))):
            if not (most := Bounds(assignment).most()):
                return None
            placement, supplies = pose(assignment, None, scaled=False)

        pods = running.table[slots]
        takes = np.zeros((len(slots), len(supplies)), np.int64)
        free = np.zeros_like(placement.free)
        for index, (name, optimistic) in enumerate(supplies.items()):
            if (demand := self.demands.get(name)) and demand.held_by:
                takes[:, index] = demand.held_by(running.pods_in(slots))
            elif (need := running.need_of(name)) is not None:
                takes[:, index] = need[pods["shape"]]
            free[index] = optimistic
            np.subtract.at(free[index], pods["row"], takes[:, index])
        least = max(1, assignment.least(assignment.root))
        # Each member of a basic group may preempt, so room is sought for all of them at once.
        # The same goes for the members that a guarantee covers beyond a gang's minimum.
        singly = assignment.root.membership.group.minimum is None or assignment.whole(
            assignment.root
        )
        basic = (
            singly
            and most > least
            and not (assignment.root.composite and self._scope.crosses_queues)
        )
        problem = EvictionProblem(
            placement,
            free,
            victim_of,
            pods["row"].copy(),
            takes,
            len(victims),
            deepcopy(policy),
            (most, least) if basic else (least,),
            packing_tiers(assignment, placement.slots.sum(axis=0) > 0),
        )
        posed = running.pods_in(slots)
        return problem, PosedVictims([x.key for x in posed], [x.uid for x in posed], victim_of)

    def prove(self, answer: Answer, posed: PosedVictims) -> PreemptionPlan | None:
        if answer.rows is None or answer.evicted is None:
            return None
        if (victims := self._still_evictable(posed.chosen(answer.evicted))) is None:
            return None
        running, rows = self.running, [row for each in answer.rows for row in each]
        leaving = running.pods_in(self.leaving & np.isin(running.table["row"], rows))
        with self.assignment.without(victims + leaving):
            proven = confirm(self.assignment, answer.rows)
            return PreemptionPlan(self.assignment.undo(), victims, leaving) if proven else None

    def _still_evictable(self, uids: dict[str, str]) -> list[Pod] | None:
        """The solver's victims as they are now, or None if one may not be evicted any more."""
        running, slots = self.running, []
        for key, uid in uids.items():
            slot = running.slots.get(key)
            current = None if slot is None else running.pods[slot]
            if slot is not None and current and current.uid == uid and not self.leaving[slot]:
                slots.append(slot)
        if not self.candidates[slots].all():
            return None
        # A group that goes whole may have grown since, and other evictions may have used a budget.
        whole = running.pods_in(
            self.candidates & running.with_their_units(running.pods_in(np.array(slots, int)))
        )
        allowed = self.options and self.options.allows(whole)
        return sorted(whole, key=lambda pod: pod.key) if allowed else None
