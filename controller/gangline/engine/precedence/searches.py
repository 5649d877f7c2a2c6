"""The groups whose searches run outside their cycles, and who must wait for them.

Groups behind a searching one wait a moment if they want the same resources. Otherwise they would
take the room that it is about to choose, and be evicted from it. A search for victims lasts until
they have been deleted, because room that frees before then spares them. A group that is partly
being bound counts as searching too, because its other members get no cycle until the binds end.

Equal preemptors search one after another. At once, they would all choose the same victims.
"""

from collections import deque
from collections.abc import Hashable
from typing import NamedTuple

from gangline.engine.precedence.order import QueuedGroup, precedes
from gangline.model.groups import GroupKey


class _Search(NamedTuple):
    group: QueuedGroup
    patience_ends: float


class SearchesInFlight:
    def __init__(self, patience_seconds: float) -> None:
        self._patience = patience_seconds
        self._searches: dict[GroupKey, _Search] = {}
        # Of the equal preemptors under one key, the first has the turn.
        self._equals: dict[Hashable, deque[GroupKey]] = {}
        self._likeness: dict[GroupKey, Hashable] = {}

    def __contains__(self, key: GroupKey) -> bool:
        return key in self._searches

    def begin(self, group: QueuedGroup, now: float) -> None:
        self._searches.setdefault(group.key, _Search(group, now + self._patience))

    def take_turn(self, key: GroupKey, likeness: Hashable) -> bool:
        """Whether the group may look for victims now. If not, `pass_turn` will return it later."""
        if key not in self._likeness:
            self._likeness[key] = likeness
            self._equals.setdefault(likeness, deque()).append(key)
        return self._equals[self._likeness[key]][0] == key

    def end(self, key: GroupKey) -> None:
        self._searches.pop(key, None)

    def pass_turn(self, key: GroupKey) -> GroupKey | None:
        """Returns the equal preemptor whose turn it is now, if any."""
        if key not in self._likeness:
            return None
        equals = self._equals[likeness := self._likeness.pop(key)]
        had_turn = equals[0] == key
        equals.remove(key)
        if not equals:
            del self._equals[likeness]
        return equals[0] if equals and had_turn else None

    def defers_until(
        self, group: QueuedGroup, since: float, now: float, passes: bool
    ) -> float | None:
        """Until when this group, which has been deferred `since`, must let those ahead search.

        It `passes` a group that would have had its cycle, if its namespace were less slow.
        """
        # However many searches follow each other, a group waits for them only this long in all.
        limit = since + self._patience
        if group.urgent or now >= limit:
            return None
        if passes:
            return limit
        if not self._searches:
            return None
        # Those that wait for this group to pass the turn would in turn be waited for.
        equals = self._equals.get(self._likeness.get(group.key), ())
        blocked = equals if equals and equals[0] == group.key else ()
        waits = [
            min(until, limit)
            for ahead, until in self._searches.values()
            if now < until and precedes(ahead, group) and ahead.contends & group.contends
            if ahead.key not in blocked
        ]
        return max(waits, default=None)
