"""Works out what browsers ask for, away from the watches, and never much of it at once.

Each piece of work runs in a fork, which sees the cluster as it was at one moment. Nothing is
worked out while nobody looks.
"""

import secrets
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, NoReturn

import anyio
import msgspec
from cachetools import LRUCache
from msgspec import Raw, Struct

from gangline.dashboard.explaining import Explained, explain
from gangline.dashboard.frame import frame_of
from gangline.dashboard.mirror import Mirror
from gangline.dashboard.trial import would_start
from gangline.live.apply.forks import ForkFailed, call_in_fork
from gangline.live.notifier import Notifier
from gangline.live.watching.watches import Watches
from gangline.telemetry.logs import get_logger
from gangline.text import some_of

_FORK_SECONDS = 120
_FORK_MIB = 8192
_TICK_SECONDS = 0.05
# A page asks again within this time, unless it has been closed or hidden.
_WATCHED_SECONDS = 5
# Holds fall due and deadlines pass without any object changing.
_FRESH_SECONDS = 30
_SILENT_SECONDS = 6
_EXPLAINING_AT_ONCE = 2
_MOST_ASKING = 16
_KEPT_EXPLANATIONS = 64

_log = get_logger(__name__)


class Busy(Exception):
    pass


class _Result(NamedTuple):
    version: int = -1
    """That of the mirror when the work began."""
    began: float = 0
    json: bytes = b"null"
    problem: str = ""


class Update(Struct):
    """A part is left out if the page has it already."""

    cluster: str
    schedulers: list[str]
    beside: bool
    """Whether Gangline is tried beside another scheduler."""
    now: float
    stale: str
    """Why the data may be out of date."""
    tags: dict[str, str]
    parts: dict[str, Raw]


class _Part:
    """A part of the page that is worked out again after each change, once for all browsers."""

    def __init__(self, work: Callable[[], object], rest: Callable[[float], float]) -> None:
        """`rest` takes the seconds that the work took, and gives those to pause for."""
        self.work = work
        self.rest = rest
        self.result = _Result()
        self.serial = 0


class Answers:
    def __init__(self, mirror: Mirror, watches: Watches, cluster: str, beside: bool) -> None:
        self._mirror = mirror
        self._watches = watches
        self._cluster = cluster
        self._beside = beside
        self._boot = secrets.token_hex(4)
        self._asked_at = time.monotonic()
        self._updated = Notifier()
        self._explaining = anyio.Semaphore(_EXPLAINING_AT_ONCE)
        self._asking = 0
        self._explained: LRUCache[str, _Result] = LRUCache(_KEPT_EXPLANATIONS)
        self._parts = {
            "frame": _Part(
                lambda: frame_of(mirror, watches.forbidden(), time.time()), lambda _: 0.2
            )
        }
        if beside and mirror.access.whole:
            self._parts["trial"] = _Part(
                lambda: would_start(mirror, watches.forbidden(), time.time()), lambda took: took
            )

    async def keep_current(self) -> None:
        """Call this once the cluster has been listed."""
        async with anyio.create_task_group() as tasks:
            for part in self._parts.values():
                tasks.start_soon(self._keep_current, part)
            while True:
                self._mirror.scheduler.skip_cycles(time.time())
                await anyio.sleep(1)

    async def update(self, known: dict[str, str], patience: float) -> bytes:
        """`known` has the tags of the parts that the page has. It waits a while for a newer one."""
        unwatched = time.monotonic() - self._asked_at > _WATCHED_SECONDS
        self._asked_at = time.monotonic()
        frame = self._parts["frame"]
        with anyio.move_on_after(patience):
            # What was worked out for an earlier visitor may be hours old.
            while not self._news(known) or (unwatched and self._is_due(frame.result)):
                await self._updated.wait()
        news = {name: Raw(self._parts[name].result.json) for name in self._news(known)}
        tags = {name: self._tag(name) for name in news}
        names = list(self._mirror.names)
        update = Update(self._cluster, names, self._beside, time.time(), self._stale(), tags, news)
        return msgspec.json.encode(update)

    async def explanation(self, gang: str) -> bytes:
        """Raises `Busy` if too many are waiting already."""
        if self._asking >= _MOST_ASKING or not self._parts["frame"].serial:
            raise Busy
        mirror, asked = self._mirror, self._mirror.version
        self._asking += 1
        try:
            async with self._explaining:
                result = self._explained.get(gang, _Result())
                if result.version < asked or time.monotonic() - result.began > _FRESH_SECONDS:
                    forbidden = self._watches.forbidden()
                    result = await self._in_fork(
                        lambda: explain(mirror, forbidden, gang, time.time())
                    )
                    self._explained[gang] = result
        finally:
            self._asking -= 1
        if result.problem:
            return msgspec.json.encode(
                Explained(problem=f"It could not be explained: {result.problem}")
            )
        return result.json

    def _tag(self, name: str) -> str:
        return f"{self._boot}-{self._parts[name].serial}"

    def _news(self, known: dict[str, str]) -> list[str]:
        ready = (name for name, part in self._parts.items() if part.serial)
        return [name for name in ready if known.get(name) != self._tag(name)]

    def _stale(self) -> str:
        watches = self._watches
        for name, part in self._parts.items():
            if part.result.problem:
                return f"The {'map' if name == 'frame' else name} failed: {part.result.problem}"
        broken = sorted(name for name, healthy in watches.health().items() if not healthy)
        if not self._parts["frame"].serial:
            return ""
        if time.monotonic() - watches.answered_at > _SILENT_SECONDS or not watches.in_sync:
            return "The API server does not answer, or refuses your credentials"
        return f"Cannot watch {some_of(broken)}" if broken else ""

    def _is_due(self, result: _Result) -> bool:
        old = time.monotonic() - result.began > _FRESH_SECONDS
        return old or result.version != self._mirror.version

    async def _keep_current(self, part: _Part) -> NoReturn:
        while True:
            await anyio.sleep(_TICK_SECONDS)
            watched = time.monotonic() - self._asked_at <= _WATCHED_SECONDS
            if not ((watched or not part.serial) and self._is_due(part.result)):
                continue
            result = await self._in_fork(part.work)
            if result.problem:
                result = result._replace(json=part.result.json)
            part.serial += result.json != part.result.json
            part.result = result
            self._updated.notify()
            await anyio.sleep(part.rest(time.monotonic() - result.began))

    async def _in_fork(self, work: Callable[[], object]) -> _Result:
        def encoded() -> bytes:
            # A plugin's poller needs an event loop, and this thread has the parent's.
            return msgspec.json.encode(ThreadPoolExecutor(1).submit(work).result())

        result = _Result(self._mirror.version, time.monotonic())
        try:
            return result._replace(json=await call_in_fork(encoded, _FORK_SECONDS, _FORK_MIB))
        except (ForkFailed, OSError) as error:
            _log.error("Cannot work out a part of the page", error=str(error))
            return result._replace(problem=str(error).strip().rpartition("\n")[2])
