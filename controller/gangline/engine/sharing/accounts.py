"""What one queue, with those below it, uses and has used."""

import math
from collections import Counter
from collections.abc import Mapping

from gangline.engine.sharing.coverage import Coverage
from gangline.engine.sharing.tree import QueueNode, QueueTree
from gangline.model.queues import History

# A queue of weight 0 gets only what nobody else wants.
_LEAST_WEIGHT = 1e-6


class Account:
    """Its counters go by quota key, unless stated."""

    def __init__(
        self, queue: QueueNode, tree: QueueTree, stored: History, half_life: float
    ) -> None:
        self.queue = queue
        self.path: tuple[Account, ...] = ()
        self.weight = max(queue.spec.weight, _LEAST_WEIGHT)
        self.coverage = Coverage(queue, tree)
        self.used: Counter[int] = Counter()
        """Terminating pods count here, and in no other."""
        self.staying: Counter[int] = Counter()
        self.unborrowed: Counter[int] = Counter()
        """What the work that must not borrow takes of each guarantee."""
        self.leaving = 0
        self.priorities: Counter[int] = Counter()
        """How many pods of a leaf have each priority as victims."""
        self.accelerators: Counter[str] = Counter()
        """By resource."""
        self.used_seconds = dict(stored.used_seconds)
        self.lost_seconds = dict(stored.lost_seconds)
        self.recent = {x: stored.recently_borrowed.get(key, 0.0) for x, key in tree.keys.items()}
        self.time = stored.time
        self._keys = tree.keys
        self._half_life = half_life

    def borrowed(self, key: int, more: int = 0) -> int:
        """A unit that straddles the guarantee borrows whole, but only its excess counts here."""
        excess = self.staying[key] + more - self.queue.guarantees.get(key, 0)
        return max(0, min(self.coverage.uncovered[key] + more, excess))

    def dominant(self, capacity: Mapping[int, int], more: Mapping[int, int]) -> tuple[float, int]:
        """The largest part of the cluster that it borrows, per weight, and of which quota key."""
        shares = [
            (self.borrowed(key, more.get(key, 0)) / max(total, 1) / self.weight, key)
            for key, total in capacity.items()
        ]
        return max(shares, default=(0.0, -1))

    def recent_share(self, capacity: Mapping[int, int]) -> float:
        shares = [amount / max(capacity[key], 1) for key, amount in self.recent.items() if amount]
        return max(shares, default=0) / self.weight

    def advance(self, now: float) -> None:
        """Call this before its use changes."""
        if self.time == math.inf and now > -math.inf:
            self.time = now
        if (seconds := now - self.time) <= 0:
            return
        self.time = now
        kept = 0.5 ** (seconds / self._half_life)
        for key, amount in self.recent.items():
            self.recent[key] = kept * amount + (1 - kept) * self.borrowed(key)
        for resource, amount in self.accelerators.items():
            self.used_seconds[resource] = (
                self.used_seconds.get(resource, 0) + seconds * amount / 1000
            )

    def history(self, now: float) -> History:
        self.advance(now)
        recent = {self._keys[key]: amount for key, amount in self.recent.items() if amount}
        return History(now, recent, dict(self.used_seconds), dict(self.lost_seconds))
