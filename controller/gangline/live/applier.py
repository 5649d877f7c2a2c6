"""Carries out plans: prepare, check again, and bind. Binds overlap with later cycles."""

import math
import time
from dataclasses import dataclass, field
from uuid import uuid4

import anyio
from anyio.abc import TaskGroup

from gangline.dialects.attempts import write_attempt
from gangline.engine.outcomes import Eviction, Placement, Plan, Release
from gangline.engine.preparation import needs_preparing
from gangline.engine.scheduler import Scheduler
from gangline.kube.client import Client
from gangline.kube.errors import KubeError
from gangline.live.binder import Bind, Binder
from gangline.live.events import Events
from gangline.live.evictor import Evictor
from gangline.live.metrics import Metrics
from gangline.live.pod_writes import PodWrites
from gangline.live.preparer import Preparation
from gangline.live.releaser import Releaser
from gangline.live.signal import Signal
from gangline.model.attempts import Attempt
from gangline.telemetry.logs import get_logger
from gangline.telemetry.tracing import SpanRef, Tracer

_log = get_logger(__name__)


# How many of the plan's other pods each Binding names.
_PEERS = 3


@dataclass(slots=True)
class _Progress:
    plan: Plan
    attempt: Attempt
    bound: set[str] = field(default_factory=set)
    lost: int = 0
    failure: str = ""

    @property
    def hopeless(self) -> bool:
        return len(self.plan.placements) - self.lost < self.plan.required

    def annotation(self, position: int) -> str:
        ring = self.plan.placements
        steps = range(1, min(_PEERS + 1, len(ring)))
        peers = tuple([ring[(position + step) % len(ring)].pod.uid for step in steps])
        return write_attempt(self.attempt._replace(peers=peers))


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
        # Half the slots stay free for binds.
        self.writes = PodWrites(client, self._slots, self._concurrency // 2)
        self._preparing: set[anyio.CancelScope] = set()
        self._preparations: set[Preparation] = set()
        self._stopping = False

    @property
    def saturated(self) -> bool:
        """Plans made now would only grow stale in the queue."""
        writers = sum(each.writers for each in self._preparations)
        return self.unsent >= 2 * self._concurrency or writers >= self._concurrency

    @property
    def binding(self) -> bool:
        """Whether binds, or the writes that they wait for, want the API server."""
        return self.unsent > 0 or any(each.writers for each in self._preparations)

    def submit(self, tasks: TaskGroup, plan: Plan, trace: SpanRef | None) -> None:
        preparation = None
        if needs_preparing(plan, self._scheduler.plugins):
            preparation = Preparation(plan, self._scheduler, self._client, self._slots)
            self._preparations.add(preparation)
        else:
            self.unsent += len(plan.placements)
        self.attempts += 1
        attempt = plan.repairs or Attempt(str(uuid4()), 0, plan.group.uid, plan.required)
        tasks.start_soon(self._run, _Progress(plan, attempt), preparation, trace)

    def evict(self, tasks: TaskGroup, eviction: Eviction, trace: SpanRef | None) -> None:
        self.attempts += 1
        tasks.start_soon(self._evict, eviction, trace)

    def release(self, tasks: TaskGroup, release: Release, trace: SpanRef | None) -> None:
        self.attempts += 1
        tasks.start_soon(self._release, release, trace)

    async def finish(self) -> None:
        """Give up the attempts that have bound nothing, and wait for the rest."""
        self._stopping = True
        for scope in self._preparing:
            scope.cancel()
        while self.attempts:
            await self._changed.wait()

    async def _run(
        self, progress: _Progress, preparation: Preparation | None, trace: SpanRef | None
    ) -> None:
        plan = progress.plan
        with self._tracer.span("apply", parent=trace, attempt=progress.attempt.id) as span:
            if plan.dry_run_first:
                await self._dry_run(progress)
            if preparation:
                await self._prepare(progress, preparation)
                self._preparations.remove(preparation)
                self.unsent += len(plan.placements)
            await self._bind_all(progress)
            unbound = [pod for pod, _ in plan.placements if pod.key not in progress.bound]
            if preparation and unbound:
                await preparation.undo({pod.key for pod in unbound})
            span.set(bound=len(progress.bound), failure=progress.failure)
            fields = {
                "group": str(plan.group.key),
                "attempt": progress.attempt.id,
                "bound": len(progress.bound),
            }
            if progress.failure:
                _log.warning("An attempt failed", **fields, error=progress.failure)
            else:
                _log.info("Bound", **fields)
        self._scheduler.recovery.attempt_ended(plan, progress.attempt, progress.bound, time.time())
        waited = time.time() - min([pod.created for pod, _ in plan.placements], default=math.inf)
        self._metrics.attempt_ended(not progress.failure, waited)
        self._scheduler.settle(plan, unbound, progress.failure, time.time())
        self.attempts -= 1
        self._changed.notify()

    async def _dry_run(self, progress: _Progress) -> None:
        async def try_bind(placement: Placement) -> None:
            try:
                await self.writes.try_bind(*placement)
            except KubeError as error:
                progress.failure = f"pod {placement.pod.name} failed a dry run of its bind: {error}"

        await self.writes.for_each(progress.plan.placements, try_bind, lambda: not progress.failure)

    async def _release(self, release: Release, trace: SpanRef | None) -> None:
        releaser = Releaser(release, self._scheduler.store, self.writes, self._events)
        with self._tracer.span("release", parent=trace) as span:
            failure = await releaser.run()
            span.set(deleted=releaser.deleted, failure=failure)
            fields = {
                "group": str(release.group.key),
                "reason": release.reason,
                "pods": releaser.deleted,
            }
            _log.warning(
                "A release is not finished" if failure else "Released", **fields, error=failure
            )
        self._metrics.released(release.reason, releaser.deleted)
        self._scheduler.settle_release(release, releaser.deleted, time.time())
        self.attempts -= 1
        self._changed.notify()

    async def _evict(self, eviction: Eviction, trace: SpanRef | None) -> None:
        evictor = Evictor(eviction, self._scheduler, self.writes, self._events)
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

    async def _prepare(self, progress: _Progress, preparation: Preparation) -> None:
        with self._tracer.span("prepare"), anyio.CancelScope() as scope:
            self._preparing.add(scope)
            if not (self._stopping or progress.failure):
                progress.failure = await preparation.run(self._changed)
        self._preparing.remove(scope)

    async def _bind_all(self, progress: _Progress) -> None:
        placements = progress.plan.placements
        async with anyio.create_task_group() as binds, self._turn:
            for sent, (pod, node) in enumerate(placements):
                await self._slots.acquire()
                if not sent:
                    if not progress.plan.repairs:
                        progress.attempt = progress.attempt._replace(started=time.time())
                    progress.failure = progress.failure or self._last_check(progress.plan)
                if progress.hopeless or (progress.failure and not sent):
                    self._slots.release()
                    self.unsent -= len(placements) - sent
                    return
                self.unsent -= 1
                if self.unsent == self._concurrency:
                    self._changed.notify()
                # Our own status writes may have moved the pod's version on since the plan.
                latest = self._scheduler.store.pods.get(pod.key, pod)
                pod = latest if latest.can_be_bound_as(pod) else pod
                binds.start_soon(
                    self._bind,
                    progress,
                    Bind(pod, node, progress.attempt.id, progress.annotation(sent)),
                )

    def _last_check(self, plan: Plan) -> str:
        return "the scheduler is stopping" if self._stopping else self._scheduler.recheck(plan)

    async def _bind(self, progress: _Progress, bind: Bind) -> None:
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
            progress.lost += 1
            progress.failure = progress.failure or f"cannot bind pod {pod.name}: {failure}"
        else:
            progress.bound.add(pod.key)
            self._events.record(pod, "Scheduled", f"Successfully assigned {pod.key} to {bind.node}")
