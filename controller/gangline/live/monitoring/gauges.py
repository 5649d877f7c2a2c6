"""Metrics that are read off the scheduler's state at a scrape, and cost nothing in between."""

import time
from collections.abc import Iterator
from typing import Protocol

from prometheus_client.metrics_core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    Metric,
    SummaryMetricFamily,
)
from prometheus_client.registry import Collector

from gangline.engine.decisions import Reason
from gangline.engine.queries.accelerators import STATES
from gangline.engine.scheduler import Scheduler
from gangline.live.monitoring.queue_gauges import plugin_metrics, queue_metrics

# This is the reason of a group that is due for a cycle, is in a search, or is being bound.
_UNDECIDED = "Undecided"


class Health(Protocol):
    started: bool

    @property
    def in_sync(self) -> bool: ...

    def watch_health(self) -> dict[str, bool]: ...


class Gauges(Collector):
    def __init__(self, scheduler: Scheduler, loop: Health) -> None:
        self._scheduler = scheduler
        self._loop = loop

    def collect(self) -> Iterator[Metric]:
        yield from self._health()
        yield from self._groups()
        yield self._accelerators()
        yield self._plugins()
        # A standby follows the same cluster, so a sum over replicas would count it twice.
        if self._loop.started:
            yield from queue_metrics(self._scheduler.view)
            yield from plugin_metrics(self._scheduler.plugins.metrics)

    def _health(self) -> Iterator[Metric]:
        yield _gauge("leader", "Whether this replica schedules.", self._loop.started)
        yield _gauge("in_sync", "Whether the watches that it needs are live.", self._loop.in_sync)
        watches = GaugeMetricFamily(
            "gangline_watch_healthy", "Whether a watch is live.", labels=["resource"]
        )
        for resource, healthy in self._loop.watch_health().items():
            watches.add_metric([resource], int(healthy))
        yield watches

    def _groups(self) -> Iterator[Metric]:
        counts = self._scheduler.view.statistics()
        depth = GaugeMetricFamily(
            "gangline_queued_groups", "Groups with waiting pods, by reason.", labels=["reason"]
        )
        for reason in (None, *(each for each in Reason if each is not Reason.SCHEDULED)):
            depth.add_metric([reason.value if reason else _UNDECIDED], counts.waiting[reason])
        yield depth
        age = max(0, time.time() - counts.oldest_since)
        yield _gauge("oldest_wait_seconds", "Age of the oldest waiting pod.", age)
        yield _gauge(
            "half_started_gangs",
            "Gangs of which an attempt bound some members, but too few.",
            counts.half_started,
        )
        yield _gauge(
            "degraded_gangs",
            "Gangs that started whole and now run below their minimum.",
            counts.degraded,
        )
        yield _gauge(
            "unreleasable_gangs",
            "Gangs that would be released, if it were safe to delete their pods.",
            counts.unreleasable,
        )
        reclaims = CounterMetricFamily(
            "gangline_reclaimed_pods",
            "Borrowers evicted, or spared by the mode or the rate limit.",
            labels=["result"],
        )
        for result, pods in counts.reclaims.items():
            reclaims.add_metric([result], pods)
        yield reclaims
        nodes, leads = self._scheduler.view.cluster.nodes, self._loop.started
        yield _gauge("nodes", "Nodes that it schedules.", int(nodes.present.sum()) * leads)
        yield _gauge("holds", "Waiting gangs that hold room.", counts.holds)
        yield _gauge("held_nodes", "Nodes on which room is held.", counts.held_nodes)
        yield _gauge(
            "nominated_pods", "Pods that wait for victims to leave.", counts.nominated_pods * leads
        )

    def _accelerators(self) -> Metric:
        gauge = GaugeMetricFamily(
            "gangline_accelerators",
            "Whole accelerators, each in one state.",
            labels=["resource", "state"],
        )
        # Until the pods have been listed, every accelerator would look idle.
        known = self._loop.started and self._loop.in_sync
        for use in self._scheduler.view.accelerators() if known else ():
            for state in STATES:
                gauge.add_metric([use.resource, state], int(getattr(use, state).sum()))
        return gauge

    def _plugins(self) -> Metric:
        timings = SummaryMetricFamily(
            "gangline_plugin_seconds", "Time in each plugin's hooks.", labels=["plugin", "hook"]
        )
        for call in self._scheduler.plugins.calls:
            timings.add_metric([call.plugin, call.hook], call.count, call.seconds)
        return timings


def _gauge(name: str, description: str, value: float) -> Metric:
    return GaugeMetricFamily(f"gangline_{name}", description, float(value))
