"""Gangs that start in part, and a server that misbehaves, under one scheduler."""

import http.client
import time
from contextlib import closing

import pytest

from e2e.observing import attempt, event_reasons
from e2e.proxy import FaultProxy
from e2e.recovering import binding, configuration, job, owned_gang, released
from gangline.model.attempts import COMPLETED, RELEASE_AFTER
from gangline.model.kinds import JOB, NODE, POD, POD_GROUP
from gangline.testing import Kubelet, gang, node, pod
from gangline.testing.tools import LOOPBACK, free_port

HALF = "GangHalfStarted"


# The proxy outlives a test, so each test has pod names of its own.
@pytest.fixture(scope="module")
def proxy(shared_control_plane):
    with FaultProxy(shared_control_plane) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def port():
    return free_port()


@pytest.fixture(scope="module")
def scheduler(start_shared_scheduler, proxy, port):
    config = configuration(binding={"releaseAfterSeconds": 1.5}, queue={"maxBackoffSeconds": 0.25})
    listen = f"--listen={LOOPBACK}:{port}"
    return start_shared_scheduler(listen, kubeconfig=proxy.kubeconfig, config=config)


@pytest.fixture
def until(scheduler):
    yield scheduler.wait_for
    assert "Traceback" not in scheduler.log


def degraded(api, name):
    return api.condition(POD_GROUP, name, "Degraded")


def test_a_refused_bind_releases_the_rest(api, proxy, until):
    proxy.refuse(binding("refused-2"), 403)
    api.create_all([node("n"), *owned_gang("refused", 3)])
    until(lambda: released(api) == {"refused-0": HALF, "refused-1": HALF})
    until(lambda: "Released" in event_reasons(api, POD_GROUP, "refused"))


def test_a_member_deleted_mid_bind_releases_the_rest(api, proxy, until):
    held = proxy.hold(binding("gone-1"))
    api.create_all([node("n"), *owned_gang("gone", 2)])
    until(lambda: held.hits)
    api.delete(POD, "gone-1")
    held.stop()
    until(lambda: released(api) == {"gone-0": HALF})


def test_a_node_deleted_mid_bind_releases_the_gang(api, proxy, until):
    held = proxy.hold(binding("adrift-1"))
    api.create_all([node("m"), node("n"), *owned_gang("adrift", 2, gpus=8)])
    until(lambda: held.hits and api.bindings())
    (other,) = {"m", "n"} - set(api.bindings().values())
    api.delete(NODE, other)
    held.stop()
    until(lambda: released(api) == {"adrift-0": HALF, "adrift-1": HALF})


def test_a_kubelet_rejection_releases_the_rest(api, until):
    api.create_all([node("n"), *owned_gang("rejected", 2)])
    until(lambda: len(api.bindings()) == 2)
    Kubelet(api).finish("rejected-1", phase="Failed", reason="OutOfcpu")
    until(lambda: released(api) == {"rejected-0": HALF})


def test_bare_pods_are_reported_and_completed_late(api, proxy, until):
    refusal = proxy.refuse(binding("bare-1"), 403)
    api.create_all([node("n"), *gang("bare", 2)])
    until(lambda: "bare-0 has no controller" in degraded(api, "bare").get("message", ""))
    until(lambda: "Degraded" in event_reasons(api, POD_GROUP, "bare"))
    # This one's deadline is later.
    proxy.refuse(binding("clock-1"), 403)
    api.create_all(owned_gang("clock", 2))
    until(lambda: released(api) == {"clock-0": HALF})
    refusal.stop()
    until(lambda: degraded(api, "bare")["status"] == "False")
    assert attempt(api, "bare-0") == attempt(api, "bare-1")


def test_an_extra_that_was_left_behind_says_so_to_a_successor(api, proxy, until):
    proxy.refuse(binding("elastic-2"), 403)
    group, *members = owned_gang("elastic", 3, min_count=2)
    api.create_all([node("n"), *members])
    until(lambda: api.events("elastic-2"))
    api.create(group)
    note = until(
        lambda: api.get(POD, "elastic-2")["metadata"].get("annotations", {}).get(COMPLETED)
    )
    assert note == attempt(api, "elastic-0")["id"]


def test_a_degraded_gang_is_released_only_if_it_opts_in(api, until):
    def opt_in(value):
        api.patch(POD_GROUP, "shrunk", {"metadata": {"annotations": {RELEASE_AFTER: value}}})

    api.create_all([node("n"), *owned_gang("shrunk", 3)])
    until(lambda: api.condition(POD_GROUP, "shrunk", "PodGroupScheduled").get("status") == "True")
    api.delete(POD, "shrunk-2")
    until(lambda: degraded(api, "shrunk").get("reason") == "BelowMinimum")
    opt_in("soon")
    until(lambda: "InvalidAnnotation" in event_reasons(api, POD_GROUP, "shrunk"))
    assert released(api) == {}
    opt_in("0")
    until(lambda: released(api) == {"shrunk-0": "GangDegraded", "shrunk-1": "GangDegraded"})


def test_nothing_is_deleted_without_a_consistent_read(api, proxy, until):
    proxy.refuse(binding("unread-1"), 403)
    refusal = proxy.refuse("GET .*/pods/unread-1$", 403)
    api.create_all([node("n"), *owned_gang("unread", 2)])
    until(lambda: refusal.hits)
    assert not proxy.seen("(PATCH|DELETE) .*/pods/unread-0")
    refusal.stop()
    until(lambda: released(api) == {"unread-0": HALF})


def test_a_job_survives_a_release_and_is_dry_run_next(
    api, proxy, until, controller_manager, kubelet
):
    def running():
        return api.get(JOB, "train").get("status", {}).get("ready")

    refusal = proxy.refuse(binding(r"train-2-\w+"), 403)
    api.create_all([node("n"), job("train", 3)])
    first = until(lambda: len(bound := api.bindings()) == 2 and bound)
    until(lambda: proxy.seen(binding(r"train-0-\w+") + r"\?dryRun"), timeout=60)
    assert api.bindings() == {}
    refusal.stop()
    until(lambda: running() == 3)
    assert not first.keys() & api.bindings().keys()
    assert not api.get(JOB, "train")["status"].get("failed")
    assert "Released" in event_reasons(api, JOB, "train")


def test_a_throttled_bind_waits_as_long_as_it_is_told(api, proxy, until):
    throttle = proxy.refuse(binding("throttled-1"), 429, retry_after=1, times=1)
    api.create(node("n"))
    began = time.monotonic()
    api.create_all(owned_gang("throttled", 2))
    until(lambda: len(api.bindings()) == 2)
    assert time.monotonic() - began >= 1
    assert (throttle.hits, len(proxy.seen(binding("throttled-1")))) == (1, 2)


def test_a_hung_bind_is_sent_again_once_its_connection_breaks(api, proxy, until):
    hung = proxy.hold(binding("hung-1"), times=1)
    api.create_all([node("n"), *owned_gang("hung", 2)])
    until(lambda: hung.hits and api.bindings())
    proxy.cut_connections()
    until(lambda: len(api.bindings()) == 2)
    hung.stop()
    assert attempt(api, "hung-0") == attempt(api, "hung-1")
    assert released(api) == {}


def test_scheduling_pauses_while_a_watch_is_stale(api, proxy, port, until):
    def readiness():
        with closing(http.client.HTTPConnection(LOOPBACK, port, timeout=10)) as connection:
            connection.request("GET", "/readyz")
            return connection.getresponse().status

    api.create_all([node("n"), pod("before")])
    until(api.bindings)
    stale = proxy.hold(r"GET /api/v1/nodes\?")
    proxy.cut_connections()
    until(lambda: readiness() == 503)
    watches = len(proxy.seen(r"/api/v1/pods\?.*watch"))
    api.create(pod("during"))
    until(lambda: stale.hits and len(proxy.seen(r"/api/v1/pods\?.*watch")) > watches)
    assert (readiness(), proxy.seen(binding("during"))) == (503, [])
    stale.stop()
    until(lambda: "during" in api.bindings() and readiness() == 200)
