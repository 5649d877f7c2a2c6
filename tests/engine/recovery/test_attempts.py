"""A plan between its cycle and its binds: assumed at once, and checked again before the first."""

import pytest

from gangline.testing import gang, node, pod, pod_group
from tests.driver import Driver


@pytest.fixture
def driver():
    return Driver(node("n"), *gang("g", 2, gpus=4))


@pytest.fixture
def plan(driver):
    return driver.scheduler.step(0).outcome


def test_room_is_held_before_any_bind_is_seen(driver, plan):
    driver.apply(pod("late", gpus=1))
    assert driver.run() == {}
    driver.scheduler.settle(plan, (), "", 0)
    assert driver.run(after=3600) == {}


def fail(driver, plan):
    driver.scheduler.settle(plan, [each for each, _ in plan.placements], "refused", driver.now)


def test_a_failed_attempt_backs_off_and_keeps_its_turn(driver, plan):
    fail(driver, plan)
    assert driver.run() == {}
    driver.apply(pod("late", gpus=8))
    assert driver.run() == {"g-0": "n", "g-1": "n"}


def test_a_group_whose_attempts_keep_failing_gives_its_room_back_and_backs_off(driver, plan):
    for _ in range(3):
        fail(driver, plan)
        driver.now += 2
        plan = driver.scheduler.step(driver.now).outcome
    fail(driver, plan)
    driver.apply(pod("late", gpus=8))
    assert driver.run() == {"late": "n"}
    assert driver.condition("g-0").message == "refused"
    driver.delete("Pod", "late")
    assert driver.run() == {}
    assert len(driver.run(after=3)) == 2


@pytest.mark.parametrize(
    ("change", "holds"),
    [
        pytest.param(node("other"), True, id="another node"),
        pytest.param(pod("small", node="n"), True, id="a neighbour that leaves room"),
        pytest.param(pod("g-2", group="g", gpus=4), True, id="another member"),
        pytest.param(pod("big", gpus=1, node="n"), False, id="another scheduler takes the room"),
        pytest.param(node("n", unschedulable=True), False, id="cordoned"),
        pytest.param(node("n", gpus=7), False, id="a GPU fails"),
        pytest.param(pod_group("g", 3), False, id="the minimum rises"),
        pytest.param(pod("g-1", gpus=4), False, id="a member leaves the group"),
    ],
)
def test_the_last_check_sees_changes(driver, plan, change, holds):
    driver.apply(change)
    assert (driver.scheduler.recheck(plan) == "") == holds


@pytest.mark.parametrize("gone", [("Node", "n"), ("Pod", "g-1"), ("PodGroup", "g")])
def test_the_last_check_sees_deletions(driver, plan, gone):
    driver.delete(*gone)
    assert driver.scheduler.recheck(plan)
