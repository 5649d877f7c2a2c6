"""The tree of queues, as the commands and the reports show it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from gangline.model.queues import QueueReport, QuotaReport, written_quota

HEADER = ("QUEUE", "RESOURCE", "GUARANTEE", "USED", "BORROWED", "LIMIT", "WAITING")


@dataclass
class QuotaSummary:
    """Amounts are in whole units: devices, cores or bytes."""

    resource: str
    node_selector: dict[str, str]
    guarantee: float
    limit: float | None
    used: float
    borrowed: float
    waiting: float


@dataclass
class QueueSummary:
    name: str
    parent: str
    weight: float
    quotas: list[QuotaSummary]
    waiting_groups: int
    accelerator_hours: dict[str, float]
    lost_accelerator_hours: dict[str, float]
    """Those of them that pods had run when they were evicted."""
    faults: list[str]


def summaries(reports: Iterable[QueueReport]) -> list[QueueSummary]:
    return [
        QueueSummary(
            each.queue.name,
            each.queue.spec.parent,
            each.queue.spec.weight,
            list(map(_quota_summary, each.quotas)),
            each.waiting_groups,
            {name: round(x / 3600, 3) for name, x in each.history.used_seconds.items()},
            {name: round(x / 3600, 3) for name, x in each.history.lost_seconds.items()},
            [message for _, message in each.faults],
        )
        for each in reports
    ]


def rows(reports: Sequence[QueueReport], *, hours: bool = False) -> Iterator[tuple[str, ...]]:
    """The cells under `HEADER`. With `hours`, the accelerator hours used and lost follow."""
    for report in reports:
        name, history = "  " * report.depth + report.queue.name, report.history
        totals = (
            sum(each.values()) / 3600 for each in (history.used_seconds, history.lost_seconds)
        )
        past = [f"{each:,.1f}" for each in totals] if hours else []
        for cells in list(map(_cells, report.quotas)) or [["-"] * (len(HEADER) - 1)]:
            yield name, *cells, *past
            name, past = "", [""] * len(past)


def _cells(quota: QuotaReport) -> list[str]:
    amounts = (quota.guarantee, quota.used, quota.borrowed, quota.limit, quota.waiting)
    resource = quota.key.resource
    return [str(quota.key), *("-" if x is None else written_quota(resource, x) for x in amounts)]


def _quota_summary(quota: QuotaReport) -> QuotaSummary:
    return QuotaSummary(
        quota.key.resource,
        dict(quota.key.node_labels),
        _units(quota.guarantee),
        None if quota.limit is None else _units(quota.limit),
        *map(_units, (quota.used, quota.borrowed, quota.waiting)),
    )


def _units(thousandths: int) -> float:
    return thousandths / 1000 if thousandths % 1000 else thousandths // 1000
