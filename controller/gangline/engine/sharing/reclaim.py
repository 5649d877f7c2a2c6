"""The operator's brakes on reclaim: a mode that only reports, and a rate limit."""

import math
from collections import deque
from typing import NamedTuple

from gangline.config import SharingConfig
from gangline.text import counted

_WINDOW_SECONDS = 60


class Restraint(NamedTuple):
    why: str
    until: float = math.inf
    pods: int = 0


class ReclaimBrake:
    def __init__(self, config: SharingConfig) -> None:
        self.pods = {"evicted": 0, "withheld": 0}
        self._config = config
        self._recent: deque[tuple[float, int]] = deque()

    def restraint(self, pods: int, now: float) -> Restraint | None:
        """Why so many pods may not be reclaimed now. One larger than the limit goes on its own."""
        if self._config.reclaim == "ReportOnly":
            return Restraint(
                f"reclaim only reports, and would evict {counted(pods, 'pod')}", pods=pods
            )
        if (limit := self._config.max_reclaimed_pods_per_minute) is None:
            return None
        recent = [each for each in self._recent if now < each[0] + _WINDOW_SECONDS]
        if recent and sum(count for _, count in recent) + pods > limit:
            why = f"reclaim is limited to {counted(limit, 'pod')} a minute"
            return Restraint(why, recent[0][0] + _WINDOW_SECONDS, pods)
        return None

    def note(self, pods: int, now: float) -> None:
        while self._recent and now >= self._recent[0][0] + _WINDOW_SECONDS:
            self._recent.popleft()
        self._recent.append((now, pods))
        self.pods["evicted"] += pods
