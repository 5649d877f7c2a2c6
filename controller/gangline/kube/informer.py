"""Keeps a sink equal to the server's objects of one kind, by list and watch."""

import random
import time
from collections.abc import Callable, Sized
from typing import Generic, NoReturn, Protocol, TypeVar

import anyio
import anyio.lowlevel
import msgspec

from gangline.kube.backoff import Backoff
from gangline.kube.client import Client
from gangline.kube.errors import ApiError, KubeError, Unanswered
from gangline.kube.tasks import paced
from gangline.kube.watch import WatchDecoder, version_of
from gangline.model.kinds import Kind
from gangline.telemetry.logs import get_logger

log = get_logger(__name__)

T = TypeVar("T")

# Watches end at random times, so that they spread over the API servers.
_WATCH_SECONDS = (300, 600)
# Bookmarks usually come each minute. A quieter connection may be dead, and a new one is cheap.
_SILENCE_SECONDS = 75.0
# A watch that ends sooner, with no event, would be reopened in a hot loop.
_SHORTEST_WATCH_SECONDS = 1.0
# A failure this long after the last one is a new outage.
_CALM_SECONDS = 120.0
# A server that is away is asked often, because that costs it nothing and scheduling waits for it.
_AWAY_SECONDS = (0.2, 0.8)
_VERSIONS_PER_PAGE = 2000


class Sink(Protocol[T]):
    def decode(self, raw: msgspec.Raw) -> T:
        """Never raises. `raw` is a view of a whole page, so copy any part that is kept."""

    def put(self, item: T) -> None: ...

    def delete(self, item: T) -> None: ...

    async def replace(self, items: list[T]) -> None:
        """Take one complete list. Whatever is not in it has been deleted."""


class Informer(Generic[T]):
    def __init__(
        self,
        client: Client,
        kind: Kind,
        sink: Sink[T],
        *,
        namespace: str = "",
        labels: str = "",
        fields: str = "",
        page_size: int = 500,
        backoff: Backoff | None = None,
        health_changed: Callable[[], None] = lambda: None,
    ) -> None:
        self.kind = kind
        self.synced = anyio.Event()
        """Set once the sink has had its first list."""
        self.healthy = False
        """False before the first list, and from a failure until a watch is open again."""
        self.failed = False
        """Whether any list or watch has failed."""
        self._client = client
        self._sink = sink
        self._path = kind.path(namespace if kind.namespaced else "")
        selectors = {"labelSelector": labels, "fieldSelector": fields}
        self._selector = {name: value for name, value in selectors.items() if value}
        self._page_size = page_size
        self._backoff = backoff or Backoff(0.8, 30)
        self._away_backoff = backoff or Backoff(*_AWAY_SECONDS)
        self._health_changed = health_changed
        self._version: str | None = None
        self._attempt = anyio.CancelScope()

    async def run(self) -> NoReturn:
        """Outlasts every failure of the server. An exception from the sink ends it."""
        retried_at = time.monotonic()
        while True:
            resumed = self._version is not None
            try:
                with anyio.CancelScope() as self._attempt:
                    await self._watch(self._version or await self._relist())
                if self._attempt.cancel_called:
                    self.healthy, self._version = False, None
            except KubeError as error:
                news = (self.healthy or not self.failed) and not _is_expired(error)
                self.failed = True
                self._set_healthy(False)
                if not _can_resume_after(error):
                    self._version = None
                report = log.warning if news else log.info if _is_expired(error) else log.debug
                report("Watch interrupted", resource=self.kind.resource, error=error)
                if time.monotonic() - retried_at > _CALM_SECONDS:
                    self._backoff.reset()
                    self._away_backoff.reset()
                if not (resumed and _is_expired(error)):
                    await (self._away_backoff if _is_away(error) else self._backoff).wait()
                retried_at = time.monotonic()

    def list_again(self) -> None:
        """It is not healthy until it has."""
        self.healthy, self._version = False, None
        self._attempt.cancel()

    async def has_seen_all(self, known: Sized) -> bool:
        """Whether the sink, which has these objects, is as new as a list that is made now.

        Versions grow with every write, so only a deletion can hide from them.
        """
        try:
            versions, _ = await self._client.list_all(
                self._path, version_of, self._selector, _VERSIONS_PER_PAGE
            )
            newest, seen = max(map(int, versions), default=0), int(self._version or "")
        except (KubeError, ValueError):
            return False
        return newest <= seen and len(versions) == len(known)

    def _set_healthy(self, healthy: bool) -> None:
        self.healthy = healthy
        self._health_changed()

    async def _relist(self) -> str:
        """It names no resourceVersion, so a new leader sees all of its predecessor's writes."""
        items, version = await self._client.list_all(
            self._path, self._sink.decode, self._selector, self._page_size
        )
        await self._sink.replace(items)
        self._version = version
        if not self.synced.is_set():
            self.synced.set()
            self._set_healthy(True)
        return version

    async def _watch(self, since: str) -> None:
        params = {
            **self._selector,
            "watch": "true",
            "resourceVersion": since,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(random.randint(*_WATCH_SECONDS)),
        }
        sink, decoder, started = self._sink, WatchDecoder(), time.monotonic()
        async with self._client.stream(self._path, params, silence=_SILENCE_SECONDS) as chunks:
            if not self.healthy:
                log.info("Watch restored", resource=self.kind.resource)
            self._set_healthy(True)
            async for chunk in chunks:
                async for event in paced(decoder.feed(chunk)):
                    if event.type == "DELETED":
                        sink.delete(sink.decode(event.object))
                    elif event.type != "BOOKMARK":
                        sink.put(sink.decode(event.object))
                    self._version = event.version
                # Reading what is already buffered never yields, and a backlog would starve others.
                await anyio.lowlevel.checkpoint()
        if self._version == since and time.monotonic() - started < _SHORTEST_WATCH_SECONDS:
            raise KubeError("the watch ended at once, with no event")


def _is_expired(error: KubeError) -> bool:
    return isinstance(error, ApiError) and error.status == 410


def _is_away(error: KubeError) -> bool:
    """Whether the server is down or starting. Then it can also lack its kinds and its roles."""
    if isinstance(error, ApiError):
        return error.status in (401, 403, 404, 502, 503)
    return isinstance(error, Unanswered)


def _can_resume_after(error: KubeError) -> bool:
    """These say nothing against our version, and a list would only add to the server's load."""
    if isinstance(error, ApiError):
        return error.status in (401, 429)
    return isinstance(error, Unanswered)
