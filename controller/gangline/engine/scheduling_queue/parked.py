"""What wakes whom: the index from each kind of event to the parked groups that it could help.

Thousands of groups can wait for `RoomFreed`, so those with the same need share a bucket, in
scheduling order. If the first in a bucket has no room then none has. A bucket that was found short
is not checked again until one of its shapes has gained room.

The buckets of team queues are checked one queue at a time, the best ranked first, and only as far
as the next cycle needs. By the turn of the others, the room has usually been taken.
"""

from bisect import insort
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Collection, Hashable
from typing import NamedTuple

from gangline.engine.decisions import Reason, RoomNeeded
from gangline.engine.events import Event, RoomFreed
from gangline.engine.precedence.order import position
from gangline.engine.precedence.quota_request import QuotaRequest
from gangline.engine.precedence.victim_scope import NOBODY, VictimScope
from gangline.engine.scheduling_queue.entry import Entry
from gangline.model.pods import Shape


class _Need(NamedTuple):
    room: RoomNeeded
    backfill: Hashable
    """Whatever decides which holds bind a group, apart from its position."""
    request: QuotaRequest | None
    over_quota: bool
    nominated: bool
    contends: frozenset[str]
    queue: int | None
    """The team queue in whose turn it is checked. With None, it is checked at once."""


_Rank = tuple[float, ...]


class ParkedGroups:
    def __init__(self, rank: Callable[[QuotaRequest], _Rank]) -> None:
        self.scopes: Counter[VictimScope] = Counter()
        """Those of the groups that would evict for the room that they need."""
        self.checking: OrderedDict[_Need, None] = OrderedDict()
        """The buckets that have yet to be offered the room that has come free."""
        self.unchecked_queues: set[int] = set()
        """The team queues that have yet to have their turn."""
        self._rank = rank
        self._contending: Counter[frozenset[str]] = Counter()
        self._by_event: dict[type[Event], dict[Entry, None]] = defaultdict(dict)
        self._buckets: dict[_Need, list[Entry]] = {}
        self._need_of: dict[Entry, _Need] = {}
        self._by_shape: dict[Shape, dict[_Need, None]] = {}
        self._unchecked: dict[_Need, None] = {}
        self._awaiting_turn: dict[_Need, None] = {}
        self._by_queue: dict[int, dict[QuotaRequest, dict[_Need, None]]] = {}
        self._best_ranks: dict[int, _Rank] = {}
        # What the buckets of each request were last checked under.
        self._standings: dict[QuotaRequest, object] = {}

    def waiting_for(self, event: type[Event]) -> Collection[Entry]:
        return self._need_of if event is RoomFreed else self._by_event[event]

    def add(self, entry: Entry) -> None:
        waiting, queued = entry.waiting, entry.queued
        assert waiting
        for event in waiting.wakes_on:
            self._by_event[event][entry] = None
        if (room := waiting.needed) is None:
            return
        if queued.request:
            # The scope follows from the request, as the queues stand when the bucket is checked.
            room = room._replace(scope=NOBODY if room.scope == NOBODY else queued.scope.by_priority)
        backfill = (queued.traits, queued.time_limit, queued.urgent)
        need = self._need_of[entry] = _Need(
            room,
            backfill,
            queued.request,
            waiting.reason is Reason.OVER_QUOTA,
            bool(queued.request and waiting.nominated),
            queued.contends,
            queued.request.queue if queued.request and not queued.urgent else None,
        )
        if need not in self._buckets:
            self._buckets[need] = []
            self.scopes[room.scope] += 1
            self._contending[need.contends] += 1
            for shape, _ in room.shapes:
                self._by_shape.setdefault(shape, {})[need] = None
            if need.request and need.queue is not None:
                self._by_queue.setdefault(need.queue, {}).setdefault(need.request, {})[need] = None
                self._best_ranks.pop(need.queue, None)
        insort(self._buckets[need], entry, key=lambda each: position(each.queued))
        self._unchecked[need] = None

    def remove(self, entry: Entry) -> None:
        for entries in self._by_event.values():
            entries.pop(entry, None)
        if (need := self._need_of.pop(entry, None)) is None:
            return
        self._buckets[need].remove(entry)
        if self._buckets[need]:
            return
        del self._buckets[need]
        self._awaiting_turn.pop(need, None)
        self._unchecked.pop(need, None)
        self.checking.pop(need, None)
        self._contending -= Counter([need.contends])
        self.scopes[need.room.scope] -= 1
        if not self.scopes[need.room.scope]:
            del self.scopes[need.room.scope]
        for shape, _ in need.room.shapes:
            del self._by_shape[shape][need]
            if not self._by_shape[shape]:
                del self._by_shape[shape]
        if need.request and need.queue is not None:
            self._leave_queue(need, need.request, need.queue)

    def begin_check(self, gained: Collection[Shape] | None) -> None:
        """Room has come free, or shares have changed. `gained` is None if any shape may have."""
        due, self._unchecked = (
            dict.fromkeys(self._buckets) if gained is None else self._unchecked,
            {},
        )
        for shape in gained or ():
            due.update(self._by_shape.get(shape, {}))
        if not self._by_queue:
            self.checking.update(due)
            return
        self._awaiting_turn.update(due)
        self.checking.update({need: None for need in due if need.queue is None})
        self.unchecked_queues = set(self._by_queue)

    def all_contend_for(self, resources: frozenset[str]) -> bool:
        return all(each >= resources for each in self._contending)

    def rank_again(self, queues: Collection[int]) -> None:
        for queue in queues:
            self._best_ranks.pop(queue, None)

    def next_queue(self, first: QuotaRequest | None) -> int | None:
        """An unchecked queue whose groups could go before the first of those that are ready."""
        if first and first.queue in self.unchecked_queues:
            return first.queue
        for queue in self.unchecked_queues - self._best_ranks.keys():
            self._best_ranks[queue] = min(map(self._rank, self._by_queue[queue]))
        best = min(sorted(self.unchecked_queues), key=self._best_ranks.__getitem__, default=None)
        return (
            None if best is None or (first and self._rank(first) < self._best_ranks[best]) else best
        )

    def begin_turn(self, queue: int, standing_of: Callable[[QuotaRequest], object]) -> None:
        """Check its buckets that have gained room, or whose standing has or may have changed."""
        self.unchecked_queues.remove(queue)
        for request, needs in self._by_queue[queue].items():
            before, self._standings[request] = self._standings.get(request), standing_of(request)
            changed = before is None or before != self._standings[request]
            for need in needs:
                gained = self._awaiting_turn.pop(need, True) is None
                # These two depend on more than the standing of their request.
                if gained or changed or need.over_quota or need.nominated:
                    self.checking[need] = None

    def check_next(self, has_room: Callable[[Entry], bool]) -> list[Entry]:
        """The next bucket that is to be checked, if its first group has room."""
        need, _ = self.checking.popitem(last=False)
        found = has_room(self._buckets[need][0])
        # The standing of a bucket without a turn is not followed, so it is checked every time.
        if found or (need.request and need.queue is None):
            self._unchecked[need] = None
        return self._buckets[need] if found else []

    def _leave_queue(self, need: _Need, request: QuotaRequest, queue: int) -> None:
        requests = self._by_queue[queue]
        del requests[request][need]
        if not requests[request]:
            del requests[request]
            self._standings.pop(request, None)
        if not requests:
            del self._by_queue[queue]
            self._best_ranks.pop(queue, None)
            self.unchecked_queues.discard(queue)
