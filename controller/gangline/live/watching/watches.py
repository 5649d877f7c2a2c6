"""Runs an informer for each kind that the cluster serves, as kinds come and go."""

import math
import time
from collections.abc import Callable, Sequence
from typing import NoReturn

import anyio
from anyio.abc import TaskGroup

from gangline.dialects.wire import Record
from gangline.engine.scheduler import Scheduler
from gangline.inputs.feeds import Feed
from gangline.kube.client import Client
from gangline.kube.discovery import api_versions, may_follow, missing_permissions, served
from gangline.kube.errors import KubeError
from gangline.kube.informer import Informer
from gangline.kube.tasks import for_each
from gangline.live.notifier import Notifier
from gangline.live.watching.preflight import permissions_for
from gangline.live.watching.resource import Resource
from gangline.live.watching.sink import FeedSink
from gangline.model.kinds import NODE, QUEUE, Kind
from gangline.telemetry.logs import get_logger

_LOOK_SECONDS = 2.0
# Kinds that are listed but were not usable are asked about again only this often.
_LOOKS_PER_PROBE = 5
# An optional kind that is this slow to list does not keep the rest from being scheduled.
_OPTIONAL_SYNC_SECONDS = 30
_CATCH_UP_SECONDS = 10

_log = get_logger(__name__)


class Watches:
    def __init__(
        self,
        client: Client,
        feeds: Sequence[Feed],
        scheduler: Scheduler,
        changed: Callable[[], None],
        *,
        namespace: str = "",
        read_only: bool = False,
    ) -> None:
        """With `read_only`, it sends only GETs, and does without any kind that is forbidden."""
        self.answered_at = time.monotonic()
        """When the server last answered. A watch alone cannot tell a quiet one from a hung one."""
        self._namespace = namespace
        self._read_only = read_only
        self._client = client
        self._scheduler = scheduler
        self._changed = changed
        self._health_changed = Notifier()
        self._started = False
        self._trims = any(feed.trim for feed in feeds)
        self._listed: set[str] = set()
        by_name: dict[tuple[str, str], Resource] = {}
        for feed in feeds:
            key = (feed.plugin, feed.reader.kind.resource)
            by_name.setdefault(key, Resource([])).feeds.append(feed)
        self._resources = list(by_name.values())
        self._core = [each for each in self._resources if each.core]
        self._others = [each for each in self._resources if not each.core]

    @property
    def in_sync(self) -> bool:
        """Whether the watches that every decision needs are live."""
        return self._started and all(each.current for each in self._core)

    def allow_deciding(self) -> bool:
        """Call this before each decision. It tells the engine which kinds it cannot rely on."""
        allowed = server_is_up = self.in_sync
        for each in self._others:
            if each.current:
                self._set_doubtful(each, False)
            elif each.worth_waiting_for(time.monotonic(), server_is_up):
                allowed = False
            else:
                self._set_doubtful(each, True)
        return allowed

    def health(self) -> dict[str, bool]:
        """Whether each watch is live, by the name of its resource."""
        result: dict[str, bool] = {}
        for each in self._resources:
            if each.informer:
                result[each.name] = result.get(each.name, True) and each.informer.healthy
        return result

    def forbidden(self) -> list[str]:
        return sorted({x.name for x in self._resources if x.forbidden and not x.informer})

    def list_again(self, kind: Kind) -> None:
        for resource in self._resources:
            if resource.kind == kind and resource.informer:
                resource.informer.list_again()

    async def catch_up(self, kinds: Callable[[Feed], bool]) -> None:
        """Checks these against a list. One that is behind counts as broken until it is listed."""

        async def check(resource: Resource) -> None:
            informer, complete = resource.informer, False
            assert informer
            with anyio.move_on_after(_CATCH_UP_SECONDS):
                complete = await informer.has_seen_all(resource.keys)
            if not complete:
                informer.list_again()

        chosen = [x for x in self._resources if x.informer and any(map(kinds, x.feeds))]
        await for_each(chosen, check, len(chosen))
        with anyio.move_on_after(_LOOK_SECONDS / 2):
            while not all(each.current for each in chosen):
                await self._health_changed.wait()

    async def start(self, tasks: TaskGroup) -> None:
        """Returns once everything has been listed, apart from the kinds that cannot be."""
        for resource in self._resources:
            if resource.feeds[0].essential:
                self._read(tasks, resource, resource.feeds[0])
                if resource.kind == NODE and resource.informer and self._trims:
                    # Which pods to keep depends on the nodes.
                    await resource.informer.synced.wait()
        while not await self._look(tasks, probe=True):
            await anyio.sleep(_LOOK_SECONDS / 2)
        tasks.start_soon(self._keep_looking, tasks)
        deadline = time.monotonic() + _OPTIONAL_SYNC_SECONDS
        while any(_is_listing(each, deadline) for each in self._resources):
            await self._health_changed.wait(_LOOK_SECONDS)
        self._started = True

    def _set_doubtful(self, resource: Resource, doubtful: bool) -> None:
        if doubtful != resource.doubtful:
            resource.doubtful = doubtful
            self._scheduler.set_doubtful(resource.name, doubtful, resource.feeds[0].plugin)

    async def _keep_looking(self, tasks: TaskGroup) -> NoReturn:
        while True:
            for look in range(_LOOKS_PER_PROBE):
                await anyio.sleep(_LOOK_SECONDS)
                await self._look(tasks, probe=look == _LOOKS_PER_PROBE - 1)

    async def _look(self, tasks: TaskGroup, probe: bool) -> bool:
        """Discovery only says where to look. A server that is starting leaves groups out of it."""
        try:
            listed = await api_versions(self._client)
        except KubeError as error:
            _log.warning("Cannot discover the server's APIs", error=str(error))
            for resource in self._others:
                resource.missing_since = math.inf
            return False
        self.answered_at = time.monotonic()
        news, self._listed = listed ^ self._listed, listed
        due = [
            (resource, feeds)
            for resource in self._others
            if (feeds := self._versions_to_try(resource, news, probe))
        ]
        if due:
            async with anyio.create_task_group() as looks:
                for resource, feeds in due:
                    looks.start_soon(self._look_at, tasks, resource, feeds)
            for resource, _ in due:
                if any(map(resource.is_left_out_beside, self._others)):
                    self._forget(resource)
            self._changed()
        return True

    def _versions_to_try(self, resource: Resource, news: set[str], probe: bool) -> list[Feed]:
        feeds, informer = resource.feeds, resource.informer
        changed = bool(news) and any(feed.reader.kind.api_version in news for feed in feeds)
        if resource.absent:
            listed = (feed for feed in feeds if feed.reader.kind.api_version in self._listed)
            return list(listed) if changed or probe else []
        if informer and (informer.healthy or not informer.failed):
            resource.missing_since = math.inf
            return feeds if changed and len(feeds) > 1 else []
        return feeds

    async def _look_at(self, tasks: TaskGroup, resource: Resource, feeds: list[Feed]) -> None:
        try:
            for feed in feeds:
                if await served(self._client, feed.reader.kind):
                    resource.missing_since = math.inf
                    resource.forbidden = not await self._may_read(resource, feed)
                    if not resource.forbidden:
                        self._read(tasks, resource, feed)
                    else:
                        # An administrator may leave out a dialect, by never granting it.
                        optional = not (feed.plugin or feed.reader.kind == QUEUE)
                        resource.absent = (optional or self._read_only) and not resource.informer
                    return
        except KubeError as error:
            _log.warning(
                "Cannot tell whether a kind is served", kind=resource.name, error=str(error)
            )
            resource.missing_since = math.inf
            return
        if not resource.absent and resource.confirm_missing(time.monotonic()):
            self._forget(resource)

    async def _may_read(self, resource: Resource, feed: Feed) -> bool:
        if self._read_only:
            return await may_follow(self._client, feed.reader.kind, self._namespace)
        missing = await missing_permissions(self._client, permissions_for(feed))
        if missing and not resource.warned:
            _log.warning("Permissions are missing", missing=", ".join(map(str, missing)))
        resource.warned = bool(missing)
        return not any(each.verb in ("list", "watch") for each in missing)

    def _forget(self, resource: Resource) -> None:
        if resource.scope and resource.sink:
            _log.info("No longer reading", kind=resource.name)
            resource.scope.cancel()
            self._scheduler.set_known(resource.name, False)
            resource.sink.clear()
        resource.informer = resource.scope = resource.kind = None
        resource.absent, resource.forbidden = True, False

    def _read(self, tasks: TaskGroup, resource: Resource, feed: Feed) -> None:
        if (kind := feed.reader.kind) == resource.kind:
            return
        if resource.scope:
            resource.scope.cancel()
        _log.debug("Reading", kind=kind.resource, version=kind.api_version)
        # Objects stay known from one version to the next, so no group loses its protection.
        resource.sink = FeedSink(feed, self._changed, resource.keys)

        def health_changed() -> None:
            if informer.healthy:
                self._scheduler.set_known(kind.resource, True)
            self._health_changed.notify()
            self._changed()

        informer = resource.informer = Informer(
            self._client,
            kind,
            resource.sink,
            namespace=self._namespace,
            labels=feed.labels,
            fields=feed.fields,
            health_changed=health_changed,
        )
        resource.kind, resource.scope, resource.absent = kind, anyio.CancelScope(), False
        tasks.start_soon(_follow, informer, resource.scope)


async def _follow(informer: Informer[Record], scope: anyio.CancelScope) -> None:
    with scope:
        await informer.run()


def _is_listing(resource: Resource, deadline: float) -> bool:
    """Whether its first list is still worth waiting for."""
    informer, feed = resource.informer, resource.feeds[0]
    if informer is None or informer.synced.is_set():
        return False
    needed = feed.essential or bool(feed.plugin) or time.monotonic() < deadline
    return resource.core or (needed and not informer.failed)
