"""What the parts of the applier share: where requests go, and where results are told."""

from collections.abc import Callable
from dataclasses import dataclass

import anyio

from gangline.kube.client import Client
from gangline.live.apply.solvers import Solvers
from gangline.live.event_recorder import EventRecorder
from gangline.live.monitoring.metrics import Metrics
from gangline.live.notifier import Notifier
from gangline.telemetry.tracing import Tracer


@dataclass(frozen=True, slots=True)
class ApplyContext:
    client: Client
    slots: anyio.Semaphore
    """One is held for each bind, and for each write that a bind or an eviction waits for."""
    events: EventRecorder
    metrics: Metrics
    tracer: Tracer
    changed: Notifier
    """Wakes the scheduling loop."""
    allow_deciding: Callable[[], bool]
    """Whether the engine's knowledge is fresh enough to act on."""
    solvers: Solvers
