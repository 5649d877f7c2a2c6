"""The engine's front: objects and time go in, and decisions come out."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from gangline.config import Config
from gangline.engine.cache.cache import Cache
from gangline.engine.cache.membership import assemble
from gangline.engine.cycle.run import Context, Result, run_cycle
from gangline.engine.cycle.state import GroupState
from gangline.engine.decisions import (
    Eviction,
    Outcome,
    Plan,
    Reason,
    Release,
    RoomNeeded,
    SolveRequest,
    Waiting,
)
from gangline.engine.framework.calls import HookCall, PluginError
from gangline.engine.framework.quarantine import Topic
from gangline.engine.framework.registry import Plugins
from gangline.engine.placement.evaluator import Evaluator
from gangline.engine.placement.search.solver import Answer
from gangline.engine.placement.validate import objection_to
from gangline.engine.preemption.interrupted import Interruptions
from gangline.engine.preemption.running import RunningPods
from gangline.engine.promises import Promises
from gangline.engine.recovery.tracker import Recovery
from gangline.engine.scheduling_queue.deference import Deference
from gangline.engine.scheduling_queue.enqueue import queued_group_for
from gangline.engine.scheduling_queue.hints import RoomHints
from gangline.engine.scheduling_queue.queue import Entry, SchedulingQueue
from gangline.model.groups import GroupKey
from gangline.model.pods import Pod
from gangline.plugin import Plugin
from gangline.state.trial import Trial
from gangline.telemetry.logs import get_logger
from gangline.telemetry.tracing import NO_TRACING, SpanRef, Tracer

# A victim counts as leaving for this long before the watch shows that it is.
_EVICTING_SECONDS = 60
_FINISH_RETRY_SECONDS = 10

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
        self.plugins = Plugins(config, tracer, extra_plugins)
        self.cache = Cache(config, self.plugins, self.owns)
        self.evaluator = Evaluator(self.plugins, self.cache.cluster)
        running = RunningPods(self.cache, self.evaluator, self._schedules_as_itself)
        hints = RoomHints(self.cache, self.evaluator, running)
        self.queue = SchedulingQueue(config.queue, hints, self.cache.signals)
        self._promises = Promises(self.cache, self.queue)
        self._context = Context(self.cache, self.evaluator, running, config, tracer)
        self.recovery = Recovery(self.cache, config.binding, self.owns)
        self._deference = Deference(config.search.patience_seconds)
        self._names = names
        self._interruptions = Interruptions(self.cache)
        self._finish_at = math.inf

    def owns(self, pod: Pod) -> bool:
        return self._names is None or pod.scheduler in self._names

    def serves(self, scheduler_name: str) -> bool:
        return self._names is None or scheduler_name in self._names

    def _schedules_as_itself(self, pod: Pod) -> bool:
        return pod.scheduler in (self._names or self.config.scheduler_names)

    def next_due(self) -> float:
        return min(self.queue.next_due(), self.recovery.next_due(), self._finish_at)

    def tell_plugin(self, call: HookCall, topic: Topic, *args: Any) -> None:
        """Hand a plugin a watched object or polled data, between cycles."""
        try:
            unchanged = call(*args) is False
            if not self.plugins.quarantine.end(call.plugin, topic) and unchanged:
                return
        except PluginError as error:
            _log.exception("A plugin failed", error=str(error), about=str(topic.key))
            self.plugins.quarantine.begin(call.plugin, topic, call.hook, error.__cause__)
        self.evaluator.plugin_changed(call.plugin)
        self.cache.cluster.touch()
        self.cache.changed_outside()

    def step(self, now: float) -> Decision | None:
        """Run one cycle, if any group is due for one. A plan is assumed at once."""
        if decision := self._finish_evictions(now):
            return decision
        self._follow_changes(now)
        if release := self.recovery.next_release(now, self.queue.busy):
            with self._context.tracer.span("cycle", group=str(release.group.key)) as span:
                span.set(outcome=label(release))
                return Decision(release.group.key, release, span.ref)
        self._follow_changes(now)
        while (
            (entry := self.queue.pop(now))
            and not entry.cycles.underway
            and (until := self._deference.until(entry.queued, now))
        ):
            self.queue.defer(entry, until)
        if entry is None:
            return None
        with self._context.tracer.span("cycle", group=str(entry.key)) as span:
            outcome = self._record(entry, self._decide(entry, now), now)
            span.set(outcome=label(outcome))
            if isinstance(outcome, Waiting):
                span.set(message=outcome.message)
            return Decision(entry.key, outcome, span.ref)

    def answer(self, key: GroupKey, answer: Answer) -> None:
        entry = self.queue.entries[key]
        entry.cycles.answer = answer
        self._resume(entry)

    def recheck(self, plan: Plan, absent: Collection[Pod] = ()) -> str:
        """Why the plan no longer holds, or the empty string."""
        if self.recovery.overdue(plan.group.key):
            return "the gang has run out of time to start"
        # The epoch does not follow what could spoil a plan that is not assumed.
        if plan.epoch == self.cache.epoch and not absent:
            return ""
        plan.epoch = self.cache.epoch
        try:
            return objection_to(plan, list(absent), self.cache, self.evaluator)
        except PluginError as error:
            return str(error)

    def announce(self, plan: Plan, waiting: Waiting | None) -> None:
        """Say what an attempt is waiting for, or that it no longer is."""
        self.queue.entries[plan.group.key].waiting = waiting
        self.cache.to_report[plan.group.key] = None

    def settle(self, plan: Plan, unbound: Collection[Pod], failure: str, now: float) -> None:
        """The attempt is over, and no bind of the pods in `unbound` can land any more."""
        entry = self.queue.entries[plan.group.key]
        for pod in unbound:
            self.cache.forget(pod)
        if failure:
            self._fail(entry, failure, now)
        else:
            self.queue.hand_back(entry)
            self.cache.to_requeue[entry.key] = None

    def settle_eviction(
        self, eviction: Eviction, spared: Collection[Pod], failure: str, now: float
    ) -> None:
        """The victims have been deleted, apart from those in `spared`."""
        for pod in spared:
            self.cache.set_evicting(pod, None)
            self._finish_at = min(self._finish_at, now + _FINISH_RETRY_SECONDS)
        if eviction.plan is None:
            return
        entry = self.queue.entries[eviction.plan.group.key]
        if not failure:
            entry.failures = 0
            self._resume(entry)
            return
        if len(spared) == len(eviction.victims):
            self._promises.withdraw_nominations(entry.key)
        self._fail(entry, failure, now)

    def settle_release(self, release: Release, deleted: int, now: float) -> None:
        self.recovery.released(release, deleted, now)
        self.cache.to_requeue[release.group.key] = self.cache.to_report[release.group.key] = None

    def _follow_changes(self, now: float) -> None:
        if not self.cache.to_requeue:
            return
        keys, self.cache.to_requeue = self.cache.to_requeue, {}
        for key in keys:
            if not (key.lone or self.queue.busy(key)):
                self.recovery.review(key, now)
            if queued := queued_group_for(key, self.cache, self.plugins, self.owns):
                urgent = self.recovery.urgent(key, now)
                self.queue.touch(replace(queued, urgent=True) if urgent else queued, now)
                self._promises.rank_nominations(queued)
            else:
                self.queue.remove(key)
                self._promises.set_hold(key, None)
                if key not in self.queue.entries:
                    self._end_search(key, now)

    def _fail(self, entry: Entry, failure: str, now: float) -> None:
        self.queue.retry(entry, Waiting(Reason.ERROR, failure), now)
        self.cache.to_requeue[entry.key] = self.cache.to_report[entry.key] = None

    def _resume(self, entry: Entry) -> None:
        self.queue.requeue(entry)
        self.cache.to_requeue[entry.key] = None

    def _finish_evictions(self, now: float) -> Decision | None:
        cache = self.cache
        if now < self._finish_at and not (cache.marks_changed and self._finish_at == math.inf):
            return None
        cache.marks_changed, self._finish_at = False, math.inf
        if not (pods := [pod for pod in self._interruptions.survivors() if self.owns(pod)]):
            return None
        for pod in pods:
            cache.set_evicting(pod, now + _EVICTING_SECONDS)
        return Decision(cache.groups.key_of(pods[0]), Eviction(pods))

    def _decide(self, entry: Entry, now: float) -> Result:
        cache = self.cache
        membership = self.recovery.objection(entry.key, now) or assemble(entry.key, cache)
        if isinstance(membership, Waiting):
            return Result(membership)
        if problem := cache.priorities.missing_class(each.group for each in membership.walk()):
            return Result(Waiting(Reason.INVALID, problem))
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
            return Result(Waiting(Reason.ERROR, message, RoomNeeded((), 0)))
        return result

    def _record(self, entry: Entry, result: Result, now: float) -> Outcome:
        outcome = result.outcome
        entry.cycles.underway = outcome is None or isinstance(outcome, SolveRequest)
        if outcome is None and not self._context.turns.waits(entry.key):
            self.queue.requeue(entry, last=True)
        if outcome is None or isinstance(outcome, SolveRequest):
            self._deference.begin(entry.queued, now)
            return outcome
        entry.cycles.answer = None
        self._end_search(entry.key, now)
        if not (isinstance(outcome, Waiting) and outcome.nominated):
            self._promises.withdraw_nominations(entry.key)
        granted = self._promises.set_hold(entry.key, result.hold)
        if isinstance(outcome, Plan):
            entry.waiting, entry.cycles = None, GroupState()
            outcome.repairs = self.recovery.repair_of(entry.key)
            outcome.dry_run_first = self.recovery.was_released(entry.key)
        elif isinstance(outcome, Eviction):
            self._begin_eviction(entry, outcome, now)
        else:
            outcome = replace(outcome, wants_hold=True) if result.hold and not granted else outcome
            self._wait(entry, outcome, now)
        self.queue.decided(entry)
        return outcome

    def _begin_eviction(self, entry: Entry, eviction: Eviction, now: float) -> None:
        assert eviction.plan
        self._promises.nominate(eviction.plan, entry.queued)
        for pod in eviction.victims:
            self.cache.set_evicting(pod, now + _EVICTING_SECONDS)
        eviction.absent = entry.cycles.awaited
        entry.waiting = eviction.waiting

    def _end_search(self, key: GroupKey, now: float) -> None:
        if self._deference.end(key, now):
            self.queue.resume_deferred()
        if following := self._context.turns.end(key):
            self._resume(self.queue.entries[following])

    def _wait(self, entry: Entry, waiting: Waiting, now: float) -> None:
        if entry.waiting is None or entry.waiting.reason != waiting.reason:
            log = _log.debug if waiting.reason.startswith("Waiting") else _log.info
            log("Waiting", group=str(entry.key), reason=waiting.reason.value, why=waiting.message)
        if waiting.wanted and (below := waiting.wanted.evicts_below) is not None:
            self.cache.highest_preemptor = max(self.cache.highest_preemptor, below)
        self.cache.to_report[entry.key] = None
        self.queue.park(entry, waiting, now)


def label(outcome: Outcome) -> str:
    """One word for an outcome, in traces and metrics."""
    if isinstance(outcome, Waiting):
        return outcome.reason.value
    if isinstance(outcome, Plan):
        return Reason.SCHEDULED.value
    if isinstance(outcome, Release):
        return "Releasing"
    return "Preempting" if isinstance(outcome, Eviction) else "Searching"
