"""Carries out the engine's decisions, while later cycles run, and reports back."""

import math
import time
from functools import partial
from itertools import count
from secrets import token_hex

import anyio
from anyio.abc import TaskGroup

from gangline.engine.decisions import Eviction, Placement, Plan, Release
from gangline.engine.framework.prebind import needs_preparing
from gangline.engine.scheduler import Scheduler
from gangline.kube.errors import KubeError, is_refusal
from gangline.live.apply.bind_sender import BindSender, Progress
from gangline.live.apply.context import ApplyContext
from gangline.live.apply.evictor import Evictor
from gangline.live.apply.pod_writes import PodWrites
from gangline.live.apply.preparer import Preparation
from gangline.live.apply.releaser import Releaser
from gangline.model.attempts import Attempt
from gangline.model.pods import Pod
from gangline.telemetry.logs import get_logger
from gangline.telemetry.tracing import Span, SpanRef
from gangline.text import counted, some_of

_log = get_logger(__name__)


class Applier:
    def __init__(self, scheduler: Scheduler, context: ApplyContext, tasks: TaskGroup) -> None:
        self.underway = 0
        """The decisions that have not been reported back yet."""
        self._scheduler = scheduler
        self._context = context
        self._tasks = tasks
        self._concurrency = scheduler.config.binding.concurrency
        self._binds = BindSender(scheduler, context, tasks, self._binds_ended)
        # Half the slots stay free for binds.
        self.writes = PodWrites(
            context.client, context.slots, self._concurrency // 2, scheduler.view.unreachable
        )
        self._ids = map(f"{token_hex(8)}-{{}}".format, count(1))
        self._preparing: set[anyio.CancelScope] = set()
        self._preparations: set[Preparation] = set()

    @property
    def saturated(self) -> bool:
        """Whether so many binds wait that new plans would only grow stale behind them."""
        return self._binds.backlog >= 2 * self._concurrency or self._writers >= self._concurrency

    async def wait_for_capacity(self, seconds: float) -> None:
        # It waits until few binds are left, because cycles run faster in a batch.
        busy_preparing = self._writers >= self._concurrency
        await (self._context.changed if busy_preparing else self._binds.running_low).wait(seconds)

    @property
    def _writers(self) -> int:
        return sum([each.writers for each in self._preparations])

    @property
    def binding(self) -> bool:
        """Whether binds, or the writes that they wait for, want the API server."""
        return self._binds.unsent > 0 or self._writers > 0

    def bind(self, plan: Plan, trace: SpanRef | None) -> None:
        scheduler, context = self._scheduler, self._context
        self.underway += 1
        attempt = plan.repairs or Attempt(next(self._ids), 0, plan.group.uid, plan.required)
        span = context.tracer.span("apply", parent=trace, attempt=attempt.id)
        progress = Progress(plan, attempt, span)
        if needs_preparing(plan, scheduler.plugins):
            progress.preparation = Preparation(plan, scheduler, context.client, context.slots)
            self._preparations.add(progress.preparation)
        if progress.preparation or plan.dry_run_first:
            self._tasks.start_soon(self._get_ready, progress)
        else:
            self._binds.add(progress)

    def evict(self, eviction: Eviction, trace: SpanRef | None) -> None:
        self.underway += 1
        self._tasks.start_soon(self._evict, eviction, trace)

    def release(self, release: Release, trace: SpanRef | None) -> None:
        self.underway += 1
        self._tasks.start_soon(self._release, release, trace)

    async def finish(self) -> None:
        """Give up the attempts that have bound nothing, and wait for the rest."""
        self._binds.closed = True
        for scope in self._preparing:
            scope.cancel()
        while self.underway:
            await self._context.changed.wait()

    async def _get_ready(self, progress: Progress) -> None:
        if progress.plan.dry_run_first:
            await self._dry_run(progress)
        if preparation := progress.preparation:
            progress.failure = progress.failure or await self._prepare(preparation, progress.span)
            self._preparations.remove(preparation)
        if (plan := progress.plan).heavy and not progress.failure:
            review = partial(self._scheduler.rechecks.review_plan, plan)
            progress.failure = await self._context.solvers.review(plan.group.key, review)
        self._binds.add(progress)

    async def _prepare(self, preparation: Preparation, parent: Span) -> str:
        failure = "the scheduler is stopping"
        with self._context.tracer.span("prepare", parent=parent.ref), anyio.CancelScope() as scope:
            self._preparing.add(scope)
            if not self._binds.closed:
                failure = await preparation.run(self._context.changed)
        self._preparing.remove(scope)
        return failure

    async def _dry_run(self, progress: Progress) -> None:
        async def try_bind(placement: Placement) -> None:
            try:
                await self.writes.try_bind(*placement)
            except KubeError as error:
                if is_refusal(error):
                    self._scheduler.note_refusal(progress.plan, *placement, time.time())
                progress.failure = f"pod {placement.pod.name} failed a dry run of its bind: {error}"

        await self.writes.for_each(progress.plan.placements, try_bind, lambda: not progress.failure)

    def _binds_ended(self, progress: Progress) -> None:
        unbound = [pod for pod, _ in progress.plan.placements if pod.key not in progress.bound]
        if progress.preparation and unbound:
            self._tasks.start_soon(self._undo, progress, progress.preparation, unbound)
        else:
            self._conclude(progress, unbound)

    async def _undo(self, progress: Progress, preparation: Preparation, unbound: list[Pod]) -> None:
        await preparation.undo({pod.key for pod in unbound})
        self._conclude(progress, unbound)

    def _conclude(self, progress: Progress, unbound: list[Pod]) -> None:
        plan, failure, now = progress.plan, progress.failure, time.time()
        bound = len(progress.bound)
        with progress.span as span:
            span.set(bound=bound, failure=failure)
            fields = {"group": str(plan.group.key), "attempt": progress.attempt.id, "bound": bound}
            if failure:
                _log.warning("An attempt failed", **fields, error=failure)
            else:
                # A line for each lone pod would cost as much as placing it.
                (_log.debug if plan.group.key.lone else _log.info)("Bound", **fields)
        if plan.required and not (failure or plan.group.minimum is None or plan.group.key.lone):
            self._tell_started(plan)
        waited = now - min([pod.created for pod, _ in plan.placements], default=math.inf)
        self._context.metrics.attempt_ended(not failure, waited)
        self._scheduler.settle(plan, unbound, failure, now, progress.attempt)
        self._done()

    def _tell_started(self, plan: Plan) -> None:
        pods, nodes = zip(*plan.placements, strict=True)
        for owner in self._scheduler.view.groups.workloads_of(pods):
            message = f"Bound {counted(len(pods), 'pod')} together, on {some_of(sorted({*nodes}))}"
            self._context.events.record(owner, "Started", message)

    async def _release(self, release: Release, trace: SpanRef | None) -> None:
        releaser = Releaser(release, self._scheduler.view, self.writes, self._context)
        with self._context.tracer.span("release", parent=trace) as span:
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
        self._context.metrics.released(release.reason, releaser.deleted)
        self._scheduler.settle_release(release, releaser.deleted, time.time(), releaser.begun)
        self._done()

    async def _evict(self, eviction: Eviction, trace: SpanRef | None) -> None:
        evictor = Evictor(eviction, self._scheduler, self.writes, self._context)
        with self._context.tracer.span("evict", parent=trace) as span:
            failure = await evictor.run()
            if eviction.prepares and not failure:
                failure = await self._prepare_to_evict(eviction, span)
            evicted = len(eviction.victims) - len(evictor.spared)
            span.set(evicted=evicted, failure=failure)
            fields = {
                "group": str(eviction.plan.group.key) if eviction.plan else "",
                "pods": evicted,
            }
            if failure:
                _log.warning("An eviction failed", **fields, error=failure)
            elif not eviction.prepares:
                _log.info("Evicted", **fields)
        self._context.metrics.evicted(evicted)
        self._scheduler.settle_eviction(eviction, evictor.spared.values(), failure, time.time())
        self._done()

    async def _prepare_to_evict(self, eviction: Eviction, span: Span) -> str:
        assert eviction.plan
        client, slots = self._context.client, self._context.slots
        preparation = Preparation(eviction.plan, self._scheduler, client, slots, eviction.absent)
        if failure := await self._prepare(preparation, span):
            await preparation.undo({pod.key for pod, _ in eviction.plan.placements})
        return failure and f"nothing was evicted: {failure}"

    def _done(self) -> None:
        self.underway -= 1
        self._context.changed.notify()
