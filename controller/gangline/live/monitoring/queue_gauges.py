"""Metrics for each team queue, and those that plugins export."""

import re
import time
from collections.abc import Iterator

from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric

from gangline import plugin
from gangline.engine.framework.calls import HookCall, PluginError
from gangline.engine.queries.view import SchedulerView
from gangline.telemetry.logs import get_logger

_AMOUNTS = {
    "guarantee": "What a queue is guaranteed.",
    "limit": "The most that a queue may use.",
    "used": "What a queue's pods on nodes have.",
    "borrowed": "What a queue uses beyond its guarantee.",
    "waiting": "What a queue's waiting pods ask for.",
}
_NAME = re.compile("[a-zA-Z_][a-zA-Z0-9_]*")
_log = get_logger(__name__)


def queue_metrics(view: SchedulerView) -> Iterator[Metric]:
    reports, labels = view.queue_reports(time.time()), ["queue", "parent", "resource"]
    for name, description in _AMOUNTS.items():
        gauge = GaugeMetricFamily(f"gangline_queue_{name}", description, labels=[*labels, "nodes"])
        for report, quota in ((x, quota) for x in reports for quota in x.quotas):
            if (amount := getattr(quota, name)) is not None:
                nodes = ",".join(f"{key}={value}" for key, value in quota.key.node_labels)
                names = [report.queue.name, report.queue.spec.parent, quota.key.resource, nodes]
                gauge.add_metric(names, amount / 1000)
        yield gauge
    used = CounterMetricFamily(
        "gangline_queue_accelerator_seconds", "Accelerator seconds used.", labels=labels
    )
    lost = CounterMetricFamily(
        "gangline_queue_lost_accelerator_seconds", "Those that evicted pods had run.", labels=labels
    )
    valid = GaugeMetricFamily(
        "gangline_queue_valid", "Whether its spec has no fault.", labels=["queue"]
    )
    for each in reports:
        valid.add_metric([each.queue.name], not each.faults)
        for resource, seconds in each.history.used_seconds.items():
            names = [each.queue.name, each.queue.spec.parent, resource]
            used.add_metric(names, seconds)
            lost.add_metric(names, each.history.lost_seconds.get(resource, 0))
    yield from (used, lost, valid)


def plugin_metrics(calls: list[HookCall]) -> Iterator[Metric]:
    """A plugin that fails here loses its own samples, and the scrape goes on."""
    families: dict[str, Metric] = {}
    for call in calls:
        try:
            samples = call.many((plugin.Metric,))
            for sample in samples:
                _check(sample, call)
        except PluginError as error:
            _log.warning("A plugin failed", error=str(error))
            continue
        for sample in samples:
            name = f"gangline_plugin_{sample.name.removesuffix('_total')}"
            kind = "counter" if sample.counter else "gauge"
            family = families.setdefault(name, Metric(name, str(sample.description), kind))
            labels = {key: str(value) for key, value in sample.labels.items()}
            suffix = "_total" if family.type == "counter" else ""
            family.add_sample(name + suffix, labels | {"plugin": call.plugin}, sample.value)
    yield from families.values()


def _check(sample: plugin.Metric, call: HookCall) -> None:
    for name in (sample.name, *sample.labels):
        if not (isinstance(name, str) and _NAME.fullmatch(name)):
            raise call.error(f"gave the name {name!r}, which Prometheus does not take")
    if sample.name == "seconds" or not isinstance(sample.value, int | float):
        raise call.error(
            f"gave the sample {sample.name}, whose name is taken or which is no number"
        )
