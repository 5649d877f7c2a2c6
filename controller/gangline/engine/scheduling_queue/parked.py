"""What wakes whom: the index from each kind of event to the parked groups that it could help.

Thousands of groups can wait for `RoomFreed`, so those with the same need share a bucket, in
scheduling order. If the first in a bucket has no room then none has. A bucket that was found short
is not checked again until one of its shapes has gained room.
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


class ParkedGroups:
    def __init__(self) -> None:
        self.scopes: Counter[VictimScope] = Counter()
        """Those of the groups that would evict for the room that they need."""
        self.checking: OrderedDict[_Need, None] = OrderedDict()
        """The buckets that have yet to be offered the room that has come free."""
        self._by_event: dict[type[Event], dict[Entry, None]] = defaultdict(dict)
        self._buckets: dict[_Need, list[Entry]] = {}
        self._need_of: dict[Entry, _Need] = {}
        self._by_shape: dict[Shape, dict[_Need, None]] = {}
        self._unchecked: dict[_Need, None] = {}
        # For the buckets that are in a queue, what they were last checked under.
        self._standings: dict[_Need, Hashable] = {}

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
            room, backfill, queued.request, waiting.reason is Reason.OVER_QUOTA
        )
        if need not in self._buckets:
            self._buckets[need] = []
            self.scopes[room.scope] += 1
            for shape, _ in room.shapes:
                self._by_shape.setdefault(shape, {})[need] = None
        insort(self._buckets[need], entry, key=lambda each: position(each.queued))
        self._unchecked[need] = None
        if queued.request:
            self._standings.setdefault(need, None)

    def remove(self, entry: Entry) -> None:
        for entries in self._by_event.values():
            entries.pop(entry, None)
        if (need := self._need_of.pop(entry, None)) is None:
            return
        self._buckets[need].remove(entry)
        if self._buckets[need]:
            return
        del self._buckets[need]
        self._standings.pop(need, None)
        self._unchecked.pop(need, None)
        self.checking.pop(need, None)
        self.scopes[need.room.scope] -= 1
        if not self.scopes[need.room.scope]:
            del self.scopes[need.room.scope]
        for shape, _ in need.room.shapes:
            del self._by_shape[shape][need]
            if not self._by_shape[shape]:
                del self._by_shape[shape]

    def begin_check(self, gained: Collection[Shape] | None) -> None:
        """Room has come free. `gained` is None if any shape may have gained."""
        self.checking.update(dict.fromkeys(self._buckets) if gained is None else self._unchecked)
        self._unchecked = {}
        for shape in gained or ():
            self.checking.update(self._by_shape.get(shape, {}))

    def follow_standings(self, standing_of: Callable[[Entry], Hashable]) -> None:
        """Check the buckets whose standing has changed. With None, it may have."""
        for need, before in self._standings.items():
            now = self._standings[need] = standing_of(self._buckets[need][0])
            if now is None or now != before:
                self.checking[need] = None

    def check_next(self, has_room: Callable[[Entry], bool]) -> list[Entry]:
        """The next bucket that is to be checked, if its first group has room."""
        need, _ = self.checking.popitem(last=False)
        if not has_room(self._buckets[need][0]):
            return []
        self._unchecked[need] = None
        return self._buckets[need]
