"""Lets a group keep its place for a moment while its search runs elsewhere.

Otherwise those behind it would take the room that it is about to choose, and be evicted from it.
Groups that want other resources are never held up.
"""

from gangline.engine.cache.reservations import Claimant
from gangline.model.groups import GroupKey

_SHORTEST_SECONDS = 0.1
# However many searches are slow, long waits for them take up no more than this share of the time.
_SHARE = 0.2


class Deference:
    def __init__(self, patience_seconds: float) -> None:
        self._patience = patience_seconds
        self._searching: dict[GroupKey, tuple[Claimant, float, float]] = {}
        self._spent = 0.0
        self._spent_at = 0.0

    def begin(self, claimant: Claimant, now: float) -> None:
        if claimant.key not in self._searching:
            self._spent = max(0, self._spent - _SHARE * (now - self._spent_at))
            self._spent_at = now
            patience = max(min(_SHORTEST_SECONDS, self._patience), self._patience - self._spent)
            self._searching[claimant.key] = (claimant, now, now + patience)

    def end(self, key: GroupKey, now: float) -> bool:
        """Returns whether the group was searching."""
        if (search := self._searching.pop(key, None)) is None:
            return False
        _, began, until = search
        self._spent = min(self._spent + min(now, until) - began, self._patience)
        return True

    def until(self, claimant: Claimant, now: float) -> float | None:
        """Until when this group must let those ahead of it search, if at all."""
        if not self._searching or claimant.urgent:
            return None
        waits = [
            until
            for ahead, _, until in self._searching.values()
            if now < until and ahead.order < claimant.order and ahead.contends & claimant.contends
        ]
        return max(waits, default=None)
