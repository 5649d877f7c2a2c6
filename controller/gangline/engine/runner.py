"""Runs one group's cycle, and moves it off the loop if it outlasts its slice of time.

The cycle is then rolled back, and run again on a copy of the engine. What it decides there comes
back like a solver's answer. Meanwhile the group counts as searching.
"""

import pickle
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

from msgspec import structs

from gangline.engine.cache.membership import Membership, assemble
from gangline.engine.cycle.evicting import reserve_early
from gangline.engine.cycle.proposal import Proposal, confirm_more
from gangline.engine.cycle.run import CycleResult, run_cycle
from gangline.engine.cycle.setting import CycleContext
from gangline.engine.cycle.state import GroupState
from gangline.engine.decisions import (
    Answer,
    Eviction,
    Pause,
    Plan,
    Reason,
    RoomNeeded,
    SolveRequest,
    Waiting,
)
from gangline.engine.events import PodsPlaced
from gangline.engine.framework.calls import PluginError
from gangline.engine.placement.search.backtrack import exhaustive
from gangline.engine.precedence.searches import SearchesInFlight
from gangline.engine.recovery.tracker import Recovery
from gangline.engine.scheduling_queue.entry import Entry, OffLoop
from gangline.engine.scheduling_queue.queue import SchedulingQueue
from gangline.state.time_slice import SliceOver
from gangline.state.trial import Trial
from gangline.telemetry.logs import get_logger

_log = get_logger(__name__)


@dataclass(slots=True)
class _Returned:
    result: CycleResult | Proposal
    state: GroupState
    version: int


@dataclass(slots=True)
class CycleRunner:
    context: CycleContext
    queue: SchedulingQueue
    recovery: Recovery

    def run(self, entry: Entry, now: float) -> CycleResult:
        """A plan is assumed, and what an eviction must prepare is reserved."""
        cache, plugins = self.context.cache, self.context.evaluator.plugins
        off_loop, entry.off_loop = entry.off_loop, None
        if isinstance(membership := self._assemble(entry, now), Waiting):
            return CycleResult(membership)
        plugins.fault = None
        self._renew_request(entry)
        try:
            with Trial(cache.cluster, plugins.unreserve) as trial:
                result = self._take_back(entry, off_loop, trial, now) if off_loop else None
                if entry.proposal:
                    return self._confirm(entry, entry.proposal, membership, trial, now)
                result = result or self._within_slice(entry, membership, trial, now)
                if plugins.fault:
                    raise plugins.fault
                outcome = result.outcome
                plan = outcome.plan if isinstance(outcome, Eviction) else outcome
                if isinstance(plan, Plan) and self._yields(entry, plan.placements, now):
                    entry.cycles.preemption.call_off()
                    return CycleResult(Pause.YIELDED)
                if isinstance(outcome, Plan):
                    trial.commit()
                    cache.assume(outcome)
                elif isinstance(outcome, Eviction) and outcome.prepares:
                    trial.commit()
        except Exception as error:
            return _failed(entry, error)
        return result

    def _renew_request(self, entry: Entry) -> None:
        """Its claims, or the taints of the nodes, may have changed since its last cycle."""
        sharing, old = self.context.sharing, entry.queued.request
        request = sharing.request_for(entry.key, old.priority) if old and entry.waiting else None
        if request and request != old:
            entry.queued = sharing.current(structs.replace(entry.queued, request=request))
            sharing.waiting.set(entry.key, request)

    def _assemble(self, entry: Entry, now: float) -> Membership | Waiting:
        cache = self.context.cache
        membership = self.recovery.objection(entry.key, now) or assemble(entry.key, cache)
        if isinstance(membership, Waiting):
            return membership
        problem = cache.priorities.missing_class(each.group for each in membership.walk())
        return Waiting(Reason.INVALID, problem) if problem else membership

    def _within_slice(
        self, entry: Entry, membership: Membership, trial: Trial, now: float
    ) -> CycleResult:
        state = entry.cycles
        before = state.answer, state.search, state.preemption.state
        try:
            with self.context.cache.cluster.time_slice.begin(restartable=True):
                return run_cycle(self.context, membership, entry.queued, state, trial, now)
        except SliceOver:
            state.answer, state.search, state.preemption.state = before
        if state.search and state.search.backtracker:
            # It was stopped in the middle of a step.
            state.search = replace(state.search, backtracker=exhaustive())
        entry.off_loop = OffLoop()
        return CycleResult(SolveRequest(partial(self._to_the_end, entry, now), whole_cycle=True))

    def _to_the_end(self, entry: Entry, now: float) -> Answer:
        cluster, plugins = self.context.cache.cluster, self.context.evaluator.plugins
        # If it had to take turns with equal preemptors, it did so before it left the loop.
        context, plugins.fault = self.context._replace(searches=SearchesInFlight(0)), None
        result = CycleResult(Pause.SLICE_OVER)
        try:
            if isinstance(membership := self._assemble(entry, now), Waiting):
                result = CycleResult(membership)
            while result.outcome is Pause.SLICE_OVER and isinstance(membership, Membership):
                with Trial(cluster, plugins.unreserve) as trial:
                    result = run_cycle(context, membership, entry.queued, entry.cycles, trial, now)
                entry.cycles.answer = None
            if plugins.fault:
                raise plugins.fault
        except Exception as error:
            if isinstance(error, MemoryError) or isinstance(error.__cause__, MemoryError):
                raise
            result = _failed(entry, error)
        state, plan = entry.cycles, result.outcome
        if state.search and state.search.backtracker:
            state.search = None
        sent = Proposal.of(plan, cluster.version) if isinstance(plan, Plan) else result
        return Answer(cycle=pickle.dumps(_Returned(sent, state, cluster.version)))

    def _take_back(
        self, entry: Entry, off_loop: OffLoop, trial: Trial, now: float
    ) -> CycleResult | None:
        """Returns None if there is a plan to confirm, or if the cycle must be run again."""
        if not (off_loop.answer and off_loop.answer.cycle):
            entry.cycles.search = entry.cycles.answer = None
            message = "the search budget ran out: it takes too much time or memory to place"
            return CycleResult(
                Waiting(Reason.BUDGET_EXHAUSTED, message, RoomNeeded((), 0)).until(now)
            )
        returned: _Returned = pickle.loads(off_loop.answer.cycle)
        entry.cycles, result = returned.state, returned.result
        if isinstance(result, Proposal):
            entry.proposal = result
            return None
        outcome = result.outcome
        if isinstance(outcome, Eviction):
            if not off_loop.group_changed and self._adopt(outcome, trial):
                return result
            entry.cycles.preemption.call_off()
            return None
        moved = returned.version != self.context.cache.cluster.version
        missed = moved and isinstance(outcome, Waiting) and PodsPlaced in outcome.wakes_on
        entry.changed |= off_loop.group_changed or missed
        if result.hold:
            result.hold.owner = entry.queued
        return result

    def _adopt(self, eviction: Eviction, trial: Trial) -> bool:
        """Every rule is asked again before the deletes. Here, no victim may be another's."""
        cache, plan = self.context.cache, eviction.plan
        assert plan
        plan.heavy = True
        for victim in eviction.victims:
            latest = cache.pods.get(victim.key)
            if not latest or latest.uid != victim.uid or self.context.running.is_evicting(latest):
                return False
        if any(cache.cluster.nodes.row(node) is None for _, node in plan.placements):
            return False
        return not eviction.prepares or bool(reserve_early(self.context, plan, trial))

    def _confirm(
        self, entry: Entry, proposal: Proposal, membership: Membership, trial: Trial, now: float
    ) -> CycleResult:
        plan, plugins = proposal.plan, self.context.evaluator.plugins
        if not plan.placements and self._yields(entry, proposal.seats, now):
            return CycleResult(Pause.YIELDED)
        part = confirm_more(self.context, membership, entry.queued, proposal, trial, now)
        if plugins.fault:
            raise plugins.fault
        if part is None:
            return CycleResult(Pause.SLICE_OVER)
        trial.commit()
        self.context.cache.assume(part)
        plan.placements += part.placements
        plan.stateful |= part.stateful
        if proposal.seats:
            return CycleResult(Pause.CONFIRMING)
        entry.proposal = None
        return CycleResult(plan)

    def _yields(self, entry: Entry, seats: Iterable[tuple[object, str]], now: float) -> bool:
        if not self.queue.has_postponed:
            return False
        rows = {self.context.cache.cluster.nodes.row(node) for _, node in seats}
        return self.queue.yields(entry, {row for row in rows if row is not None}, now)


def _failed(entry: Entry, error: Exception) -> CycleResult:
    message = failure_message(error, entry.key)
    entry.cycles = GroupState(payoff=entry.cycles.payoff)
    return CycleResult(Waiting(Reason.ERROR, message, RoomNeeded((), 0)))


def failure_message(error: Exception, key: object) -> str:
    """Whatever one group sets off, in a plugin or in the engine, fails that group alone."""
    message = str(error) if isinstance(error, PluginError) else f"internal error: {error!r}"
    _log.exception("A cycle failed", group=str(key), error=message)
    return message
