"""The groups that wait for their minimum, which go before the optional members of their equals."""

from collections import Counter

from gangline.engine.precedence.order import QueuedGroup
from gangline.model.groups import GroupKey


class WaitingMinimums:
    def __init__(self) -> None:
        self._levels: dict[GroupKey, tuple[int, int]] = {}
        self._counts: Counter[tuple[int, int]] = Counter()

    def set(self, key: GroupKey, group: QueuedGroup | None) -> None:
        if level := self._levels.pop(key, None):
            self._counts[level] -= 1
            if not self._counts[level]:
                del self._counts[level]
        if group and not group.optional:
            level = self._levels[key] = _level(group)
            self._counts[level] += 1

    def rival(self, group: QueuedGroup) -> bool:
        """Whether another one waits in this group's queue, and at its priority."""
        level = _level(group)
        return self._counts[level] > (self._levels.get(group.key) == level)


def _level(group: QueuedGroup) -> tuple[int, int]:
    return group.traits.queue, group.priority.as_preemptor
