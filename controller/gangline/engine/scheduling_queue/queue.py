"""The queue of groups. It is fed events and the time, and does no I/O."""

import heapq
import math
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from itertools import count
from typing import Protocol

from gangline.config import QueueConfig
from gangline.engine.cache.cache import Signals
from gangline.engine.cache.reservations import QueuedGroup
from gangline.engine.cycle.state import GroupState
from gangline.engine.decisions import Reason, RoomNeeded, Waiting
from gangline.engine.scheduling_queue.parked import Lines
from gangline.engine.scheduling_queue.retry_budget import RetryBudget
from gangline.model.groups import GroupKey
from gangline.model.pods import Shape

_REFRESH_SECONDS = 2.0
_RETRIES_PER_BACKOFF = 25
_NO_PLACE = (Reason.UNSCHEDULABLE, Reason.BUDGET_EXHAUSTED, Reason.UNSUPPORTED)


class State(Enum):
    READY = auto()
    BACKING_OFF = auto()
    PARKED = auto()
    BUSY = auto()
    """In a cycle, with the solver, or being bound."""


@dataclass(slots=True, eq=False)
class Entry:
    key: GroupKey
    queued: QueuedGroup
    state: State = State.READY
    waiting: Waiting | None = None
    """The verdict of its last cycle."""
    cycles: GroupState = field(default_factory=GroupState)
    failures: int = 0
    failed_despite_room: bool = False
    """Whether its last cycle failed although there seemed to be room."""
    not_before: float = -math.inf
    judged_at: float = 0
    sweep_at: float = math.inf
    changed: bool = True
    """Whether it is owed a cycle even if there is plainly no room: its verdict may be stale."""
    seen_room_changes: int = 0
    ticket: int = 0
    """Heap items with another ticket are void."""

    @property
    def stuck(self) -> bool:
        """Whether it found no place, and no deadline depends on its next try."""
        pressed = self.queued.urgent or self.queued.broken
        waiting = self.waiting
        return bool(waiting and waiting.reason in _NO_PLACE and not (waiting.nominated or pressed))


class Hints(Protocol):
    def has_room(self, wanted: RoomNeeded, queued: QueuedGroup, now: float) -> bool: ...

    def gained(self) -> Collection[Shape] | None: ...


class SchedulingQueue:
    def __init__(self, config: QueueConfig, hints: Hints, signals: Signals) -> None:
        self.entries: dict[GroupKey, Entry] = {}
        self.refresh_limit = 100
        """Up to this many groups, messages follow the cluster closely. Beyond, by the sweep."""
        self.retries: RetryBudget[Entry] = RetryBudget()
        self._config = config
        self._hints = hints
        self._signals = signals
        self._tickets = count(1)
        self._ready: list[tuple[tuple[float, ...], int, Entry]] = []
        self._timers: list[tuple[float, int, Entry]] = []
        self._lines = Lines(_order)
        # The rest of a line that is being woken, under the entry that was woken last.
        self._behind: dict[Entry, deque[Entry]] = {}
        self._to_call: list[deque[Entry]] = []
        self._want_company: dict[Entry, None] = {}
        self._want_hold: dict[Entry, None] = {}
        self._deferred: dict[Entry, None] = {}
        self._offered: Entry | None = None
        self._offering = False
        self._seen = Signals()
        self._last_retry = -math.inf

    def touch(self, queued: QueuedGroup, now: float) -> None:
        """The group itself is new or has changed."""
        entry = self.entries.get(queued.key)
        if entry is None:
            entry = self.entries[queued.key] = Entry(queued.key, queued)
        entry.queued, entry.changed = queued, True
        if entry.state is State.BUSY:
            return
        # Backoff guards against the cost of a search and against a failing API server.
        if entry.waiting and entry.waiting.reason in (Reason.ERROR, Reason.BUDGET_EXHAUSTED):
            self._wake(entry, now)
        else:
            self._wake_at_once(entry)

    def remove(self, key: GroupKey) -> None:
        entry = self.entries.get(key)
        if entry and entry.state is State.BUSY:
            entry.changed = True
        elif entry:
            self._unpark(entry)
            self._let_next_in_line(entry)
            self.decided(entry)
            del self.entries[key]

    def busy(self, key: GroupKey) -> bool:
        return key in self.entries and self.entries[key].state is State.BUSY

    def hold_ended(self) -> None:
        self._signals.room_changes += 1
        self._offering = True

    def decided(self, entry: Entry) -> None:
        """The share for holds is offered down the queue, until a group finds it taken."""
        if entry is self._offered:
            self._offered = None
            self._offering |= not (entry.waiting and entry.waiting.wants_hold)

    def pop(self, now: float) -> Entry | None:
        """The next group to try. It is busy until it is handed to `park` or `requeue`."""
        self._wake_those_due(now)
        while True:
            while self._to_call:
                self._call(self._to_call.pop(), now)
            if not self._ready:
                return None
            _, ticket, entry = heapq.heappop(self._ready)
            if ticket != entry.ticket:
                continue
            self._let_next_in_line(entry)
            if entry.changed or entry.cycles.underway or self._could_fit(entry, now):
                break
            # A group ahead of it has taken the room that woke it.
            self._park(entry)
        entry.state, entry.changed = State.BUSY, False
        if not entry.cycles.underway:
            entry.seen_room_changes = self._signals.room_changes
        return entry

    def next_due(self) -> float:
        return min(self._next_timer(), self.retries.next_due())

    def _next_timer(self) -> float:
        while self._timers and self._timers[0][1] != self._timers[0][2].ticket:
            heapq.heappop(self._timers)
        return self._timers[0][0] if self._timers else math.inf

    def park(self, entry: Entry, waiting: Waiting, now: float) -> None:
        config = self._config
        entry.waiting = waiting
        entry.judged_at, entry.sweep_at = now, min(now + config.sweep_seconds, waiting.retry_at)
        # A group that is plainly short of room needs no backoff: only enough room wakes it.
        entry.failed_despite_room = bool(waiting.wanted) and self._could_fit(entry, now)
        if waiting.reason is Reason.ERROR or entry.failed_despite_room:
            backoff = config.initial_backoff_seconds * 2 ** min(entry.failures, 32)
            # Groups that failed together do not all come back together.
            spacing = config.initial_backoff_seconds / _RETRIES_PER_BACKOFF
            self._last_retry = min(max(self._last_retry, now) + spacing, now + config.sweep_seconds)
            entry.not_before = max(now + min(backoff, config.max_backoff_seconds), self._last_retry)
            entry.failures += 1
        overtaken = entry.seen_room_changes != self._signals.room_changes
        if entry.changed or (waiting.wanted and overtaken):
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
        order = (math.inf,) if last else (not entry.queued.urgent, *entry.queued.order)
        heapq.heappush(self._ready, (order, entry.ticket, entry))
        self._compact()

    def hand_back(self, entry: Entry) -> None:
        """Its attempt is over. Either `touch` or `remove` follows, before the next `pop`."""
        entry.state, entry.waiting, entry.failures = State.PARKED, None, 0

    def defer(self, entry: Entry, until: float) -> None:
        """Put back an entry that was just popped, until that time or `resume_deferred`."""
        entry.state, entry.changed = State.BACKING_OFF, True
        self._deferred[entry] = None
        self._set_timer(entry, until)

    def resume_deferred(self) -> None:
        for entry in list(self._deferred):
            self._wake_at_once(entry)

    def wake_all(self) -> None:
        for entry in self.entries.values():
            if entry.state in (State.PARKED, State.BACKING_OFF):
                entry.changed, entry.cycles.next_round_at = True, -math.inf
                self._wake_at_once(entry)

    def _could_fit(self, entry: Entry, now: float) -> bool:
        wanted = entry.waiting and entry.waiting.wanted
        return not wanted or self._hints.has_room(wanted, entry.queued, now)

    def _wake_those_due(self, now: float) -> None:
        for entry in self.retries.due(now):
            self._wake_at_once(entry)
        while self._next_timer() <= now:
            self._time_is_up(heapq.heappop(self._timers)[2], now)
        signals, seen = self._signals, self._seen
        for entry in list(self._want_company) if seen.arrivals != signals.arrivals else ():
            self._wake(entry, now)
        if self._offering and self._want_hold:
            entry = self._offered = min(self._want_hold, key=_order)
            entry.changed = True
            self._wake(entry, now)
        if seen.room_changes != signals.room_changes and self._lines:
            self._offer_room(now)
        seen.arrivals, seen.room_changes = signals.arrivals, signals.room_changes
        self._offering = False

    def _time_is_up(self, entry: Entry, now: float) -> None:
        entry.changed |= entry.sweep_at <= now
        if entry in self._deferred:
            self._wake_at_once(entry)
        elif entry.state is State.BACKING_OFF or entry.failed_despite_room or not entry.stuck:
            self._wake(entry, now)
        # One that must wait for its sweep stays in its line, where room can still wake it.
        elif self.retries.admit(entry, now, sweep=True):
            self._wake_at_once(entry)

    def _offer_room(self, now: float) -> None:
        lucky = self._lines.with_room(self._hints.gained(), partial(self._could_fit, now=now))
        self._to_call += map(deque, lucky)
        for entry in self.entries.values() if len(self.entries) <= self.refresh_limit else ():
            if entry in self._lines and entry.sweep_at > entry.judged_at + _REFRESH_SECONDS:
                entry.sweep_at = entry.judged_at + _REFRESH_SECONDS
                self._set_timer(entry, entry.sweep_at)

    def _call(self, line: deque[Entry], now: float) -> None:
        """Wake the first in a line, if it has room. The next follows when that one is popped."""
        while line:
            entry = line.popleft()
            if entry not in self._lines:
                continue
            if not self._could_fit(entry, now):
                return
            self._wake(entry, now)
            if entry.state is State.READY:
                self._behind[entry] = line
                return

    def _let_next_in_line(self, entry: Entry) -> None:
        if line := self._behind.pop(entry, None):
            self._to_call.append(line)

    def _wake(self, entry: Entry, now: float) -> None:
        self._unpark(entry)
        if now < entry.not_before:
            self._set_timer(entry, entry.not_before)
        elif not (entry.failed_despite_room and entry.stuck) or self.retries.admit(
            entry, now, sweep=False
        ):
            self.requeue(entry)
            return
        entry.state = State.BACKING_OFF
        self._let_next_in_line(entry)

    def _wake_at_once(self, entry: Entry) -> None:
        self._unpark(entry)
        self.requeue(entry)

    def _park(self, entry: Entry) -> None:
        waiting, queued = entry.waiting, entry.queued
        assert waiting
        entry.state = State.PARKED
        if waiting.wanted:
            self._lines.join(entry, waiting.wanted, queued)
        if waiting.wants_company:
            self._want_company[entry] = None
        if waiting.wants_hold:
            self._want_hold[entry] = None
        self._set_timer(entry, entry.sweep_at)

    def _unpark(self, entry: Entry) -> None:
        entry.ticket = 0
        self._want_company.pop(entry, None)
        self._want_hold.pop(entry, None)
        self._deferred.pop(entry, None)
        self._lines.leave(entry)
        self.retries.cancel(entry)

    def _set_timer(self, entry: Entry, time: float) -> None:
        entry.ticket = next(self._tickets)
        heapq.heappush(self._timers, (time, entry.ticket, entry))
        self._compact()

    def _compact(self) -> None:
        """Void items are dropped before they outnumber the real ones."""
        if len(self._ready) + len(self._timers) > 4 * len(self.entries) + 64:
            self._ready = sorted(item for item in self._ready if item[1] == item[2].ticket)
            self._timers = sorted(item for item in self._timers if item[1] == item[2].ticket)


def _order(entry: Entry) -> tuple[float, ...]:
    return entry.queued.order
