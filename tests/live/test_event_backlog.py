"""Events that cannot be written as fast as they come."""

from types import SimpleNamespace

from gangline.live import events
from gangline.testing import pod
from tests.driver import Driver


def test_only_routine_events_are_dropped_for_their_age(monkeypatch):
    subject = Driver(pod("a")).scheduler.store.pods["default/a"]
    backlog = events.Events(None, "gangline")
    sizes = []
    for now, reason in [(0, "Scheduled"), (1, "Released"), (100, "Scheduled"), (101, "Scheduled")]:
        monkeypatch.setattr(events, "time", SimpleNamespace(time=lambda now=now: now))
        backlog.record(subject, reason, "")
        sizes.append(len(backlog))
    assert sizes == [1, 2, 2, 3]
