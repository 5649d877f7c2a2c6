"""Orders the ready groups of several queues, whose ranks change with every plan.

Groups with equal requests share a lane, in which their order is fixed. Only the first of each lane
is compared, and only the queues whose use has changed are ranked again.
"""

import heapq
import math
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from gangline.engine.precedence.quota_request import QuotaRequest
from gangline.engine.scheduling_queue.entry import Entry

Item = tuple[tuple[float, ...], int, Entry]
"""A place, and the ticket without which the item is void."""
LAST = (math.inf,)


class _Head(NamedTuple):
    rank: tuple[float, ...]
    since: float
    place: tuple[float, ...]
    ticket: int
    request: QuotaRequest


class Lanes:
    def __init__(self, rank: Callable[[QuotaRequest], tuple[float, ...]]) -> None:
        self._rank = rank
        # These are in no queue, or go before or after all that are.
        self._plain: list[Item] = []
        self._lanes: dict[int, dict[QuotaRequest, list[Item]]] = {}
        self._heads: dict[int, _Head] = {}
        self._unranked: set[int] = set()
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def push(self, item: Item) -> None:
        queued, lane = item[2].queued, self._plain
        if queued.request and not queued.urgent and item[0] != LAST:
            self._unranked.add(queued.request.queue)
            lane = self._lanes.setdefault(queued.request.queue, {}).setdefault(queued.request, [])
        heapq.heappush(lane, item)
        self._size += 1

    def rank_again(self, queues: Collection[int]) -> None:
        self._unranked.update(self._lanes.keys() & queues)

    def first_request(self) -> QuotaRequest | None:
        """That of the item that `pop` would return, if it is in a lane."""
        plain = not self._lanes or (self._plain and self._plain[0][0] != LAST)
        return None if plain else self._next_request()

    def pop(self) -> Item:
        self._size -= 1
        if (request := self.first_request()) is None:
            return heapq.heappop(self._plain)
        lanes = self._lanes[request.queue]
        item = heapq.heappop(lanes[request])
        self._unranked.add(request.queue)
        if not lanes[request]:
            del lanes[request]
        if not lanes:
            del self._lanes[request.queue], self._heads[request.queue]
            self._unranked.remove(request.queue)
        return item

    def drop_void(self) -> None:
        lanes = [self._plain, *(lane for each in self._lanes.values() for lane in each.values())]
        items = [item for lane in lanes for item in lane if item[1] == item[2].ticket]
        self._plain, self._lanes, self._heads, self._unranked, self._size = [], {}, {}, set(), 0
        for item in items:
            self.push(item)

    def _next_request(self) -> QuotaRequest:
        while self._unranked:
            queue = self._unranked.pop()
            self._heads[queue] = min(
                self._heads_in(queue), key=lambda x: (x.rank, x.place, x.ticket)
            )
        best = min(self._heads.values())
        queue = best.request.queue
        if len(self._lanes[queue]) == 1:
            return best.request
        # A queue keeps its own order, wherever that lets it pass no other queue.
        rivals = (head.rank for id_, head in self._heads.items() if id_ != queue)
        bar = min(rivals, default=LAST)
        allowed = (
            head for head in self._heads_in(queue) if head.rank < bar or head.rank == best.rank
        )
        return min(allowed, key=lambda head: (head.place, head.ticket)).request

    def _heads_in(self, queue: int) -> Iterator[_Head]:
        for request, lane in self._lanes[queue].items():
            place, ticket, entry = lane[0]
            yield _Head(self._rank(request), entry.queued.since, place, ticket, request)
