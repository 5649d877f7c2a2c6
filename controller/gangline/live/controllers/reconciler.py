"""Does the chores of the groups that changed, when no bind is waiting."""

import time
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import anyio

from gangline.dialects.wire import Reader
from gangline.engine.queries.view import SchedulerView
from gangline.inputs.feeds import Feed
from gangline.kube.client import MERGE_PATCH, Client
from gangline.kube.errors import ApiError, KubeError, is_final
from gangline.live.controllers.group_claims import GroupClaims
from gangline.live.controllers.pod_groups import Chore, chores
from gangline.live.event_recorder import EventRecorder
from gangline.live.notifier import Notifier
from gangline.model.groups import Group, GroupKey
from gangline.model.kinds import POD_GROUP, WORKLOAD
from gangline.telemetry.logs import get_logger

_RETRY_SECONDS = 5.0
_YIELD_SECONDS = 0.2

_log = get_logger(__name__)


class Reconciler:
    def __init__(
        self, client: Client, view: SchedulerView, events: EventRecorder, busy: Callable[[], bool]
    ) -> None:
        self._claims = GroupClaims(self._collect_members)
        workloads = Feed(Reader(WORKLOAD, dict[str, Any]), self._workload_changed, essential=True)
        self.feeds = [workloads, *self._claims.feeds]
        self._client = client
        self._view = view
        self._events = events
        self._busy = busy
        self._work = Notifier()
        self._workloads: dict[str, Any] = {}
        self._due: dict[GroupKey, None] = {}
        self._failed: dict[GroupKey, None] = {}
        self._unfilled: set[GroupKey] = set()
        self._refused: dict[GroupKey, str] = {}
        self._warned: dict[GroupKey, tuple[object, ...]] = {}

    def collect(self, roots: Iterable[GroupKey]) -> None:
        self._due.update((key, None) for key in roots if not key.lone)
        if self._due:
            self._work.notify()

    async def work(self) -> NoReturn:
        groups, retry_at = self._view.groups, 0.0
        while True:
            if self._failed and time.monotonic() >= retry_at:
                self._due |= self._failed
                self._failed, retry_at = {}, time.monotonic() + _RETRY_SECONDS
            if not self._due:
                await self._work.wait(retry_at - time.monotonic() if self._failed else None)
                continue
            roots, self._due = self._due, {}
            for root in roots:
                for key, _ in list(groups.tree(root)):
                    await self._reconcile(root, key)

    def _collect_members(self, keys: Iterable[GroupKey]) -> None:
        self.collect(self._view.groups.lineage(key).root for key in keys)

    async def _reconcile(self, root: GroupKey, key: GroupKey) -> None:
        group = self._view.groups.get(key)
        self._unfilled.discard(key)
        claims = list(self._claims.chores(key, group))
        if group is None:
            self._warned.pop(key, None)
            self._refused.pop(key, None)
            return
        if group.unfilled:
            self._unfilled.add(key)
        self._warn(group)
        for chore in [*chores(group, self._view, self._workloads), *claims]:
            if not await self._do(chore, group):
                self._failed[root] = None
            if self._busy():
                await anyio.sleep(_YIELD_SECONDS)

    async def _do(self, chore: Chore, group: Group) -> bool:
        content_type = MERGE_PATCH if chore.method == "PATCH" else "application/json"
        try:
            await self._client.request(
                chore.method, chore.path, chore.body, content_type=content_type
            )
        except KubeError as error:
            # After these, the watch brings what we did not know yet.
            if not (isinstance(error, ApiError) and error.status in (404, 409)):
                _log.warning("Cannot update an object", path=chore.path, error=str(error))
                if is_final(error) and self._refused.get(group.key) != (refusal := str(error)):
                    self._refused[group.key] = refusal
                    self._events.record(group, "WriteRefused", refusal, warning=True, once=True)
                return False
        return True

    def _warn(self, group: Group) -> None:
        view = self._view
        found = list(view.warnings(group))
        if group.ignored:
            found.append(("FieldIgnored", f"Gangline does not honour {', '.join(group.ignored)}"))
        if not found or self._warned.get(group.key) == (group.uid, found):
            return
        members = view.groups.members_under(group.made_for or group.key)
        if any(map(view.owns, members)) or group.scheduler in view.config.scheduler_names:
            self._warned[group.key] = (group.uid, found)
            for reason, message in found:
                self._events.record(group, reason, message, warning=True, once=True)

    def _workload_changed(self, key: str, workload: Any) -> None:
        groups = self._view.groups
        namespace, _, name = key.partition("/")
        if workload is None:
            self._workloads.pop(key, None)
            twin = groups.get(GroupKey(POD_GROUP.resource, namespace, name))
            self.collect([twin.made_for] if twin and twin.made_for else [])
        else:
            self._workloads[key] = {"spec": workload.get("spec", {})}
            unfilled = (each for each in self._unfilled if each.namespace == namespace)
            self._collect_members(unfilled)
