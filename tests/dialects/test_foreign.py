"""The PodGroups of the coscheduling plugin and of Volcano."""

import pytest

from gangline.dialects.group_status import group_status_patch
from gangline.testing import GPU, pod, queue, simulate
from tests.dialects.workloads import (
    COSCHEDULING,
    VOLCANO,
    foreign_group,
    foreign_pods,
    group_reports,
    nodes,
)
from tests.driver import Driver

ADOPTING = {"adoptEmptyGroupsOf": ["scheduling.volcano.sh"]}
LEAVING = {"deletionTimestamp": "2026-01-01T00:00:00Z"}

either = pytest.mark.parametrize("dialect", [COSCHEDULING, VOLCANO])


def phase(driver):
    """Run and apply the status patch, which must then be the last."""
    driver.run()
    for report in group_reports(driver):
        if patch := group_status_patch(report, driver.now):
            driver.change("PodGroup", "g", status=patch["status"])
    assert not any(group_status_patch(each, driver.now) for each in group_reports(driver))
    return driver.objects["PodGroup", "g"].get("status", {}).get("phase")


def set_phases(driver, *phases):
    for index, each in enumerate(phases):
        driver.change("Pod", f"g-{index}", status={"phase": each})


def running(dialect, **options):
    group, members = foreign_group(dialect, "g", 2), foreign_pods(dialect, "g", 2)
    driver = Driver(*nodes(2), group, *members, **options)
    driver.run()
    set_phases(driver, "Running", "Running")
    assert phase(driver) == "Running"
    return driver


@either
@pytest.mark.parametrize(("minimum", "bound"), [(3, 0), (2, 2), (0, 2)])
def test_min_member(dialect, minimum, bound):
    group, members = foreign_group(dialect, "g", minimum), foreign_pods(dialect, "g", 3)
    assert len(simulate([*nodes(2), group, *members]).bindings) == bound


@either
@pytest.mark.parametrize(
    ("resources", "bound"),
    [
        ({GPU: 16, "cpu": "192", "memory": "1Ti"}, 1),
        ({GPU: 17}, 0),
        ({"cpu": "192001m"}, 0),
        ({"example.com/unknown": 1}, 0),
        ({"count/pods": 1, "requests.cpu": 1, "limits.cpu": 1, "pods": 3}, 1),
    ],
)
def test_min_resources_is_a_cluster_total(dialect, resources, bound):
    group = foreign_group(dialect, "g", 1, minResources=resources)
    assert len(simulate([*nodes(2), group, *foreign_pods(dialect, "g", 1)]).bindings) == bound


def test_a_driver_waits_for_its_executors_room_and_they_do_not_ask_again():
    group = foreign_group(VOLCANO, "g", 1, minResources={GPU: 16})
    first, second = foreign_pods(VOLCANO, "g", 2)
    driver = Driver(*nodes(2), pod("other", node="a1", gpus=1), group, first)
    assert not driver.run()
    assert "spec.minResources" in driver.condition("g-0").message
    driver.delete("Pod", "other")
    assert list(driver.run(after=1)) == ["g-0"]
    driver.apply(second)
    assert list(driver.run()) == ["g-1"]


@pytest.mark.parametrize(
    ("minimum", "tasks", "room", "bound"),
    [
        (2, {"z": 1, "a": 1}, 2, "az"),
        (3, {"z": 2}, 3, "azz"),
        (0, {"z": 2}, 2, "zz"),
        (3, {"z": 2, "a": 1}, 2, ""),
        (3, {"z": 3}, 5, ""),
        (2, {"absent": 1}, 5, ""),
        pytest.param(2, {"z": 2, "a": 3}, 2, "az", id="Volcano skips a sum above minMember"),
    ],
)
def test_min_task_member(minimum, tasks, room, bound):
    group = foreign_group(VOLCANO, "g", minimum, minTaskMember=tasks)
    members = [*foreign_pods(VOLCANO, "g", 3, "a"), *foreign_pods(VOLCANO, "g", 2, "z")]
    assert "".join(sorted(name[0] for name in Driver(*nodes(room), group, *members).run())) == bound


def test_a_task_that_fits_nowhere_holds_the_others_back():
    group = foreign_group(VOLCANO, "g", 2, minTaskMember={"z": 1})
    stuck = foreign_pods(VOLCANO, "g", 1, "z", nodeSelector={"rack": "none"})
    outcome = simulate([*nodes(3), group, *foreign_pods(VOLCANO, "g", 2, "a"), *stuck])
    assert (outcome.bindings, set(outcome.reasons.values())) == ({}, {"Unschedulable"})


@pytest.mark.parametrize(
    ("spec", "starts", "ignored"),
    [
        ({"scheduleTimeoutSeconds": 10}, True, ("spec.scheduleTimeoutSeconds",)),
        ({"networkTopology": {"mode": "soft"}}, True, ("spec.networkTopology",)),
        ({"subGroupPolicy": [{"name": "s"}]}, True, ("spec.subGroupPolicy",)),
        ({"networkTopology": {"highestTierAllowed": 1}}, False, ()),
        ({"subGroupPolicy": [{"networkTopology": {"mode": "hard"}}]}, False, ()),
    ],
)
def test_fields_that_are_not_honoured(spec, starts, ignored):
    group = foreign_group(VOLCANO, "g", 1, **spec)
    driver = Driver(*nodes(1), group, *foreign_pods(VOLCANO, "g", 1))
    assert bool(driver.run()) == starts
    assert starts or driver.condition("g-0").reason == "Unsupported"
    assert group_reports(driver)[0].group.ignored == ignored


@pytest.mark.parametrize(("name", "warned"), [("default", 0), ("research", 0), ("other", 1)])
def test_a_queue_that_does_not_exist_is_warned_of(name, warned):
    group, team = (
        foreign_group(VOLCANO, "g", 1, queue=name),
        queue("research", namespaces=["default"]),
    )
    driver = Driver(*nodes(1), team, group, *foreign_pods(VOLCANO, "g", 1))
    assert driver.run()
    assert len(list(driver.scheduler.view.warnings(group_reports(driver)[0].group))) == warned


@pytest.mark.parametrize(
    ("dialect", "expected"),
    [
        (COSCHEDULING, ["Pending", "Scheduling", "Scheduling", "Running", "Running", "Finished"]),
        (VOLCANO, ["Inqueue", "Inqueue", "Running", "Running", "Running", "Completed"]),
    ],
)
def test_the_phases_of_a_life(dialect, expected):
    first, second = foreign_pods(dialect, "g", 2)
    driver, seen = Driver(*nodes(1), foreign_group(dialect, "g", 2)), []
    for arrival in (first, second, nodes(2)[1]):
        driver.apply(arrival)
        seen.append(phase(driver))
    for phases in (("Running", "Running"), ("Succeeded", "Running"), ("Succeeded", "Succeeded")):
        set_phases(driver, *phases)
        seen.append(phase(driver))
    assert seen == expected


@pytest.mark.parametrize(("dialect", "expected"), [(COSCHEDULING, "Failed"), (VOLCANO, "Running")])
def test_the_phase_after_a_member_failed(dialect, expected):
    driver = running(dialect)
    set_phases(driver, "Failed")
    assert phase(driver) == expected
    driver.delete("Pod", "g-0")
    assert phase(driver) == expected


def test_the_coscheduling_controller_is_not_contradicted_while_pods_terminate():
    driver = running(COSCHEDULING)
    driver.change("Pod", "g-0", metadata=LEAVING)
    assert phase(driver) == "Running"
    driver.delete("Pod", "g-0")
    assert phase(driver) == "Pending"


def test_a_completed_group_is_not_adopted_again_when_its_pods_are_removed():
    driver = running(VOLCANO, config=ADOPTING)
    set_phases(driver, "Succeeded", "Succeeded")
    assert phase(driver) == "Completed"
    driver.delete("Pod", "g-0")
    driver.delete("Pod", "g-1")
    assert phase(driver) == "Completed"


@pytest.mark.parametrize(
    ("dialect", "config", "theirs", "expected"),
    [
        (VOLCANO, {}, 0, None),
        (VOLCANO, ADOPTING, 0, "Inqueue"),
        (VOLCANO, ADOPTING, 1, None),
        (COSCHEDULING, ADOPTING, 0, None),
        (COSCHEDULING, {}, 1, None),
    ],
)
def test_whose_group_it_is(dialect, config, theirs, expected):
    objects = [foreign_group(dialect, "g", 1), *foreign_pods(dialect, "g", theirs, scheduler="x")]
    assert phase(Driver(*nodes(1), *objects, config=config, names=["gangline"])) == expected


@either
def test_a_group_that_is_being_deleted_schedules_nothing_more(dialect):
    driver = Driver(*nodes(1), foreign_group(dialect, "g", 1), *foreign_pods(dialect, "g", 1))
    driver.change("PodGroup", "g", metadata=LEAVING)
    assert not driver.run()
