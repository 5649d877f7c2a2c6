"""The rules of Lease election, as a state machine that is fed records and time.

There is no fencing: a write that was sent in time can still land after the lease has passed on.
Only time that has elapsed locally is trusted. The timestamps in a Lease are for people.
"""

import math
from dataclasses import dataclass
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

# As in client-go: a wait between attempts is stretched by up to this many retry periods.
JITTER = 1.2


@dataclass(frozen=True)
class Timings:
    """In seconds. The defaults are client-go's."""

    duration: float = 15.0
    """How long others wait after the last renewal that they saw."""
    renew_deadline: float = 10.0
    """How long the leader acts on one renewal."""
    retry: float = 2.0
    """The time between attempts."""

    def __post_init__(self) -> None:
        if not math.inf > self.duration > self.renew_deadline > JITTER * self.retry > 0:
            raise ValueError(f"need duration > renew_deadline > {JITTER} * retry > 0, not {self}")


class Record(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    """The spec of a Lease. An absent Lease is an empty record."""

    holder_identity: str | None = None
    lease_duration_seconds: int | None = None
    acquire_time: str | None = None
    renew_time: str | None = None
    lease_transitions: int = 0


class Election:
    """One candidate's view of one term. Every `now` is a reading of a monotonic clock."""

    def __init__(self, identity: str, timings: Timings) -> None:
        self._identity = identity
        self._timings = timings
        self._record = Record()
        self._changed_at = -math.inf
        self._elected = False
        self.seized = False
        """Whether we took the lease from a holder that had not given it up."""
        self.deadline = -math.inf
        """When our term ends, unless it is renewed first."""

    @property
    def holder(self) -> str | None:
        return self._record.holder_identity or None

    def leads(self, now: float) -> bool:
        return now < self.deadline

    def observe(self, record: Record, now: float) -> None:
        """Take in what a read returned at `now`."""
        if record != self._record:
            self._record, self._changed_at = record, now
        if self.holder not in (None, self._identity):
            self.end_term()

    def claim(self, now: float, wall_time: datetime) -> Record | None:
        """What to write in order to take or renew the lease, or None if we may not."""
        if self._is_over(now):
            return None
        seen = self._record
        stamp = wall_time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        duration = math.ceil(self._timings.duration)
        if self.holder == self._identity:
            return replace(seen, renew_time=stamp, lease_duration_seconds=duration)
        held_for = seen.lease_duration_seconds or self._timings.duration
        if self.holder and now < self._changed_at + held_for:
            return None
        self.seized = self.holder is not None
        transitions = 0 if seen == Record() else seen.lease_transitions + 1
        return Record(self._identity, duration, stamp, stamp, transitions)

    def confirm(self, claim: Record, sent_at: float, now: float) -> None:
        """The server stored `claim`. Others may have seen it at any time since `sent_at`."""
        self.observe(claim, now)
        deadline = sent_at + self._timings.renew_deadline
        if now < deadline and not self._is_over(now):
            self._elected, self.deadline = True, deadline

    def end_term(self) -> None:
        self.deadline = -math.inf

    def resignation(self) -> Record | None:
        """What to write so that the next leader need not wait, or None if the lease is not ours."""
        if self.holder != self._identity:
            return None
        return replace(self._record, holder_identity="", lease_duration_seconds=1)

    def _is_over(self, now: float) -> bool:
        """A term that has lapsed stays lapsed: its work has been told to stop."""
        return self._elected and not self.leads(now)
