"""The engine's facade: objects and time go in, and decisions come out."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from gangline.config import Config
from gangline.engine.cache.cache import Cache
from gangline.engine.cycle.holds import published_hold
from gangline.engine.cycle.setting import CycleContext
from gangline.engine.decisions import (
    Answer,
    Eviction,
    Outcome,
    Plan,
    Reason,
    Release,
    Waiting,
)
from gangline.engine.events import (
    ClusterChanged,
    Events,
    GroupChanged,
    ResourceQuotaChanged,
    RoomFreed,
    RulesChanged,
    StatusChanged,
)
from gangline.engine.framework.calls import HookCall, PluginError
from gangline.engine.framework.prebind import awaited, leftovers, writes_for
from gangline.engine.framework.quarantine import Topic
from gangline.engine.framework.registry import Plugins
from gangline.engine.messages import message_for
from gangline.engine.moves.replacements import Replacements
from gangline.engine.outcomes import Outcomes
from gangline.engine.placement.evaluator import Evaluator
from gangline.engine.placement.strategy import Placer
from gangline.engine.placement.validate import PlanValidator
from gangline.engine.precedence.minimums import WaitingMinimums
from gangline.engine.precedence.searches import SearchesInFlight
from gangline.engine.preemption.interrupted import InterruptedEvictions
from gangline.engine.preemption.running import RunningPods
from gangline.engine.queries.view import SchedulerView
from gangline.engine.rechecks import Rechecks
from gangline.engine.recovery.tracker import Recovery
from gangline.engine.runner import CycleRunner
from gangline.engine.scheduling_queue.enqueue import queued_group_for
from gangline.engine.scheduling_queue.entry import Entry, State
from gangline.engine.scheduling_queue.hints import QueueingHints
from gangline.engine.scheduling_queue.queue import SchedulingQueue
from gangline.engine.sharing.sharing import Sharing
from gangline.engine.standby import Standby
from gangline.model.attempts import Attempt
from gangline.model.groups import GroupKey
from gangline.model.kinds import Kind
from gangline.model.pods import Pod
from gangline.plugin import Plugin, Refusal, Write
from gangline.telemetry.logs import get_logger
from gangline.telemetry.tracing import NO_TRACING, SpanRef, Tracer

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
        sharing = self._sharing = Sharing(cache, self.plugins, config.sharing)
        running = RunningPods(cache, evaluator, sharing, names or config.scheduler_names)
        self._queue = SchedulingQueue(
            config.queue,
            config.search.patience_seconds,
            QueueingHints(cache, evaluator, running),
            events,
        )
        self._recovery = Recovery(cache, config.binding)
        self._searches = SearchesInFlight(config.search.patience_seconds)
        self._validator = PlanValidator(cache, evaluator)
        self._interrupted = InterruptedEvictions(cache)
        placer, minimums = Placer(config.search), WaitingMinimums()
        replacements = self._replacements = Replacements(cache, evaluator, sharing)
        self._context = CycleContext(
            cache,
            evaluator,
            running,
            sharing,
            placer,
            self._searches,
            minimums,
            replacements,
            config,
            tracer,
        )
        self._runner = CycleRunner(self._context, self._queue, self._recovery)
        self.view = SchedulerView(self._context, self._queue, self._recovery)
        self.rechecks = Rechecks(self._context, self._queue, self._recovery, self._validator)
        self._standby = Standby(self._context)
        self._changed: dict[GroupKey, None] = {}
        self._outdated: dict[GroupKey, None] = {}
        self._order_is_stale = False
        self._outcomes = Outcomes(
            cache,
            self.plugins,
            sharing,
            self._queue,
            self._recovery,
            self._searches,
            self._validator,
            self._interrupted,
            replacements,
            look_again=lambda key: self._changed.setdefault(key),
        )
        self._quotas_changed: set[str] = set()
        events.subscribe(self._note_change, GroupChanged)
        events.subscribe(lambda x: self._quotas_changed.add(x.namespace), ResourceQuotaChanged)
        events.subscribe(lambda event: self._outdated.setdefault(event.root), StatusChanged)

    # What goes in

    def observe(self, kind: Kind, key: str, value: Any) -> None:
        """The object is now `value`, or None if it is gone."""
        self._cache.observe(kind, key, value)

    def set_known(self, resource: str, known: bool) -> None:
        """Whether all objects of an API resource have been read."""
        self._cache.set_dialect(resource, known)

    def set_doubtful(self, resource: str, doubtful: bool, plugin: str = "") -> None:
        """Whether what is known of a resource may be stale or partial, for a plugin or for us."""
        if plugin:
            self.plugins.quarantine.set_unreadable(plugin, resource, doubtful)
        else:
            self._cache.set_doubtful(resource, doubtful)
        if not doubtful:
            self._events.publish(ClusterChanged())
            self.end_backoffs()

    def forbid_suspending(self, kind: Kind) -> None:
        self._cache.suspendable.discard(kind)

    def advance(self, now: float) -> None:
        """Let time pass without deciding anything, for a caller that only asks."""
        self._cache.follow_provided()
        self._sharing.advance(now)

    def stand_by(self, now: float) -> None:
        """Do what can be done ahead of `take_over`, while another replica decides."""
        self.advance(now)
        self._standby.digest([*self._changed, *self._outdated], now)
        self._changed, self._outdated = {}, {}

    def take_over(self, now: float) -> None:
        """Call this once all that the last leader wrote has been observed."""
        self.stand_by(now)
        self.adopt_nominations()
        self._sharing.read_stored_history()
        unsettled, trees = self._standby.take_over()
        self._changed |= unsettled
        self._outdated |= trees

    def adopt_holds(self) -> None:
        """Believe the holds that statuses show, for a caller that only asks. Cycles plan anew."""
        nodes = int(self._cache.cluster.nodes.present.sum())
        for queued in self.view.in_order():
            if hold := published_hold(queued, self._cache):
                self._cache.reservations.hold(hold, nodes)

    def adopt_nominations(self) -> None:
        """Believe the nominations that pods show now. Our own are otherwise read only once."""
        for key in self._cache.arrivals:
            self._cache.reservations.read_nomination(key, self._cache.pods[key])

    def skip_cycles(self, now: float) -> None:
        """For an engine that only ever watches, in which the work for `step` would pile up."""
        self.advance(now)
        self._changed, self._outdated, self._quotas_changed = {}, {}, set()

    def end_backoffs(self) -> None:
        """The API server is back, so what has failed is worth trying again at once."""
        self._queue.end_backoffs()

    def count_elsewhere(self, groups: Iterable[GroupKey], change: int) -> None:
        """A member of these groups has come to a node outside our pool, or left one."""
        self._cache.count_elsewhere(groups, change)

    def limit_slices(self, seconds: float, clock: Callable[[], float]) -> None:
        """From now on, work that takes longer is sliced, or handed out as a `SolveRequest`."""
        time_slice = self._cache.cluster.time_slice
        time_slice.seconds, time_slice.clock = seconds, clock
        for call in self.plugins.relate:
            call.between_batches = time_slice.check

    def note_cost(self, decision: Decision, seconds: float, now: float) -> None:
        """What a step has cost. That sets the pace of retries, and the turns of namespaces."""
        outcome = decision.outcome
        if isinstance(outcome, Waiting) and outcome.needed:
            self.note_futile_cycle(seconds)
        placed = len(outcome.placements) if isinstance(outcome, Plan) else 0
        self._queue.charge(decision.key, seconds, placed, now)

    def note_futile_cycle(self, seconds: float) -> None:
        self._queue.retries.note_cost(seconds)

    def wake_all(self) -> None:
        """Give every waiting group a cycle now, whatever its backoff."""
        self._queue.wake_all()

    def let_messages_go_stale(self) -> None:
        """Run no cycle only to update why a group waits, because nobody reads that."""
        self._queue.refresh_limit = 0

    def tell_plugin(self, call: HookCall, topic: Topic, *args: Any) -> None:
        """Hand a plugin a watched object or polled data, between cycles."""
        if any(each.plugin == call.plugin for each in self.plugins.claim_devices):
            self._sharing.devices_changed(*args[:2])
        try:
            unchanged = call(*args) is False
            if not self.plugins.quarantine.end(call.plugin, topic) and unchanged:
                return
        except PluginError as error:
            _log.exception("A plugin failed", error=str(error), about=str(topic.key))
            self.plugins.quarantine.begin(call.plugin, topic, call.hook, error.__cause__)
        if call.plugin in self.plugins.cached:
            self._events.publish(RulesChanged())
        self._order_is_stale |= any(x.plugin == call.plugin for x in self.plugins.queue_key)
        self._cache.provided.stale = True
        self._cache.cluster.touch()
        self._events.publish(ClusterChanged())

    # What comes out

    def step(self, now: float) -> Decision | None:
        """Make the next decision, if any is due. A plan is assumed at once."""
        self.advance(now)
        self._cache.reservations.lapse(now)
        if pods := self._interrupted.due(now):
            self._outcomes.count_as_leaving(pods, now)
            return Decision(self._cache.groups.key_of(pods[0]), Eviction(pods))
        self._follow_changes(now)
        if release := self._recovery.next_release(now, self._queue.is_acting):
            if release.destinations:
                self._replacements.follow_lost(release.group.key, (), now)
                self._replacements.reserve(release.destinations, now)
            with self._tracer.span("cycle", group=str(release.group.key)) as span:
                span.set(outcome=label(release))
                return Decision(release.group.key, release, span.ref)
        # Looking for a release may have ended the urgency of a half-started gang.
        self._follow_changes(now)
        if (entry := self._next_entry(now)) is None:
            return None
        with self._tracer.span("cycle", group=str(entry.key)) as span:
            outcome = self._outcomes.record(entry, self._runner.run(entry, now), now)
            span.set(outcome=label(outcome))
            if isinstance(outcome, Waiting) and self._tracer.enabled:
                span.set(message=message_for(outcome))
            return Decision(entry.key, outcome, span.ref)

    def next_due(self) -> float:
        """When `step` will have something to decide, if nothing happens before."""
        timers = (self._queue.next_due(), self._recovery.next_due(), self._sharing.next_due())
        return min(*timers, self._interrupted.next_due, self._cache.reservations.next_lapse)

    def take_outdated(self) -> Collection[GroupKey]:
        """The trees whose status may have changed since the last call."""
        outdated, self._outdated = self._outdated, {}
        return outdated

    def writes_for(self, plan: Plan, now: float) -> dict[str, list[Write]]:
        """What must be written before the plan is bound, by pod key. Raises `PluginError`."""
        return writes_for(plan, self.plugins, self._cache.cluster, now)

    def awaited(self, plan: Plan) -> str | Refusal | None:
        """What is not ready after those writes, or never will be. Raises `PluginError`."""
        return awaited(plan, self.plugins, self._cache.cluster)

    def leftovers(self) -> list[list[Write]]:
        """The writes with which plugins give back what no attempt needs. Raises `PluginError`."""
        return leftovers(self.plugins, self._cache.cluster, self._is_parked)

    # How carrying out a decision went

    def answer(self, key: GroupKey, answer: Answer) -> None:
        self._outcomes.answered(key, answer)

    def recheck(self, plan: Plan, absent: Collection[Pod] = ()) -> str:
        """Why the plan no longer holds, or the empty string."""
        return self.rechecks.plan(plan, absent)

    def note_refusal(self, plan: Plan, pod: Pod, node: str, now: float) -> None:
        """The API server will not bind a member to a node, or with no node, evict a victim."""
        refusals, root = self._cache.refusals, plan.group.key
        news = (
            refusals.note_bind(root, pod, node, now) if node else refusals.note_eviction(pod, now)
        )
        entry = self._queue.entries[root]
        entry.refused, entry.learned = True, entry.learned or news

    def note_deleted(self, pod: Pod, now: float) -> None:
        """A bind did not find this member, so the next plan prefers the others."""
        self._cache.refusals.note_deleted(pod, now)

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
        self._outcomes.attempt_ended(plan, unbound, failure, now, attempt)

    def settle_eviction(
        self, eviction: Eviction, spared: Collection[Pod], failure: str, now: float
    ) -> None:
        """The victims have been deleted, apart from those in `spared`."""
        self._outcomes.eviction_ended(eviction, spared, failure, now)

    def settle_release(
        self, release: Release, deleted: int, now: float, begun: bool = True
    ) -> None:
        """It has not `begun` if it has left no pod deleted or marked."""
        self._recovery.released(release, deleted, begun, now)
        if not begun:
            self._replacements.cancel(pod for pod, _ in release.destinations)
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
        if (entry := self._queue.entries.get(event.root)) and entry.off_loop:
            entry.off_loop.group_changed = True

    def _follow_changes(self, now: float) -> None:
        """Bring recovery, the scheduling queue and reservations up to date with changed groups."""
        for call in self.plugins.order_changed:
            self._order_is_stale |= self._asks_for_order(call)
        if self._order_is_stale:
            self._reorder()
        if self._quotas_changed:
            incomplete = (x for x in self.view.incomplete() if x.namespace in self._quotas_changed)
            self._changed |= dict.fromkeys(incomplete)
            self._quotas_changed = set()
        if not self._changed:
            return
        cache, queue = self._cache, self._queue
        keys, self._changed = self._changed, {}
        for key in keys:
            if key in queue.entries and queue.entries[key].proposal:
                # It looks half-started until all of its plan is assumed, and is read anew then.
                continue
            if not (key.lone or queue.busy(key)):
                self._recovery.review(key, now)
            queued = queued_group_for(key, cache, self.plugins, self._sharing)
            self._context.minimums.set(key, queued)
            if queued:
                queue.touch(self._recovery.about(queued, now), now)
                if queue.entries[key].binding:
                    self._searches.begin(queued, now)
                cache.reservations.group_changed(queued, cache.groups.members_under(key))
            else:
                queue.remove(key)
                cache.reservations.end_hold(key)
                if key not in queue.entries:
                    self._outcomes.end_search(key)
            if not (key.lone or queue.busy(key)):
                self._replacements.follow_lost(key, self._recovery.lost(key), now)
                self._replacements.follow_first_pod(key, now)

    @staticmethod
    def _asks_for_order(call: HookCall) -> bool:
        try:
            return bool(call())
        except PluginError as error:
            _log.exception("A plugin failed", error=str(error))
            return False

    def _reorder(self) -> None:
        self._order_is_stale = False
        for key, entry in list(self._queue.entries.items()):
            queued = queued_group_for(key, self._cache, self.plugins, self._sharing)
            if queued and queued.order != entry.queued.order:
                self._queue.reorder(replace(entry.queued, order=queued.order))
                if key in self._cache.reservations.holds:
                    self._changed[key] = None
        # Whom a hold binds depends on the order.
        self._events.publish(RoomFreed())

    def _next_entry(self, now: float) -> Entry | None:
        while entry := self._queue.pop(now):
            # What comes back from off the loop has taken no room yet, so it gives way too.
            if (entry.searching or entry.proposal) and not entry.off_loop:
                break
            since = min(entry.deferred_since, now)
            passed = self._queue.passed_by(entry)
            until = self._searches.defers_until(entry.queued, since, now, passed is not None)
            if until is None:
                break
            self._queue.defer(entry, until, now, passed)
        return entry


def label(outcome: Outcome) -> str:
    """One word for an outcome, in traces and metrics."""
    if isinstance(outcome, Waiting):
        return outcome.reason.value
    if isinstance(outcome, Plan):
        return Reason.SCHEDULED.value
    if isinstance(outcome, Release):
        return "Releasing"
    return "Preempting" if isinstance(outcome, Eviction) else "Searching"
