"""Prometheus metrics. No label carries the name of a workload."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    def __init__(self, queue_depth: Callable[[], int]) -> None:
        registry = self.registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        queued = Gauge("gangline_queued_groups", "Groups with waiting pods.", registry=registry)
        queued.set_function(queue_depth)
        self._cycles = Counter(
            "gangline_cycles", "Cycles, by outcome.", ["outcome"], registry=registry
        )
        self._cycle_seconds = Histogram(
            "gangline_cycle_seconds", "Length of a cycle.", buckets=_SECONDS, registry=registry
        )
        self._evictions = Counter("gangline_evicted_pods", "Pods evicted.", registry=registry)
        binds = Histogram(
            "gangline_bind_seconds",
            "Length of a bind with its retries, by result.",
            ["result"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._binds = {True: binds.labels("bound"), False: binds.labels("failed")}

    def cycle_ended(self, outcome: str, seconds: float) -> None:
        self._cycles.labels(outcome).inc()
        self._cycle_seconds.observe(seconds)

    def evicted(self, pods: int) -> None:
        self._evictions.inc(pods)

    def bind_ended(self, bound: bool, seconds: float) -> None:
        self._binds[bound].observe(seconds)
