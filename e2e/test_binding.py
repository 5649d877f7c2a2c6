"""Binds that go wrong, through the fault proxy."""

import pytest

from e2e.observing import attempt, group_condition, pod_condition
from e2e.proxy import FaultProxy
from gangline.model.kinds import POD
from gangline.testing import ApiError, gang, node, pod


@pytest.fixture(scope="module")
def proxy(shared_control_plane):
    with FaultProxy(shared_control_plane) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def scheduler(start_shared_scheduler, proxy):
    return start_shared_scheduler(kubeconfig=proxy.kubeconfig)


@pytest.fixture
def until(scheduler):
    return scheduler.wait_for


# The proxy outlives a test, so each test has pod names of its own.
def binding(name):
    return f"POST .*/pods/{name}/binding"


def bind_directly(api, name, host, **preconditions):
    body = {"metadata": {"name": name, **preconditions}, "target": {"name": host}}
    api.transport.request("POST", POD.path("default", name, "binding"), body)


@pytest.mark.parametrize("status", [409, 429, 500])
def test_a_passing_error_is_retried_within_the_attempt(api, proxy, until, status):
    name = f"error{status}"
    fault = proxy.refuse(binding(f"{name}-1"), status, times=2)
    api.create_all([node("n"), *gang(name, 2)])
    until(lambda: len(api.bindings()) == 2)
    assert fault.hits == 2
    assert attempt(api, f"{name}-0") == attempt(api, f"{name}-1")


def test_a_pod_that_was_written_to_is_read_and_bound(api, proxy, until):
    held = proxy.hold(binding("touched-1"))
    api.create_all([node("n"), *gang("touched", 2)])
    until(lambda: held.hits)
    api.patch(POD, "touched-1", {"metadata": {"annotations": {"a": "b"}}})
    held.stop()
    until(lambda: len(api.bindings()) == 2)
    assert len(proxy.seen(binding("touched-1"))) == 2
    assert attempt(api, "touched-0") == attempt(api, "touched-1")


def test_a_lost_reply_is_settled_by_reading_the_pod(api, proxy, until):
    proxy.drop_reply(binding("lost-1"))
    api.create_all([node("n"), *gang("lost", 2)])
    until(lambda: [event["reason"] for event in api.events("lost-1")][-1:] == ["Scheduled"])
    assert len(proxy.seen(binding("lost-1"))) == 1
    assert proxy.seen("GET .*/pods/lost-1$")


def test_a_refusal_is_reported_and_frees_the_room(api, proxy, until):
    refusal = proxy.refuse(binding(r"refused-\d"), 403)
    api.create_all([node("n"), *gang("refused", 2, gpus=4)])
    until(lambda: "403" in group_condition(api, "refused").get("message", ""))
    until(lambda: pod_condition(api, "refused-0").get("reason") == "SchedulerError")
    api.create(pod("next", gpus=8))
    until(lambda: api.bindings() == {"next": "n"})
    refusal.stop()
    api.delete(POD, "next")
    until(lambda: len(api.bindings("refused")) == 2)


def test_a_bind_in_doubt_holds_its_room_until_it_is_fenced_off(api, proxy, until):
    timeouts = proxy.refuse(binding("doubt"), 504)
    fence = proxy.hold("PATCH .*/pods/doubt/status")
    api.create(node("n"))
    api.create(pod("probe"))
    until(api.bindings)
    version = api.create(pod("doubt", gpus=8))["metadata"]["resourceVersion"]
    until(lambda: timeouts.hits)
    api.create(pod("rival", gpus=8))
    until(lambda: fence.hits and pod_condition(api, "rival").get("reason") == "Unschedulable")
    fence.stop()
    until(lambda: "rival" in api.bindings())
    with pytest.raises(ApiError, match="409"):
        bind_directly(api, "doubt", "n", resourceVersion=version)


def test_a_pod_deleted_mid_bind_leaves_its_seat_to_a_replacement(api, proxy, until):
    held = proxy.hold(binding("gone-1"))
    api.create_all([node("n"), *gang("gone", 2, gpus=4)])
    until(lambda: held.hits)
    api.delete(POD, "gone-1")
    held.stop()
    until(lambda: group_condition(api, "gone").get("reason") == "WaitingForMembers")
    api.create(pod("gone-2", group="gone", gpus=4))
    until(lambda: set(api.bindings()) == {"gone-0", "gone-2"})


def test_a_bind_does_not_land_on_a_new_pod_of_the_same_name(api, proxy, until):
    held = proxy.hold(binding("reborn"))
    api.create_all([node("n"), pod("reborn")])
    until(lambda: held.hits)
    api.delete(POD, "reborn")
    api.create(pod("reborn", gpus=9))
    held.stop()
    until(lambda: pod_condition(api, "reborn").get("reason") == "Unschedulable")
    assert api.bindings() == {}


def test_a_pod_bound_elsewhere_meanwhile_gives_its_room_back(api, proxy, until):
    held = proxy.hold(binding("stolen"))
    api.create_all([node("n"), node("closed", unschedulable=True), pod("stolen", gpus=8)])
    until(lambda: held.hits)
    bind_directly(api, "stolen", "closed")
    held.stop()
    api.create(pod("heir", gpus=8))
    until(lambda: api.bindings() == {"stolen": "closed", "heir": "n"})


def test_a_slow_bind_holds_up_no_other_gang(api, proxy, until):
    held = proxy.hold(binding("slow-1"))
    api.create_all([node("n"), *gang("slow", 2)])
    until(lambda: held.hits)
    api.create_all(gang("quick", 2))
    until(lambda: len(api.bindings("quick")) == 2)
    held.stop()
    until(lambda: len(api.bindings()) == 4)
