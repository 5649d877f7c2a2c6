"""The groups that are ready for a cycle, in order, unless their namespace has kept the loop busy.

A namespace whose cycles are slow may use the loop for a moment. After that, its groups are set
aside for half of the time whenever others are ready.
"""

import heapq
from collections.abc import Iterator

from gangline.engine.precedence.order import QueuedGroup
from gangline.engine.scheduling_queue.entry import Entry

_BURST_SECONDS = 0.2
_SHARE = 0.5

_Item = tuple[tuple[float, ...], int, Entry]


class ReadyGroups:
    def __init__(self) -> None:
        self._heap: list[_Item] = []
        self._aside: dict[str, list[_Item]] = {}
        # When each namespace will have paid for the time that it has used.
        self._paid_at: dict[str, float] = {}

    def __len__(self) -> int:
        """It counts the void items too."""
        return len(self._heap) + sum(map(len, self._aside.values()))

    @property
    def aside(self) -> Iterator[QueuedGroup]:
        items = (item for heap in self._aside.values() for item in heap)
        return (entry.queued for _, ticket, entry in items if ticket == entry.ticket)

    def push(self, place: tuple[float, ...], entry: Entry) -> None:
        heapq.heappush(self._heap, (place, entry.ticket, entry))

    def charge(self, namespace: str, seconds: float, now: float) -> None:
        paid_at = max(self._paid_at.get(namespace, 0), now - seconds) + seconds / _SHARE
        self._paid_at[namespace] = min(paid_at, now + 2 * _BURST_SECONDS / _SHARE)

    def restore(self, now: float) -> bool:
        """Take back the groups whose namespace has paid. Returns whether any heap has ended."""
        if not self._paid_at:
            return False
        ended = [x for x, heap in self._aside.items() if not (heap and self._is_over(x, now))]
        for namespace in ended:
            self._heap += self._aside.pop(namespace)
            heapq.heapify(self._heap)
        self._paid_at = {x: at for x, at in self._paid_at.items() if at > now or x in self._aside}
        return bool(ended)

    def pop(self, now: float) -> Entry | None:
        """None if the item was void or has been set aside, so that the caller asks again."""
        if self._heap:
            item = heapq.heappop(self._heap)
            namespace = item[2].key.namespace
            if self._paid_at and (namespace in self._aside or self._is_over(namespace, now)):
                heapq.heappush(self._aside.setdefault(namespace, []), item)
                return None
        else:
            waiting = [namespace for namespace, heap in self._aside.items() if heap]
            item = heapq.heappop(self._aside[min(waiting, key=self._paid_at.__getitem__)])
        return item[2] if item[1] == item[2].ticket else None

    def drop_void(self) -> None:
        for heap in (self._heap, *self._aside.values()):
            heap[:] = sorted(item for item in heap if item[1] == item[2].ticket)

    def _is_over(self, namespace: str, now: float) -> bool:
        return self._paid_at.get(namespace, now) > now + _BURST_SECONDS / _SHARE
