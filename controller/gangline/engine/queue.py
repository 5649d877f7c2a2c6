"""The queue of groups. It is fed events and the time, and does no I/O."""

import heapq
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import count

from gangline.config import QueueConfig
from gangline.engine.claims import Claimant
from gangline.engine.memory import Memory
from gangline.engine.outcomes import Reason, Waiting, Wanted
from gangline.model.groups import GroupKey

_REFRESH_SECONDS = 2.0


class State(Enum):
    READY = auto()
    BACKING_OFF = auto()
    PARKED = auto()
    BUSY = auto()
    """In a cycle, with the solver, or being bound."""


@dataclass(slots=True, eq=False)
class Entry:
    key: GroupKey
    claimant: Claimant
    state: State = State.READY
    waiting: Waiting | None = None
    """The verdict of its last cycle."""
    memory: Memory = field(default_factory=Memory)
    failures: int = 0
    not_before: float = -float("inf")
    judged_at: float = 0
    sweep_at: float = float("inf")
    changed: bool = True
    """Whether it is owed a cycle even if there is plainly no room: its verdict may be stale."""
    seen_events: int = 0
    ticket: int = 0
    """Heap items with another ticket are void."""


class Queue:
    def __init__(
        self, config: QueueConfig, has_room: Callable[[Wanted, Claimant | None, float], bool]
    ) -> None:
        self.entries: dict[GroupKey, Entry] = {}
        self.refresh_limit = 100
        """Up to this many groups, messages follow the cluster closely. Beyond, by the sweep."""
        self._config = config
        self._has_room = has_room
        self._tickets = count(1)
        self._ready: list[tuple[tuple[float, ...], int, Entry]] = []
        self._timers: list[tuple[float, int, Entry]] = []
        self._want_room: dict[Wanted, dict[Entry, None]] = {}
        self._want_company: dict[Entry, None] = {}
        self._want_hold: dict[Entry, None] = {}
        self._offered: Entry | None = None
        self._room_changed = self._pods_arrived = self._offering = False
        self._events = 0

    def touch(self, claimant: Claimant, now: float) -> None:
        """The group itself is new or has changed."""
        key = claimant.key
        entry = self.entries.get(key)
        if entry is None:
            entry = self.entries[key] = Entry(key, claimant)
        entry.claimant, entry.changed = claimant, True
        if entry.state is not State.BUSY:
            # Backoff guards against the cost of a search and against a failing API server.
            costly = entry.waiting and entry.waiting.reason in (
                Reason.ERROR,
                Reason.BUDGET_EXHAUSTED,
            )
            self._wake(entry, now if costly else float("inf"))

    def remove(self, key: GroupKey) -> None:
        entry = self.entries.get(key)
        if entry and entry.state is State.BUSY:
            entry.changed = True
        elif entry:
            self._unpark(entry)
            del self.entries[key]

    def room_changed(self) -> None:
        self._room_changed = True
        self._events += 1

    def hold_ended(self) -> None:
        self.room_changed()
        self._offering = True

    def decided(self, entry: Entry) -> None:
        """The share for holds is offered down the queue, until a group finds it taken."""
        if entry is self._offered:
            self._offered = None
            self._offering |= not (entry.waiting and entry.waiting.wants_hold)

    def pods_arrived(self) -> None:
        self._pods_arrived = True

    def pop(self, now: float) -> Entry | None:
        """The next group to try. It is busy until it is handed to `park` or `requeue`."""
        for entry in list(self._due(now)):
            self._wake(entry, now)
        while self._ready:
            _, ticket, entry = heapq.heappop(self._ready)
            if ticket != entry.ticket:
                continue
            wanted = entry.waiting and entry.waiting.wanted
            searching = entry.memory.underway
            if wanted and not (
                entry.changed or searching or self._has_room(wanted, entry.claimant, now)
            ):
                # A group ahead of it has taken the room that woke it.
                self._park(entry)
                continue
            entry.state, entry.changed = State.BUSY, False
            if not searching:
                entry.seen_events = self._events
            return entry
        return None

    def next_due(self) -> float:
        while self._timers and self._timers[0][1] != self._timers[0][2].ticket:
            heapq.heappop(self._timers)
        return self._timers[0][0] if self._timers else float("inf")

    def park(self, entry: Entry, waiting: Waiting, now: float) -> None:
        config = self._config
        entry.waiting = waiting
        entry.judged_at, entry.sweep_at = now, min(now + config.sweep_seconds, waiting.retry_at)
        # A group that is plainly short of room needs no backoff: only enough room wakes it.
        if waiting.reason is Reason.ERROR or (
            waiting.wanted and self._has_room(waiting.wanted, entry.claimant, now)
        ):
            backoff = config.initial_backoff_seconds * 2 ** min(entry.failures, 32)
            entry.not_before = now + min(backoff, config.max_backoff_seconds)
            entry.failures += 1
        if entry.changed or (waiting.wanted and entry.seen_events != self._events):
            self._wake(entry, now)
        else:
            self._park(entry)

    def retry(self, entry: Entry, waiting: Waiting, now: float) -> None:
        """After a failure that no event will announce the end of."""
        entry.changed = True
        self.park(entry, waiting, now)

    def requeue(self, entry: Entry, *, last: bool = False) -> None:
        """At once. `last` puts it behind the groups that are ready now."""
        entry.state, entry.ticket = State.READY, next(self._tickets)
        heapq.heappush(
            self._ready, ((float("inf"),) if last else entry.claimant.order, entry.ticket, entry)
        )
        self._compact()

    def wake_all(self) -> None:
        for entry in self.entries.values():
            if entry.state in (State.PARKED, State.BACKING_OFF):
                entry.changed, entry.memory.next_round_at = True, -float("inf")
                self._wake(entry, float("inf"))

    def _due(self, now: float) -> Iterator[Entry]:
        while self.next_due() <= now:
            entry = heapq.heappop(self._timers)[2]
            entry.changed |= entry.sweep_at <= now
            yield entry
        if self._room_changed:
            self._room_changed = False
            for wanted, entries in self._want_room.items():
                if self._has_room(wanted, None, now):
                    yield from (x for x in entries if self._has_room(wanted, x.claimant, now))
                elif len(self.entries) <= self.refresh_limit:
                    for entry in entries:
                        entry.sweep_at = min(entry.sweep_at, entry.judged_at + _REFRESH_SECONDS)
                        self._set_timer(entry, entry.sweep_at)
        if self._pods_arrived:
            self._pods_arrived = False
            yield from self._want_company
        if self._offering and self._want_hold:
            self._offered = min(self._want_hold, key=lambda entry: entry.claimant.order)
            self._offered.changed = True
            yield self._offered
        self._offering = False

    def _wake(self, entry: Entry, now: float) -> None:
        self._unpark(entry)
        if now >= entry.not_before:
            self.requeue(entry)
        else:
            entry.state = State.BACKING_OFF
            self._set_timer(entry, entry.not_before)

    def _park(self, entry: Entry) -> None:
        assert entry.waiting
        entry.state = State.PARKED
        if entry.waiting.wanted:
            self._want_room.setdefault(entry.waiting.wanted, {})[entry] = None
        if entry.waiting.wants_company:
            self._want_company[entry] = None
        if entry.waiting.wants_hold:
            self._want_hold[entry] = None
        self._set_timer(entry, entry.sweep_at)

    def _unpark(self, entry: Entry) -> None:
        entry.ticket = 0
        self._want_company.pop(entry, None)
        self._want_hold.pop(entry, None)
        wanted = entry.waiting and entry.waiting.wanted
        if wanted and (alike := self._want_room.get(wanted)) is not None:
            alike.pop(entry, None)
            if not alike:
                del self._want_room[wanted]

    def _set_timer(self, entry: Entry, time: float) -> None:
        entry.ticket = next(self._tickets)
        heapq.heappush(self._timers, (time, entry.ticket, entry))
        self._compact()

    def _compact(self) -> None:
        """Void items are dropped before they outnumber the real ones."""
        if len(self._ready) + len(self._timers) > 4 * len(self.entries) + 64:
            self._ready = sorted(item for item in self._ready if item[1] == item[2].ticket)
            self._timers = sorted(item for item in self._timers if item[1] == item[2].ticket)
