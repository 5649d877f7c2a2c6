"""When a group may start, and what its members are told while it may not."""

import pytest

from gangline.testing import gang, node, pod, pod_group
from tests.driver import Driver

TERMINATING = {"deletionTimestamp": "2026-01-01T00:00:00Z"}


def member(index, state):
    manifest = pod(f"g-{index}", group="g", gpus=1)
    if state in ("bound", "leaving", "Succeeded", "Failed"):
        manifest["spec"]["nodeName"] = "n"
    if state in ("leaving", "withdrawn"):
        manifest["metadata"] |= TERMINATING
    if state in ("Succeeded", "Failed"):
        manifest["status"] = {"phase": state}
    if state == "gated":
        manifest["spec"]["schedulingGates"] = [{"name": "example.com/quota"}]
    return manifest


def cluster(minimum, gpus, states):
    members = [member(index, state) for index, state in enumerate(states.split())]
    return Driver(node("n", gpus=gpus), pod_group("g", minimum), *members)


@pytest.mark.parametrize(
    ("minimum", "gpus", "states", "bound", "reason"),
    [
        (3, 3, "new new new", 3, None),
        (3, 2, "new new new", 0, "Unschedulable"),
        (3, 8, "new new", 0, "WaitingForMembers"),
        (3, 1, "new new", 0, "WaitingForMembers"),
        (3, 8, "new new gated", 0, "WaitingForMembers"),
        (3, 8, "new new withdrawn", 0, "WaitingForMembers"),
        (3, 8, "new new leaving", 0, "WaitingForMembers"),
        (3, 8, "new new Failed", 0, "WaitingForMembers"),
        (2, 8, "new new gated", 2, None),
        (3, 3, "new bound bound", 1, None),
        (3, 2, "new new bound", 0, "Unschedulable"),
        (3, 3, "new new new leaving", 0, "Unschedulable"),
        (3, 2, "new bound Succeeded", 1, None),
        pytest.param(2, 1, "new new Succeeded Succeeded", 0, "Unschedulable", id="a second run"),
        (2, 3, "new new new new", 3, "Unschedulable"),
        (2, 2, "new bound bound", 0, "Unschedulable"),
        (None, 2, "new new new", 2, "Unschedulable"),
        (None, 8, "new gated", 1, None),
    ],
)
def test_admission(minimum, gpus, states, bound, reason):
    driver = cluster(minimum, gpus, states)
    bindings = driver.run()
    assert len(bindings) == bound
    new = {f"g-{index}" for index, state in enumerate(states.split()) if state == "new"}
    assert set(bindings) <= new
    assert {driver.condition(name).reason for name in new - set(bindings)} == {reason} - {None}


@pytest.mark.parametrize(
    ("minimum", "gpus", "states", "message"),
    [
        (3, 8, "new bound", "waiting for members: 2 of 3 pods exist"),
        (3, 8, "new gated gated", "1 of 3 pods are ready, 2 more held by gates"),
        (3, 2, "new new bound", "2 of 3 pods fit: 1 node lacks nvidia.com/gpu"),
        (1, 1, "new bound", "waiting to join PodGroup g: 1 node lacks nvidia.com/gpu"),
    ],
)
def test_messages(minimum, gpus, states, message):
    driver = cluster(minimum, gpus, states)
    driver.run()
    assert driver.condition("g-0").message.endswith(message)


def test_a_gated_member_keeps_the_condition_that_the_server_gave_it():
    driver = cluster(2, 8, "new gated")
    driver.run()
    assert driver.condition("g-1") is None


def test_a_cluster_without_nodes_says_so():
    driver = Driver(pod("p"))
    assert driver.run() == {}
    assert driver.condition("p").message == "0 of 1 pods fit: the cluster has no nodes"


def test_one_member_that_fits_nowhere_holds_back_all_and_is_named():
    members = [pod("a", group="g"), pod("b", group="g", gpus=9)]
    driver = Driver(node("n"), pod_group("g", 2), *members)
    assert driver.run() == {}
    assert driver.condition("a") == driver.condition("b")
    assert driver.condition("a").message == "1 of 2 pods fit: for b, 1 node lacks nvidia.com/gpu"


@pytest.mark.parametrize("host", [None, "n"], ids=["waiting", "bound"])
def test_members_must_agree_on_the_scheduler(host):
    stray = pod("stray", group="g", scheduler="other", node=host)
    driver = Driver(node("n"), *gang("g", 2), stray, names=["gangline"])
    assert driver.run() == {}
    condition = driver.condition("g-0")
    assert condition.reason == "SchedulerError"
    assert condition.message == "members disagree on spec.schedulerName: gangline, other"
    assert driver.condition("stray") is None
    driver.delete("Pod", "stray")
    assert len(driver.run(after=1)) == 2


def test_the_pods_of_other_schedulers_are_left_alone():
    theirs = [*gang("g", 2, scheduler="other"), pod("p", scheduler="other")]
    driver = Driver(node("n"), *theirs, names=["gangline"])
    assert (driver.run(), driver.cycles) == ({}, [])
