"""Equal preemptors search one after another. At once, they would all choose the same victims."""

from collections import deque
from collections.abc import Hashable

from gangline.model.groups import GroupKey


class Turns:
    def __init__(self) -> None:
        # The first in a line has the turn.
        self._lines: dict[Hashable, deque[GroupKey]] = {}
        self._line_of: dict[GroupKey, Hashable] = {}

    def take(self, key: GroupKey, likeness: Hashable) -> bool:
        """Whether the group may search now. If not, a later `end` will name it."""
        if key not in self._line_of:
            self._line_of[key] = likeness
            self._lines.setdefault(likeness, deque()).append(key)
        return not self.waits(key)

    def waits(self, key: GroupKey) -> bool:
        return key in self._line_of and self._lines[self._line_of[key]][0] != key

    def end(self, key: GroupKey) -> GroupKey | None:
        """If it was this group's turn, returns the group that has it now."""
        if key not in self._line_of or self.waits(key):
            return None
        line = self._lines[likeness := self._line_of.pop(key)]
        line.popleft()
        if not line:
            del self._lines[likeness]
        return line[0] if line else None
