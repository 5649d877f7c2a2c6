"""Keeps the finalizers, templates, mirrors and claims of the groups that changed up to date."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from gangline.dialects.wire import Reader
from gangline.engine.queries.view import SchedulerView
from gangline.inputs.feeds import Feed
from gangline.kube.client import Client
from gangline.kube.errors import KubeError, is_refusal
from gangline.live.controllers.group_claims import GroupClaims
from gangline.live.controllers.pod_groups import requests_for
from gangline.live.controllers.write_loop import Job, WriteLoop
from gangline.live.event_recorder import EventRecorder
from gangline.live.requests import Request
from gangline.model.groups import Group, GroupKey
from gangline.model.kinds import POD_GROUP, WORKLOAD


class Reconciler(WriteLoop[GroupKey]):
    workers = 4
    retry_seconds = 5.0
    failure = "Cannot update an object"

    def __init__(
        self, client: Client, view: SchedulerView, events: EventRecorder, busy: Callable[[], bool]
    ) -> None:
        super().__init__(busy)
        self._claims = GroupClaims(self._collect_members)
        workloads = Feed(Reader(WORKLOAD, dict[str, Any]), self._workload_changed, essential=True)
        self.feeds = [workloads, *self._claims.feeds]
        self._client = client
        self._view = view
        self._events = events
        self._workloads: dict[str, Any] = {}
        self._unfilled: set[GroupKey] = set()
        self._refused: dict[GroupKey, str] = {}
        self._warned: dict[GroupKey, tuple[object, ...]] = {}

    def collect(self, roots: Iterable[GroupKey]) -> None:
        for root in roots:
            if not root.lone:
                self.add(root)

    def jobs_for(self, key: GroupKey) -> Iterator[Job]:
        for below, _ in self._view.groups.tree(key):
            yield from self._reconcile(below)

    def _collect_members(self, keys: Iterable[GroupKey]) -> None:
        self.collect(self._view.groups.lineage(key).root for key in keys)

    def _reconcile(self, key: GroupKey) -> Iterator[Job]:
        group = self._view.groups.get(key)
        self._unfilled.discard(key)
        claims = list(self._claims.requests_for(key, group))
        if group is None:
            self._warned.pop(key, None)
            self._refused.pop(key, None)
            return
        if group.unfilled:
            self._unfilled.add(key)
        self._warn(group)
        for request in (*requests_for(group, self._view, self._workloads), *claims):
            yield partial(self._send, request, group)

    async def _send(self, request: Request, group: Group) -> None:
        try:
            await request.send(self._client)
        except KubeError as error:
            refusal = str(error) if is_refusal(error) else ""
            if refusal and self._refused.get(group.key) != refusal:
                self._refused[group.key] = refusal
                self._events.record(group, "WriteRefused", refusal, warning=True, once=True)
            raise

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
            owners = [] if group.made_for else view.groups.workloads_of(members)
            for each in {x.uid: x for x in (*owners, group)}.values():
                for reason, message in found:
                    self._events.record(each, reason, message, warning=True, once=True)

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
