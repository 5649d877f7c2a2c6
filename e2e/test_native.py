"""Each version of the native API, through a proxy that presents its wire format."""

import pytest

from e2e.native_proxy import NativeProxy, backing_kind, stored
from e2e.tenant import Tenant
from gangline.model.kinds import POD_GROUP as OWN_POD_GROUP
from gangline.testing import composite, pod, pod_group
from tests.dialects.workloads import job, owned_by

POD_GROUP, COMPOSITE = backing_kind("PodGroup"), backing_kind("CompositePodGroup")


@pytest.fixture(scope="module")
def native(shared_control_plane, baseline):
    with NativeProxy(shared_control_plane, "v1alpha1") as proxy:
        yield proxy


@pytest.fixture(scope="module")
def scheduler(native, start_shared_scheduler):
    return start_shared_scheduler(kubeconfig=native.kubeconfig)


@pytest.fixture
def until(scheduler):
    return scheduler.wait_for


@pytest.fixture
def tenant(shared_control_plane):
    return Tenant(shared_control_plane.api)


def in_version(version, manifest):
    return stored(manifest | {"apiVersion": f"scheduling.k8s.io/{version}"})


def members(group, count):
    link = {"podGroupName": group}
    return [stored(pod(f"{group}-{i}", gpus=8, schedulingGroup=link)) for i in range(count)]


def switch(native, until, version, plural="podgroups"):
    native.present(version)
    until(lambda: native.is_watched(version, plural))


def test_v1alpha1_makes_a_gang_of_each_replica_key(native, until, tenant):
    def replica(key):
        link = {"name": "w", "podGroup": "workers", "podGroupReplicaKey": key}
        return [stored(pod(f"{key}-{i}", gpus=8, workloadRef=link)) for i in range(2)]

    switch(native, until, "v1alpha1", "workloads")
    tenant.add_nodes(3)
    tenant.create(*replica("a"), *replica("b"))
    until(lambda: "waiting for Workload w/workers" in tenant.why("a-0"))
    spec = {"podGroups": [{"name": "workers", "policy": {"gang": {"minCount": 2}}}]}
    workload = {"kind": "Workload", "metadata": {"name": "w"}, "spec": spec}
    tenant.create(in_version("v1alpha1", workload))
    until(lambda: tenant.why("b-0").startswith("1 of 2 pods fit"))
    until(lambda: tenant.bound() == ["a-0", "a-1"])
    assert not native.seen("PATCH .*/workloads/")


@pytest.mark.parametrize(
    ("release", "version", "plural"),
    [("1-35", "v1alpha1", "workloads"), ("1-36", "v1alpha2", "podgroups")],
)
def test_scenario(native, until, tenant, release, version, plural):
    switch(native, until, version, plural)
    tenant.play(f"dialects-kubernetes-{release}", until, stored)


@pytest.mark.parametrize(
    ("version", "condition_type", "disruption"),
    [
        ("v1alpha2", "PodGroupScheduled", "PodGroup"),
        ("v1beta1", "PodGroupInitiallyScheduled", {"all": {}}),
        ("v1alpha3", "PodGroupInitiallyScheduled", {"all": {}}),
    ],
)
def test_a_gang_waits_then_starts(native, until, tenant, version, condition_type, disruption):
    def condition():
        return tenant.condition(POD_GROUP, "g", condition_type)

    switch(native, until, version)
    tenant.add_nodes(1)
    group = pod_group("g", 2, disruptionMode=disruption, priority=0)
    tenant.create(in_version(version, group), *members("g", 2))
    until(lambda: condition().get("reason") == "Unschedulable")
    assert (condition()["status"], tenant.bound()) == ("False", [])

    tenant.add_nodes(1)
    until(lambda: condition()["status"] == "True")
    assert (condition()["reason"], condition()["observedGeneration"]) == ("Scheduled", 1)
    assert tenant.bound() == ["g-0", "g-1"]
    assert [each["type"] for each in tenant.status(POD_GROUP, "g")["conditions"]] == [
        condition_type
    ]
    [event] = until(lambda: tenant.events("g", "Scheduled"))
    assert event["involvedObject"]["apiVersion"] == f"scheduling.k8s.io/{version}"


def test_a_composite_of_v1alpha3(native, until, tenant):
    def condition():
        return tenant.condition(COMPOSITE, "root", "CompositePodGroupInitiallyScheduled")

    switch(native, until, "v1alpha3", "compositepodgroups")
    tenant.add_nodes(1)
    children = [pod_group(name, 1, parentCompositePodGroupName="root") for name in "ab"]
    tree = [in_version("v1alpha3", each) for each in (composite("root", 2), *children)]
    tenant.create(*tree, *members("a", 1), *members("b", 1))
    until(lambda: condition().get("reason") == "Unschedulable")
    assert tenant.bound() == []
    tenant.add_nodes(1)
    until(lambda: condition()["status"] == "True")
    assert tenant.bound() == ["a-0", "b-0"]


def test_a_job_with_spec_scheduling(native, until, tenant):
    switch(native, until, "v1alpha3")
    scheduling = {"schedulingPolicy": {"gang": {"minCount": 2}}}
    owner = tenant.create(stored(job("j", 3, scheduling=scheduling)))
    tenant.add_nodes(2)
    tenant.create(*(owned_by(owner, f"j-{index}") for index in range(3)))
    until(lambda: len(tenant.bound()) == 2)
    [made] = until(lambda: tenant.list(OWN_POD_GROUP))
    assert made["spec"]["schedulingPolicy"] == scheduling["schedulingPolicy"]


def test_a_version_that_is_listed_but_not_served_is_passed_over(native, until, tenant):
    switch(native, until, "v1alpha3")
    tenant.add_nodes(1)
    tenant.create(in_version("v1alpha2", pod_group("g", 2)), *members("g", 2))
    until(lambda: tenant.why("g-0").startswith("1 of 2 pods fit"))

    native.present(only_listed=["v1beta1"])
    until(lambda: tenant.why("g-0").startswith("waiting for PodGroup g"))
    tenant.add_nodes(1)
    tenant.create(pod("lone"))
    until(lambda: tenant.bound() == ["lone"])

    native.present("v1alpha2", only_listed=["v1beta1"])
    until(lambda: tenant.condition(POD_GROUP, "g", "PodGroupScheduled").get("status") == "True")
    assert tenant.bound() == ["g-0", "g-1", "lone"]
