"""The scheduling loop: watches feed the engine, and its decisions go to the applier."""

import gc
import time
from time import perf_counter
from typing import NamedTuple, NoReturn

import anyio
import anyio.lowlevel
from anyio.abc import TaskGroup

from gangline.engine.decisions import Eviction, Plan, Release, SolveRequest
from gangline.engine.scheduler import Decision, Scheduler, label
from gangline.inputs.feeds import feeds
from gangline.inputs.node_pool import NodePool
from gangline.inputs.pollers import Source, sources
from gangline.kube.client import Client
from gangline.kube.tasks import plain_task_group
from gangline.live.apply.applier import Applier
from gangline.live.apply.context import ApplyContext
from gangline.live.apply.fencing import fence
from gangline.live.apply.solvers import Solvers
from gangline.live.controllers.queue_status import QueueStatusWriter
from gangline.live.controllers.reconciler import Reconciler
from gangline.live.controllers.resumer import Resumer
from gangline.live.controllers.status_writer import StatusWriter
from gangline.live.controllers.tidier import Tidier
from gangline.live.controllers.untainter import Untainter
from gangline.live.event_recorder import EventRecorder
from gangline.live.handover import catch_up
from gangline.live.monitoring.metrics import Metrics
from gangline.live.monitoring.slow_plugins import SlowPlugins
from gangline.live.notifier import Notifier
from gangline.live.runtime import keep_returning_memory
from gangline.live.watching.watches import Watches
from gangline.model.kinds import POD
from gangline.telemetry.logs import get_logger
from gangline.telemetry.tracing import Tracer

_STALE_CHECK_SECONDS = 0.1
_STANDBY_SECONDS = 0.5
# Short cycles follow each other for this long before the watches and the binds get a turn.
_SLICE_SECONDS = 0.002
# A longer cycle is moved off the loop. Rolling it back can take as long again.
CYCLE_SECONDS = 0.06
# This is inside the 30 s that Kubernetes gives a pod to stop.
_FINISH_SECONDS = 20
# With the default threshold, the garbage collector keeps walking requests that are in flight.
_YOUNG_OBJECTS = 20_000

_log = get_logger(__name__)


class Term(NamedTuple):
    identity: str = ""
    seized: bool = False
    """Whether the last leader did not hand over, so that its requests may still land."""


_ALONE = Term()


class Loop:
    def __init__(
        self,
        client: Client,
        scheduler: Scheduler,
        tracer: Tracer,
        metrics: Metrics,
    ) -> None:
        self.started = self._fenced = self._deciding = False
        # Only a standby has it.
        self._synced: anyio.Event | None = None
        self._client = client
        self._scheduler = scheduler
        self._metrics = metrics
        self._changed = Notifier()
        self._sources = sources(scheduler)
        events = EventRecorder(
            client, scheduler.config.scheduler_names[0], lambda: self._status_writer.wake()
        )
        slots = anyio.Semaphore(scheduler.config.binding.concurrency, fast_acquire=True)
        self._solvers = Solvers(scheduler, self._changed, tracer)
        self._context = ApplyContext(
            client,
            slots,
            events,
            metrics,
            tracer,
            self._changed,
            lambda: self._watches.allow_deciding(),
            self._solvers,
        )
        self._applier: Applier | None = None
        self._status_writer: StatusWriter = StatusWriter(client, scheduler.view, events, self._busy)
        self._reconciler = Reconciler(client, scheduler.view, events, self._busy)
        self._tidier = Tidier(client, scheduler)
        self._untainter = Untainter(client, scheduler.view)
        self._queue_status = QueueStatusWriter(client, scheduler.view, self._busy)
        self._resumer = Resumer(client, scheduler.view, events)
        pool = NodePool(scheduler)
        pool.reread_pods = lambda: self._watches.list_again(POD)
        self.feeds = [*feeds(scheduler, pool), *self._reconciler.feeds]
        self._watches: Watches = Watches(client, self.feeds, scheduler, self._changed.notify)
        self._slow_plugins = SlowPlugins(scheduler.plugins.calls, metrics)
        scheduler.limit_slices(CYCLE_SECONDS, perf_counter)

    @property
    def in_sync(self) -> bool:
        return self._watches.in_sync

    def watch_health(self) -> dict[str, bool]:
        return self._watches.health()

    def _busy(self) -> bool:
        """Whether cycles or binds are waiting, which go before statuses and Events."""
        return self._deciding or (self._applier is not None and self._applier.binding)

    def stand_by(self, tasks: TaskGroup) -> None:
        """Follow the cluster and write nothing, until `run`. The tasks must outlast that."""
        self._synced = anyio.Event()
        tasks.start_soon(self._stand_by, tasks, self._synced)

    async def _stand_by(self, tasks: TaskGroup, synced: anyio.Event) -> None:
        await self._sync(tasks)
        self._scheduler.stand_by(time.time())
        _log.info("Standing by", pods=len(self._scheduler.view.pods))
        synced.set()
        while not self.started:
            self._scheduler.stand_by(time.time())
            # A new leader reconciles every group.
            self._reconciler.clear()
            await anyio.sleep(_STANDBY_SECONDS)

    async def run(self, stop: anyio.Event, term: Term = _ALONE) -> bool:
        """Schedule until `stop` is set. Returns whether the writes under way were then finished."""
        self.started = True
        async with plain_task_group() as tasks:
            applier = self._applier = Applier(self._scheduler, self._context, tasks)
            async with plain_task_group() as deciding:
                deciding.start_soon(self._schedule, tasks, applier, term)
                await stop.wait()
                deciding.cancel_scope.cancel()
            with anyio.move_on_after(_FINISH_SECONDS):
                await applier.finish()
            finished = (self._fenced or not term.seized) and not applier.underway
            tasks.cancel_scope.cancel()
        return finished

    async def _schedule(self, tasks: TaskGroup, applier: Applier, term: Term) -> NoReturn:
        await self._start(tasks, applier, term)
        while True:
            self._deciding = False
            if not self._watches.allow_deciding():
                while not self._watches.allow_deciding():
                    await anyio.sleep(_STALE_CHECK_SECONDS)
                self._scheduler.end_backoffs()
            elif applier.saturated:
                await applier.wait_for_capacity(_STALE_CHECK_SECONDS)
            elif self._decide_for_a_slice(tasks, applier):
                self._deciding = True
                await anyio.lowlevel.checkpoint()
            else:
                self._status_writer.wake()
                self._reconciler.wake()
                await self._changed.wait(self._scheduler.next_due() - time.time())

    async def _sync(self, tasks: TaskGroup) -> None:
        for source in self._sources:
            await source.poll(self._scheduler)
            tasks.start_soon(self._keep_polling, source)
        await self._watches.start(tasks)
        # What is loaded by now lives long, and the collector need not walk it again and again.
        gc.freeze()
        gc.set_threshold(_YOUNG_OBJECTS)
        tasks.start_soon(keep_returning_memory)

    async def _start(self, tasks: TaskGroup, applier: Applier, term: Term) -> None:
        view = self._scheduler.view
        if self._synced:
            await self._synced.wait()
            await catch_up(view, self._watches, applier.writes, term.identity, self._changed)
            while not self._watches.in_sync:
                await self._changed.wait(_STALE_CHECK_SECONDS)
        else:
            await self._sync(tasks)
        if term.seized:
            await fence(view, applier.writes, term.identity, self._changed)
        if self._synced:
            self._scheduler.take_over(time.time())
        self._fenced = True
        _log.info("Scheduling", nodes=view.cluster.nodes.size, pods=len(view.pods))
        writers = (self._status_writer, self._queue_status, self._resumer)
        for controller in (*writers, self._reconciler, self._tidier, self._untainter):
            controller.start(tasks)

    def _decide_for_a_slice(self, tasks: TaskGroup, applier: Applier) -> bool:
        """Returns whether more may be due."""
        self._tidier.look_soon()
        self._untainter.look_soon()
        self._queue_status.look_soon()
        self._resumer.look_soon()
        self._slow_plugins.check()
        until = time.perf_counter() + _SLICE_SECONDS
        while decision := self._step():
            outcome = decision.outcome
            if isinstance(outcome, Plan):
                applier.bind(outcome, decision.trace)
            elif isinstance(outcome, Eviction):
                applier.evict(outcome, decision.trace)
            elif isinstance(outcome, Release):
                applier.release(outcome, decision.trace)
            elif isinstance(outcome, SolveRequest):
                tasks.start_soon(self._solvers.solve, decision, outcome)
            if applier.saturated or time.perf_counter() >= until:
                return True
        return False

    def _step(self) -> Decision | None:
        started = time.perf_counter()
        decision = self._scheduler.step(time.time())
        if changed := self._scheduler.take_outdated():
            self._status_writer.collect(changed)
            self._reconciler.collect(changed)
        if decision:
            seconds = time.perf_counter() - started
            self._metrics.cycle_ended(label(decision.outcome), seconds)
            self._scheduler.note_cost(decision, seconds, time.time())
        return decision

    async def _keep_polling(self, source: Source) -> NoReturn:
        while True:
            await anyio.sleep(source.poller.every_seconds)
            await source.poll(self._scheduler)
            self._changed.notify()
