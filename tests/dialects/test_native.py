"""Every version of `scheduling.k8s.io`: what is read, and how status is spelt."""

import re

import pytest
from kubernetes_asyncio import client

from gangline.dialects.group_status import group_status_patch
from gangline.testing import pod, simulate
from tests.dialects.workloads import group_reports, manifest, nodes
from tests.driver import Driver

GANG = {"gang": {"minCount": 2}}
SPELLINGS = {
    "v1alpha2": "PodGroupScheduled",
    "v1beta1": "PodGroupInitiallyScheduled",
    "v1alpha3": "PodGroupInitiallyScheduled",
}
# Every field that Kubernetes 1.37 has, apart from device claims.
SHARED = {
    "schedulingConstraints": {"topology": [{"key": "rack"}]},
    "disruptionMode": {"all": {}},
    "priority": 7,
    "priorityClassName": "seven",
    "preemptionPolicy": "Never",
    "parentCompositePodGroupName": "parent",
    "workloadRef": {"workloadName": "w", "templateName": "t"},
}


def native(version, name="g", kind="PodGroup", policy=GANG, **spec):
    return manifest(f"scheduling.k8s.io/{version}", kind, name, schedulingPolicy=policy, **spec)


def members(group="g", count=2):
    link = {"podGroupName": group}
    return [pod(f"{group}-{index}", gpus=8, schedulingGroup=link) for index in range(count)]


def write_status(driver):
    """Run, apply the status patches, and return them by group."""
    driver.run()
    patches = {}
    for report in group_reports(driver):
        if patch := group_status_patch(report, driver.now):
            patches[report.group.key.name] = patch["status"]
            driver.change(report.group.kind.name, report.group.key.name, status=patch["status"])
    return patches


def said(status):
    [condition] = status["conditions"]
    return condition["type"], condition["status"], condition["reason"]


def assert_fits_model(value, type_name):
    if inner := re.fullmatch(r"list\[(.+)\]", type_name):
        for each in value:
            assert_fits_model(each, inner[1])
    elif model := getattr(client, type_name, None):
        types = {wire: model.openapi_types[name] for name, wire in model.attribute_map.items()}
        for name, each in value.items():
            assert_fits_model(each, types[name])


@pytest.mark.parametrize(
    ("version", "kind", "policy"),
    [
        ("v1beta1", "PodGroup", GANG),
        ("v1alpha3", "PodGroup", GANG),
        ("v1alpha3", "CompositePodGroup", {"gang": {"minGroupCount": 2}}),
    ],
)
def test_every_released_field_is_read(version, kind, policy):
    body, model = native(version, "g", kind, policy, **SHARED), f"{version.capitalize()}{kind}Spec"
    assert_fits_model(body["spec"], model)
    released = set(getattr(client, model).attribute_map.values())
    assert released - set(body["spec"]) <= {"resourceClaims"}
    [group] = Driver(body).scheduler.view.groups.all()
    assert (group.minimum, group.priority, group.may_preempt) == (2, 7, False)
    assert (group.evicted_whole, group.topology[0].key) == (True, "rack")
    assert group.parent[:3] == ("compositepodgroups.scheduling.k8s.io", "default", "parent")


def test_the_nulls_and_strings_of_v1alpha2():
    body = native("v1alpha2", podGroupTemplateRef=None, disruptionMode="PodGroup")
    [group] = Driver(body).scheduler.view.groups.all()
    assert group.evicted_whole


@pytest.mark.parametrize(("version", "spelling"), SPELLINGS.items())
def test_status_spelling(version, spelling):
    driver = Driver(*nodes(1), native(version), *members())
    assert said(write_status(driver)["g"]) == (spelling, "False", "Unschedulable")
    driver.apply(*nodes(2))
    status = write_status(driver)["g"]
    assert said(status) == (spelling, "True", "Scheduled")
    assert_fits_model(status, "V1beta1PodGroupStatus")
    assert not write_status(driver)


@pytest.mark.parametrize("version", SPELLINGS)
def test_initially_scheduled_never_goes_back(version):
    driver = Driver(*nodes(2), native(version), *members())
    write_status(driver)
    driver.delete("Pod", "g-0")
    driver.delete("Pod", "g-1")
    driver.apply(*members(count=1))
    assert bool(write_status(driver)) == (version == "v1alpha2")


@pytest.mark.parametrize("version", ["v1alpha3", "v1beta1"])
def test_a_composite_starts_its_groups_together(version):
    root = native("v1alpha3", "root", "CompositePodGroup", {"gang": {"minGroupCount": 2}})
    children = [native(version, name, parentCompositePodGroupName="root") for name in "xy"]
    driver = Driver(*nodes(3), root, *children, *members("x"), *members("y"))
    spelling = "CompositePodGroupInitiallyScheduled"
    assert said(write_status(driver)["root"]) == (spelling, "False", "Unschedulable")
    driver.apply(*nodes(4))
    statuses = write_status(driver)
    assert said(statuses["root"]) == (spelling, "True", "Scheduled")
    assert said(statuses["x"]) == (SPELLINGS[version], "True", "Scheduled")
    assert_fits_model(statuses["root"], "V1alpha3CompositePodGroupStatus")


@pytest.mark.parametrize(
    ("policy", "keys", "bound"),
    [(GANG, "aabb", "01"), (GANG, "abcb", "13"), (GANG, "abcd", ""), ({"basic": {}}, "ab", "01")],
)
def test_each_replica_key_of_v1alpha1_is_a_group(policy, keys, bound):
    groups = [{"name": "other", "policy": {"basic": {}}}, {"name": "g", "policy": policy}]
    workload = manifest("scheduling.k8s.io/v1alpha1", "Workload", "w", podGroups=groups)
    links = [{"name": "w", "podGroup": "g", "podGroupReplicaKey": key} for key in keys]
    pods = [pod(str(index), gpus=8, workloadRef=link) for index, link in enumerate(links)]
    bindings = simulate([*nodes(3), workload, *pods]).bindings
    assert sorted(bindings) == [f"default/{name}" for name in bound]


def test_groups_of_one_name_in_two_dialects_are_two_groups():
    ours = manifest("gangline.dev/v1", "PodGroup", "g", schedulingPolicy=GANG)
    outcome = simulate([*nodes(2), ours, native("v1beta1"), *members(count=1), pod("p", group="g")])
    assert set(outcome.reasons.values()) == {"WaitingForMembers"}
    assert not outcome.bindings


def test_running_pods_count_in_a_group_that_is_recreated_larger():
    driver = Driver(*nodes(3), native("v1alpha2"), *members())
    driver.run()
    larger = native("v1alpha2", policy={"gang": {"minCount": 4}})
    larger["metadata"]["uid"] = "another"
    driver.apply(larger, *members(count=4)[2:])
    assert not driver.run()
    driver.apply(*nodes(4))
    assert set(driver.run()) == {"g-2", "g-3"}


def test_a_native_group_that_is_being_deleted_still_schedules():
    """Its finalizer waits for pending pods too, so holding them back would keep it for ever."""
    driver = Driver(*nodes(2), native("v1beta1"), *members())
    driver.change("PodGroup", "g", metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"})
    assert len(driver.run()) == 2
