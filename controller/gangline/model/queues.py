"""Team queues. Amounts are in thousandths of a unit, as the API server keeps quantities."""

import math
from typing import Any, NamedTuple

from msgspec import Struct

from gangline.model.quantity import written_amount
from gangline.model.selectors import Selector

QUEUE_LABEL = "gangline.dev/queue"
BORROW_LABEL = "gangline.dev/borrow"
KAI_QUEUE_LABEL = "kai.scheduler/queue"
VOLCANO_QUEUE_ANNOTATION = "scheduling.volcano.sh/queue-name"
DEVICE_CLASS_PREFIX = "deviceclass.resource.kubernetes.io/"
"""Before a DeviceClass's name, it makes the name of a resource, as it does in Kubernetes."""


class QuotaKey(NamedTuple):
    """What a quota counts: one resource, on the nodes that have some labels."""

    resource: str
    node_labels: tuple[tuple[str, str], ...] = ()

    def is_narrower_than(self, other: "QuotaKey") -> bool:
        return set(self.node_labels) > set(other.node_labels)

    def __str__(self) -> str:
        labels = ",".join(f"{key}={value}" for key, value in self.node_labels)
        name = self.resource.removeprefix(DEVICE_CLASS_PREFIX)
        name = name if name == self.resource else f"devices of class {name}"
        return f"{name} on {labels}" if labels else name


class Quota(NamedTuple):
    key: QuotaKey
    guarantee: int = 0
    limit: int | None = None


class History(Struct, frozen=True):
    """What a queue has used in the past. It is stored in the Queue's status."""

    time: float = math.inf
    recently_borrowed: dict[QuotaKey, float] = {}
    """A moving average, in which the past fades by a half-life."""
    used_seconds: dict[str, float] = {}
    """By accelerator resource, in whole accelerators."""
    lost_seconds: dict[str, float] = {}


class QueueSpec(Struct, frozen=True):
    parent: str = ""
    namespaces: frozenset[str] = frozenset()
    namespace_selector: Selector | None = None
    weight: float = 1
    min_runtime: float = 0
    quotas: tuple[Quota, ...] = ()
    problem: str = ""
    """Why it could not be read. The other fields then have only what could be saved."""


class TeamQueue(Struct, frozen=True):
    name: str
    uid: str
    spec: QueueSpec
    generation: int = 0
    history: History = History()
    status: dict[str, Any] = {}
    """As it is written."""


class QuotaReport(NamedTuple):
    key: QuotaKey
    guarantee: int
    limit: int | None
    used: int
    borrowed: int
    waiting: int


class QueueReport(NamedTuple):
    """The state of a queue, with all the queues below it."""

    queue: TeamQueue
    depth: int
    quotas: list[QuotaReport]
    waiting_groups: int
    history: History
    faults: list[tuple[str, str]]
    """The reason and the message of each."""


def in_thousandths(resource: str, units: int) -> int:
    return units if resource == "cpu" else units * 1000


def written_quota(resource: str, thousandths: int) -> str:
    if resource == "cpu" or thousandths % 1000 == 0:
        return written_amount(resource, thousandths if resource == "cpu" else thousandths // 1000)
    return f"{thousandths}m"
