"""Plays one history: the real scheduling loop and write path, in a simulated cluster."""

import asyncio
import logging
import random
from functools import cache
from unittest.mock import patch

import anyio
import anyio.to_thread

from gangline.config import Config, convert_strictly
from gangline.engine.events import HoldEnded, HoldGranted
from gangline.engine.framework import loading
from gangline.engine.scheduler import Scheduler
from gangline.live import runtime
from gangline.live.apply import forks
from gangline.live.loop import Loop, Term
from gangline.live.monitoring.metrics import Metrics
from gangline.model.attempts import MOVABLE
from gangline.telemetry.tracing import NO_TRACING
from gangline.testing import GPU, storage
from tests.histories import manifests
from tests.histories import server as api
from tests.histories.checker import IDLE_SECONDS, PATIENCE_SECONDS, RELEASE_SECONDS, Checker
from tests.histories.clock import virtual_time
from tests.histories.dra import Dra
from tests.histories.history import RIVAL
from tests.histories.network import WARM_UP_SECONDS, Network
from tests.histories.oracle import waiting_in
from tests.histories.record import Record
from tests.histories.sharing import SharingChecker
from tests.histories.world import World

_TICK_SECONDS = 2
_SETTLE_SECONDS = 300
_KINDS = {"pods": api.PODS, "budgets": api.BUDGETS, "composites": api.COMPOSITES, **api.GROUPS}
_LASTING_TROUBLE = ("outage", "restart", "flaky", "slow solver", "volume", *_KINDS)
_STORAGE = ("csinodes", "csidrivers", "csistoragecapacities", "volumeattachments")

# These take longer to make than most histories take to play.
_installed_plugins = cache(loading.installed_plugins)
_checked = cache(loading.checked)
_metrics = cache(Metrics)


def play(history, afterwards=None):
    """Returns the run, once it has settled or broken a promise.

    `afterwards` is awaited with the run, its server and its configuration, while it still runs.
    """
    with virtual_time(history.cycle_seconds) as loop:
        run, logger, state = Run(history, loop), logging.getLogger("gangline"), random.getstate()
        # The scheduler's backoffs draw on the shared generator.
        random.seed(history.seed)
        with (
            patch.object(forks, "call_in_fork", run.solve),
            patch.multiple(loading, installed_plugins=_installed_plugins, checked=_checked),
            patch.object(runtime, "return_free_memory", lambda: None),
            patch.multiple(logger, handlers=[_Errors(run)], propagate=False),
        ):
            loop.set_exception_handler(lambda _, context: run.errors.append(context))
            loop.run_until_complete(run.play(afterwards))
        random.setstate(state)
    for context in run.errors:
        raise context.get("exception") or AssertionError(context)
    return run


class Run:
    def __init__(self, history, loop):
        self.errors = []
        self._history, self._loop = history, loop
        self._rng = random.Random(history.seed)
        self._server = server = api.Server(_served(history))
        self.record = Record(history, server, loop)
        checker = SharingChecker if history.queues else Checker
        dra = Dra(server, history.dra_every)
        self.checker = checker(history, self.record, server, loop, dra)
        self._network = Network(server, loop, self._rng, history.lag, self.checker)
        self._world = World(server, loop, self._rng, dra)
        self._process = self._standby = None
        self._starts = self._slices = 0
        self._overrun_rng = random.Random(history.seed)
        self._solver_delay, self._solver_fails_until = 0.002, 0

    async def play(self, afterwards):
        history, loop = self._history, self._loop
        self._server.create(api.CLASSES, storage.storage_class("slow", "disk.example.com"))
        for queue in history.queues:
            self._server.create(api.QUEUES, manifests.queue(*queue))
        for number in range(history.nodes):
            self._world.add_node(number)
        async with anyio.create_task_group() as self._tasks:
            self.restart(0)
            for step in history.steps:
                if step.at > loop.now:
                    await self._pass_time(step.at)
                self.record.say(f"{step.action}{step.arguments}")
                (getattr(self, step.action, None) or getattr(self._world, step.action))(
                    *step.arguments
                )
            await self._settle()
            await self._pass_time(loop.now + history.quiet_seconds)
            await self._settle()
            self.checker.finish()
            if afterwards:
                await afterwards(self, self._server, _config(history))
            self._tasks.cancel_scope.cancel()

    async def _pass_time(self, until):
        while self._loop.now < until and not self.checker.violation:
            await asyncio.sleep(min(_TICK_SECONDS, until - self._loop.now))
            self.checker.tick()

    async def _settle(self):
        # A cycle that overruns takes as long as the solver does.
        patience = _SETTLE_SECONDS * (1 + self._history.overruns * self._solver_delay)
        record, deadline = self.record, self._loop.now + patience
        while not self.checker.violation:
            ends = [end for kind in _LASTING_TROUBLE for _, end in record.trouble[kind]]
            calm_since = max([record.now.time, *ends])
            wait = IDLE_SECONDS + 2 if waiting_in(record.now) else 2
            if self.checker.unsure or any(not pod.live for pod in record.now.pods.values()):
                wait = 30
            if self._loop.now >= calm_since + wait:
                return
            if self._loop.now > deadline:
                if self.checker.evicted_at > deadline - _SETTLE_SECONDS / 3:
                    self.checker.fail("Evictions end", "the cluster does not settle")
                return
            await self._pass_time(calm_since + wait)

    # What a history can do, apart from the methods of `World`

    def run(self, work):
        self._world.submit(work, running=True)

    def finish(self, name):
        if any(x.name == name and x.scheduler == RIVAL for x in self._history.works):
            self.record.note_trouble("cause gone")
        self._world.finish(name)

    def kill_pod(self, name):
        if sum(pod.work.name == name and pod.live for pod in self.record.now.pods.values()) == 1:
            self.record.note_trouble(("emptied", name))
        self._world.kill_pod(name)

    def refuse_node(self, number):
        self._server.refused_nodes.add(f"n{number}")

    def protect(self, name):
        self._server.protected.add(name)

    def outage(self, seconds, restarted):
        self.record.note_trouble("outage", seconds + restarted * WARM_UP_SECONDS)
        self._network.cut(seconds, restarted)

    def starting_server(self):
        """Requests go to a replica that has just started, while the open watches go on."""
        self.record.note_trouble("outage", WARM_UP_SECONDS)
        self._network.warm_at = max(self._network.warm_at, self._loop.now + WARM_UP_SECONDS)

    def break_kind(self, kind, seconds):
        self.record.note_trouble(kind, seconds)
        until = self._network.unreadable_until
        until[_KINDS[kind]] = max(until[_KINDS[kind]], self._loop.now + seconds)
        self._network.break_watches(_KINDS[kind])

    def delete_composite_crd(self):
        self._server.served.discard(api.COMPOSITES)
        self._network.break_watches(api.COMPOSITES)

    def flaky_writes(self, seconds):
        self.record.note_trouble("flaky", seconds)
        self._network.flaky_until = max(self._network.flaky_until, self._loop.now + seconds)

    def slow_solver(self, seconds):
        """Each answer takes this long from now on."""
        self._solver_delay = seconds

    def failing_solver(self, seconds):
        self._solver_fails_until = self._loop.now + seconds

    def restart(self, down_seconds):
        """The process is killed. Its requests that are on their way may still land."""
        if self._process:
            self._process.cancel()
            self.record.note_trouble("restart", down_seconds)
            self.record.note_holds({})
            self.record.note_expected(frozenset())
        self._process, elected = self._standby or self._spawn()
        self._loop.call_later(down_seconds, elected.set)
        self._standby = self._spawn(stands_by=True) if self._history.warm else None

    def _spawn(self, stands_by=False):
        scope, elected = anyio.CancelScope(), anyio.Event()
        self._tasks.start_soon(self._schedule, scope, elected, stands_by)
        return scope, elected

    async def _schedule(self, scope, elected, stands_by):
        with scope:
            config = _config(self._history)
            scheduler = Scheduler(config, config.scheduler_names)
            holds = scheduler._cache.reservations.holds

            def note_holds(_):
                self.record.note_holds(
                    {
                        key.name: {pod.removeprefix("default/"): x for pod, x in hold.seats.items()}
                        for key, hold in holds.items()
                    }
                )

            scheduler._events.subscribe(note_holds, HoldGranted, HoldEnded)
            scheduler.step = self._noting_replacements(scheduler)
            loop = Loop(self._network, scheduler, NO_TRACING, _metrics())
            scheduler.limit_slices(0.5, self._slice_clock)
            async with anyio.create_task_group() as following:
                if stands_by:
                    loop.stand_by(following)
                await elected.wait()
                self._starts += 1
                await loop.run(anyio.Event(), Term(f"leader-{self._starts}", self._starts > 1))

    def _noting_replacements(self, scheduler):
        nominees, step = scheduler._cache.reservations.nominees, scheduler.step

        def seats():
            for key, each in nominees.items():
                pod = each.stand_ins.get(key) or scheduler.view.pods[key]
                if key in each.stand_ins or (
                    pod.annotations.get(MOVABLE) and not pod.nominated_node
                ):
                    work = pod.labels.get("work") or each.owner.key.name
                    yield key, work, each.seats[key], pod.shape.request(GPU)

        def noting(now):
            decision = step(now)
            self.record.note_expected(frozenset(seats()))
            return decision

        return noting

    def _slice_clock(self):
        self._slices += self._overrun_rng.random() < self._history.overruns
        return self._slices

    async def solve(self, function, *_):
        """As in a fork, the function sees the engine as it is now, and its result comes later."""
        if self._solver_delay > PATIENCE_SECONDS / 4:
            self.record.note_trouble("slow solver", self._solver_delay)
        fails = self._loop.now + self._solver_delay < self._solver_fails_until
        result = None if fails else function()
        await asyncio.sleep(self._solver_delay)
        if fails:
            self.record.note_trouble("failing solver")
            raise forks.ForkFailed("its process died")
        return result


class _Errors(logging.Handler):
    def __init__(self, run):
        super().__init__(logging.ERROR)
        self._run = run

    def emit(self, record):
        self._run.checker.fail("No errors", self.format(record))


def _served(history):
    served = {*api.ALWAYS_SERVED, *(api.GROUPS[work.dialect] for work in history.works)}
    if _has_volumes(history):
        served |= {api.CLAIMS, api.VOLUMES, api.CLASSES}
        served |= {("storage.k8s.io/v1", each) for each in _STORAGE}
    if history.dra_every:
        served |= {api.DEVICE_CLAIMS, api.DEVICE_CLASSES, api.SLICES}
    return served


def _has_volumes(history):
    return any(work.volume_after is not None for work in history.works)


def _config(history):
    args = {
        "disruptionBudgets": "Strict" if history.strict else "BestEffort",
        "victims": "OwnSchedulerNames" if history.own_victims else "AnyScheduler",
    }
    settings = {
        "plugins": [
            {"name": "preemption", "args": args},
            {"name": "devices", "enabled": bool(history.dra_every)},
            {"name": "volumes", "enabled": _has_volumes(history)},
        ],
        "holds": {"enabled": history.holds, "afterSeconds": 2},
        "search": {"patienceSeconds": PATIENCE_SECONDS},
        "priorities": {"victimPatienceSeconds": 5},
        "binding": {"releaseAfterSeconds": RELEASE_SECONDS, "concurrency": 8},
    }
    if history.taints:
        settings["binding"]["taintNominatedNodes"] = True
    return convert_strictly(settings, Config, "the history")
