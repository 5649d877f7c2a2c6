"""The engine's front: objects and time go in, and decisions come out."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from gangline.config import Config
from gangline.engine.calls import Call, PluginError
from gangline.engine.cycle import run_cycle
from gangline.engine.fit import Evaluator
from gangline.engine.outcomes import Plan, Reason, Waiting, Wanted
from gangline.engine.plugins import Plugins
from gangline.engine.priority import claimant_priority
from gangline.engine.queue import Entry, Queue
from gangline.engine.recheck import objection_to
from gangline.engine.roster import assemble
from gangline.engine.search.problem import Problem
from gangline.engine.search.solver import Answer
from gangline.engine.store import Store
from gangline.model.groups import Group, GroupKey
from gangline.model.kinds import POD_GROUP
from gangline.model.pods import Pod, Shape
from gangline.plugin import Plugin, Queued
from gangline.state.trial import Trial
from gangline.telemetry.logs import get_logger
from gangline.telemetry.tracing import NO_TRACING, SpanRef, Tracer

_log = get_logger(__name__)


@dataclass(slots=True)
class Decision:
    key: GroupKey
    outcome: Plan | Waiting | Problem | None
    """A plan must be followed by `settle`, and a problem by `answer`. None needs nothing."""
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
        self.queue = Queue(config.queue, self._has_room)
        self.store = Store(self.plugins, self.queue.room_changed, self.queue.pods_arrived)
        self.evaluator = Evaluator(self.plugins, self.store.cluster)
        self._names = names
        self._tracer = tracer
        self._slots: dict[Shape, int] = {}
        self._slots_version = -1

    def owns(self, pod: Pod) -> bool:
        return self._names is None or pod.scheduler in self._names

    def tell_plugin(self, call: Call, *args: Any) -> None:
        """Hand a plugin a watched object or polled data, between cycles."""
        try:
            if call(*args) is False:
                return
        except PluginError as error:
            _log.exception("A plugin failed", error=str(error))
        self.evaluator.forget()
        self.store.cluster.touch()
        self.store.changed_outside()

    def step(self, now: float) -> Decision | None:
        """Run one cycle, if any group is due for one. A plan is assumed at once."""
        while self.store.to_requeue:
            keys, self.store.to_requeue = self.store.to_requeue, {}
            for key in keys:
                self._requeue(key, now)
        entry = self.queue.pop(now)
        if entry is None:
            return None
        with self._tracer.span("cycle", group=str(entry.key)) as span:
            decision = Decision(entry.key, self._decide(entry), span.ref)
            outcome, search = decision.outcome, entry.search
            if isinstance(outcome, Plan):
                entry.waiting = None
                span.set(outcome="placed", pods=len(outcome.placements))
                _log.debug("Placed", group=str(entry.key), pods=len(outcome.placements))
            elif isinstance(outcome, Waiting):
                span.set(outcome=outcome.reason.value, message=outcome.message)
                self._wait(entry, outcome, now)
            elif search and search.problem:
                span.set(outcome="searching")
                decision.outcome = search.problem
            else:
                self.queue.requeue(entry, last=True)
        return decision

    def answer(self, key: GroupKey, answer: Answer) -> None:
        entry = self.queue.entries[key]
        assert entry.search
        entry.search = replace(entry.search, problem=None, answer=answer)
        self._release(entry)

    def recheck(self, plan: Plan) -> str:
        """Why the plan no longer holds, or the empty string."""
        if plan.epoch == self.store.epoch:
            return ""
        plan.epoch = self.store.epoch
        try:
            return objection_to(plan, self.store, self.evaluator)
        except PluginError as error:
            return str(error)

    def announce(self, plan: Plan, waiting: Waiting | None) -> None:
        """Say what an attempt is waiting for, or that it no longer is."""
        self.queue.entries[plan.group.key].waiting = waiting
        self.store.to_report[plan.group.key] = None

    def settle(self, plan: Plan, unbound: Collection[Pod], failure: str, now: float) -> None:
        """The attempt is over, and no bind of the pods in `unbound` can land any more."""
        entry = self.queue.entries[plan.group.key]
        for pod in unbound:
            self.store.forget(pod)
        if failure:
            self.queue.retry(entry, Waiting(Reason.ERROR, failure), now)
            self.store.to_requeue[entry.key] = self.store.to_report[entry.key] = None
        else:
            entry.waiting, entry.failures = None, 0
            self._release(entry)

    def _release(self, entry: Entry) -> None:
        self.queue.requeue(entry)
        self.store.to_requeue[entry.key] = None

    def _decide(self, entry: Entry) -> Plan | Waiting | None:
        search, entry.search = entry.search, None
        roster = assemble(entry.key, self.store.groups, self.store.cluster)
        if isinstance(roster, Waiting):
            return roster
        self.plugins.fault = None
        try:
            with Trial(self.store.cluster, self.plugins.unreserve) as trial:
                outcome, search = run_cycle(
                    roster, search, self.evaluator, trial, self.config.search, self._tracer
                )
                if self.plugins.fault:
                    raise self.plugins.fault
                if isinstance(outcome, Plan):
                    trial.commit()
                    self.store.assume(outcome)
        except Exception as error:
            # Whatever one group sets off, in a plugin or in the engine, fails that group alone.
            message = str(error) if isinstance(error, PluginError) else f"internal error: {error!r}"
            _log.exception("A cycle failed", group=str(entry.key), error=message)
            return Waiting(Reason.ERROR, message, Wanted((), 0))
        entry.search = search
        return outcome

    def _wait(self, entry: Entry, waiting: Waiting, now: float) -> None:
        if entry.waiting is None or entry.waiting.reason != waiting.reason:
            log = _log.debug if waiting.reason.startswith("Waiting") else _log.info
            log("Waiting", group=str(entry.key), reason=waiting.reason.value, why=waiting.message)
        self.store.to_report[entry.key] = None
        self.queue.park(entry, waiting, now)

    def _requeue(self, key: GroupKey, now: float) -> None:
        store, groups = self.store, self.store.groups
        members = [
            pod
            for each, _ in (groups.tree(key) if groups.lineage(key).root == key else ())
            for pod in groups.members(each)
            if pod.phase == "Active" and not pod.terminating
        ]
        waiting = [pod for pod in members if not pod.node and pod.key not in store.assumed]
        group = groups.get(key)
        # A gated pod alone has nothing to be told. Its group has.
        if not any(self.owns(pod) and (pod.groups or not pod.gated) for pod in waiting):
            self.queue.remove(key)
            return
        queued = Queued(
            group or Group(key=key, kind=POD_GROUP, uid="", created=float("inf")),
            claimant_priority(group, members, store.priority_classes),
            min([pod.created for pod in waiting]),
            min([store.arrivals[pod.key] for pod in waiting]),
        )
        self.queue.touch(key, self._order(queued), now)

    def _order(self, queued: Queued) -> tuple[float, ...]:
        for call in self.plugins.queue_key:
            try:
                if (order := call.one(tuple, queued)) is not None:
                    if not all(isinstance(part, int | float) for part in order):
                        raise call.error("returned a key that is not all numbers")
                    return order
            except PluginError as error:
                _log.exception("A plugin failed", group=str(queued.group.key), error=str(error))
        return (-queued.priority, queued.arrival)

    def _has_room(self, wanted: Wanted) -> bool:
        if self._slots_version != self.store.cluster.version:
            self._slots, self._slots_version = {}, self.store.cluster.version
        room = 0
        for shape, count in wanted.shapes:
            if shape not in self._slots:
                try:
                    self._slots[shape] = int(self.evaluator.shape_fit(shape).slots.sum())
                except PluginError:
                    # The cycle will meet the same error, and report it.
                    return True
            room += min(count, self._slots[shape])
        return room >= wanted.members
