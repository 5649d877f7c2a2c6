"""Carries out plans: prepare, check again, and bind. Binds overlap with later cycles."""

import time
from dataclasses import dataclass, field
from uuid import uuid4

import anyio
import msgspec
from anyio.abc import TaskGroup

from gangline.dialects.wire import timestamp
from gangline.engine.outcomes import Eviction, Plan
from gangline.engine.preparation import needs_preparing
from gangline.engine.scheduler import Scheduler
from gangline.kube.client import Client
from gangline.live.binder import Bind, Binder
from gangline.live.events import Events
from gangline.live.evictor import Evictor
from gangline.live.metrics import Metrics
from gangline.live.preparer import Preparation
from gangline.live.signal import Signal
from gangline.telemetry.logs import get_logger
from gangline.telemetry.tracing import SpanRef, Tracer

_log = get_logger(__name__)


@dataclass(slots=True)
class _Attempt:
    plan: Plan
    id: str = field(default_factory=lambda: str(uuid4()))
    bound: set[str] = field(default_factory=set)
    lost: int = 0
    failure: str = ""

    @property
    def hopeless(self) -> bool:
        return len(self.plan.placements) - self.lost < self.plan.required

    def annotation(self) -> str:
        record = {
            "id": self.id,
            "started": timestamp(time.time()),
            "groupUid": self.plan.group.uid,
            "required": self.plan.required,
        }
        return msgspec.json.encode(record).decode()


class Applier:
    def __init__(
        self,
        client: Client,
        scheduler: Scheduler,
        events: Events,
        changed: Signal,
        tracer: Tracer,
        metrics: Metrics,
    ) -> None:
        self.unsent = 0
        """Binds that are ready to go and wait for a slot."""
        self.attempts = 0
        self._client = client
        self._scheduler = scheduler
        self._events = events
        self._changed = changed
        self._tracer = tracer
        self._metrics = metrics
        self._concurrency = scheduler.config.binding.concurrency
        self._slots = anyio.Semaphore(self._concurrency, fast_acquire=True)
        # One gang's binds go out together, so that it is half-started for the shortest time.
        self._turn = anyio.Lock(fast_acquire=True)
        self._binder = Binder(client, self._slots)
        self._preparing: set[anyio.CancelScope] = set()
        self._stopping = False

    @property
    def saturated(self) -> bool:
        """Plans made now would only grow stale in the queue."""
        return self.unsent >= 2 * self._concurrency

    def submit(self, tasks: TaskGroup, plan: Plan, trace: SpanRef | None) -> None:
        preparation = None
        if needs_preparing(plan, self._scheduler.plugins):
            preparation = Preparation(plan, self._scheduler, self._client, self._slots)
        else:
            self.unsent += len(plan.placements)
        self.attempts += 1
        tasks.start_soon(self._run, _Attempt(plan), preparation, trace)

    def evict(self, tasks: TaskGroup, eviction: Eviction, trace: SpanRef | None) -> None:
        self.attempts += 1
        tasks.start_soon(self._evict, eviction, trace)

    async def finish(self) -> None:
        """Give up the attempts that have bound nothing, and wait for the rest."""
        self._stopping = True
        for scope in self._preparing:
            scope.cancel()
        while self.attempts:
            await self._changed.wait()

    async def _run(
        self, attempt: _Attempt, preparation: Preparation | None, trace: SpanRef | None
    ) -> None:
        plan = attempt.plan
        with self._tracer.span("apply", parent=trace, attempt=attempt.id) as span:
            if preparation:
                await self._prepare(attempt, preparation)
                self.unsent += len(plan.placements)
            await self._bind_all(attempt)
            unbound = [pod for pod, _ in plan.placements if pod.key not in attempt.bound]
            if preparation and unbound:
                await preparation.undo({pod.key for pod in unbound})
            span.set(bound=len(attempt.bound), failure=attempt.failure)
            fields = {
                "group": str(plan.group.key),
                "attempt": attempt.id,
                "bound": len(attempt.bound),
            }
            if attempt.failure:
                _log.warning("An attempt failed", **fields, error=attempt.failure)
            else:
                _log.info("Bound", **fields)
        self._scheduler.settle(plan, unbound, attempt.failure, time.time())
        self.attempts -= 1
        self._changed.notify()

    async def _evict(self, eviction: Eviction, trace: SpanRef | None) -> None:
        evictor = Evictor(eviction, self._scheduler, self._client, self._events, self._slots)
        with self._tracer.span("evict", parent=trace) as span:
            failure = await evictor.run()
            evicted = len(eviction.victims) - len(evictor.spared)
            span.set(evicted=evicted, failure=failure)
            fields = {
                "group": str(eviction.plan.group.key) if eviction.plan else "",
                "pods": evicted,
            }
            if failure:
                _log.warning("An eviction failed", **fields, error=failure)
            else:
                _log.info("Evicted", **fields)
        self._metrics.evicted(evicted)
        self._scheduler.settle_eviction(eviction, evictor.spared.values(), failure, time.time())
        self.attempts -= 1
        self._changed.notify()

    async def _prepare(self, attempt: _Attempt, preparation: Preparation) -> None:
        with self._tracer.span("prepare"), anyio.CancelScope() as scope:
            self._preparing.add(scope)
            if not self._stopping:
                attempt.failure = await preparation.run(self._changed)
        self._preparing.remove(scope)

    async def _bind_all(self, attempt: _Attempt) -> None:
        placements, annotation = attempt.plan.placements, ""
        async with anyio.create_task_group() as binds, self._turn:
            for sent, (pod, node) in enumerate(placements):
                await self._slots.acquire()
                if not sent:
                    annotation = attempt.annotation()
                    attempt.failure = attempt.failure or self._last_check(attempt.plan)
                if attempt.hopeless or (attempt.failure and not sent):
                    self._slots.release()
                    self.unsent -= len(placements) - sent
                    return
                self.unsent -= 1
                if self.unsent == self._concurrency:
                    self._changed.notify()
                # Our own status writes may have moved the pod's version on since the plan.
                latest = self._scheduler.store.pods.get(pod.key, pod)
                pod = latest if latest.needs_the_same_as(pod) else pod
                binds.start_soon(self._bind, attempt, Bind(pod, node, attempt.id, annotation))

    def _last_check(self, plan: Plan) -> str:
        return "the scheduler is stopping" if self._stopping else self._scheduler.recheck(plan)

    async def _bind(self, attempt: _Attempt, bind: Bind) -> None:
        pod, started = bind.pod, time.monotonic()
        with self._tracer.span("bind", pod=pod.key, node=bind.node) as span:
            try:
                error = await self._binder.send(bind)
            finally:
                self._slots.release()
            failure = await self._binder.recover(bind, error) if error else ""
            span.set(failure=failure)
        self._metrics.bind_ended(not failure, time.monotonic() - started)
        if failure:
            attempt.lost += 1
            attempt.failure = attempt.failure or f"cannot bind pod {pod.name}: {failure}"
        else:
            attempt.bound.add(pod.key)
            self._events.record(pod, "Scheduled", f"Successfully assigned {pod.key} to {bind.node}")
