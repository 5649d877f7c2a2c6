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
        oldest = min((entry.claimant.since for entry in entries), default=math.inf)
        age = max(0, time.time() - oldest)
        yield _gauge("oldest_wait_seconds", "Age of the oldest waiting pod.", age)

    def _gangs(self) -> Iterator[Metric]:
        cases = self._scheduler.recovery.cases.values()
        yield _gauge(
            "half_started_gangs",
            "Gangs of which an attempt bound some members, but too few.",
            sum(case.half_started is not None for case in cases),
        )
        yield _gauge(
            "degraded_gangs",
            "Gangs that started whole and now run below their minimum.",
            sum(case.short_since < math.inf and case.half_started is None for case in cases),
        )
        yield _gauge(
            "unreleasable_gangs",
            "Gangs that would be released, if it were safe to delete their pods.",
            sum(bool(case.obstacle) for case in cases),
        )

    def _room(self) -> Iterator[Metric]:
        store = self._scheduler.store
        held = {node for hold in store.claims.holds.values() for node in hold.nodes}
        yield _gauge("nodes", "Nodes that it schedules.", int(store.cluster.nodes.present.sum()))
        yield _gauge("holds", "Waiting gangs that hold room.", len(store.claims.holds))
        yield _gauge("held_nodes", "Nodes on which room is held.", len(held))
        yield _gauge(
            "nominated_pods", "Pods that wait for victims to leave.", len(store.claims.nominations)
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
