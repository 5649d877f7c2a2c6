"""Runs the engine's searches in threads, which the namespaces share."""

import asyncio
from weakref import WeakValueDictionary

import anyio
import anyio.to_thread

from gangline.engine.decisions import Answer, SolveRequest
from gangline.engine.scheduler import Decision, Scheduler
from gangline.live.notifier import Notifier
from gangline.telemetry.logs import get_logger
from gangline.telemetry.tracing import Tracer

_THREADS = 2

_log = get_logger(__name__)


class Solvers:
    def __init__(self, scheduler: Scheduler, changed: Notifier, tracer: Tracer) -> None:
        self._scheduler = scheduler
        self._changed = changed
        self._tracer = tracer
        self._threads = anyio.CapacityLimiter(_THREADS)
        # A namespace may wait for only as many threads as there are, so it cannot crowd others out.
        self._turns: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def solve(self, decision: Decision, request: SolveRequest) -> None:
        turn = self._turns.setdefault(decision.key.namespace, asyncio.Semaphore(_THREADS))
        with self._tracer.span("solve", parent=decision.trace):
            try:
                async with turn:
                    answer = await anyio.to_thread.run_sync(
                        request.solve, limiter=self._threads, abandon_on_cancel=True
                    )
            except Exception as error:
                _log.exception("A search failed", group=str(decision.key), error=repr(error))
                answer = Answer(complete=False)
        self._scheduler.answer(decision.key, answer)
        self._changed.notify()
