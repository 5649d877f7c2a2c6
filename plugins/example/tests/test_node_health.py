import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from gangline_node_health import NodeHealth
from gangline_node_health.report import MAX_BYTES

from gangline.testing import InputError, gang, node, pod, simulate

NODES = [node("a"), node("b"), node("c")]


def schedule(pods, args, report=None):
    """With a `report`, nothing is fetched."""
    return simulate(
        [*NODES, *pods],
        plugins={"node-health": NodeHealth},
        config={"plugins": [{"name": "node-health", "args": args}]},
        polled=None if report is None else {"node-health": report},
    )


@pytest.fixture
def report_file(tmp_path):
    path = tmp_path / "health.json"
    path.write_text('{"a": 10, "b": 70}')
    return path


@pytest.fixture
def report_url(report_file, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=report_file.parent)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}/{report_file.name}"
        server.shutdown()


def test_a_gang_avoids_a_sick_node():
    outcome = schedule(gang("g", 2, gpus=8), {"file": "unread"}, {"a": 49, "b": 50, "gone": 0})
    assert set(outcome.bindings.values()) == {"b", "c"}


def test_a_gang_that_needs_a_sick_node_is_told_so():
    outcome = schedule(gang("g", 3, gpus=8), {"file": "unread", "minimum": 80}, {"a": 79})
    assert outcome.bindings == {}
    assert "health below 80" in outcome.pending["default/g-0"]


def test_health_outweighs_packing():
    pods = [pod("old", gpus=7, node="a"), pod("p", gpus=1)]
    assert schedule(pods, {"file": "unread"}, {"a": 85, "b": 90}).bindings == {"default/p": "c"}


def test_unlisted_nodes_can_be_distrusted():
    outcome = schedule([pod("p")], {"file": "unread", "unlisted": 0}, {"b": 60})
    assert outcome.bindings == {"default/p": "b"}


def test_the_report_comes_from_a_file(report_file):
    assert schedule([pod("p")], {"file": str(report_file)}).bindings == {"default/p": "c"}


def test_the_report_comes_from_a_url(report_url):
    assert schedule([pod("p")], {"url": report_url}).bindings == {"default/p": "c"}


@pytest.mark.parametrize(
    "content",
    ["", "[]", '{"a": 101}', '{"a": "good"}', pytest.param("{}" + " " * MAX_BYTES, id="huge")],
)
def test_a_bad_report_is_no_clean_bill_of_health(report_file, content):
    report_file.write_text(content)
    outcome = schedule([pod("p")], {"file": str(report_file)})
    assert "plugin node-health failed" in outcome.pending["default/p"]


@pytest.mark.parametrize(
    ("args", "complaint"),
    [
        ({}, "either file or url"),
        ({"file": "x", "url": "x"}, "either file or url"),
        ({"url": "health.json"}, "must start with http"),
        ({"file": "x", "minimum": 101}, "minimum"),
        ({"file": "x", "everySecond": 1}, "everySeconds"),
    ],
)
def test_bad_arguments_are_refused(args, complaint):
    with pytest.raises(InputError, match=complaint):
        schedule([], args, {})
