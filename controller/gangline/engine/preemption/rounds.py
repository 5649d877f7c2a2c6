"""One group's way through preemption, as a state machine that each of its cycles moves on.

    Idle        -> Searching   the victims in its scope could free enough, so the solver is asked
    Searching   -> Nominated   every filter confirms the answer, and the victims are evicted
    Searching   -> Searching   the cluster has overtaken the answer, so the solver is asked again
    Searching   -> NoVictims   there is no answer, and the problem is still the same
    NoVictims   -> Searching   the problem has changed, or the search was not complete
    Searching   -> Prepared    the victims are found, and spared until the volumes are ready
    Prepared    -> Searching   they are ready
    Nominated   -> Paused      the room was lost, or a victim is overdue
    Paused      -> Idle        the time is up

Where the solver cannot help, victims are chosen by trial, which also leads to `Nominated`. A group
that is placed starts afresh. `Payoff` limits how often it may get as far as `Nominated`.
"""

import math
from collections.abc import Hashable, Sequence
from functools import partial
from typing import NamedTuple

from gangline.config import SearchConfig
from gangline.engine.decisions import Answer, SolveRequest
from gangline.engine.preemption.adjust import reprieved, topped_up
from gangline.engine.preemption.by_trial import choose_by_trial
from gangline.engine.preemption.planner import PosedVictims, PreemptionPlan, Preemptor
from gangline.engine.preemption.solver import solve_at_once, solve_eviction
from gangline.model.pods import Pod

# How often a search is repeated because the cluster changed under it, before the group pauses.
_RETRIES = 3
_PAUSE_SECONDS = 1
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
    until: float
    """It is infinite only if the search was complete."""


class Prepared(NamedTuple):
    pass


class Nominated(NamedTuple):
    awaited: Sequence[Pod]
    """The victims, and the terminating pods that the plan also counts on to leave."""


class Paused(NamedTuple):
    until: float


class Rounds:
    def __init__(self) -> None:
        self.state: Idle | Searching | NoVictims | Prepared | Nominated | Paused = Idle()
        self.prepared_for: Hashable = None
        """The members whose early pre-bind writes have taken effect."""
        self.replans = 0
        """How often in a row an eviction was called off because fewer victims would do."""
        self._pauses = 0

    @property
    def next_round_at(self) -> float:
        return self.state.until if isinstance(self.state, Paused | NoVictims) else math.inf

    def awaits_victims(self, preemptor: Preemptor, nominated_rows: list[list[int]]) -> bool:
        """For a group with a nomination, which may be one that an earlier leader made."""
        if isinstance(self.state, Prepared | Searching):
            return False
        awaited = self.state.awaited if isinstance(self.state, Nominated) else ()
        if preemptor.pods_are_leaving(nominated_rows, awaited):
            self.state = Nominated(awaited)
            return True
        self.state = Paused(preemptor.now + _PAUSE_SECONDS)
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
        members, retries, now = preemptor.assignment.root.members, 0, preemptor.now
        before, self.state = self.state, Idle()
        last = before if isinstance(before, Searching | NoVictims) else None
        if last and (
            last.members != members or (isinstance(last, NoVictims) and now >= last.until)
        ):
            last = None
        if isinstance(last, Searching) and answer:
            if plan := _adjusted(preemptor, preemptor.prove(answer, last.victims)):
                return plan
            retries = last.retries + 1
        if retries > _RETRIES:
            self.state = NoVictims(members, b"", self._after_a_pause(now))
        elif posed := preemptor.pose():
            problem, victims = posed
            at_once = solve_at_once(problem, budget)
            if at_once and (plan := _adjusted(preemptor, preemptor.prove(at_once, victims))):
                return plan
            digest = problem.digest()
            if last is None or last.digest != digest:
                self.state = Searching(members, digest, victims, retries)
                return SolveRequest(partial(solve_eviction, problem, budget))
            if isinstance(last, NoVictims):
                self.state = last
            else:
                final = answer and answer.rows is None and (answer.complete or answer.out_of_work)
                self.state = NoVictims(
                    members, digest, math.inf if final else self._after_a_pause(now)
                )
        return _adjusted(preemptor, choose_by_trial(preemptor))

    def evict(self, awaited: Sequence[Pod]) -> None:
        self.state, self.prepared_for, self._pauses = Nominated(awaited), None, 0

    def prepare(self, members: Hashable) -> None:
        self.state, self.prepared_for = Prepared(), members

    def call_off(self) -> None:
        """Nobody has been evicted after all, or the preparation has failed."""
        self.state, self.prepared_for = Idle(), None

    def _after_a_pause(self, now: float) -> float:
        self._pauses += 1
        return now + float(min(_PAUSE_SECONDS * 2 ** min(self._pauses - 1, 32), _MAX_PAUSE_SECONDS))

    def abandon_search(self) -> None:
        """The cycle that had the solver's answer ended before it could use it."""
        if isinstance(self.state, Searching):
            self.state = Idle()

    def end_pause(self) -> None:
        if isinstance(self.state, Paused):
            self.state = Idle()


def _adjusted(preemptor: Preemptor, plan: PreemptionPlan | None) -> PreemptionPlan | None:
    plan = plan and topped_up(preemptor, plan)
    return plan and reprieved(preemptor, plan)
