"""Events that cannot be written as fast as they come."""

from types import SimpleNamespace

from msgspec.json import encode

from gangline.dialects.pods import decode_pod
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


async def test_in_a_burst_every_lone_pod_gets_its_event_and_the_latest_members_do():
    about = []

    async def request(method, path, body):
        about.append(body["involvedObject"]["name"])

    recorder = events.EventRecorder(SimpleNamespace(request=request), "gangline", lambda: None)
    for number in range(1500):
        for name in (f"lone-{number}", f"member-{number}"):
            recorder.scheduled(decode_pod(encode(pod(name))), "n", in_gang="member" in name)
    while recorder.waiting(routine_too=True):
        await recorder.write_next()
    lone, members = (f"lone-{x}" for x in range(1500)), (f"member-{x}" for x in range(500, 1500))
    assert about == [*lone, *members]
