"""Events that cannot be written as fast as they come."""

from types import SimpleNamespace

from gangline.live import event_recorder as events
from gangline.testing import pod
from tests.driver import Driver


async def test_routine_events_go_last_and_only_they_are_dropped_for_their_age(monkeypatch):
    subject, written = Driver(pod("a")).scheduler.view.pods["default/a"], []

    async def request(method, path, body):
        written.append(body["message"])

    def at(now):
        monkeypatch.setattr(events, "time", SimpleNamespace(time=lambda: now, time_ns=lambda: now))
        return backlog

    backlog = events.EventRecorder(SimpleNamespace(request=request), "gangline", lambda: None)
    at(0).scheduled(subject, "old")
    assert not backlog.waiting(routine_too=False)
    at(1).record(subject, "Released", "released")
    at(100).scheduled(subject, "new")
    at(101).record(subject, "Preempted", "preempted")
    while backlog.waiting(routine_too=True):
        await backlog.write_next()
    assert written == ["released", "preempted", "Successfully assigned default/a to new"]
