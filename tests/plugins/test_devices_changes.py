"""Devices over time: a watch that lags, failed attempts, crashes, preemption and holds."""

import pytest

from gangline.testing import gang, node, pod, pod_group, simulate
from gangline.testing.devices import (
    claim_template,
    device,
    device_claim,
    device_slice,
    named,
    request,
    templated,
)
from tests.plugins.allocating import AllocatingDriver, allocated, machines, user
from tests.plugins.test_devices import MIXED, SAME_NUMA, TAINT
from tests.plugins.test_devices_gangs import native_gang


def running(cluster, **counts):
    """Pods that are placed in turn, each named NODE_ANYTHING, with so many devices."""
    driver = AllocatingDriver(*cluster)
    for name, count in counts.items():
        where = {"kubernetes.io/hostname": name.partition("_")[0]}
        driver.apply(*user(name, request(count=count), nodeSelector=where))
        assert name in driver.run()
    return driver


def test_a_device_stays_taken_while_the_claim_watch_lags():
    driver = AllocatingDriver(*machines(1), *user("a"), *user("b"))
    driver.lagging = True
    assert driver.run() == {"a": "n0"}
    assert not driver.tidy()
    driver.delete("Pod", "a")
    assert not driver.run(100)
    driver.catch_up()
    assert not driver.run(100)
    driver.deallocate("a")
    assert driver.run() == {"b": "n0"}


@pytest.mark.parametrize("landed", [0, 1, 2])
def test_a_failed_attempt_frees_its_devices_only_once_the_watch_has_told(landed):
    slow = {"queue": {"initialBackoffSeconds": 300, "maxBackoffSeconds": 300}}
    driver = AllocatingDriver(*machines(1), *user("a"), config=slow)
    plan, driver.lagging = driver.plan(), True
    driver.write(driver.writes(plan)[:landed])
    driver.fail(plan)
    # It goes first, or the failed pod would keep its turn and be tried again.
    driver.apply(*user("b", priority=1))
    assert not driver.run()
    bound = {}
    for _ in range(2):
        driver.tidy()
        driver.catch_up()
        bound |= driver.run()
        assert not (bound and driver.status("a"))
    assert bound == {"b": "n0"}


@pytest.mark.parametrize(
    ("change", "spoils"),
    [
        (allocated("other", "n0", "d0"), True),
        (allocated("p", "n0", "d1"), True),
        (device_slice("n0", [device("d1")]), True),
        (device_slice("n0", [device("d0", taints=[TAINT])]), True),
        (device_slice("n0", 3), False),
        (allocated("other", "n0", "d1"), False),
    ],
)
def test_a_plan_is_checked_again(change, spoils):
    driver = AllocatingDriver(*machines(2), *user("p"))
    plan = driver.plan()
    driver.apply(change)
    assert bool(driver.scheduler.recheck(plan)) == spoils


def test_a_later_pod_joins_an_allocation():
    driver = AllocatingDriver(*machines(1, 1), *user("a"), pod("b", resourceClaims=named("a")))
    driver.lagging = True
    assert driver.run() == {"a": "n0"}
    assert "waiting for a write to ResourceClaim a" in driver.why("b")
    driver.catch_up()
    assert driver.run() == {"b": "n0"}
    assert [each["name"] for each in driver.status("a")["reservedFor"]] == ["a", "b"]


def crashed(*members):
    driver = AllocatingDriver(*machines(1, 1), *members)
    driver.write(driver.writes(driver.plan()))
    driver.restart()
    return driver


def test_a_successor_uses_what_was_allocated():
    driver = crashed(pod_group("g", 2), *user("a", group="g"), *user("b", group="g"))
    before = driver.devices("a"), driver.devices("b")
    assert not driver.tidy()
    assert len(driver.run()) == 2
    assert (driver.devices("a"), driver.devices("b")) == before and not driver.tidy()


@pytest.mark.parametrize("members", [user("c"), [device_claim("c"), *native_gang(2, named("c"))]])
def test_a_successor_gives_back_what_it_cannot_use(members):
    driver = crashed(*members)
    driver.apply(node("n0", unschedulable=True))
    assert not driver.run()
    driver.lagging = True
    assert driver.tidy() == [True]
    driver.apply(node("n0"))
    assert not driver.run(), "the allocation that the watch still shows is gone"
    driver.apply(node("n0", unschedulable=True))
    driver.catch_up()
    assert set(driver.run().values()) == {"n1"}


def test_another_schedulers_reservation_is_left_alone():
    driver = AllocatingDriver(*machines(1), *user("p", scheduler="other"), names=["gangline"])
    uid = driver.objects["Pod", "p"]["metadata"]["uid"]
    claim = allocated("p", "n0", "d0")
    claim["status"]["reservedFor"] = [{"resource": "pods", "name": "p", "uid": uid}]
    driver.apply(claim)
    assert not driver.run() and not driver.tidy()


@pytest.mark.parametrize("late", [0, 1, 2])
def test_a_pod_is_woken_by_what_it_lacked(late):
    claim, waiting = user("p")
    device_class, machine, devices = machines(1)
    parts = [claim, device_class, devices]
    last = parts.pop(late)
    driver = AllocatingDriver(machine, waiting, *parts)
    assert not driver.run()
    driver.apply(last)
    assert driver.run() == {"p": "n0"}


def test_claims_that_concern_nobody_cost_nothing():
    driver = running(machines(2), n0_a=1)
    version = driver.scheduler.view.cluster.version
    driver.apply(device_claim("new"), driver.objects["ResourceClaim", "n0_a"])
    driver.delete("ResourceClaim", "new")
    assert driver.scheduler.view.cluster.version == version


@pytest.mark.parametrize(
    ("asked", "constraints", "victims"),
    [
        (2, [], ["n1_b"]),
        (3, SAME_NUMA, ["n1_b"]),
        (4, [], ["n1_a", "n1_b"]),
        (None, [], ["n1_a", "n1_b"]),
        (5, [], []),
    ],
)
def test_the_fewest_victims_are_evicted(asked, constraints, victims):
    driver = running(machines(MIXED, MIXED), n0_a=1, n0_b=1, n0_c=1, n0_d=1, n1_a=1, n1_b=3)
    driver.apply(*user("p", request(count=asked), constraints=constraints, priority=10))
    driver.run()
    assert driver.evicted == victims


def test_a_preemptor_waits_for_the_deallocation_and_keeps_its_devices():
    driver = running(machines(2, 2), n0_a=2, n1_a=1, n1_b=1)
    driver.apply(*user("p", request(count=2), priority=10))
    assert not driver.run() and driver.evicted == ["n0_a"]
    driver.let_victims_leave()
    assert not driver.run(100) and not driver.run(100)
    assert driver.evicted == ["n0_a"]

    driver.deallocate("n0_a")
    driver.apply(*user("rival", priority=10, preemptionPolicy="Never"))
    driver.objects["Pod", "rival"]["metadata"]["creationTimestamp"] = "1960-01-01T00:00:00Z"
    driver.apply(driver.objects["Pod", "rival"])
    assert driver.run(100) == {"p": "n0"}


def test_two_preemptors_do_not_count_on_the_same_devices():
    driver = running(machines(2, 2), n0_a=2, n1_a=2)
    driver.apply(*(x for name in "pq" for x in user(name, request(count=2), priority=10)))
    driver.run()
    assert driver.evicted == ["n0_a", "n1_a"]


def test_nobody_is_evicted_for_devices_that_are_about_to_be_free():
    driver = running(machines(1, 1), n0_a=1, n1_a=1)
    driver.delete("Pod", "n1_a")
    driver.apply(*user("p", priority=10))
    assert not driver.run() and not driver.evicted
    driver.deallocate("n1_a")
    assert driver.run() == {"p": "n1"}


def test_a_shared_claim_is_freed_only_with_all_its_pods():
    sharers = [pod(name, resourceClaims=named("c")) for name in "ab"]
    driver = AllocatingDriver(*machines(1), device_claim("c"), *sharers)
    driver.run()
    driver.apply(*user("p", priority=10))
    driver.run()
    assert driver.evicted == ["a", "b"]


def test_evicting_does_not_free_a_native_groups_claim():
    driver = AllocatingDriver(*machines(1), device_claim("c"), *native_gang(2, named("c")))
    driver.run()
    driver.apply(*user("p", priority=10))
    assert not driver.run() and not driver.evicted


@pytest.mark.parametrize("dumped", [False, True])
def test_simulate_evicts_for_devices(dumped):
    victim = pod("low", node="n0", resourceClaims=named("c"))
    victim["metadata"]["uid"] = "low"
    claim = allocated("c", "n0", "d0") if dumped else device_claim("c")
    if dumped:
        claim["status"]["reservedFor"] = [{"resource": "pods", "name": "low", "uid": "low"}]
    members = gang("g", 2, priority=10, resourceClaims=templated("t"))
    result = simulate([*machines(1, 1), claim, victim, claim_template("t"), *members])
    assert (result.evictions, len(result.bindings)) == (["default/low"], 2)


def test_a_hold_keeps_devices_from_later_pods():
    driver = running(machines(2, 0, 0, 0), n0_a=1)
    driver.apply(pod_group("g", 2), *user("g-0", group="g"), *user("g-1", group="g"))
    assert not driver.run() and not driver.run(10_000)
    assert driver.held("g")
    driver.apply(*user("late"))
    assert not driver.run()
    driver.delete("Pod", "n0_a")
    driver.deallocate("n0_a")
    assert set(driver.run()) == {"g-0", "g-1"}
