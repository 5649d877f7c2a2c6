"""What becomes of a gang when a node stops answering."""

import pytest

from gangline.dialects.wire import timestamp
from gangline.model.attempts import RELEASE_AFTER
from gangline.testing import node, pod, pod_group
from tests.engine.moves.moving import replacement
from tests.recovering_driver import RecoveringDriver, owned

RACK = {"schedulingConstraints": {"topology": [{"key": "rack"}]}}
UNREACHABLE = {"taints": [{"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}]}


def running(hosts, spares=(), release=None, config=None, labels=None, **spec):
    group = pod_group("g", len(hosts), **spec)
    group["metadata"]["annotations"] = {} if release is None else {RELEASE_AFTER: release}
    members = [
        pod(f"g-{x}", gpus=8, group="g", node=host, labels=labels)
        | {"status": {"phase": "Running"}}
        for x, host in enumerate(hosts)
    ]
    hosts = [node(name, labels={"rack": name[0]}) for name in (*hosts, *spares)]
    driver = RecoveringDriver(*hosts, group, *owned(members), config=config)
    driver.delete("Node", "n")
    driver.run()
    return driver


def fail(driver, *names):
    for name in names:
        driver.change("Node", name, spec=UNREACHABLE)
    driver.run()


def terminate(driver, name, replaced=True):
    driver.change("Pod", name, metadata={"deletionTimestamp": timestamp(driver.now + 30)})
    if replaced:
        driver.apply(replacement(driver.pods[name], timestamp(driver.now)))
    driver.run()


def bound(driver):
    return {x.pod.name: x.node for plan in driver.plans for x in plan.placements}


def test_it_is_degraded_at_once_and_only_while_the_node_is_away():
    driver = running(["a0", "a1"])
    fail(driver, "a1")
    assert "node a1 cannot be reached" in driver.degraded("g")
    driver.change("Node", "a1", spec={"taints": []})
    driver.run()
    assert driver.degraded("g") == ""


@pytest.mark.parametrize("replaced", [False, True])
def test_a_pod_that_blocks_its_replacement_is_named(replaced):
    driver = running(["a0", "a1"])
    fail(driver, "a1")
    terminate(driver, "g-1", replaced)
    message = driver.degraded("g")
    assert "a1" in message
    assert ("pod g-1" in message and "out-of-service" in message) != replaced


def test_room_is_kept_for_the_replacement_in_its_rack():
    driver = running(["a0", "a1"], ["a2", "b0"], **RACK)
    fail(driver, "a1")
    driver.apply(pod("x", gpus=8), pod("y", gpus=8))
    driver.wait(400)
    assert bound(driver) == {"x": "b0"}
    terminate(driver, "g-1")
    assert bound(driver) == {"x": "b0", "new-g-1": "a2"}
    assert driver.degraded("g") == ""


def test_that_room_is_given_back_when_the_node_returns():
    driver = running(["a0", "a1"], ["a2"])
    fail(driver, "a1")
    driver.apply(pod("x", gpus=8))
    driver.run()
    driver.change("Node", "a1", spec={"taints": []})
    driver.run()
    assert bound(driver) == {"x": "a2"}


def test_a_gang_that_cannot_be_mended_moves_whole_and_its_destination_is_kept():
    driver = running(["a0", "a1"], ["b0", "b1"], release="600", **RACK)
    fail(driver, "a1")
    assert driver.deleted == []
    terminate(driver, "g-1")
    assert driver.deleted == ["g-0"]
    driver.apply(pod("x", gpus=8))
    driver.run(1)
    driver.apply(replacement(driver.pods["g-0"], timestamp(driver.now)))
    driver.run(1)
    assert bound(driver) == {"new-g-0": "b0", "new-g-1": "b1"}


@pytest.mark.parametrize(
    ("release", "spares"), [(None, ["b0", "b1"]), ("600", ["b0"]), ("600", ["a2", "b0", "b1"])]
)
def test_it_stays_without_consent_or_a_destination_or_a_need(release, spares):
    driver = running(["a0", "a1"], spares, release=release, **RACK)
    fail(driver, "a1")
    terminate(driver, "g-1")
    driver.wait(500)
    assert driver.deleted == []


def test_releases_pause_while_many_nodes_are_unreachable():
    driver = running(["a0", "a1"], ["b0", "b1", "c0", "c1"], release="10", **RACK)
    fail(driver, "a1", "c0", "c1")
    terminate(driver, "g-1")
    driver.wait(100)
    assert driver.deleted == []
    assert "so many nodes are unreachable" in driver.degraded("g")
    driver.change("Node", "c0", spec={"taints": []})
    driver.wait(30)
    assert driver.deleted == ["g-0"]


@pytest.mark.parametrize(("own", "released"), [(None, True), ("never", False), ("600", False)])
def test_a_workload_overrides_the_default_release(own, released):
    config = {"defaults": {"releaseDegradedAfterSeconds": 60}}
    driver = running(["a0", "a1"], release=own, config=config)
    fail(driver, "a1")
    driver.wait(61)
    assert bool(driver.deleted) == released
    assert "InvalidAnnotation" not in driver.warnings("g")


@pytest.mark.parametrize("comes_back", [True, False])
def test_a_rolling_update_is_degraded_only_once_it_is_stuck(comes_back):
    driver = running(["a0", "a1"], labels={"controller-revision-hash": "1"})
    new = replacement(driver.pods["g-1"], timestamp(driver.now))
    terminate(driver, "g-1", replaced=False)
    driver.wait(20)
    assert driver.degraded("g") == ""
    driver.delete("Pod", "g-1")
    driver.wait(1)
    assert driver.degraded("g") == ""
    driver.apply(*[new] * comes_back)
    driver.wait(10)
    assert (driver.degraded("g") == "") == comes_back


def test_a_gang_with_no_reachable_member_is_degraded_until_it_can_start_anew():
    driver = running(["a0", "a1"], release="600")
    fail(driver, "a0", "a1")
    assert "nodes a0" in driver.degraded("g")
    terminate(driver, "g-0")
    terminate(driver, "g-1", replaced=False)
    driver.wait(700)
    assert "out-of-service" in driver.degraded("g")
    assert driver.releases == []
    driver.apply(replacement(driver.pods["g-1"], timestamp(driver.now)))
    driver.run()
    assert driver.degraded("g") == ""
