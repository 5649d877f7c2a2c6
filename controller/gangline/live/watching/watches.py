"""Runs an informer for each kind that the cluster serves, as kinds come and go."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NoReturn

import anyio
from anyio.abc import TaskGroup

from gangline.dialects.wire import Record
from gangline.inputs.feeds import Feed
from gangline.kube.client import Client
from gangline.kube.discovery import api_versions, missing_permissions, served
from gangline.kube.errors import KubeError
from gangline.kube.informer import Informer
from gangline.live.watching.preflight import permissions_for
from gangline.live.watching.sink import FeedSink
from gangline.model.kinds import NODE, Kind
from gangline.telemetry.logs import get_logger

_LOOK_SECONDS = 2.0
# Kinds that are listed but were not usable are asked about again only this often.
_LOOKS_PER_PROBE = 5
# An optional kind that is this slow to list does not keep the rest from being scheduled.
_OPTIONAL_SYNC_SECONDS = 30

_log = get_logger(__name__)


@dataclass(slots=True)
class _Resource:
    """The versions of one resource, best first, of which one is read at a time."""

    feeds: list[Feed]
    keys: set[str] = field(default_factory=set)
    informer: Informer[Record] | None = None
    sink: FeedSink | None = None
    kind: Kind | None = None
    scope: anyio.CancelScope | None = None
    warned: bool = False


class Watches:
    def __init__(
        self,
        client: Client,
        feeds: Sequence[Feed],
        set_known: Callable[[str, bool], None],
        changed: Callable[[], None],
    ) -> None:
        """`set_known` is told when a resource has been read in full, and when it no longer is."""
        self._client = client
        self._set_known = set_known
        self._changed = changed
        self._started = False
        self._trims = any(feed.trim for feed in feeds)
        self._listed: set[str] = set()
        by_name: dict[tuple[str, str], _Resource] = {}
        for feed in feeds:
            key = (feed.plugin, feed.reader.kind.resource)
            by_name.setdefault(key, _Resource([])).feeds.append(feed)
        self._resources = list(by_name.values())

    @property
    def in_sync(self) -> bool:
        """A dialect that is out of reach delays only its own groups."""
        return self._started and all(
            each.informer.healthy
            for each in self._resources
            if each.informer and (each.feeds[0].essential or each.feeds[0].plugin)
        )

    def health(self) -> dict[str, bool]:
        """Whether each watch is live, by the name of its resource."""
        result: dict[str, bool] = {}
        for each in self._resources:
            if each.informer and each.kind:
                name = each.kind.resource
                result[name] = result.get(name, True) and each.informer.healthy
        return result

    def list_again(self, kind: Kind) -> None:
        for resource in self._resources:
            if resource.kind == kind and resource.informer:
                resource.informer.list_again()

    async def start(self, tasks: TaskGroup) -> None:
        """Returns once everything has been listed."""
        for resource in self._resources:
            if resource.feeds[0].essential:
                self._switch(tasks, resource, resource.feeds[0])
                if resource.kind == NODE and resource.informer and self._trims:
                    # Which pods to keep depends on the nodes.
                    await resource.informer.synced.wait()
        while not await self._look(tasks, probe=True):
            await anyio.sleep(_LOOK_SECONDS)
        deadline = anyio.current_time() + _OPTIONAL_SYNC_SECONDS
        for resource in self._resources:
            needed = resource.feeds[0].essential or resource.feeds[0].plugin
            with anyio.CancelScope(deadline=math.inf if needed else deadline):
                if resource.informer:
                    await resource.informer.synced.wait()
        self._started = True
        tasks.start_soon(self._keep_looking, tasks)

    async def _keep_looking(self, tasks: TaskGroup) -> NoReturn:
        while True:
            for look in range(_LOOKS_PER_PROBE):
                await anyio.sleep(_LOOK_SECONDS)
                await self._look(tasks, probe=look == 0)

    async def _look(self, tasks: TaskGroup, probe: bool) -> bool:
        try:
            listed = await api_versions(self._client)
        except KubeError as error:
            _log.warning("Cannot discover the server's APIs", error=str(error))
            return False
        news, self._listed = listed ^ self._listed, listed
        answered = []

        async def look_at(resource: _Resource) -> None:
            try:
                self._switch(tasks, resource, await self._best(resource, listed))
            except KubeError as error:
                kind = resource.feeds[0].reader.kind.resource
                _log.warning("Cannot tell whether a kind is served", kind=kind, error=str(error))
                answered.append(not resource.feeds[0].plugin)

        async with anyio.create_task_group() as looks:
            for resource in self._resources:
                changed = any(feed.reader.kind.api_version in news for feed in resource.feeds)
                doubtful = not resource.informer.healthy if resource.informer else probe
                if (changed or doubtful) and not resource.feeds[0].essential:
                    looks.start_soon(look_at, resource)
        return all(answered)

    async def _best(self, resource: _Resource, listed: set[str]) -> Feed | None:
        for feed in resource.feeds:
            kind = feed.reader.kind
            if kind.api_version not in listed or not await served(self._client, kind):
                continue
            missing = await missing_permissions(self._client, permissions_for(feed))
            if missing and not resource.warned:
                _log.warning("Permissions are missing", missing=", ".join(map(str, missing)))
            resource.warned = bool(missing)
            return None if any(each.verb in ("list", "watch") for each in missing) else feed
        return None

    def _switch(self, tasks: TaskGroup, resource: _Resource, feed: Feed | None) -> None:
        kind = feed.reader.kind if feed else None
        if kind == resource.kind:
            return
        if resource.scope:
            resource.scope.cancel()
        if feed is None:
            assert resource.kind and resource.sink
            _log.info("No longer reading", kind=resource.kind.resource)
            self._set_known(resource.kind.resource, False)
            resource.sink.replace([])
            self._changed()
            resource.informer = resource.scope = None
        else:
            _log.debug(
                "Reading", kind=feed.reader.kind.resource, version=feed.reader.kind.api_version
            )
            # Objects stay known from one version to the next, so no group loses its protection.
            resource.sink = FeedSink(feed, self._changed, resource.keys)
            resource.informer = Informer(
                self._client, feed.reader.kind, resource.sink, labels=feed.labels
            )
            resource.scope = anyio.CancelScope()
            tasks.start_soon(self._follow, feed.reader.kind, resource.informer, resource.scope)
        resource.kind = kind

    async def _follow(
        self, kind: Kind, informer: Informer[Record], scope: anyio.CancelScope
    ) -> None:
        with scope:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(informer.run)
                await informer.synced.wait()
                self._set_known(kind.resource, True)
                self._changed()
