"""Where the writers send their requests, and tell what happened."""

from dataclasses import dataclass

import anyio

from gangline.kube.client import Client
from gangline.live.event_recorder import Events
from gangline.live.monitoring.metrics import Metrics
from gangline.live.notifier import Signal
from gangline.telemetry.tracing import Tracer


@dataclass(frozen=True, slots=True)
class Outlets:
    client: Client
    slots: anyio.Semaphore
    """One is held for each bind, and for each write that a bind or an eviction waits for."""
    events: Events
    metrics: Metrics
    tracer: Tracer
    changed: Signal
    """Wakes the scheduling loop."""
