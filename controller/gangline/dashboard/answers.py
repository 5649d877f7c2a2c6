"""Works out what browsers ask for, away from the watches, and never much of it at once.

Each piece of work runs in a fork, which sees the cluster as it was at one moment. Nothing is
worked out while nobody looks.
"""

import math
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
from gangline.model.kinds import POD
from gangline.telemetry.logs import get_logger
from gangline.text import some_of

_FORK_SECONDS = 120
_FORK_MIB = 8192
_TICK_SECONDS = 0.05
# However busy the cluster is, the page is drawn no more often than this.
_FRAME_SECONDS = 0.3
# A page asks again within this time, unless it has been closed or hidden.
_WATCHED_SECONDS = 5
# Holds fall due and deadlines pass without any object changing.
_FRESH_SECONDS = 30
# The data is stale if the API server says nothing for this long, after or during the first list.
_SILENT_SECONDS = 6
_LOADING_SECONDS = 30
# A watch that has expired is back sooner, and is not worth an alert.
_BROKEN_SECONDS = 1.5
_EXPLAINING_AT_ONCE = 2
_MOST_ASKING = 16
_KEPT_EXPLANATIONS = 64

_log = get_logger(__name__)


class Busy(Exception):
    """The cluster is still being listed, or too many explanations are waiting."""


class _Result(NamedTuple):
    version: int = -1
    """The mirror's version when the work began."""
    began: float = 0
    json: bytes = b"null"
    problem: str = ""


class Update(Struct, rename="camel"):
    """A part is left out if the page has it already."""

    cluster: str
    schedulers: list[str]
    beside: bool
    """Whether Gangline is tried beside another scheduler."""
    now: float
    stale: str
    """Why the data may be out of date."""
    trial_problem: str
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
        """How many times its JSON has changed."""
        self.ready = False


class Answers:
    def __init__(self, mirror: Mirror, watches: Watches, cluster: str, beside: bool) -> None:
        self._mirror = mirror
        self._watches = watches
        self._cluster = cluster
        self._beside = beside
        self._boot = secrets.token_hex(4)
        self._asked_at = time.monotonic()
        self._healthy_at = math.inf
        self._updated = Notifier()
        self._explaining = anyio.Semaphore(_EXPLAINING_AT_ONCE)
        self._asking = 0
        self._explained: LRUCache[str, _Result] = LRUCache(_KEPT_EXPLANATIONS)
        self._parts = {
            "frame": _Part(
                lambda: frame_of(mirror, watches.forbidden(), time.time()),
                lambda took: max(0, _FRAME_SECONDS - took),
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
                self._mirror.advance(time.time())
                if self._healthy_at == math.inf or not self._broken():
                    self._healthy_at = time.monotonic()
                await anyio.sleep(_BROKEN_SECONDS / 3)

    async def update(self, known: dict[str, str], patience: float) -> bytes:
        """`known` has the tags of the parts that the page has. It waits a while for a newer one."""
        if not self._is_watched():
            # What was worked out for an earlier visitor may be hours old.
            for part in self._parts.values():
                if self._is_due(part.result):
                    part.ready = False
        self._asked_at = time.monotonic()
        with anyio.move_on_after(patience):
            while not (self._parts["frame"].ready and self._news(known)):
                await self._updated.wait()
        news = {name: Raw(self._parts[name].result.json) for name in self._news(known)}
        trial = self._parts.get("trial")
        update = Update(
            self._cluster,
            list(self._mirror.names),
            self._beside,
            time.time(),
            self._stale(),
            trial.result.problem if trial else "",
            {name: self._tag(name) for name in news},
            news,
        )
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
        ready = (name for name, part in self._parts.items() if part.ready)
        return [name for name in ready if known.get(name) != self._tag(name)]

    def _stale(self) -> str:
        now, loaded = time.monotonic(), self._parts["frame"].serial
        if now - self._watches.answered_at > (_SILENT_SECONDS if loaded else _LOADING_SECONDS):
            return "The API server does not answer"
        if now - self._healthy_at > _BROKEN_SECONDS and (broken := self._broken()):
            if POD.resource in broken:
                return "The API server cannot be reached, or refuses your credentials"
            return f"The API server is not sending the changes to {some_of(broken, 3)}"
        problem = self._parts["frame"].result.problem
        return f"The last update failed: {problem}" if problem else ""

    def _broken(self) -> list[str]:
        return [name for name, healthy in self._watches.health().items() if not healthy]

    def _is_watched(self) -> bool:
        return time.monotonic() - self._asked_at <= _WATCHED_SECONDS

    def _is_due(self, result: _Result) -> bool:
        old = time.monotonic() - result.began > _FRESH_SECONDS
        return old or result.version != self._mirror.version

    async def _keep_current(self, part: _Part) -> NoReturn:
        while True:
            await anyio.sleep(_TICK_SECONDS)
            if not ((self._is_watched() or not part.serial) and self._is_due(part.result)):
                continue
            result = await self._in_fork(part.work)
            # An old map is still of use, but an old trial would mislead.
            if result.problem and part is self._parts["frame"]:
                result = result._replace(json=part.result.json)
            if result.json != part.result.json:
                part.serial += 1
            part.result, part.ready = result, part.serial > 0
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
