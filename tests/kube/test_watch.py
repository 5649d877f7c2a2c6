import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gangline.kube import watch
from gangline.kube.errors import ApiError, Unreadable
from gangline.kube.watch import WatchDecoder


def line(event_type, version):
    content = {"metadata": {"resourceVersion": version}, "note": "naïve\n"}
    return json.dumps({"type": event_type, "object": content}, ensure_ascii=False).encode() + b"\n"


STREAM = line("ADDED", "1") + b"\r\n" + line("BOOKMARK", "2") + line("DELETED", "3")


@given(st.lists(st.integers(0, len(STREAM))))
def test_events_do_not_depend_on_where_chunks_end(cuts):
    decoder = WatchDecoder()
    chunks = [STREAM[start:end] for start, end in pairwise([0, *sorted(cuts), len(STREAM)])]
    events = [event for chunk in chunks for event in decoder.feed(chunk)]
    assert [(event.type, event.version) for event in events] == [
        ("ADDED", "1"),
        ("BOOKMARK", "2"),
        ("DELETED", "3"),
    ]
    assert json.loads(bytes(events[0].object))["note"] == "naïve\n"


def test_an_unfinished_line_is_not_an_event():
    assert list(WatchDecoder().feed(line("ADDED", "1")[:-1])) == []


def test_an_error_is_raised_after_the_events_before_it():
    status = {"code": 410, "reason": "Expired", "message": "too old"}
    error = json.dumps({"type": "ERROR", "object": status}).encode() + b"\n"
    events = WatchDecoder().feed(line("ADDED", "1") + error)
    assert next(events).version == "1"
    with pytest.raises(ApiError, match="410 Expired: too old"):
        next(events)


@pytest.mark.parametrize(
    "text", [b"<html>\n", b"\xff\n", line("RENAMED", "1"), b'{"type":"ADDED","object":{}}\n']
)
def test_a_bad_line_is_never_skipped(text):
    with pytest.raises(Unreadable):
        list(WatchDecoder().feed(text))


def test_the_buffer_is_bounded(monkeypatch):
    monkeypatch.setattr(watch, "MAX_LINE_BYTES", 10)
    with pytest.raises(Unreadable, match="longer than"):
        list(WatchDecoder().feed(b"x" * 11))


def test_an_object_that_is_nested_very_deeply_does_not_break_the_watch():
    deep = b"[" * 3000 + b"]" * 3000
    line = b'{"type":"ADDED","object":{"metadata":{"resourceVersion":"7"},"spec":%s}}\n' % deep
    assert [event.version for event in WatchDecoder().feed(line)] == ["7"]
