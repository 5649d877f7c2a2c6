"""Runs the engine's slow work off the loop, in processes that the namespaces share."""

import asyncio
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TypeVar
from weakref import WeakValueDictionary

import anyio

from gangline.engine.decisions import Answer, SolveRequest
from gangline.engine.framework.calls import HookCall
from gangline.engine.scheduler import Decision, Scheduler
from gangline.live.apply import forks
from gangline.live.notifier import Notifier
from gangline.model.groups import GroupKey
from gangline.telemetry.logs import get_logger
from gangline.telemetry.tracing import Tracer

T = TypeVar("T")

_PROCESSES = 3
# One process is always left for the other namespaces.
_PER_NAMESPACE = 2
# The solver watches its own clock, and gets this long to hand in the best that it has.
_GRACE_SECONDS = 0.5
# `search.timeoutSeconds` is meant for the solver, and may be too short for a whole cycle.
_LEAST_CYCLE_SECONDS = 30

_log = get_logger(__name__)


class Solvers:
    def __init__(self, scheduler: Scheduler, changed: Notifier, tracer: Tracer) -> None:
        self._scheduler = scheduler
        self._changed = changed
        self._tracer = tracer
        self._config = scheduler.config.search
        self._cycle_seconds = max(self._config.timeout_seconds, _LEAST_CYCLE_SECONDS)
        self._processes = anyio.Semaphore(_PROCESSES)
        self._turns: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def solve(self, decision: Decision, request: SolveRequest) -> None:
        seconds = self._cycle_seconds
        if not request.whole_cycle:
            seconds = self._config.timeout_seconds + _GRACE_SECONDS
            # Otherwise each process would import it anew.
            import_module("highspy")
        with self._tracer.span("solve", parent=decision.trace):
            answer = await self._call(decision.key, request.solve, seconds)
        self._scheduler.answer(decision.key, answer or Answer(complete=False))
        self._changed.notify()

    async def review(self, key: GroupKey, check: Callable[[], str]) -> str:
        """What a slow check objects to, or the empty string."""
        objection = await self._call(key, check, self._cycle_seconds)
        return "the plan could not be checked in time" if objection is None else objection

    async def _call(self, key: GroupKey, function: Callable[[], T], seconds: float) -> T | None:
        turn = self._turns.setdefault(key.namespace, asyncio.Semaphore(_PER_NAMESPACE))
        calls = self._scheduler.plugins.calls
        async with turn, self._processes:
            try:
                timed = partial(_timed, function, calls)
                result, spent = await forks.call_in_fork(timed, seconds, self._config.memory_mib)
            except (forks.ForkFailed, OSError) as error:
                _log.warning("A search failed", group=str(key), error=str(error))
                return None
        for call, (count, taken) in zip(calls, spent, strict=True):
            call.count, call.seconds = call.count + count, call.seconds + taken
        return result


def _timed(function: Callable[[], T], calls: list[HookCall]) -> tuple[T, list[tuple[int, float]]]:
    """Also returns the time in each plugin's hooks, which would be lost with the process."""
    before = [(call.count, call.seconds) for call in calls]
    result = function()
    return result, [(x.count - n, x.seconds - s) for x, (n, s) in zip(calls, before, strict=True)]
