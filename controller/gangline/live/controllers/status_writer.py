"""Keeps the status of groups and pods in line with the engine's view, and writes Events."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from gangline.dialects.group_status import group_status_patch, is_news
from gangline.dialects.pod_status import pod_condition_patch, says_the_same
from gangline.engine.decisions import Reason
from gangline.engine.messages import message_for
from gangline.engine.queries.view import SchedulerView
from gangline.kube.client import Client
from gangline.kube.errors import ApiError
from gangline.live.controllers.write_loop import Job, WriteLoop
from gangline.live.event_recorder import EventRecorder
from gangline.live.requests import Request
from gangline.model.groups import Condition, GroupKey, GroupReport
from gangline.model.kinds import POD, POD_GROUP
from gangline.model.pods import Pod

# A gang's pods arrive one by one, and most are bound before anyone needs to hear that they wait.
_SETTLE_SECONDS = 0.2
# While the reason stays the same, each new message waits twice as long as the last, up to this.
_MAX_QUIET_SECONDS = 300.0


@dataclass(slots=True)
class _Pace:
    stage: tuple[str, bool]
    message: str
    pause: float = 0.25
    quiet_until: float = 0


class StatusWriter(WriteLoop[GroupKey]):
    workers = 8
    trickle_seconds = 0.05
    failure = "Cannot write status"

    def __init__(
        self, client: Client, view: SchedulerView, events: EventRecorder, busy: Callable[[], bool]
    ) -> None:
        super().__init__(busy)
        self._client = client
        self._view = view
        self._events = events
        self._paces: dict[GroupKey, _Pace] = {}
        self._told: tuple[str, str] | None = None

    def collect(self, roots: Iterable[GroupKey]) -> None:
        """Note trees whose status may be out of date."""
        for key in roots:
            # A lone pod has no status of its own to keep, and is told only why it waits.
            if not key.lone or self._view.verdict(key):
                self.add(key, _SETTLE_SECONDS)
        # A group that is deleted during a search is dequeued only after its last status.
        if len(self._paces) > 2 * len(queued := self._view.queued):
            self._paces = {key: pace for key, pace in self._paces.items() if key in queued}

    def jobs_for(self, key: GroupKey) -> Iterator[Job]:
        if self._may_write(key, time.monotonic()):
            groups, pods = self._view.status(key)
            yield from (partial(self._write_group, each) for each in groups)
            yield from (partial(self._write_pod, *each) for each in pods if self._outdated(*each))

    def spare_job(self, busy: bool) -> Job | None:
        return self._events.write_next if self._events.waiting(routine_too=not busy) else None

    def _outdated(self, pod: Pod, condition: Condition) -> bool:
        return not says_the_same(pod.scheduled, condition) or self._lost_nomination(pod)

    def _lost_nomination(self, pod: Pod) -> bool:
        has_node = pod.key in self._view.nominated or pod.key in self._view.assumed
        return bool(pod.nominated_node) and not has_node

    def _may_write(self, key: GroupKey, now: float) -> bool:
        if (waiting := self._view.verdict(key)) is None:
            self._paces.pop(key, None)
            return True
        pace, message = self._paces.get(key), message_for(waiting)
        # A nomination that has ended must go at once, because autoscalers skip its pod.
        stage = (waiting.reason, waiting.nominated)
        if pace is None or pace.stage != stage:
            self._paces[key] = _Pace(stage, message)
        elif pace.message != message:
            if now < pace.quiet_until:
                self.add(key, pace.quiet_until - now)
                return False
            pace.message, pace.quiet_until = message, now + pace.pause
            pace.pause = min(2 * pace.pause, _MAX_QUIET_SECONDS)
        return True

    async def _write_group(self, write: GroupReport) -> None:
        group, condition = write.group, write.condition
        if patch := group_status_patch(write, time.time()):
            path = group.kind.path(group.key.namespace, group.key.name, "status")
            try:
                await Request("PATCH", path, patch).send(self._client)
            except ApiError as error:
                # Older CRDs of other projects have no status subresource.
                foreign = group.kind.group not in (POD_GROUP.group, "scheduling.k8s.io")
                if error.status != 404 or not foreign:
                    raise
                await Request("PATCH", path.removesuffix("/status"), patch).send(self._client)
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
            elif condition.reason == Reason.PREPARING and pod.key in self._view.assumed:
                # Autoscalers then leave that node alone, and buy no other for this pod.
                patch["status"]["nominatedNodeName"] = self._view.assumed[pod.key]
            path = POD.path(pod.namespace, pod.name, "status")
            await Request("PATCH", path, patch, strategic=True).send(self._client)
            if not says_the_same(pod.scheduled, condition):
                self._events.record(pod, "FailedScheduling", condition.message, warning=True)
                self._tell_owner(pod, condition)

    def _tell_owner(self, pod: Pod, condition: Condition) -> None:
        """Gives the Job or set one Event for all its pods, since its user looks there."""
        owner = self._view.groups.workload_of(pod)
        if owner and self._told != (owner.uid, condition.message):
            self._told = (owner.uid, condition.message)
            self._events.record(owner, condition.reason, condition.message, warning=True, once=True)
