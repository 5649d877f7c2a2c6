"""Resumes what we have suspended, and suspends the gangs that split a ResourceQuota."""

import time
from collections.abc import Iterator
from functools import partial

from gangline.engine.decisions import Resumption, Suspension
from gangline.engine.queries.view import SchedulerView
from gangline.kube.client import Client
from gangline.live.controllers.write_loop import Job, WriteLoop
from gangline.live.event_recorder import EventRecorder
from gangline.live.suspending import resuming, suspending

_MARKED = "suspended Jobs"
_QUOTAS = "ResourceQuotas"
_SOON_SECONDS = 0.1
# Time alone can make a pod overdue. It also lets a Job controller finish creating its pods.
_LOOK_SECONDS = 1.0


class Resumer(WriteLoop[str]):
    workers = 4
    failure = "Cannot suspend or resume"

    def __init__(self, client: Client, view: SchedulerView, events: EventRecorder) -> None:
        super().__init__(lambda: False)
        self._client = client
        self._view = view
        self._events = events

    def look_soon(self) -> None:
        if self._view.groups.owners.marked:
            self.add(_MARKED, _SOON_SECONDS)
        if self._view.has_resource_quotas:
            self.add(_QUOTAS, _LOOK_SECONDS)

    def jobs_for(self, key: str) -> Iterator[Job]:
        if key == _QUOTAS:
            yield from (partial(self._give_way, each) for each in self._view.tie_breaks())
        elif self._view.groups.owners.marked:
            self.add(_MARKED, _LOOK_SECONDS)
            yield from (partial(self._resume, x) for x in self._view.resumptions(time.time()))

    async def _give_way(self, suspension: Suspension) -> None:
        await suspending(suspension, self._view.config.scheduler_names[0]).send(self._client)
        message = (
            f"Suspended until {suspension.yields_to} has its pods: each had a part of a "
            "ResourceQuota, and neither enough"
        )
        self._events.record(suspension.owner, "SuspendedByScheduler", message, warning=True)

    async def _resume(self, resumption: Resumption) -> None:
        await resuming(resumption).send(self._client)
        if resumption.resume:
            message = "Resumed. It has kept its place in the queue"
            self._events.record(resumption.owner, "ResumedByScheduler", message)
