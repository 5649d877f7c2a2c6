"""One group's way through preemption, as a state machine that each of its cycles moves on.

    Idle        -> Searching   the victims in its scope could free enough, so the solver is asked
    Searching   -> Nominated   every filter confirms the answer, and the victims are evicted
    Searching   -> Searching   the cluster has overtaken the answer, so the solver is asked again
    Searching   -> NoVictims   there is no answer, and the problem is still the same
    NoVictims   -> Searching   the problem has changed
    Nominated   -> Paused      the room was lost, or a victim is overdue
    Paused      -> Idle        the time is up

Where the solver cannot help, victims are chosen by trial, which also leads to `Nominated`. A group
that is placed starts afresh.
"""

import math
from collections.abc import Hashable, Sequence
from functools import partial
from typing import NamedTuple

from gangline.config import SearchConfig
from gangline.engine.decisions import Answer, SolveRequest
from gangline.engine.preemption.by_trial import choose_by_trial
from gangline.engine.preemption.planner import PosedVictims, PreemptionPlan, Preemptor
from gangline.engine.preemption.solver import solve_eviction
from gangline.model.pods import Pod

# How often a search is repeated because the cluster changed under it, before the group pauses.
_RETRIES = 3
_MAX_PAUSE_SECONDS = 60


class Idle(NamedTuple):
    pass


class Searching(NamedTuple):
    members: Hashable
    digest: bytes
    victims: PosedVictims
    retries: int


class NoVictims(NamedTuple):
    members: Hashable
    digest: bytes


class Nominated(NamedTuple):
    awaited: Sequence[Pod]
    """The victims, and the terminating pods that the plan also counts on to leave."""


class Paused(NamedTuple):
    until: float


class Rounds:
    def __init__(self) -> None:
        self.state: Idle | Searching | NoVictims | Nominated | Paused = Idle()
        self._count = 0

    @property
    def next_round_at(self) -> float:
        return self.state.until if isinstance(self.state, Paused) else math.inf

    def awaits_victims(self, preemptor: Preemptor, nominated_rows: list[list[int]]) -> bool:
        """For a group with a nomination, which may be one that an earlier leader made."""
        awaited = self.state.awaited if isinstance(self.state, Nominated) else ()
        if preemptor.pods_are_leaving(nominated_rows, awaited):
            self.state = Nominated(awaited)
            return True
        self.state = Paused(preemptor.now + min(2**self._count / 2, _MAX_PAUSE_SECONDS))
        return False

    def may_search(self, preemptor: Preemptor) -> bool:
        if isinstance(self.state, Paused) and preemptor.now < self.state.until:
            return False
        worthwhile = preemptor.has_candidates() and not preemptor.room_is_coming()
        if not (worthwhile and isinstance(self.state, Searching | NoVictims)):
            self.state = Idle()
        return worthwhile

    def search(
        self, preemptor: Preemptor, answer: Answer | None, budget: SearchConfig
    ) -> PreemptionPlan | SolveRequest | None:
        members, retries = preemptor.assignment.root.members, 0
        before, self.state = self.state, Idle()
        last = before if isinstance(before, Searching | NoVictims) else None
        if last and last.members != members:
            last = None
        if isinstance(last, Searching) and answer:
            if plan := preemptor.prove(answer, last.victims):
                return plan
            retries = last.retries + 1
        if retries <= _RETRIES and (posed := preemptor.pose()):
            problem, victims = posed
            digest = problem.digest()
            if last is None or last.digest != digest:
                self.state = Searching(members, digest, victims, retries)
                return SolveRequest(partial(solve_eviction, problem, budget))
            self.state = NoVictims(members, digest)
        return choose_by_trial(preemptor)

    def evict(self, plan: PreemptionPlan) -> None:
        self.state, self._count = Nominated(plan.victims + plan.leaving), self._count + 1

    def abandon_search(self) -> None:
        """The cycle that had the solver's answer ended before it could use it."""
        if isinstance(self.state, Searching):
            self.state = Idle()

    def end_pause(self) -> None:
        if isinstance(self.state, Paused):
            self.state = Idle()
