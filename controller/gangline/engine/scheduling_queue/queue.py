"""Moves groups between the states of `entry.State`, as events happen and time passes."""

import heapq
import math
from collections import deque
from collections.abc import Collection
from functools import partial
from itertools import count

from gangline.config import QueueConfig
from gangline.engine.decisions import Reason, Waiting
from gangline.engine.events import (
    ClusterChanged,
    Event,
    Events,
    HoldEnded,
    HoldLost,
    PodsPlaced,
    RoomFreed,
    SharesChanged,
    VictimAppeared,
)
from gangline.engine.precedence.order import QueuedGroup, position
from gangline.engine.precedence.quota_request import QuotaRequest
from gangline.engine.scheduling_queue.entry import Entry, State
from gangline.engine.scheduling_queue.hints import QueueingHints
from gangline.engine.scheduling_queue.lanes import LAST, Lanes
from gangline.engine.scheduling_queue.parked import ParkedGroups
from gangline.engine.scheduling_queue.postponed import PostponedGroups
from gangline.engine.scheduling_queue.ready import ReadyGroups
from gangline.engine.scheduling_queue.retry_budget import Lane, RetryBudget
from gangline.model.groups import GroupKey

_REFRESH_SECONDS = 2.0
_SHARES_SECONDS = 0.1
_RETRIES_PER_BACKOFF = 25
# After a search that found nothing, the group rests this many times as long as the search took.
_REST_PER_SEARCH = 3
# After more failed attempts in a row, a group is taken to be unable to use the room that it fits.
_FAILURES_IN_TURN = 3
_REFUSALS_IN_TURN = 16
_USUAL_SECONDS = 0.005
_USUAL_SECONDS_PER_POD = 0.0002


class SchedulingQueue:
    def __init__(
        self, config: QueueConfig, patience_seconds: float, hints: QueueingHints, events: Events
    ) -> None:
        self.entries: dict[GroupKey, Entry] = {}
        self.refresh_limit = 100
        """With up to this many groups, messages follow the cluster. With more, they lag."""
        self.retries: RetryBudget[Entry] = RetryBudget()
        self._config = config
        self._hints = hints
        self._tickets = count(1)
        self._sharing = hints.sharing
        lanes = self._lanes = Lanes(self._sharing.rank)
        self._ready = ReadyGroups(lanes)
        self._timers: list[tuple[float, int, Entry]] = []
        self._parked = ParkedGroups(self._sharing.rank)
        self._postponed = PostponedGroups(hints)
        self._patience = patience_seconds
        # For how long, in all, groups have waited for the retries to which they yielded.
        self._yielding_seconds = 0.0
        self._happened: set[type[Event]] = set()
        # A bucket is woken one group at a time. The rest of it is kept under the last one woken.
        self._behind: dict[Entry, deque[Entry]] = {}
        self._to_wake: list[deque[Entry]] = []
        self._searching: set[Entry] = set()
        # Each with the slow namespace that it waits for, or None if it waits for a search.
        self._deferred: dict[Entry, str | None] = {}
        self._offered_hold: Entry | None = None
        self._rests_until = -math.inf
        self._last_retry = self._followed_at = -math.inf
        self._checking_since = self._turns_resume_at = math.inf
        events.subscribe(
            self._note, RoomFreed, ClusterChanged, PodsPlaced, HoldEnded, SharesChanged
        )
        events.subscribe(lambda event: lanes.rank_again(event.queues), SharesChanged)
        events.subscribe(lambda event: self._parked.rank_again(event.queues), SharesChanged)
        events.subscribe(self._note_lost_hold, HoldLost)
        events.subscribe(self._note_victim, VictimAppeared)

    def touch(self, queued: QueuedGroup, now: float) -> None:
        """The group itself is new or has changed."""
        entry = self.entries.get(queued.key)
        if entry is None:
            entry = self.entries[queued.key] = Entry(queued.key, queued)
        entry.queued, entry.changed = queued, True
        self._sharing.waiting.set(queued.key, queued.request)
        if entry.state is State.BUSY:
            return
        # Backoff guards against the cost of a search and against a failing API server.
        if entry.waiting and _backs_off(entry.waiting):
            self._wake(entry, now)
        else:
            self._wake_at_once(entry)

    def reorder(self, queued: QueuedGroup) -> None:
        """Only the group's position has changed, so its verdict stands."""
        entry = self.entries[queued.key]
        # One that has just been handed back has no verdict, and is in no index.
        if parked := entry.state is State.PARKED and entry.waiting is not None:
            self._parked.remove(entry)
        entry.queued = queued
        if parked:
            self._parked.add(entry)
        elif entry.state is State.READY:
            self.requeue(entry)

    def remove(self, key: GroupKey) -> None:
        """A busy group stays until whoever works for it has reported back."""
        entry = self.entries.get(key)
        if entry and entry.state is State.BUSY:
            entry.changed = True
        elif entry:
            self._unpark(entry)
            self._wake_next_in_bucket(entry)
            self.decided(entry)
            self._sharing.waiting.set(key, None)
            if entry.waiting and entry.queued.request:
                # What it has asked for may have kept others over their quota.
                self._happened.add(SharesChanged)
            del self.entries[key]

    @property
    def has_postponed(self) -> bool:
        return bool(self._postponed)

    def busy(self, key: GroupKey) -> bool:
        entry = self.entries.get(key)
        return entry is not None and (entry.state is State.BUSY or entry.proposal is not None)

    def is_acting(self, key: GroupKey) -> bool:
        """Whether it is busy with more than a search, whose answer could be dropped."""
        if not self.busy(key):
            return False
        entry = self.entries[key]
        return entry.proposal is not None or not entry.searching

    def passed_by(self, entry: Entry) -> str | None:
        """A slow namespace whose group would have had its cycle before this one."""
        return self._ready.passed_by(entry.queued)

    def charge(self, key: GroupKey, seconds: float, placed: int, now: float) -> None:
        """What a cycle takes beyond the usual counts against its namespace, as do all retries."""
        retry = key in self.entries and self.entries[key].failed_despite_room and not placed
        usual = 0 if retry else _USUAL_SECONDS + placed * _USUAL_SECONDS_PER_POD
        if seconds > usual:
            self._ready.charge(key.namespace, seconds, now)

    def pop(self, now: float) -> Entry | None:
        """The next group to try. It is busy until it is parked, requeued or handed back."""
        parked = self._parked
        self._follow_timers(now)
        # Shares change with every plan. That frees no room, so it can wait for a pause.
        busy = self._ready and now < self._followed_at + _SHARES_SECONDS
        if self._happened and not (busy and self._only_shares_changed()):
            self._follow_events(now)
        if parked.checking and not self._check_buckets(now):
            return None
        if restored := self._ready.restore(now):
            # Any others would only be set aside and deferred again, without end.
            for each in [x for x, namespace in self._deferred.items() if namespace in restored]:
                self._wake_at_once(each)
        while True:
            self._wake_buckets(now)
            idle = not (self._ready or parked.unchecked_queues)
            if retry := self.retries.take(now, idle):
                self._wake_at_once(retry)
            if parked.unchecked_queues and not parked.checking:
                if not self._check_buckets(now):
                    return None
                if not (self._ready or parked.unchecked_queues):
                    continue
            if not self._ready:
                return self.pop(now) if self._happened else None
            if (entry := self._ready.pop(now)) is None:
                continue
            self._wake_next_in_bucket(entry)
            entry.changed |= entry.sweep_at <= now
            if entry.changed or entry.searching or self._could_fit(entry, now, exactly=True):
                break
            # A group ahead of it has taken the room that woke it.
            entry.yielding_before = entry.deferred_since = math.inf
            self._park(entry)
        entry.queued = self._sharing.current(entry.queued)
        entry.was_changed, entry.changed = entry.changed, False
        entry.state, entry.keeps_turn = State.BUSY, False
        entry.missed_room &= entry.searching
        self._yielding_seconds += max(0, now - entry.yielded_at)
        entry.yielded_at = math.inf
        return entry

    def next_due(self) -> float:
        if self._parked.checking or (self._parked.unchecked_queues and not self._deferred):
            return -math.inf
        if self._parked.unchecked_queues:
            return min(self._next_timer(), self._turns_resume_at)
        return min(self._next_timer(), self.retries.next_due())

    def yields(self, entry: Entry, rows: Collection[int], now: float) -> bool:
        """Whether it must let earlier groups try these nodes first. If so, they are woken."""
        if entry.queued.urgent or entry.offered.issuperset(rows):
            return False
        if self._yielding_seconds - entry.yielding_before >= self._patience:
            return False
        if not (earlier := self._postponed.ahead_of(entry, rows)):
            return False
        for each in earlier:
            self._wake_at_once(each)
        entry.offered.update(rows)
        entry.yielded_at = now
        return True

    def undecided(self, entry: Entry, now: float, *, working: bool) -> None:
        """Its cycle has left a search unfinished. Waiting for a turn earns it no rest later."""
        entry.searching = True
        entry.search_began = min(entry.search_began, now) if working else math.inf
        self._searching.add(entry)

    def decided(self, entry: Entry) -> None:
        entry.searching = False
        entry.search_began = entry.deferred_since = entry.yielding_before = math.inf
        entry.offered.clear()
        self._searching.discard(entry)
        if entry is self._offered_hold:
            # The freed share for holds is offered to one group after another, until it is taken.
            self._offered_hold = None
            if not (entry.waiting and HoldEnded in entry.waiting.wakes_on):
                self._happened.add(HoldEnded)

    def park(self, entry: Entry, waiting: Waiting, now: float) -> None:
        config = self._config
        entry.waiting = waiting
        entry.judged_at, entry.sweep_at = now, min(now + config.sweep_seconds, waiting.retry_at)
        # Room that came during its search may be why it seems to fit, and earns it one more try.
        rests = entry.failed_despite_room or not entry.missed_room
        # A group that is plainly short of room needs no backoff: only enough room wakes it.
        entry.failed_despite_room = bool(waiting.needed) and self._could_fit(
            entry, now, exactly=True
        )
        if entry.failed_despite_room and entry.cycles.preemption.next_round_at == math.inf:
            self._hints.note_futile(waiting, entry.queued)
        if _backs_off(waiting):
            backoff = config.initial_backoff_seconds * 2 ** min(entry.failures, 32)
            # Groups that failed together do not all come back together.
            spacing = config.initial_backoff_seconds / _RETRIES_PER_BACKOFF
            self._last_retry = min(max(self._last_retry, now) + spacing, now + config.sweep_seconds)
            entry.not_before = max(now + min(backoff, config.max_backoff_seconds), self._last_retry)
            entry.failures += 1
        elif rests and entry.failed_despite_room and entry.search_began < now:
            rest = _REST_PER_SEARCH * (now - entry.search_began)
            entry.not_before = min(now + min(rest, config.max_backoff_seconds), waiting.retry_at)
            self._rests_until = max(self._rests_until, entry.not_before)
        if entry.changed or (waiting.needed and entry.missed_room):
            self._wake(entry, now)
        else:
            self._park(entry)

    def retry(self, entry: Entry, waiting: Waiting, now: float, *, passing: bool) -> float:
        """Try it again after a backoff, because no event will announce the end of its failure.

        A failure is `passing` if the next attempt may well succeed. Returns when the backoff ends.
        A group that can try something else is woken at once, and only repeats itself after that.
        """
        at_once = entry.failures < _REFUSALS_IN_TURN if entry.learned else entry.refused
        entry.changed, entry.learned, entry.refused = True, False, False
        entry.keeps_turn = passing and entry.failures < _FAILURES_IN_TURN
        self.park(entry, waiting, now)
        backoff_ends = entry.not_before
        if at_once:
            entry.not_before = -math.inf
            self._wake_at_once(entry)
        return backoff_ends

    def requeue(self, entry: Entry, *, last: bool = False) -> None:
        """Make it ready at once. `last` puts it behind all groups that are ready now."""
        entry.state, entry.ticket = State.READY, next(self._tickets)
        entry.yielding_before = min(entry.yielding_before, self._yielding_seconds)
        place = LAST if last else position(entry.queued, for_cycle=True)
        self._ready.push(place, entry)
        self._compact()

    def hand_back(self, entry: Entry) -> None:
        """Its attempt is over. Either `touch` or `remove` must follow before the next `pop`."""
        entry.state, entry.waiting, entry.failures = State.PARKED, None, 0

    def defer(self, entry: Entry, until: float, now: float, namespace: str | None) -> None:
        """Put back an entry that was just popped, until that time or `resume_deferred`."""
        entry.state, entry.changed = State.BACKING_OFF, entry.was_changed
        entry.deferred_since = min(entry.deferred_since, now)
        self._deferred[entry] = namespace
        self._set_timer(entry, until)

    def resume_deferred(self) -> None:
        for entry in list(self._deferred):
            self._wake_at_once(entry)

    def wake_all(self) -> None:
        for entry in self.entries.values():
            if entry.state in (State.PARKED, State.BACKING_OFF):
                entry.changed = True
                entry.cycles.preemption.end_pause()
                self._wake_at_once(entry)

    def end_backoffs(self) -> None:
        for entry in self.entries.values():
            if entry.waiting and entry.waiting.reason is Reason.ERROR:
                entry.failures, entry.not_before = 0, -math.inf
                if entry.state is State.BACKING_OFF:
                    self._wake_at_once(entry)
            elif entry.waiting and entry.waiting.restraint and entry.state is State.PARKED:
                entry.changed = True
                self._wake_at_once(entry)

    def end_rests(self, now: float) -> None:
        """A nomination has been given up, which may be all that those searches lacked."""
        for entry in self.entries.values() if now < self._rests_until else ():
            if now < entry.not_before and entry.waiting and not _backs_off(entry.waiting):
                entry.not_before = -math.inf
                if entry.state is State.BACKING_OFF and entry not in self._deferred:
                    self._wake(entry, now)
        self._rests_until = -math.inf

    def _note(self, event: Event) -> None:
        self._happened.add(RoomFreed if isinstance(event, ClusterChanged) else type(event))

    def _note_lost_hold(self, event: HoldLost) -> None:
        """A cycle would only find that it must wait for its part of the share again."""
        entry = self.entries.get(event.root)
        if entry and entry.waiting and entry.state is State.PARKED:
            self._parked.remove(entry)
            entry.waiting = entry.waiting.or_until(HoldEnded)
            self._parked.add(entry)
        elif entry:
            entry.changed = True

    def _note_victim(self, event: VictimAppeared) -> None:
        """To a group that may evict it, a new victim is as good as freed room."""
        scopes = [*self._parked.scopes, *(each.queued.scope for each in self._searching)]
        if scopes and self._hints.is_victim_of_any(event.pod, scopes):
            self._happened.add(RoomFreed)

    def _only_shares_changed(self) -> bool:
        idle = {PodsPlaced} if not self._parked.waiting_for(PodsPlaced) else set()
        return self._happened - idle == {SharesChanged}

    def _follow_events(self, now: float) -> None:
        happened, self._happened, parked = self._happened, set(), self._parked
        self._followed_at = now
        for entry in list(parked.waiting_for(PodsPlaced)) if PodsPlaced in happened else ():
            self._wake(entry, now)
        if HoldEnded in happened and (candidates := parked.waiting_for(HoldEnded)):
            entry = self._offered_hold = min(candidates, key=lambda each: position(each.queued))
            entry.changed = True
            self._wake(entry, now)
        if RoomFreed in happened or SharesChanged in happened:
            while self._searching:
                self._searching.pop().missed_room = True
            if parked.waiting_for(RoomFreed):
                self._offer_room(now)

    def _follow_timers(self, now: float) -> None:
        while self._next_timer() <= now:
            entry = heapq.heappop(self._timers)[2]
            entry.changed |= entry.sweep_at <= now
            if entry in self._deferred:
                self._wake_at_once(entry)
            elif entry.state is State.BACKING_OFF or entry.failed_despite_room or not entry.stuck:
                self._wake(entry, now)
            # A group whose sweep must wait stays parked, so that room can still wake it.
            elif self.retries.admit(entry, now, Lane.SWEEP):
                self._wake_at_once(entry)

    def _could_fit(self, entry: Entry, now: float, *, exactly: bool = False) -> bool:
        if not (entry.waiting and entry.waiting.needed):
            return True
        return self._hints.could_start(entry.waiting, entry.queued, now, exactly)

    def _offer_room(self, now: float) -> None:
        self._parked.begin_check(self._hints.gained())
        few = len(self.entries) <= self.refresh_limit
        for entry in self._parked.waiting_for(RoomFreed) if few else ():
            if entry.sweep_at > entry.judged_at + _REFRESH_SECONDS:
                entry.sweep_at = entry.judged_at + _REFRESH_SECONDS
                self._set_timer(entry, entry.sweep_at)

    def _check_buckets(self, now: float) -> bool:
        """Look for those that have room, for a slice. Returns whether a group may go next."""
        parked, time_slice = self._parked, self._hints.time_slice
        with time_slice.begin(restartable=False):
            while parked.checking or self._begin_next_turn(now):
                if bucket := parked.check_next(partial(self._could_fit, now=now)):
                    self._to_wake.append(deque(bucket))
                if time_slice.over and (parked.checking or self._begin_next_turn(now)):
                    self._checking_since = min(self._checking_since, now)
                    # Nodes that keep changing can make it endless, and it must not stop all others.
                    return now - self._checking_since >= self._patience / 4
        self._checking_since = math.inf
        self._wake_buckets(now)
        return True

    def _begin_next_turn(self, now: float) -> bool:
        """Returns False once no team queue that is unchecked could have the next group."""
        parked = self._parked
        while parked.unchecked_queues and not parked.checking:
            self._wake_buckets(now)
            first = self._lanes.first_request() if self._lanes else self._first_deferred(now)
            if (queue := parked.next_queue(first)) is None:
                break
            parked.begin_turn(queue, self._hints.standing_of)
        if not parked.unchecked_queues:
            self._turns_resume_at = math.inf
        return bool(parked.checking)

    def _first_deferred(self, now: float) -> QuotaRequest | None:
        """The groups behind it would only be deferred too, so for a moment they are left parked."""
        for queued in (entry.queued for entry in self._deferred):
            if queued.request and self._parked.all_contend_for(queued.contends):
                self._turns_resume_at = min(self._turns_resume_at, now + self._patience / 4)
                return queued.request if now < self._turns_resume_at else None
        return None

    def _wake_buckets(self, now: float) -> None:
        while self._to_wake:
            self._wake_first(self._to_wake.pop(), now)

    def _wake_first(self, bucket: deque[Entry], now: float) -> None:
        """Wake the first in a bucket, if it has room. The next follows when that one is popped."""
        while bucket:
            entry = bucket.popleft()
            if entry not in self._parked.waiting_for(RoomFreed):
                continue
            if not self._could_fit(entry, now):
                return
            self._wake(entry, now)
            if entry.state is State.READY:
                self._behind[entry] = bucket
                return

    def _wake_next_in_bucket(self, entry: Entry) -> None:
        if bucket := self._behind.pop(entry, None):
            self._to_wake.append(bucket)

    def _wake(self, entry: Entry, now: float) -> None:
        self._unpark(entry)
        failed = bool(entry.waiting and entry.waiting.failed)
        lane = Lane.LONG_SHOT if entry.stuck else Lane.PRESSED
        if now < entry.not_before:
            self._set_timer(entry, entry.not_before)
        elif failed or not entry.failed_despite_room or self.retries.admit(entry, now, lane):
            self.requeue(entry)
            return
        entry.state = State.BACKING_OFF
        if entry.keeps_turn or not failed:
            self._postponed.add(entry)
        self._wake_next_in_bucket(entry)

    def _wake_at_once(self, entry: Entry) -> None:
        self._unpark(entry)
        self.requeue(entry)

    def _park(self, entry: Entry) -> None:
        entry.state = State.PARKED
        self._parked.add(entry)
        self._set_timer(entry, entry.sweep_at)

    def _unpark(self, entry: Entry) -> None:
        entry.ticket = 0
        self._deferred.pop(entry, None)
        self._parked.remove(entry)
        self._postponed.remove(entry)
        self.retries.cancel(entry)

    def _next_timer(self) -> float:
        while self._timers and self._timers[0][1] != self._timers[0][2].ticket:
            heapq.heappop(self._timers)
        return self._timers[0][0] if self._timers else math.inf

    def _set_timer(self, entry: Entry, time: float) -> None:
        entry.ticket = next(self._tickets)
        heapq.heappush(self._timers, (time, entry.ticket, entry))
        self._compact()

    def _compact(self) -> None:
        """Drop the void heap items before they far outnumber the real ones."""
        if len(self._ready) + len(self._timers) > 4 * len(self.entries) + 64:
            self._ready.drop_void()
            self._timers = sorted(item for item in self._timers if item[1] == item[2].ticket)


def _backs_off(waiting: Waiting) -> bool:
    return waiting.failed or waiting.reason is Reason.BUDGET_EXHAUSTED
