"""Parked groups that want the same room stand in one line, in the queue's order.

If the first in a line has no room then none has, so an event costs at most one check per line. A
line that was found short is not checked again until one of its shapes has gained room.
"""

from bisect import insort
from collections.abc import Callable, Collection, Hashable
from typing import Generic, NamedTuple, TypeVar

from gangline.engine.cache.reservations import QueuedGroup
from gangline.engine.decisions import RoomNeeded
from gangline.model.pods import Shape

T = TypeVar("T", bound=Hashable)


class _Key(NamedTuple):
    wanted: RoomNeeded
    backfill: Hashable
    """Whatever decides which holds bind a group, apart from its place in the order."""


class Lines(Generic[T]):
    def __init__(self, order: Callable[[T], tuple[float, ...]]) -> None:
        self._order = order
        self._lines: dict[_Key, list[T]] = {}
        self._key_of: dict[T, _Key] = {}
        self._wanting: dict[Shape, dict[_Key, None]] = {}
        self._unchecked: dict[_Key, None] = {}

    def __bool__(self) -> bool:
        return bool(self._lines)

    def __contains__(self, member: T) -> bool:
        return member in self._key_of

    def join(self, member: T, wanted: RoomNeeded, queued: QueuedGroup) -> None:
        standing = queued.standing
        backfill = (standing.as_victim, queued.time_limit, queued.evictable, queued.urgent)
        key = self._key_of[member] = _Key(wanted, backfill)
        if key not in self._lines:
            self._lines[key] = []
            for shape, _ in wanted.shapes:
                self._wanting.setdefault(shape, {})[key] = None
        insort(self._lines[key], member, key=self._order)
        self._unchecked[key] = None

    def leave(self, member: T) -> None:
        if (key := self._key_of.pop(member, None)) is None:
            return
        self._lines[key].remove(member)
        if not self._lines[key]:
            del self._lines[key]
            self._unchecked.pop(key, None)
            for shape, _ in key.wanted.shapes:
                del self._wanting[shape][key]
                if not self._wanting[shape]:
                    del self._wanting[shape]

    def with_room(
        self, gained: Collection[Shape] | None, has_room: Callable[[T], bool]
    ) -> list[list[T]]:
        """The lines whose first member has room. `gained` is None if any shape may have gained."""
        keys = dict.fromkeys(self._lines) if gained is None else self._unchecked
        for shape in gained or ():
            keys |= self._wanting.get(shape, {})
        self._unchecked = {key: None for key in keys if has_room(self._lines[key][0])}
        return [self._lines[key] for key in self._unchecked]
