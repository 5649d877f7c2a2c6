"""Prometheus metrics of what has happened. No label carries the name of a workload."""

from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

from gangline.model.attempts import DEGRADED, HALF_STARTED

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
# A pod's creation time is in whole seconds.
_WAIT_SECONDS = (1, 2, 5, 15, 60, 300, 900, 3600, 4 * 3600, 12 * 3600, 86_400, 7 * 86_400)


class Metrics:
    def __init__(self) -> None:
        registry = self.registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        cycles = Counter("gangline_cycles", "Cycles, by outcome.", ["outcome"], registry=registry)
        self._cycles = cache(cycles.labels)
        self._cycle_seconds = Histogram(
            "gangline_cycle_seconds", "Length of a cycle.", buckets=_SECONDS, registry=registry
        )
        self._wait_seconds = Histogram(
            "gangline_wait_seconds",
            "From the creation of an attempt's oldest pod until all are bound.",
            buckets=_WAIT_SECONDS,
            registry=registry,
        )
        self._evictions = Counter("gangline_evicted_pods", "Pods evicted.", registry=registry)
        self._releases = Counter(
            "gangline_released_pods", "Pods released, by reason.", ["reason"], registry=registry
        )
        # Prometheus sees no increase in a series that begins above zero.
        for reason in (HALF_STARTED, DEGRADED):
            self._releases.labels(reason)
        self._slow_calls = Counter(
            "gangline_slow_plugin_calls",
            "Calls of a hook during which it was slow.",
            ["plugin", "hook"],
            registry=registry,
        )
        attempts = Counter(
            "gangline_attempts", "Plans carried out, by result.", ["result"], registry=registry
        )
        self._attempts = {True: attempts.labels("bound"), False: attempts.labels("failed")}
        binds = Histogram(
            "gangline_bind_seconds",
            "Length of a bind with its retries, by result.",
            ["result"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._binds = {True: binds.labels("bound"), False: binds.labels("failed")}

    def cycle_ended(self, outcome: str, seconds: float) -> None:
        self._cycles(outcome).inc()
        self._cycle_seconds.observe(seconds)

    def attempt_ended(self, bound: bool, waited: float) -> None:
        self._attempts[bound].inc()
        if bound:
            # The API server's clock may be ahead of ours.
            self._wait_seconds.observe(max(0, waited))

    def plugin_was_slow(self, plugin: str, hook: str, calls: int) -> None:
        self._slow_calls.labels(plugin, hook).inc(calls)

    def evicted(self, pods: int) -> None:
        self._evictions.inc(pods)

    def released(self, reason: str, pods: int) -> None:
        self._releases.labels(reason).inc(pods)

    def bind_ended(self, bound: bool, seconds: float) -> None:
        self._binds[bound].observe(seconds)
