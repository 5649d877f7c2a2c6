"""The groups that are ready for a cycle, in order, unless their namespace has kept the loop busy.

A namespace whose cycles are slow may use the loop for a moment. After that, its groups are set
aside for half of the time whenever others are ready.
"""

import heapq

from gangline.engine.precedence.order import QueuedGroup, precedes
from gangline.engine.scheduling_queue.entry import Entry
from gangline.engine.scheduling_queue.lanes import Item, Lanes

_BURST_SECONDS = 0.2
_SHARE = 0.5


class ReadyGroups:
    def __init__(self, lanes: Lanes) -> None:
        self._lanes = lanes
        self._aside: dict[str, list[Item]] = {}
        # When each namespace will have paid for the time that it has used.
        self._paid_at: dict[str, float] = {}

    def __len__(self) -> int:
        """It counts the void items too."""
        return len(self._lanes) + sum(map(len, self._aside.values()))

    def passed_by(self, group: QueuedGroup) -> str | None:
        """Another namespace, with a group set aside that is ahead and wants the same resources."""
        for namespace, heap in self._aside.items():
            for _, ticket, entry in heap if namespace != group.key.namespace else ():
                contends = ticket == entry.ticket and entry.queued.contends & group.contends
                if contends and precedes(entry.queued, group):
                    return namespace
        return None

    def push(self, place: tuple[float, ...], entry: Entry) -> None:
        self._lanes.push((place, entry.ticket, entry))

    def charge(self, namespace: str, seconds: float, now: float) -> None:
        paid_at = max(self._paid_at.get(namespace, 0), now - seconds) + seconds / _SHARE
        self._paid_at[namespace] = min(paid_at, now + 2 * _BURST_SECONDS / _SHARE)

    def restore(self, now: float) -> list[str]:
        """Take back the groups whose namespace has paid. Returns those with none aside any more."""
        if not self._paid_at:
            return []
        ended = [x for x, heap in self._aside.items() if not (heap and self._is_over(x, now))]
        for item in [item for namespace in ended for item in self._aside.pop(namespace)]:
            self._lanes.push(item)
        self._paid_at = {x: at for x, at in self._paid_at.items() if at > now or x in self._aside}
        return ended

    def pop(self, now: float) -> Entry | None:
        """None if the item was void or has been set aside, so that the caller asks again."""
        if self._lanes:
            item = self._lanes.pop()
            namespace = item[2].key.namespace
            if self._paid_at and (namespace in self._aside or self._is_over(namespace, now)):
                heapq.heappush(self._aside.setdefault(namespace, []), item)
                return None
        else:
            waiting = [namespace for namespace, heap in self._aside.items() if heap]
            item = heapq.heappop(self._aside[min(waiting, key=self._paid_at.__getitem__)])
        return item[2] if item[1] == item[2].ticket else None

    def drop_void(self) -> None:
        self._lanes.drop_void()
        for heap in self._aside.values():
            heap[:] = sorted(item for item in heap if item[1] == item[2].ticket)

    def _is_over(self, namespace: str, now: float) -> bool:
        return self._paid_at.get(namespace, now) > now + _BURST_SECONDS / _SHARE
