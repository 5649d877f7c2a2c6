"""Events, which wait their turn behind every other write."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple
from zlib import crc32

from gangline.dialects.wire import timestamp
from gangline.kube.client import Client
from gangline.kube.errors import KubeError
from gangline.model.groups import Group
from gangline.model.kinds import EVENT, POD, Kind
from gangline.model.pods import Pod
from gangline.telemetry.logs import get_logger

# Events may be lost. Past this backlog the oldest are dropped.
_MAX_BACKLOG = 50_000
# Under lasting load there is never time for `Scheduled` Events, so they are dropped at this age.
_ROUTINE_PATIENCE_SECONDS = 60
# A gang has an Event of its own, so in a burst only so many of the latest members get theirs.
_MAX_MEMBERS = 1000
_MAX_MESSAGE = 1024

_log = get_logger(__name__)


class _Event(NamedTuple):
    kind: Kind
    namespace: str
    name: str
    uid: str
    reason: str
    message: str
    time: float
    warning: bool = False
    once: bool = False


class EventRecorder:
    def __init__(self, client: Client, component: str, wake_writer: Callable[[], None]) -> None:
        self._wake_writer = wake_writer
        self._client = client
        self._component = component
        self._backlog: deque[_Event] = deque(maxlen=_MAX_BACKLOG)
        self._lone: deque[tuple[Pod, str, float]] = deque(maxlen=_MAX_BACKLOG)
        self._members: deque[tuple[Pod, str, float]] = deque(maxlen=_MAX_MEMBERS)

    def waiting(self, *, routine_too: bool) -> bool:
        return bool(self._backlog or (routine_too and (self._lone or self._members)))

    def scheduled(self, pod: Pod, node: str, *, in_gang: bool = False) -> None:
        """Notes a pod's `Scheduled` Event, which is written after all others."""
        now, routine = time.time(), self._members if in_gang else self._lone
        while routine and routine[0][2] < now - _ROUTINE_PATIENCE_SECONDS:
            routine.popleft()
        routine.append((pod, node, now))

    def record(
        self,
        about: Pod | Group,
        reason: str,
        message: str,
        *,
        warning: bool = False,
        once: bool = False,
    ) -> None:
        """With `once`, the Event gets a name by which the server refuses a repeat."""
        kind, named = (POD, about) if isinstance(about, Pod) else (about.kind, about.key)
        name = named.name.partition("/")[0]
        self._backlog.append(
            _Event(
                kind, named.namespace, name, about.uid, reason, message, time.time(), warning, once
            )
        )
        self._wake_writer()

    async def write_next(self) -> None:
        routine = self._lone or self._members
        event = self._backlog.popleft() if self._backlog else _scheduled(*routine.popleft())
        try:
            await self._client.request("POST", EVENT.path(event.namespace), self._body(event))
        except KubeError as error:
            _log.debug(
                "Dropped an Event", about=f"{event.namespace}/{event.name}", error=str(error)
            )

    def _body(self, event: _Event) -> dict[str, Any]:
        when = timestamp(event.time)
        prefix = event.name[:200].rstrip(".-")
        serial = crc32(f"{event.uid}{event.message}".encode()) if event.once else time.time_ns()
        return {
            "metadata": {"name": f"{prefix}.{serial:x}"},
            "involvedObject": {
                "apiVersion": event.kind.api_version,
                "kind": event.kind.name,
                "namespace": event.namespace,
                "name": event.name,
                "uid": event.uid,
            },
            "type": "Warning" if event.warning else "Normal",
            "reason": event.reason,
            "message": event.message[:_MAX_MESSAGE],
            "source": {"component": self._component},
            "reportingComponent": self._component,
            "firstTimestamp": when,
            "lastTimestamp": when,
            "count": 1,
        }


def _scheduled(pod: Pod, node: str, when: float) -> _Event:
    message = f"Successfully assigned {pod.key} to {node}"
    return _Event(POD, pod.namespace, pod.name, pod.uid, "Scheduled", message, when)
