"""The groups whose searches run outside their cycles, and who must wait for them.

Groups behind a searching one wait a moment if they want the same resources. Otherwise they would
take the room that it is about to choose, and be evicted from it.

Equal preemptors search one after another. At once, they would all choose the same victims.
"""

from collections import deque
from collections.abc import Hashable
from typing import NamedTuple

from gangline.engine.precedence.order import QueuedGroup, precedes
from gangline.model.groups import GroupKey

_SHORTEST_SECONDS = 0.1
# However many searches are slow, long waits for them take up no more than this share of the time.
_SHARE = 0.2


class _Search(NamedTuple):
    group: QueuedGroup
    began: float
    patience_ends: float


class SearchesInFlight:
    def __init__(self, patience_seconds: float) -> None:
        self._patience = patience_seconds
        self._searches: dict[GroupKey, _Search] = {}
        self._spent = 0.0
        self._spent_at = 0.0
        # Of the equal preemptors under one key, the first has the turn.
        self._equals: dict[Hashable, deque[GroupKey]] = {}
        self._likeness: dict[GroupKey, Hashable] = {}

    def __contains__(self, key: GroupKey) -> bool:
        return key in self._searches

    def begin(self, group: QueuedGroup, now: float) -> None:
        if group.key not in self._searches:
            self._spent = max(0, self._spent - _SHARE * (now - self._spent_at))
            self._spent_at = now
            patience = max(min(_SHORTEST_SECONDS, self._patience), self._patience - self._spent)
            self._searches[group.key] = _Search(group, now, now + patience)

    def take_turn(self, key: GroupKey, likeness: Hashable) -> bool:
        """Whether the group may look for victims now. If not, a later `end` will return it."""
        if key not in self._likeness:
            self._likeness[key] = likeness
            self._equals.setdefault(likeness, deque()).append(key)
        return self._equals[self._likeness[key]][0] == key

    def end(self, key: GroupKey, now: float) -> GroupKey | None:
        """Returns the equal preemptor whose turn it is now, if any."""
        if search := self._searches.pop(key, None):
            waited = min(now, search.patience_ends) - search.began
            self._spent = min(self._spent + waited, self._patience)
        if key not in self._likeness:
            return None
        equals = self._equals[likeness := self._likeness.pop(key)]
        had_turn = equals[0] == key
        equals.remove(key)
        if not equals:
            del self._equals[likeness]
        return equals[0] if equals and had_turn else None

    def defers_until(self, group: QueuedGroup, now: float) -> float | None:
        """Until when this group must let those ahead of it search, if at all."""
        if not self._searches or group.urgent:
            return None
        waits = [
            until
            for ahead, _, until in self._searches.values()
            if now < until and precedes(ahead, group) and ahead.contends & group.contends
        ]
        return max(waits, default=None)
