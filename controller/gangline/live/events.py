"""Events, which wait their turn behind every other write."""

import time
from collections import deque
from typing import Any, NamedTuple

from gangline.dialects.wire import timestamp
from gangline.kube.client import Client
from gangline.kube.errors import KubeError
from gangline.model.groups import Group
from gangline.model.kinds import EVENT, POD, Kind
from gangline.model.pods import Pod
from gangline.telemetry.logs import get_logger

# Events are a courtesy. Past this backlog the oldest are dropped.
_MAX_BACKLOG = 50_000
_MAX_MESSAGE = 1024

_log = get_logger(__name__)


class _Event(NamedTuple):
    kind: Kind
    namespace: str
    name: str
    uid: str
    warning: bool
    reason: str
    message: str
    time: float


class Events:
    def __init__(self, client: Client, component: str) -> None:
        self._client = client
        self._component = component
        self._backlog: deque[_Event] = deque(maxlen=_MAX_BACKLOG)

    def __len__(self) -> int:
        return len(self._backlog)

    def record(
        self, about: Pod | Group, reason: str, message: str, *, warning: bool = False
    ) -> None:
        kind, named = (POD, about) if isinstance(about, Pod) else (about.kind, about.key)
        self._backlog.append(
            _Event(
                kind, named.namespace, named.name, about.uid, warning, reason, message, time.time()
            )
        )

    async def write_next(self) -> None:
        event = self._backlog.popleft()
        try:
            await self._client.request("POST", EVENT.path(event.namespace), self._body(event))
        except KubeError as error:
            _log.debug(
                "Dropped an Event", about=f"{event.namespace}/{event.name}", error=str(error)
            )

    def _body(self, event: _Event) -> dict[str, Any]:
        when = timestamp(event.time)
        prefix = event.name[:200].rstrip(".-")
        return {
            "metadata": {"name": f"{prefix}.{time.time_ns():x}"},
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
