"""Queues, read into the model, and the status that is written on them."""

from collections import Counter
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta, field
from msgspec.structs import replace

from gangline.dialects.wire import Identity, Metadata, Reader, Wire, seconds, timestamp
from gangline.model.kinds import QUEUE
from gangline.model.quantity import MAX_AMOUNT, Quantity, thousandths
from gangline.model.queues import (
    DEVICE_CLASS_PREFIX,
    History,
    QueueReport,
    QueueSpec,
    Quota,
    QuotaKey,
    QuotaReport,
    TeamQueue,
    written_quota,
)
from gangline.model.selectors import LabelSelector

_Amount = Annotated[float, Meta(ge=0, le=1e30)]


class _Counted(Wire):
    resource: str = ""
    device_class_name: str = ""
    node_selector: dict[str, str] = {}

    @property
    def key(self) -> QuotaKey:
        resource = self.resource or DEVICE_CLASS_PREFIX + self.device_class_name
        return QuotaKey(resource, tuple(sorted(self.node_selector.items())))


class _Quota(_Counted, forbid_unknown_fields=True):
    guarantee: Quantity = 0
    limit: Quantity | None = None

    def __post_init__(self) -> None:
        if bool(self.resource) == bool(self.device_class_name):
            raise ValueError("Exactly one of resource and deviceClassName must be set")


class _Selector(LabelSelector, frozen=True, forbid_unknown_fields=True):
    """A misspelt field would otherwise select every namespace."""


class _Spec(Wire, forbid_unknown_fields=True):
    parent: str = ""
    namespaces: tuple[str, ...] = ()
    namespace_selector: _Selector | None = None
    weight: Annotated[float, Meta(ge=0, le=1_000_000)] = 1
    min_runtime_seconds: Annotated[float, Meta(ge=0, le=10**9)] = 0
    quotas: Annotated[tuple[_Quota, ...], Meta(max_length=64)] = ()


class _Borrowed(_Counted):
    amount: _Amount = 0


class _History(Wire):
    time: datetime | None = None
    recently_borrowed: tuple[_Borrowed, ...] = ()
    used_seconds: dict[str, _Amount] = {}
    lost_seconds: dict[str, _Amount] = {}


class _Queue(Wire):
    metadata: Metadata
    spec: _Spec = field(default_factory=_Spec)
    status: dict[str, Any] = {}


def _read(wire: _Queue) -> TeamQueue:
    spec, metadata = wire.spec, wire.metadata
    quotas = tuple(_quota(each, f"spec.quotas[{at}]") for at, each in enumerate(spec.quotas))
    for key, count in Counter(each.key for each in quotas).items():
        if count > 1:
            raise ValueError(f"spec.quotas: {key} is listed {count} times")
    selector = spec.namespace_selector.requirements if spec.namespace_selector else None
    read = QueueSpec(
        spec.parent,
        frozenset(spec.namespaces),
        selector,
        spec.weight,
        spec.min_runtime_seconds,
        quotas,
    )
    history = _history(wire.status)
    return TeamQueue(metadata.name, metadata.uid, read, metadata.generation, history, wire.status)


def _quota(quota: _Quota, where: str) -> Quota:
    def amount(name: str, quantity: Quantity) -> int:
        try:
            return min(thousandths(quantity), 1000 * MAX_AMOUNT)
        except ValueError as error:
            raise ValueError(f"{where}.{name}: {error}") from None

    limit = None if quota.limit is None else amount("limit", quota.limit)
    return Quota(quota.key, amount("guarantee", quota.guarantee), limit)


def _history(status: Any) -> History:
    """A history that has been damaged starts anew, and does not make the Queue unreadable."""
    try:
        stored = msgspec.convert(status["history"], _History)
    except (KeyError, TypeError, msgspec.ValidationError):
        return History()
    borrowed = {each.key: 1000 * each.amount for each in stored.recently_borrowed}
    return History(seconds(stored.time), borrowed, stored.used_seconds, stored.lost_seconds)


def _stand_in(identity: Identity, body: dict[str, Any], problem: str) -> TeamQueue:
    """It keeps its namespaces if they can be read, so that their work waits for it."""
    spec, written = QueueSpec(problem=problem), body.get("spec")
    written = written if isinstance(written, dict) else {}
    with suppress(msgspec.ValidationError):
        spec = replace(spec, namespaces=msgspec.convert(written.get("namespaces"), frozenset[str]))
    with suppress(msgspec.ValidationError):
        selector = msgspec.convert(written.get("namespaceSelector"), _Selector)
        spec = replace(spec, namespace_selector=selector.requirements)
    return TeamQueue(identity.name, identity.uid, spec, history=_history(body.get("status")))


def written_key(key: QuotaKey) -> dict[str, Any]:
    name = key.resource.removeprefix(DEVICE_CLASS_PREFIX)
    what: dict[str, Any] = {"resource" if name == key.resource else "deviceClassName": name}
    return what | ({"nodeSelector": dict(key.node_labels)} if key.node_labels else {})


def written_state(report: QueueReport, now: float) -> dict[str, Any]:
    """The status, apart from the history."""
    reason, _ = report.faults[0] if report.faults else ("Valid", "")
    valid = {
        "type": "Valid",
        "status": str(not report.faults),
        "reason": reason,
        "message": "; ".join(message for _, message in report.faults),
        "observedGeneration": report.queue.generation,
    }
    shown = report.queue.status.get("conditions")
    before = shown[0] if isinstance(shown, list) and shown and isinstance(shown[0], dict) else {}
    since = before.get("lastTransitionTime") if before.get("status") == valid["status"] else None
    return {
        "conditions": [valid | {"lastTransitionTime": since or timestamp(now)}],
        "quotas": list(map(_written_quota, report.quotas)),
        "waitingGroups": report.waiting_groups,
    }


def written_history(history: History) -> dict[str, Any]:
    return {
        "time": timestamp(history.time),
        "recentlyBorrowed": [
            written_key(key) | {"amount": rounded}
            for key, amount in history.recently_borrowed.items()
            if (rounded := round(amount / 1000, 4))
        ],
        "usedSeconds": {name: round(each) for name, each in history.used_seconds.items()},
        "lostSeconds": {name: round(each) for name, each in history.lost_seconds.items()},
    }


def _written_quota(quota: QuotaReport) -> dict[str, Any]:
    amounts = {name: getattr(quota, name) for name in QuotaReport._fields if name != "key"}
    return (
        {"name": str(quota.key)}
        | written_key(quota.key)
        | {
            name: written_quota(quota.key.resource, amount)
            for name, amount in amounts.items()
            if amount is not None
        }
    )


QUEUES = Reader(QUEUE, _Queue, _read, _stand_in)
