"""Lets a group keep its place for a moment while its search runs elsewhere.

Otherwise those behind it would take the room that it is about to choose, and be evicted from it.
Groups that want other resources are never held up.
"""

from gangline.engine.cache.reservations import QueuedGroup
from gangline.model.groups import GroupKey

_SHORTEST_SECONDS = 0.1
# However many searches are slow, long waits for them take up no more than this share of the time.
_SHARE = 0.2


class Deference:
    def __init__(self, patience_seconds: float) -> None:
        self._patience = patience_seconds
        self._searching: dict[GroupKey, tuple[QueuedGroup, float, float]] = {}
        self._spent = 0.0
        self._spent_at = 0.0

    def begin(self, queued: QueuedGroup, now: float) -> None:
        if queued.key not in self._searching:
            self._spent = max(0, self._spent - _SHARE * (now - self._spent_at))
            self._spent_at = now
            patience = max(min(_SHORTEST_SECONDS, self._patience), self._patience - self._spent)
            self._searching[queued.key] = (queued, now, now + patience)

    def end(self, key: GroupKey, now: float) -> bool:
        """Returns whether the group was searching."""
        if (search := self._searching.pop(key, None)) is None:
            return False
        _, began, until = search
        self._spent = min(self._spent + min(now, until) - began, self._patience)
        return True

    def until(self, queued: QueuedGroup, now: float) -> float | None:
        """Until when this group must let those ahead of it search, if at all."""
        if not self._searching or queued.urgent:
            return None
        waits = [
            until
            for ahead, _, until in self._searching.values()
            if now < until and ahead.order < queued.order and ahead.contends & queued.contends
        ]
        return max(waits, default=None)
