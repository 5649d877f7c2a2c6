"""The loop behind every controller: note a key, and later make the writes that it calls for."""

import heapq
import math
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from typing import Generic, NoReturn, TypeVar

from anyio.abc import TaskGroup

from gangline.kube.errors import KubeError, is_outdated
from gangline.live.notifier import Notifier
from gangline.model.groups import GroupKey
from gangline.telemetry.logs import get_logger

K = TypeVar("K", GroupKey, str)
Job = Callable[[], Awaitable[object]]
"""One write, or a few that depend on each other. It raises `KubeError`."""

_log = get_logger(__name__)


class WriteLoop(ABC, Generic[K]):
    """The writes of a key are worked out when its turn comes, so many changes cost one pass."""

    workers = 1
    retry_seconds = 2.0
    trickle_seconds = 0.2
    """While cycles or binds are waiting, only one write goes out this often."""
    failure: str
    """What to log when a write fails."""

    def __init__(self, busy: Callable[[], bool]) -> None:
        self._busy = busy
        self._work = Notifier()
        self._due: dict[K, float] = {}
        self._timers: list[tuple[float, K]] = []
        self._jobs: deque[tuple[K, Job]] = deque()
        self._trickled_at = -math.inf

    @abstractmethod
    def jobs_for(self, key: K) -> Iterable[Job]: ...

    def spare_job(self, busy: bool) -> Job | None:
        """What to do when no key is due. Asking changes nothing, and the job must not raise."""
        return None

    def start(self, tasks: TaskGroup) -> None:
        for _ in range(self.workers):
            tasks.start_soon(self._keep_writing)

    def add(self, key: K, after: float = 0) -> None:
        due = time.monotonic() + after
        if due < self._due.get(key, math.inf):
            self._due[key] = due
            heapq.heappush(self._timers, (due, key))
            if self._timers[0][1] is key:
                self._work.notify()

    def clear(self) -> None:
        self._due, self._timers = {}, []

    def wake(self) -> None:
        due = self._timers and self._timers[0][0] <= time.monotonic()
        if (self._jobs or due or self.spare_job(False)) and not self._busy():
            self._work.notify()

    async def _keep_writing(self) -> NoReturn:
        while True:
            now = time.monotonic()
            if busy := self._busy():
                if now < self._trickled_at + self.trickle_seconds:
                    await self._work.wait(self.workers * self.trickle_seconds)
                    continue
                self._trickled_at = now
            if self._jobs or self._plan(now):
                await self._run(*self._jobs.popleft())
            elif job := self.spare_job(busy):
                await job()
            else:
                await self._work.wait(self._timers[0][0] - now if self._timers else None)

    def _plan(self, now: float) -> bool:
        while not self._jobs and self._timers and self._timers[0][0] <= now:
            due, key = heapq.heappop(self._timers)
            if self._due.get(key) == due:
                del self._due[key]
                self._jobs += [(key, job) for job in self.jobs_for(key)]
        if len(self._jobs) > 1:
            self._work.notify()
        return bool(self._jobs)

    async def _run(self, key: K, job: Job) -> None:
        try:
            await job()
        except KubeError as error:
            # If the object is outdated, the watch brings the newer one and the key is added again.
            if not is_outdated(error):
                _log.warning(self.failure, about=str(key), error=str(error))
                self.add(key, self.retry_seconds)
