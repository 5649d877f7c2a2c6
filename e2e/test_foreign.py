"""Other projects' kinds on the real server, as their CRDs and our permissions come and go."""

import pytest

from e2e.crds import minimal_crd
from e2e.proxy import FaultProxy
from e2e.tenant import Tenant
from gangline.model.kinds import POD_GROUP, Kind
from gangline.testing import pod
from gangline.testing.api import CRD
from tests.dialects.test_set_groups import job_set, job_set_pods
from tests.dialects.workloads import COSCHEDULING, VOLCANO, foreign_group, foreign_pods

RBAC = "rbac.authorization.k8s.io"
JOB_SET = Kind("jobset.x-k8s.io/v1alpha2", "JobSet", "jobsets")
KINDS = {each: Kind(each, "PodGroup", "podgroups") for each in (COSCHEDULING, VOLCANO)}


def install(api, kind, **options):
    crd = minimal_crd(kind.group, [kind.api_version.partition("/")[2]], kind.name, **options)
    api.install_crds([crd])


def grant(control_plane, name, groups):
    header = {"apiVersion": f"{RBAC}/v1", "metadata": {"name": name}}
    rules = [{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}]
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "User", "name": control_plane.UNPRIVILEGED_USER}],
    }
    control_plane.api.create(header | {"kind": "ClusterRole", "rules": rules})
    control_plane.api.create(header | {"kind": "ClusterRoleBinding", **binding})


@pytest.fixture(scope="module")
def proxy(shared_control_plane):
    with FaultProxy(shared_control_plane) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def scheduler(shared_control_plane, proxy, start_shared_scheduler):
    """It may not read JobSets."""
    api = shared_control_plane.api
    for kind in (*KINDS.values(), JOB_SET):
        install(api, kind)
    groups = [each["name"] for each in api.transport.request("GET", "/apis")["groups"]]
    grant(shared_control_plane, "most", ["", *set(groups) - {JOB_SET.group}])
    return start_shared_scheduler(
        kubeconfig=proxy.reroute(shared_control_plane.unprivileged_kubeconfig),
        config={
            "apiVersion": "gangline.dev/v1",
            "kind": "SchedulerConfiguration",
            "adoptEmptyGroupsOf": [KINDS[VOLCANO].group],
        },
    )


@pytest.fixture
def until(scheduler):
    return scheduler.wait_for


@pytest.fixture
def tenant(shared_control_plane, scheduler):
    return Tenant(shared_control_plane.api)


def phase(tenant, dialect, name="g"):
    return tenant.status(KINDS[dialect], name).get("phase")


def test_scenario(until, tenant):
    tenant.play("dialects-coscheduling", until)
    until(lambda: phase(tenant, COSCHEDULING, "two") == "Scheduling")


def test_volcano_as_an_operator_drives_it(until, tenant):
    tenant.add_nodes(2)
    tenant.create(foreign_group(VOLCANO, "g", 2, minTaskMember={"ps": 1}, queue="research"))
    until(lambda: phase(tenant, VOLCANO) == "Inqueue")
    tenant.create(*foreign_pods(VOLCANO, "g", 2, "worker"))
    until(lambda: tenant.why("worker-1").endswith("too few pods of the task ps exist"))
    tenant.create(*foreign_pods(VOLCANO, "g", 1, "ps"))
    until(lambda: phase(tenant, VOLCANO) == "Running")
    assert tenant.bound() == ["ps-0", "worker-0"]
    [event] = until(lambda: tenant.events("g", "FieldIgnored"))
    assert event["type"] == "Warning"
    assert event["message"] == "Gangline does not honour spec.queue, as there is no such Queue"


def test_the_groups_of_another_scheduler_are_never_written_to(until, tenant, proxy):
    tenant.add_nodes(1)
    for dialect, name in ((COSCHEDULING, "theirs-c"), (VOLCANO, "theirs-v")):
        tenant.create(*foreign_pods(dialect, name, 1, scheduler="other"))
        tenant.create(foreign_group(dialect, name, 1, queue="research"))
    tenant.create(foreign_group(COSCHEDULING, "theirs-empty", 1))
    # Writes go out in order, so any to the groups above would come before these.
    tenant.create(foreign_group(COSCHEDULING, "g", 1, scheduleTimeoutSeconds=5))
    tenant.create(*foreign_pods(COSCHEDULING, "g", 1))
    until(lambda: phase(tenant, COSCHEDULING) and tenant.events("g", "FieldIgnored"))
    assert not proxy.seen("theirs")
    assert not any(b"theirs" in body for body in proxy.bodies("POST .*/events"))


def test_a_kind_that_may_not_be_read_is_a_warning_until_it_may(
    shared_control_plane, scheduler, until, tenant
):
    tenant.add_nodes(4)
    tenant.create(job_set(), *job_set_pods("a", 1), *job_set_pods("b", 4))
    until(lambda: tenant.why("a-0").endswith("is not served, or may not be read"))
    assert scheduler.log.count("list jobsets.jobset.x-k8s.io") == 1

    grant(shared_control_plane, "job-sets", [JOB_SET.group])
    until(lambda: tenant.why("a-0").startswith("4 of 5 pods fit"))
    tenant.add_nodes(1)
    until(lambda: [each.get("status", {}).get("bound") for each in tenant.list(POD_GROUP)] == [5])


def test_a_crd_vanishes_and_comes_back_without_a_status_subresource(until, tenant):
    kind = KINDS[COSCHEDULING]
    tenant.add_nodes(2)
    tenant.api.delete(CRD, kind.resource)
    until(lambda: not tenant.api.find(CRD, kind.resource))
    tenant.create(*foreign_pods(COSCHEDULING, "g", 2), pod("lone"))
    until(lambda: tenant.why("g-0").endswith("is not served, or may not be read"))
    until(lambda: tenant.bound() == ["lone"])

    install(tenant.api, kind, subresource=False)
    until(lambda: tenant.why("g-0").endswith("which does not exist"))
    tenant.create(foreign_group(COSCHEDULING, "g", 2))
    until(lambda: phase(tenant, COSCHEDULING) == "Scheduling")
    until(lambda: tenant.bound() == ["g-0", "g-1", "lone"])
