"""The scheduling loop: watches feed the engine, and its decisions go to the applier."""

import gc
import time
from typing import NoReturn

import anyio
import anyio.lowlevel
from anyio.abc import TaskGroup

from gangline.engine.outcomes import Eviction, Plan, Question, Release
from gangline.engine.scheduler import Decision, Scheduler, label
from gangline.feeds import feeds
from gangline.kube.client import Client
from gangline.kube.tasks import plain_task_group
from gangline.live.applier import Applier
from gangline.live.events import Events
from gangline.live.fencing import fence
from gangline.live.metrics import Metrics
from gangline.live.reconciler import Reconciler
from gangline.live.reporter import WORKERS, Reporter
from gangline.live.signal import Signal
from gangline.live.solvers import Solvers
from gangline.live.tidier import keep_tidy
from gangline.live.watches import Watches
from gangline.model.kinds import POD
from gangline.pollers import Source, sources
from gangline.pool import NodePool
from gangline.telemetry.logs import get_logger
from gangline.telemetry.tracing import Tracer

_STALE_CHECK_SECONDS = 0.1
# Inside the 30 s that a pod is given by default.
_FINISH_SECONDS = 20

_log = get_logger(__name__)


class Loop:
    def __init__(
        self,
        client: Client,
        scheduler: Scheduler,
        tracer: Tracer,
        metrics: Metrics,
    ) -> None:
        self.started = self._fenced = False
        self._client = client
        self._scheduler = scheduler
        self._tracer = tracer
        self._metrics = metrics
        self._changed = Signal()
        self._sources = sources(scheduler)
        events = Events(client, scheduler.config.scheduler_names[0])
        self._applier = Applier(client, scheduler, events, self._changed, tracer, metrics)
        self._reporter = Reporter(client, scheduler, events, self._binding)
        self._reconciler = Reconciler(client, scheduler, events, self._binding)
        pool = NodePool(scheduler)
        pool.reread_pods = lambda: self._watches.list_again(POD)
        self.feeds = [*feeds(scheduler, pool), *self._reconciler.feeds]
        self._watches = Watches(
            client, self.feeds, scheduler.store.set_dialect, self._changed.notify
        )
        self._solvers = Solvers(scheduler, self._changed, tracer)

    @property
    def in_sync(self) -> bool:
        return self._watches.in_sync

    def watch_health(self) -> dict[str, bool]:
        return self._watches.health()

    def _binding(self) -> bool:
        return self._applier.binding

    async def run(self, stop: anyio.Event, fence_as: str = "") -> bool:
        """Schedule until `stop` is set. Returns whether the writes under way were then finished.

        `fence_as` is our identity, if the last leader did not hand over.
        """
        self.started = True
        async with plain_task_group() as tasks:
            async with plain_task_group() as deciding:
                deciding.start_soon(self._schedule, tasks, fence_as)
                await stop.wait()
                deciding.cancel_scope.cancel()
            with anyio.move_on_after(_FINISH_SECONDS):
                await self._applier.finish()
            finished = (self._fenced or not fence_as) and not self._applier.attempts
            tasks.cancel_scope.cancel()
        return finished

    async def _schedule(self, tasks: TaskGroup, fence_as: str) -> NoReturn:
        scheduler = self._scheduler
        for source in self._sources:
            await source.poll(scheduler)
            tasks.start_soon(self._keep_polling, source)
        await self._watches.start(tasks)
        if fence_as:
            await fence(scheduler, self._applier.writes, fence_as, self._changed)
        self._fenced = True
        # What is loaded by now lives long, and the collector need not walk it again and again.
        gc.freeze()
        store = scheduler.store
        _log.info("Scheduling", nodes=store.cluster.nodes.size, pods=len(store.pods))
        for _ in range(WORKERS):
            tasks.start_soon(self._reporter.work)
        tasks.start_soon(self._reconciler.work)
        tasks.start_soon(keep_tidy, scheduler, self._client, self._changed)

        while True:
            if not self.in_sync:
                await anyio.sleep(_STALE_CHECK_SECONDS)
            elif self._applier.saturated:
                await self._changed.wait(_STALE_CHECK_SECONDS)
            elif decision := self._step():
                await self._act_on(decision, tasks)
            else:
                self._reporter.wake()
                await self._changed.wait(scheduler.next_due() - time.time())

    def _step(self) -> Decision | None:
        started = time.perf_counter()
        decision = self._scheduler.step(time.time())
        if changed := self._scheduler.store.to_report:
            self._reporter.collect(changed)
            self._reconciler.collect(changed)
            changed.clear()
        if decision:
            self._metrics.cycle_ended(label(decision.outcome), time.perf_counter() - started)
        return decision

    async def _act_on(self, decision: Decision, tasks: TaskGroup) -> None:
        outcome = decision.outcome
        if isinstance(outcome, Plan):
            self._applier.submit(tasks, outcome, decision.trace)
        elif isinstance(outcome, Eviction):
            self._applier.evict(tasks, outcome, decision.trace)
        elif isinstance(outcome, Release):
            self._applier.release(tasks, outcome, decision.trace)
        elif isinstance(outcome, Question):
            tasks.start_soon(self._solvers.solve, decision, outcome)
        await anyio.lowlevel.checkpoint()

    async def _keep_polling(self, source: Source) -> NoReturn:
        while True:
            await anyio.sleep(source.poller.every_seconds)
            await source.poll(self._scheduler)
            self._changed.notify()
