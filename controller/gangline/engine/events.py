"""The changes that one part of the engine tells the others about.

A handler runs at once, while the cache may be half updated. So it changes nothing but its own
notes, and its owner acts on those when it is next asked for something.
"""

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from msgspec import Struct

from gangline.model.groups import GroupKey
from gangline.model.pods import Pod


class Event(Struct, gc=False):
    pass


class GroupChanged(Event):
    """The spec or the members of a tree have changed, so its last verdict and plan may be stale."""

    root: GroupKey


class StatusChanged(Event):
    """What the status of a tree should say may have changed, and nothing else about it has."""

    root: GroupKey


class RunningChanged(Event):
    """Something is new about a pod on a node, or about all those of a tree."""

    key: str | GroupKey


class AssumedPodChanged(Event):
    """An assumed pod has changed or gone, and later plans may have counted on it."""


class PodsPlaced(Event):
    """Pods have taken room. That can help a group that must run near them."""

    by_plan: bool


class RoomFreed(Event):
    """A pod has left its node, or a reservation has ended or moved."""


class ClusterChanged(Event):
    """A node, a namespace or a plugin's data has changed, which can give room or take it."""


class RulesChanged(Event):
    """A filter or a score may now answer differently for the same shape and nodes."""


class VictimAppeared(Event):
    """A pod may have entered a victim scope: its bind has been seen, or its traits changed."""

    pod: Pod


class VictimMarked(Event):
    """The watch has shown a running pod that a scheduler has marked as preempted."""


class QueuesChanged(Event):
    """The spec of a Queue has changed, or a namespace's labels, or whether Queues can be read."""


class CoverageChanged(Event):
    """Running pods of a tree have become covered, borrowing, or old enough to be reclaimed."""

    root: GroupKey


class SharesChanged(Event):
    """A queue's use has changed, and with it the order and the rights of waiting groups."""

    queues: Collection[int]
    """The ids of those whose rank may have changed."""


class HoldGranted(Event):
    pass


class HoldLost(Event):
    """Another has pushed this tree's hold out of the share of nodes that may be held."""

    root: GroupKey


class HoldEnded(Event):
    """Another group can have its part of the share of nodes that may be held."""


E = TypeVar("E", bound=Event)


class Events:
    def __init__(self) -> None:
        self._handlers: dict[type[Event], list[Callable[[Any], object]]] = defaultdict(list)

    def subscribe(self, handler: Callable[[E], object], *types: type[E]) -> None:
        for each in types:
            self._handlers[each].append(handler)

    def publish(self, event: Event) -> None:
        for handler in self._handlers[type(event)]:
            handler(event)


class ResourceQuotaChanged(Event):
    """That can change why a gang's missing members do not come."""

    namespace: str
