"""The engine's facade: objects and time go in, and decisions come out."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from gangline.config import Config
from gangline.engine.cache.cache import Cache
from gangline.engine.cache.membership import assemble
from gangline.engine.cache.reservations import Purpose, Reservation
from gangline.engine.cycle.run import CycleContext, CycleResult, run_cycle
from gangline.engine.cycle.state import GroupState
from gangline.engine.decisions import (
    Answer,
    Eviction,
    Outcome,
    Pause,
    Plan,
    Reason,
    Release,
    RoomNeeded,
    SolveRequest,
    Waiting,
)
from gangline.engine.events import (
    ClusterChanged,
    Events,
    GroupChanged,
    HoldEnded,
    RulesChanged,
    StatusChanged,
)
from gangline.engine.framework.calls import HookCall, PluginError
from gangline.engine.framework.prebind import leftovers
from gangline.engine.framework.quarantine import Topic
from gangline.engine.framework.registry import Plugins
from gangline.engine.messages import message_for
from gangline.engine.placement.evaluator import Evaluator
from gangline.engine.placement.strategy import Placer
from gangline.engine.placement.validate import PlanValidator
from gangline.engine.precedence.searches import SearchesInFlight
from gangline.engine.preemption.interrupted import InterruptedEvictions
from gangline.engine.preemption.running import RunningPods
from gangline.engine.queries.view import SchedulerView
from gangline.engine.recovery.tracker import Recovery
from gangline.engine.scheduling_queue.enqueue import queued_group_for
from gangline.engine.scheduling_queue.entry import Entry, State
from gangline.engine.scheduling_queue.hints import QueueingHints
from gangline.engine.scheduling_queue.queue import SchedulingQueue
from gangline.model.attempts import Attempt
from gangline.model.groups import GroupKey
from gangline.model.kinds import Kind
from gangline.model.pods import Pod
from gangline.plugin import Plugin, Write
from gangline.state.trial import Trial
from gangline.telemetry.logs import get_logger
from gangline.telemetry.tracing import NO_TRACING, SpanRef, Tracer

# A victim counts as leaving for this long before the watch shows that it is.
_EVICTING_SECONDS = 60
_INCOMPLETE = (Reason.WAITING_FOR_GROUP, Reason.WAITING_FOR_TEMPLATE, Reason.WAITING_FOR_MEMBERS)

_log = get_logger(__name__)


@dataclass(slots=True)
class Decision:
    key: GroupKey
    outcome: Outcome
    """Whoever carries it out must report back, through a `settle` method or `answer`."""
    trace: SpanRef | None = None


class Scheduler:
    def __init__(
        self,
        config: Config,
        names: Collection[str] | None,
        tracer: Tracer = NO_TRACING,
        extra_plugins: Mapping[str, type[Plugin]] | None = None,
    ) -> None:
        """It schedules the pods whose `schedulerName` is in `names`, or all if that is None."""
        self.config = config
        self._tracer = tracer
        events = self._events = Events()
        self.plugins = Plugins(config, tracer, extra_plugins, events)
        cache = self._cache = Cache(config, names, self.plugins, events)
        evaluator = Evaluator(self.plugins, cache.cluster, events)
        running = RunningPods(cache, evaluator, names or config.scheduler_names)
        self._queue = SchedulingQueue(
            config.queue, QueueingHints(cache, evaluator, running), events
        )
        self._recovery = Recovery(cache, config.binding)
        self._searches = SearchesInFlight(config.search.patience_seconds)
        self._validator = PlanValidator(cache, evaluator)
        self._interrupted = InterruptedEvictions(cache)
        placer = Placer(config.search)
        self._context = CycleContext(
            cache, evaluator, running, placer, self._searches, config, tracer
        )
        self.view = SchedulerView(config, cache, self._queue, self._recovery, evaluator)
        self._changed: dict[GroupKey, None] = {}
        self._outdated: dict[GroupKey, None] = {}
        events.subscribe(self._note_change, GroupChanged)
        events.subscribe(lambda event: self._outdated.setdefault(event.root), StatusChanged)

    # What goes in

    def observe(self, kind: Kind, key: str, value: Any) -> None:
        """The object is now `value`, or None if it is gone."""
        self._cache.observe(kind, key, value)

    def set_known(self, resource: str, known: bool) -> None:
        """Whether all objects of an API resource have been read."""
        self._cache.set_dialect(resource, known)

    def count_elsewhere(self, groups: Iterable[GroupKey], change: int) -> None:
        """A member of these groups has come to a node outside our pool, or left one."""
        self._cache.count_elsewhere(groups, change)

    def note_futile_cycle(self, seconds: float) -> None:
        """What a cycle that placed nothing has cost. Such costs set the pace of retries."""
        self._queue.retries.note_cost(seconds)

    def wake_all(self) -> None:
        """Give every waiting group a cycle now, whatever its backoff."""
        self._queue.wake_all()

    def let_messages_go_stale(self) -> None:
        """Run no cycle only to update why a group waits, because nobody reads that."""
        self._queue.refresh_limit = 0

    def tell_plugin(self, call: HookCall, topic: Topic, *args: Any) -> None:
        """Hand a plugin a watched object or polled data, between cycles."""
        try:
            unchanged = call(*args) is False
            if not self.plugins.quarantine.end(call.plugin, topic) and unchanged:
                return
        except PluginError as error:
            _log.exception("A plugin failed", error=str(error), about=str(topic.key))
            self.plugins.quarantine.begin(call.plugin, topic, call.hook, error.__cause__)
        if call.plugin in self.plugins.cached:
            self._events.publish(RulesChanged())
        self._cache.cluster.touch()
        self._events.publish(ClusterChanged())

    # What comes out

    def step(self, now: float) -> Decision | None:
        """Make the next decision, if any is due. A plan is assumed at once."""
        if pods := self._interrupted.due(now):
            self._count_as_leaving(pods, now)
            return Decision(self._cache.groups.key_of(pods[0]), Eviction(pods))
        self._follow_changes(now)
        if release := self._recovery.next_release(now, self._queue.busy):
            with self._tracer.span("cycle", group=str(release.group.key)) as span:
                span.set(outcome=label(release))
                return Decision(release.group.key, release, span.ref)
        # Looking for a release may have ended the urgency of a half-started gang.
        self._follow_changes(now)
        if (entry := self._next_entry(now)) is None:
            return None
        with self._tracer.span("cycle", group=str(entry.key)) as span:
            outcome = self._record(entry, self._decide(entry, now), now)
            span.set(outcome=label(outcome))
            if isinstance(outcome, Waiting) and self._tracer.enabled:
                span.set(message=message_for(outcome))
            return Decision(entry.key, outcome, span.ref)

    def next_due(self) -> float:
        """When `step` will have something to decide, if nothing happens before."""
        return min(self._queue.next_due(), self._recovery.next_due(), self._interrupted.next_due)

    def take_outdated(self) -> Collection[GroupKey]:
        """The trees whose status may have changed since the last call."""
        outdated, self._outdated = self._outdated, {}
        return outdated

    def leftovers(self) -> list[list[Write]]:
        """The writes with which plugins give back what no attempt needs. Raises `PluginError`."""
        return leftovers(self.plugins, self._cache.cluster, self._is_parked)

    # How carrying out a decision went

    def answer(self, key: GroupKey, answer: Answer) -> None:
        entry = self._queue.entries[key]
        entry.cycles.answer = answer
        self._resume(entry)

    def recheck(self, plan: Plan, absent: Collection[Pod] = ()) -> str:
        """Why the plan no longer holds, or the empty string."""
        if self._recovery.overdue(plan.group.key):
            return "the gang has run out of time to start"
        return self._validator.objection_to(plan, list(absent))

    def announce(self, plan: Plan, waiting: Waiting | None) -> None:
        """Say what an attempt is waiting for, or that it no longer is."""
        self._queue.entries[plan.group.key].waiting = waiting
        self._outdated[plan.group.key] = None

    def settle(
        self,
        plan: Plan,
        unbound: Collection[Pod],
        failure: str,
        now: float,
        attempt: Attempt | None = None,
    ) -> None:
        """The attempt is over, and no bind of the pods in `unbound` can land any more."""
        entry = self._queue.entries[plan.group.key]
        self._validator.forget(plan)
        if attempt:
            self._recovery.attempt_ended(plan, attempt, unbound, now)
        for pod in unbound:
            self._cache.forget(pod)
        if failure:
            self._fail(entry, failure, now)
        else:
            self._queue.hand_back(entry)
            self._changed[entry.key] = None

    def settle_eviction(
        self, eviction: Eviction, spared: Collection[Pod], failure: str, now: float
    ) -> None:
        """The victims have been deleted, apart from those in `spared`."""
        for pod in spared:
            self._cache.set_evicting(pod, None)
            self._interrupted.retry_later(now)
        if eviction.plan is None:
            return
        entry = self._queue.entries[eviction.plan.group.key]
        if not failure:
            entry.failures = 0
            self._resume(entry)
            return
        if len(spared) == len(eviction.victims):
            self._cache.reservations.withdraw_nomination(entry.key)
        self._fail(entry, failure, now)

    def settle_release(self, release: Release, deleted: int, now: float) -> None:
        self._recovery.released(release, deleted, now)
        self._events.publish(GroupChanged(release.group.key))

    def _is_parked(self, pod: Pod) -> bool:
        cache = self._cache
        if not pod.unbound or pod.gated or not cache.owns(pod) or cache.is_placed(pod):
            return False
        entry = self._queue.entries.get(root := cache.groups.root_of(pod))
        resting = entry is not None and entry.state in (State.PARKED, State.BACKING_OFF)
        return resting and root not in self._changed

    def _note_change(self, event: GroupChanged) -> None:
        self._changed[event.root] = self._outdated[event.root] = None

    def _follow_changes(self, now: float) -> None:
        """Bring recovery, the scheduling queue and reservations up to date with changed groups."""
        if not self._changed:
            return
        cache, queue = self._cache, self._queue
        keys, self._changed = self._changed, {}
        for key in keys:
            if not (key.lone or queue.busy(key)):
                self._recovery.review(key, now)
            if queued := queued_group_for(key, cache, self.plugins):
                urgent = self._recovery.urgent(key, now)
                queue.touch(replace(queued, urgent=True) if urgent else queued, now)
                cache.reservations.group_changed(queued, cache.groups.members_under(key))
            else:
                queue.remove(key)
                cache.reservations.end_hold(key)
                if key not in queue.entries:
                    self._end_search(key, now)

    def _next_entry(self, now: float) -> Entry | None:
        while (entry := self._queue.pop(now)) and not entry.searching:
            if (until := self._searches.defers_until(entry.queued, now)) is None:
                break
            self._queue.defer(entry, until)
        return entry

    def _decide(self, entry: Entry, now: float) -> CycleResult:
        cache = self._cache
        membership = self._recovery.objection(entry.key, now) or assemble(entry.key, cache)
        if isinstance(membership, Waiting):
            return CycleResult(membership)
        if problem := cache.priorities.missing_class(each.group for each in membership.walk()):
            return CycleResult(Waiting(Reason.INVALID, problem))
        self.plugins.fault = None
        try:
            with Trial(cache.cluster, self.plugins.unreserve) as trial:
                result = run_cycle(
                    self._context, membership, entry.queued, entry.cycles, trial, now
                )
                if self.plugins.fault:
                    raise self.plugins.fault
                if isinstance(result.outcome, Plan):
                    trial.commit()
                    cache.assume(result.outcome)
        except Exception as error:
            # Whatever one group sets off, in a plugin or in the engine, fails that group alone.
            message = str(error) if isinstance(error, PluginError) else f"internal error: {error!r}"
            _log.exception("A cycle failed", group=str(entry.key), error=message)
            entry.cycles = GroupState()
            return CycleResult(Waiting(Reason.ERROR, message, RoomNeeded((), 0)))
        return result

    def _record(self, entry: Entry, result: CycleResult, now: float) -> Outcome:
        outcome, reservations = result.outcome, self._cache.reservations
        if isinstance(outcome, SolveRequest | Pause):
            self._queue.undecided(entry)
            self._searches.begin(entry.queued, now)
            if outcome is Pause.SLICE_OVER:
                self._queue.requeue(entry, last=True)
            return outcome
        entry.cycles.answer = None
        entry.cycles.preemption.abandon_search()
        self._end_search(entry.key, now)
        expected = reservations.expects_pods(entry.key)
        if not (isinstance(outcome, Waiting) and (outcome.nominated or expected)):
            reservations.withdraw_nomination(entry.key)
        if result.hold is None:
            reservations.end_hold(entry.key)
        if isinstance(outcome, Plan):
            self._begin_attempt(entry, outcome)
        elif isinstance(outcome, Eviction):
            self._begin_eviction(entry, outcome, now)
        else:
            nodes = self._cache.cluster.nodes
            if result.hold and not reservations.hold(result.hold, int(nodes.present.sum())):
                outcome = outcome.or_until(HoldEnded)
            self._wait(entry, outcome, now)
        self._queue.decided(entry)
        return outcome

    def _begin_attempt(self, entry: Entry, plan: Plan) -> None:
        entry.waiting, entry.cycles = None, GroupState()
        plan.repairs = self._recovery.repair_of(entry.key)
        plan.dry_run_first = self._recovery.was_released(entry.key)
        self._validator.trust(plan)

    def _begin_eviction(self, entry: Entry, eviction: Eviction, now: float) -> None:
        assert eviction.plan
        seats = {pod.key: node for pod, node in eviction.plan.placements}
        self._cache.reservations.nominate(Reservation(Purpose.NOMINATION, entry.queued, seats))
        self._count_as_leaving(eviction.victims, now)
        entry.waiting = eviction.waiting

    def _count_as_leaving(self, victims: list[Pod], now: float) -> None:
        for pod in victims:
            self._cache.set_evicting(pod, now + _EVICTING_SECONDS)

    def _wait(self, entry: Entry, waiting: Waiting, now: float) -> None:
        if entry.waiting is None or entry.waiting.reason != waiting.reason:
            log = _log.debug if waiting.reason in _INCOMPLETE else _log.info
            log(
                "Waiting",
                group=str(entry.key),
                reason=waiting.reason.value,
                why=message_for(waiting),
            )
        self._outdated[entry.key] = None
        self._queue.park(entry, waiting, now)

    def _fail(self, entry: Entry, failure: str, now: float) -> None:
        self._queue.retry(entry, Waiting(Reason.ERROR, failure), now)
        self._events.publish(GroupChanged(entry.key))

    def _resume(self, entry: Entry) -> None:
        self._queue.requeue(entry)
        # The group may have changed while it was busy.
        self._changed[entry.key] = None

    def _end_search(self, key: GroupKey, now: float) -> None:
        if key in self._searches:
            self._queue.resume_deferred()
        if following := self._searches.end(key, now):
            self._resume(self._queue.entries[following])


def label(outcome: Outcome) -> str:
    """One word for an outcome, in traces and metrics."""
    if isinstance(outcome, Waiting):
        return outcome.reason.value
    if isinstance(outcome, Plan):
        return Reason.SCHEDULED.value
    if isinstance(outcome, Release):
        return "Releasing"
    return "Preempting" if isinstance(outcome, Eviction) else "Searching"
