"""Metrics that are read off the scheduler's state at a scrape, and cost nothing in between."""

import math
import time
from collections import Counter
from collections.abc import Iterator

from prometheus_client.metrics_core import GaugeMetricFamily, Metric, SummaryMetricFamily
from prometheus_client.registry import Collector

from gangline.engine.decisions import Reason
from gangline.engine.scheduler import Scheduler
from gangline.live.loop import Loop

# For a group that is due for a cycle, is in a search, or is being bound.
_UNDECIDED = "Undecided"


class Gauges(Collector):
    def __init__(self, scheduler: Scheduler, loop: Loop) -> None:
        self._scheduler = scheduler
        self._loop = loop

    def collect(self) -> Iterator[Metric]:
        yield from self._health()
        yield from self._queue()
        yield from self._gangs()
        yield from self._room()
        yield self._plugins()

    def _health(self) -> Iterator[Metric]:
        yield _gauge("leader", "Whether this replica schedules.", self._loop.started)
        yield _gauge("in_sync", "Whether the watches that it needs are live.", self._loop.in_sync)
        watches = GaugeMetricFamily(
            "gangline_watch_healthy", "Whether a watch is live.", labels=["resource"]
        )
        for resource, healthy in self._loop.watch_health().items():
            watches.add_metric([resource], int(healthy))
        yield watches

    def _queue(self) -> Iterator[Metric]:
        entries = self._scheduler.queue.entries.values()
        counts = Counter(x.waiting.reason.value if x.waiting else _UNDECIDED for x in entries)
        depth = GaugeMetricFamily(
            "gangline_queued_groups", "Groups with waiting pods, by reason.", labels=["reason"]
        )
        for reason in (_UNDECIDED, *(x.value for x in Reason if x is not Reason.SCHEDULED)):
            depth.add_metric([reason], counts[reason])
        yield depth
        oldest = min((entry.queued.since for entry in entries), default=math.inf)
        age = max(0, time.time() - oldest)
        yield _gauge("oldest_wait_seconds", "Age of the oldest waiting pod.", age)

    def _gangs(self) -> Iterator[Metric]:
        gangs = self._scheduler.recovery.gangs.values()
        yield _gauge(
            "half_started_gangs",
            "Gangs of which an attempt bound some members, but too few.",
            sum(gang.half_started is not None for gang in gangs),
        )
        yield _gauge(
            "degraded_gangs",
            "Gangs that started whole and now run below their minimum.",
            sum(gang.short_since < math.inf and gang.half_started is None for gang in gangs),
        )
        yield _gauge(
            "unreleasable_gangs",
            "Gangs that would be released, if it were safe to delete their pods.",
            sum(bool(gang.obstacle) for gang in gangs),
        )

    def _room(self) -> Iterator[Metric]:
        cache = self._scheduler.cache
        held = {node for hold in cache.reservations.holds.values() for node in hold.nodes}
        yield _gauge("nodes", "Nodes that it schedules.", int(cache.cluster.nodes.present.sum()))
        yield _gauge("holds", "Waiting gangs that hold room.", len(cache.reservations.holds))
        yield _gauge("held_nodes", "Nodes on which room is held.", len(held))
        yield _gauge(
            "nominated_pods",
            "Pods that wait for victims to leave.",
            len(cache.reservations.nominees),
        )

    def _plugins(self) -> Metric:
        timings = SummaryMetricFamily(
            "gangline_plugin_seconds", "Time in each plugin's hooks.", labels=["plugin", "hook"]
        )
        for call in self._scheduler.plugins.calls:
            timings.add_metric([call.plugin, call.hook], call.count, call.seconds)
        return timings


def _gauge(name: str, description: str, value: float) -> Metric:
    return GaugeMetricFamily(f"gangline_{name}", description, float(value))
