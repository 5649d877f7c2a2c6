"""Keeps the status of groups and pods in line with the engine's view, behind the binds."""

import heapq
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NoReturn

from gangline.dialects.group_status import group_status_patch, is_news
from gangline.dialects.pod_status import pod_condition_patch, says_the_same
from gangline.engine.decisions import Reason
from gangline.engine.messages import message_for
from gangline.engine.queries.view import SchedulerView
from gangline.kube.client import MERGE_PATCH, STRATEGIC_MERGE, Client
from gangline.kube.errors import ApiError, KubeError
from gangline.live.event_recorder import EventRecorder
from gangline.live.notifier import Notifier
from gangline.model.groups import Condition, GroupKey, GroupReport
from gangline.model.kinds import JOB, POD, POD_GROUP
from gangline.model.pods import Pod
from gangline.telemetry.logs import get_logger

WORKERS = 8

# A gang's pods arrive one by one, and most are bound before anyone needs to hear that they wait.
_SETTLE_SECONDS = 0.2
# While the reason stays the same, each new message waits twice as long as the last, up to this.
_MAX_QUIET_SECONDS = 300.0
_RETRY_SECONDS = 2.0
# While cycles or binds are queued, one write goes out this often, so that status is never starved.
_TRICKLE_SECONDS = 0.05

_log = get_logger(__name__)


@dataclass(slots=True)
class _Pace:
    stage: tuple[str, bool]
    message: str
    pause: float = 0.25
    quiet_until: float = 0


class StatusWriter:
    def __init__(
        self, client: Client, view: SchedulerView, events: EventRecorder, busy: Callable[[], bool]
    ) -> None:
        self._client = client
        self._view = view
        self._events = events
        self._busy = busy
        self._work = Notifier()
        self._due: dict[GroupKey, float] = {}
        self._timers: list[tuple[float, GroupKey]] = []
        self._paces: dict[GroupKey, _Pace] = {}
        self._writes: deque[tuple[GroupKey, GroupReport | tuple[Pod, Condition]]] = deque()
        self._trickled_at = 0.0
        self._told_job: tuple[GroupKey, str] | None = None

    def collect(self, roots: Iterable[GroupKey]) -> None:
        """Note trees whose status may be out of date."""
        due = time.monotonic() + _SETTLE_SECONDS
        entries = self._view.queued
        for key in roots:
            # A lone pod has no status of its own to keep, and is told only why it waits.
            if not key.lone or self._view.verdict(key):
                self._schedule(key, due)
        # A group that is deleted during a search leaves the queue after its last report.
        if len(self._paces) > 2 * len(entries):
            self._paces = {key: pace for key, pace in self._paces.items() if key in entries}

    async def work(self) -> NoReturn:
        while True:
            now = time.monotonic()
            if busy := self._busy():
                if now < self._trickled_at + _TRICKLE_SECONDS:
                    await self._work.wait(WORKERS * _TRICKLE_SECONDS)
                    continue
                self._trickled_at = now
            if self._writes or self._plan_writes(now):
                await self._write(*self._writes.popleft())
            elif self._events.waiting(routine_too=not busy):
                await self._events.write_next()
            else:
                await self._work.wait(self._timers[0][0] - now if self._timers else None)

    def wake(self) -> None:
        if not self._busy():
            self._work.notify()

    def _schedule(self, key: GroupKey, due: float) -> None:
        if due < self._due.get(key, float("inf")):
            self._due[key] = due
            heapq.heappush(self._timers, (due, key))
            if self._timers[0][1] is key:
                self._work.notify()

    def _plan_writes(self, now: float) -> bool:
        while not self._writes and self._timers and self._timers[0][0] <= now:
            due, key = heapq.heappop(self._timers)
            if self._due.get(key) != due:
                continue
            del self._due[key]
            if self._may_speak(key, now):
                groups, pods = self._view.status(key)
                self._writes += [(key, each) for each in groups]
                self._writes += [(key, x) for x in pods if self._outdated(*x)]
        if len(self._writes) > 1:
            self._work.notify()
        return bool(self._writes)

    def _outdated(self, pod: Pod, condition: Condition) -> bool:
        return not says_the_same(pod.scheduled, condition) or self._lost_nomination(pod)

    def _lost_nomination(self, pod: Pod) -> bool:
        promised = pod.key in self._view.nominated or pod.key in self._view.assumed
        return bool(pod.nominated_node) and not promised

    def _may_speak(self, key: GroupKey, now: float) -> bool:
        if (waiting := self._view.verdict(key)) is None:
            self._paces.pop(key, None)
            return True
        pace, message = self._paces.get(key), message_for(waiting)
        # A nomination that has lapsed must go at once: it hides the pod from node autoscalers.
        stage = (waiting.reason, waiting.nominated)
        if pace is None or pace.stage != stage:
            self._paces[key] = _Pace(stage, message)
        elif pace.message != message:
            if now < pace.quiet_until:
                self._schedule(key, pace.quiet_until)
                return False
            pace.message, pace.quiet_until = message, now + pace.pause
            pace.pause = min(2 * pace.pause, _MAX_QUIET_SECONDS)
        return True

    async def _write(self, root: GroupKey, write: GroupReport | tuple[Pod, Condition]) -> None:
        try:
            if isinstance(write, GroupReport):
                await self._write_group(write)
            else:
                await self._write_pod(*write)
        except KubeError as error:
            # After a conflict the watch brings the newer object, and with it a new report.
            if not (isinstance(error, ApiError) and error.status in (404, 409)):
                _log.warning("Cannot write status", group=str(root), error=str(error))
                self._schedule(root, time.monotonic() + _RETRY_SECONDS)

    async def _write_group(self, write: GroupReport) -> None:
        group, condition = write.group, write.condition
        if patch := group_status_patch(write, time.time()):
            path = group.kind.path(group.key.namespace, group.key.name, "status")
            try:
                await self._patch(path, patch, MERGE_PATCH)
            except ApiError as error:
                # Older CRDs of other projects have no status subresource.
                if error.status != 404 or group.kind.group in (
                    POD_GROUP.group,
                    "scheduling.k8s.io",
                ):
                    raise
                await self._patch(path.removesuffix("/status"), patch, MERGE_PATCH)
            if is_news(write):
                failed = condition.status != "True"
                self._events.record(group, condition.reason, condition.message, warning=failed)

    async def _write_pod(self, pod: Pod, condition: Condition) -> None:
        if self._view.pods.get(pod.key) is pod and (
            pod.key not in self._view.assumed or condition.reason == Reason.PREPARING
        ):
            patch = pod_condition_patch(pod, condition, time.time())
            if self._lost_nomination(pod):
                patch["status"]["nominatedNodeName"] = None
            await self._patch(POD.path(pod.namespace, pod.name, "status"), patch, STRATEGIC_MERGE)
            if not says_the_same(pod.scheduled, condition):
                self._events.record(pod, "FailedScheduling", condition.message, warning=True)
                self._tell_job(pod, condition)

    def _tell_job(self, pod: Pod, condition: Condition) -> None:
        """Once for all its pods, since the Job is what its owner looks at."""
        if pod.owner and pod.owner.kind == JOB.name:
            key = GroupKey(JOB.resource, pod.namespace, pod.owner.name, pod.owner.uid)
            job = self._view.groups.get(key)
            if job and self._told_job != (key, condition.message):
                self._told_job = (key, condition.message)
                self._events.record(
                    job, condition.reason, condition.message, warning=True, once=True
                )

    async def _patch(self, path: str, patch: dict[str, Any], content_type: str) -> None:
        await self._client.request("PATCH", path, patch, content_type=content_type)
