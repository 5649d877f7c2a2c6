"""Keeps the status of Queues up to date, and stores their history in it."""

import time
from collections.abc import Callable, Iterator
from functools import partial

from gangline.dialects.queues import written_history, written_state
from gangline.engine.queries.view import SchedulerView
from gangline.kube.client import Client
from gangline.live.controllers.write_loop import Job, WriteLoop
from gangline.live.requests import Request
from gangline.model.kinds import QUEUE
from gangline.model.queues import QueueReport

_KEY = "the Queues"
_LOOK_SECONDS = 1.0
# A report reads every waiting pod, so reports take no more than this share of the time.
_SHARE_OF_TIME = 0.02
# A crash loses no more of the history. What ran through it is counted by the successor.
_HISTORY_SECONDS = 60


class QueueStatusWriter(WriteLoop[str]):
    failure = "Cannot write the status of a Queue"

    def __init__(self, client: Client, view: SchedulerView, busy: Callable[[], bool]) -> None:
        super().__init__(busy)
        self._client = client
        self._view = view
        self._pause = _LOOK_SECONDS

    def look_soon(self) -> None:
        if self._view.queues:
            self.add(_KEY, self._pause)

    def jobs_for(self, key: str) -> Iterator[Job]:
        began, now = time.monotonic(), time.time()
        reports = self._view.queue_reports(now)
        self._pause = max(_LOOK_SECONDS, (time.monotonic() - began) / _SHARE_OF_TIME)
        if reports:
            self.add(_KEY, _HISTORY_SECONDS)
        for report in reports:
            state, shown = written_state(report, now), report.queue.status
            if any(shown.get(name) != value for name, value in state.items()) or _is_due(report):
                # The uid keeps one Queue's history off another of the same name.
                status = state | {"history": written_history(report.history)}
                patch = {"metadata": {"uid": report.queue.uid}, "status": status}
                path = QUEUE.path("", report.queue.name, "status")
                yield partial(Request("PATCH", path, patch).send, self._client)


def _is_due(report: QueueReport) -> bool:
    """A history that only fades need not be written, since its time says how far it has."""
    now, stored = report.history, report.queue.history
    if any(abs(x - stored.lost_seconds.get(name, 0)) >= 1 for name, x in now.lost_seconds.items()):
        return True
    return (
        any(each.used for each in report.quotas) and now.time >= stored.time + _HISTORY_SECONDS - 1
    )
