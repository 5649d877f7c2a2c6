"""Moves a group on when its cycle has decided, and again when the decision has been carried out."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from gangline.engine.cache.cache import Cache
from gangline.engine.cache.reservations import Purpose, Reservation
from gangline.engine.cycle.run import CycleResult
from gangline.engine.cycle.state import GroupState
from gangline.engine.decisions import (
    Answer,
    Eviction,
    Outcome,
    Pause,
    Plan,
    Reason,
    SolveRequest,
    Waiting,
)
from gangline.engine.events import GroupChanged, HoldEnded, StatusChanged
from gangline.engine.framework.registry import Plugins
from gangline.engine.messages import message_for
from gangline.engine.moves.replacements import Replacements, with_followers
from gangline.engine.placement.validate import PlanValidator
from gangline.engine.precedence.searches import SearchesInFlight
from gangline.engine.preemption.interrupted import InterruptedEvictions
from gangline.engine.preemption.payoff import Payoff
from gangline.engine.recovery.tracker import Recovery
from gangline.engine.scheduling_queue.entry import Entry
from gangline.engine.scheduling_queue.queue import SchedulingQueue
from gangline.engine.sharing.sharing import Sharing
from gangline.model.attempts import Attempt
from gangline.model.groups import GroupKey
from gangline.model.pods import Pod
from gangline.telemetry.logs import get_logger

# A victim counts as leaving for this long before the watch shows that it is.
_EVICTING_SECONDS = 60
_INCOMPLETE = (Reason.WAITING_FOR_GROUP, Reason.WAITING_FOR_TEMPLATE, Reason.WAITING_FOR_MEMBERS)

_log = get_logger(__name__)


@dataclass(slots=True)
class Outcomes:
    cache: Cache
    plugins: Plugins
    sharing: Sharing
    queue: SchedulingQueue
    recovery: Recovery
    searches: SearchesInFlight
    validator: PlanValidator
    interrupted: InterruptedEvictions
    replacements: Replacements
    look_again: Callable[[GroupKey], None]
    """Has a group read anew before the next cycle, since it may have changed while it was busy."""

    def record(self, entry: Entry, result: CycleResult, now: float) -> Outcome:
        outcome, reservations, state = result.outcome, self.cache.reservations, entry.cycles
        if entry.proposal and outcome not in (Pause.CONFIRMING, Pause.YIELDED):
            for pod, _ in entry.proposal.plan.placements:
                self.cache.forget(pod)
            entry.proposal = None
            self.look_again(entry.key)
        if outcome is Pause.YIELDED:
            entry.changed, state.answer = True, None
            self.queue.requeue(entry)
            return outcome
        if isinstance(outcome, SolveRequest | Pause):
            self.queue.undecided(entry, now, working=outcome is not Pause.AWAITING_TURN)
            self.searches.begin(entry.queued, now)
            if outcome is Pause.LAST_RESORT:
                state.last_resort, state.answer = True, None
            if outcome in (Pause.SLICE_OVER, Pause.CONFIRMING, Pause.LAST_RESORT):
                self.queue.requeue(entry, last=outcome is Pause.SLICE_OVER)
            return outcome
        last_resort, state.last_resort, state.answer = state.last_resort, False, None
        if state.restraint and not (entry.waiting and entry.waiting.restraint):
            self.sharing.brake.pods["withheld"] += state.restraint.pods
        state.restraint = None
        state.preemption.abandon_search()
        unschedulable = isinstance(outcome, Waiting) and outcome.reason is Reason.UNSCHEDULABLE
        unschedulable = unschedulable and entry.key not in reservations.nominations
        self.sharing.waiting.set_unschedulable(entry.key, entry.queued if unschedulable else None)
        if isinstance(outcome, Eviction):
            self.searches.begin(entry.queued, now)
            self._pass_turn(entry.key)
        else:
            self.end_search(entry.key)
        expected = reservations.expects_pods(entry.key)
        if isinstance(outcome, Plan) and (outcome.group.minimum is None or entry.queued.optional):
            # Each member of a basic group has evicted for itself, and starts when its room is free.
            reservations.use_seats(entry.key, outcome.placements, self.cache.pods)
        elif not (isinstance(outcome, Waiting) and (outcome.nominated or expected)):
            if isinstance(outcome, Waiting) and entry.key in reservations.nominations:
                self.queue.end_rests(now)
            reservations.withdraw_nomination(entry.key)
        if result.hold is None:
            reservations.end_hold(entry.key)
        if isinstance(outcome, Plan):
            self._begin_attempt(entry, outcome, last_resort, now)
        elif isinstance(outcome, Eviction):
            self._begin_eviction(entry, outcome, now)
        else:
            nodes = self.cache.cluster.nodes
            if result.hold and not reservations.hold(result.hold, int(nodes.present.sum())):
                outcome = outcome.or_until(HoldEnded)
            self._wait(entry, outcome, now)
            if result.relocation:
                self.recovery.move(entry.key, result.relocation, now)
        self.queue.decided(entry)
        return outcome

    def answered(self, key: GroupKey, answer: Answer) -> None:
        entry = self.queue.entries[key]
        (entry.off_loop or entry.cycles).answer = answer
        self._resume(entry)

    def attempt_ended(
        self,
        plan: Plan,
        unbound: Collection[Pod],
        failure: str,
        now: float,
        attempt: Attempt | None,
    ) -> None:
        entry = self.queue.entries[plan.group.key]
        self.validator.forget(plan)
        entry.binding = False
        self.end_search(entry.key)
        if attempt:
            self.recovery.attempt_ended(plan, attempt, unbound, now)
        for pod in unbound:
            self.cache.forget(pod)
        if failure:
            entry.cycles.payoff.attempt_failed(failure, now)
            self._fail(entry, failure, now)
            return
        self.cache.refusals.note_accepted(entry.key, plan.placements)
        entry.cycles.payoff = Payoff(inherits=False)
        self.queue.hand_back(entry)
        self.look_again(entry.key)

    def eviction_ended(
        self, eviction: Eviction, spared: Collection[Pod], failure: str, now: float
    ) -> None:
        spared_keys, plan = {pod.key for pod in spared}, eviction.plan
        evicted = [pod for pod in eviction.victims if pod.key not in spared_keys]
        if eviction.destinations:
            self.replacements.cancel(spared)
            self.replacements.note_moved(evicted, now)
        for pod in spared:
            self.cache.spare(pod)
            self.interrupted.retry_later(now)
        for pod in evicted:
            self.cache.refusals.forget_victim(pod)
            if loss := eviction.losses.get(pod.key):
                self.sharing.note_loss(loss)
        if plan is None:
            return
        entry = self.queue.entries[plan.group.key]
        self.end_search(entry.key)
        for pod, _ in plan.placements if eviction.prepares else ():
            self.plugins.unreserve(pod)
        if evicted:
            entry.cycles.preemption.replans = 0
            entry.cycles.payoff.evicted(evicted, {node for _, node in plan.placements}, self.cache)
        if evicted or not failure:
            self.cache.refusals.note_accepted(entry.key, plan.placements)
        else:
            self.interrupted.call_off(spared)
            self.cache.reservations.withdraw_nomination(entry.key)
            entry.cycles.preemption.call_off()
        if failure:
            self._fail(entry, failure, now)
        else:
            entry.failures, entry.changed = 0, True
            self._resume(entry)

    def count_as_leaving(self, victims: list[Pod], now: float) -> None:
        self.interrupted.begin(victims)
        for pod in victims:
            self.cache.set_evicting(pod, now + _EVICTING_SECONDS)

    def end_search(self, key: GroupKey) -> None:
        if key in self.searches:
            self.searches.end(key)
            self.queue.resume_deferred()
        self._pass_turn(key)

    def _pass_turn(self, key: GroupKey) -> None:
        if following := self.searches.pass_turn(key):
            self._resume(self.queue.entries[following])

    def _begin_attempt(self, entry: Entry, plan: Plan, last_resort: bool, now: float) -> None:
        entry.waiting, entry.cycles = None, GroupState(payoff=entry.cycles.payoff)
        entry.binding = True
        if plan.leaves_members:
            self.searches.begin(entry.queued, now)
        plan.repairs = self.recovery.repair_of(entry.key)
        plan.dry_run_first = last_resort or self.recovery.was_released(entry.key)
        if plan.followers:
            evicted = entry.cycles.payoff.rounds > 0
            self.replacements.await_followers(entry.queued, plan.followers, now, evicted)
        if not plan.heavy:
            self.validator.trust(plan)

    def _begin_eviction(self, entry: Entry, eviction: Eviction, now: float) -> None:
        assert eviction.plan
        seats = {pod.key: node for pod, node in eviction.plan.placements}
        nomination = Reservation(Purpose.NOMINATION, entry.queued, seats, evicted_for=True)
        self.cache.reservations.nominate(with_followers(nomination, eviction.plan.followers))
        self.replacements.reserve(eviction.destinations, now)
        self.count_as_leaving(eviction.victims, now)
        if eviction.reclaimed:
            self.sharing.brake.note(len(eviction.reclaimed), now)
        if not eviction.prepares:
            entry.cycles.preemption.evict(eviction.absent)
        entry.waiting = eviction.waiting

    def _wait(self, entry: Entry, waiting: Waiting, now: float) -> None:
        before = entry.waiting
        news = (waiting.shown_reason, waiting.setback, waiting.restraint)
        if before is None or (before.shown_reason, before.setback, before.restraint) != news:
            log = _log.debug if waiting.reason in _INCOMPLETE else _log.info
            why = message_for(waiting)
            log("Waiting", group=str(entry.key), reason=waiting.shown_reason, why=why)
        self.cache.events.publish(StatusChanged(entry.key))
        self.queue.park(entry, waiting, now)

    def _fail(self, entry: Entry, failure: str, now: float) -> None:
        # A group that has waited for its volumes or devices in vain would only wait for them again.
        passing = not (entry.waiting and entry.waiting.reason is Reason.PREPARING)
        setback, refused = entry.cycles.payoff.setback, entry.refused
        setback = None if setback and setback.detail == failure else setback
        waiting = Waiting(Reason.ERROR, failure, setback=setback)
        backoff_ends = self.queue.retry(entry, waiting, now, passing=passing)
        if refused:
            entry.cycles.last_resort_at, entry.cycles.refusal = backoff_ends, failure
        self.cache.events.publish(GroupChanged(entry.key))

    def _resume(self, entry: Entry) -> None:
        self.queue.requeue(entry)
        self.look_again(entry.key)
