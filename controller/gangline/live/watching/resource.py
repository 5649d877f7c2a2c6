"""One API resource that is followed, and how far what is known of it can be trusted."""

import math
from dataclasses import dataclass, field

import anyio

from gangline.dialects.wire import Record
from gangline.inputs.feeds import Feed
from gangline.kube.informer import Informer
from gangline.live.watching.sink import FeedSink
from gangline.model.kinds import NAMESPACE, NODE, POD, PRIORITY_CLASS, Kind

# All decisions wait this long for a broken watch, so that a short break changes no group's turn.
_PATIENCE_SECONDS = 2.5
# A watch that breaks again within this time is not waited for again.
_CALM_SECONDS = 30
# A server that is starting answers 404 for a moment, so one such answer proves nothing.
_CONFIRM_SECONDS = 1.9


@dataclass(slots=True)
class Resource:
    feeds: list[Feed]
    """Its versions, best first. One is read at a time."""
    keys: set[str] = field(default_factory=set)
    informer: Informer[Record] | None = None
    sink: FeedSink | None = None
    kind: Kind | None = None
    scope: anyio.CancelScope | None = None
    warned: bool = False
    absent: bool = False
    """Whether it is certain that there is nothing to read."""
    forbidden: bool = False
    """Whether it is served, and we may not read it."""
    doubtful: bool = False
    """Whether the engine has been told that its objects may be out of date, or missing."""
    missing_since: float = math.inf
    _behind_at: float = -math.inf
    _awaited_until: float = -math.inf

    @property
    def name(self) -> str:
        return self.feeds[0].reader.kind.resource

    @property
    def core(self) -> bool:
        """Whether every decision depends on it."""
        feed = self.feeds[0]
        return feed.essential and feed.reader.kind in (POD, NODE, NAMESPACE, PRIORITY_CLASS)

    @property
    def current(self) -> bool:
        return self.informer.healthy if self.informer else self.absent

    def confirm_missing(self, now: float) -> bool:
        """A list has answered 404. Returns whether an earlier one, seconds ago, did so too."""
        self.missing_since = min(self.missing_since, now)
        return now - self.missing_since >= _CONFIRM_SECONDS

    def is_left_out_beside(self, other: "Resource") -> bool:
        """A server sets up a group of its own at once, so a kind that it lacks then is off."""
        ours, theirs = self.feeds[0], other.feeds[0]
        never_seen = self.sink is None and self.missing_since < math.inf
        related = (ours.plugin, ours.reader.kind.group) == (theirs.plugin, theirs.reader.kind.group)
        return never_seen and related and bool(ours.plugin and other.informer)

    def worth_waiting_for(self, now: float, server_is_up: bool) -> bool:
        """Call this while it is not current. The time that the server is away does not count."""
        if now - self._behind_at > _CALM_SECONDS or not server_is_up:
            self._awaited_until = now + _PATIENCE_SECONDS
        self._behind_at = now
        return bool(self.informer) and not self.doubtful and now < self._awaited_until
