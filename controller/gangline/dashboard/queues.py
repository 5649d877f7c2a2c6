"""The team queues that the page shows."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import msgspec
from msgspec import Struct

from gangline.engine.queries.view import SchedulerView
from gangline.model.queues import QuotaReport, TeamQueue, written_quota

_AMOUNTS = ("guarantee", "used", "borrowed", "limit", "waiting")


class QuotaRow(Struct):
    name: str
    written: Mapping[str, str]
    """Each amount as kubectl shows it."""
    amounts: Mapping[str, int] = {}
    """The same in thousandths, to draw a bar from."""


class QueueRow(Struct):
    name: str
    parent: str
    depth: int
    quotas: list[QuotaRow]
    faults: list[str] = []


def measured_queues(view: SchedulerView, now: float) -> list[QueueRow]:
    """Each parent comes before its children."""
    return [
        QueueRow(
            each.queue.name,
            each.queue.spec.parent,
            each.depth,
            list(map(_measured, each.quotas)),
            [message for _, message in each.faults],
        )
        for each in view.queue_reports(now)
    ]


def published_queues(view: SchedulerView) -> list[QueueRow]:
    """What their statuses say, for a caller who cannot see all that is charged to them."""
    paths = sorted(_path_to(name, view.queues) for name in view.queues)
    rows = []
    for *ancestors, name in paths:
        queue = view.queues[name]
        quotas = list(_published(queue.status.get("quotas")))
        rows.append(QueueRow(name, queue.spec.parent, len(ancestors), quotas))
    return rows


def _path_to(name: str, queues: Mapping[str, TeamQueue]) -> list[str]:
    """The names from its root down to it. A missing parent or a cycle ends the path."""
    path = [name]
    while (parent := queues[path[0]].spec.parent) in queues and parent not in path:
        path.insert(0, parent)
    return path


def _measured(quota: QuotaReport) -> QuotaRow:
    amounts = {name: x for name in _AMOUNTS if (x := getattr(quota, name)) is not None}
    written = {name: written_quota(quota.key.resource, x) for name, x in amounts.items()}
    return QuotaRow(str(quota.key), written, amounts)


def _published(quotas: object) -> Iterator[QuotaRow]:
    with suppress(msgspec.ValidationError):
        for quota in msgspec.convert(quotas, list[dict[str, object]]):
            written = {name: str(quota[name]) for name in _AMOUNTS if name in quota}
            yield QuotaRow(str(quota.get("name", "")), written)
