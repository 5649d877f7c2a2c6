"""Jobs under the real kube-controller-manager, and the upkeep of our own PodGroups."""

import pytest

from e2e.policies import pod_groups_with_a_policy_refused
from e2e.tenant import Tenant
from gangline.dialects.podgroups import FINALIZER
from gangline.model.kinds import JOB, POD, POD_GROUP, WORKLOAD
from gangline.testing import Kubelet, gang, pod, pod_group
from gangline.testing.commands import CONTROLLERS
from tests.dialects.workloads import job, manifest, notes, template


@pytest.fixture(scope="module")
def kubelet(shared_control_plane, start_shared_scheduler):
    controllers = [*CONTROLLERS, "statefulset-controller"]
    with (
        shared_control_plane.start_controller_manager(controllers),
        Kubelet(shared_control_plane.api) as kubelet,
    ):
        yield kubelet


@pytest.fixture(scope="module")
def until(kubelet, start_shared_scheduler):
    return start_shared_scheduler().wait_for


@pytest.fixture
def tenant(shared_control_plane):
    return Tenant(shared_control_plane.api)


def the_group(tenant):
    groups = tenant.list(POD_GROUP)
    assert len(groups) == 1
    return groups[0]


def condition(tenant):
    return the_group(tenant).get("status", {}).get("conditions", [{}])[0]


def says(tenant):
    return condition(tenant).get("message", "")


def minimums(tenant):
    specs = [each["spec"]["podGroupTemplates"][0] for each in tenant.list(WORKLOAD)]
    specs += [each["spec"] for each in tenant.list(POD_GROUP)]
    return [spec["schedulingPolicy"]["gang"]["minCount"] for spec in specs]


def running(tenant):
    pods = tenant.list(POD)
    return sorted(each["metadata"]["name"] for each in pods if each["status"]["phase"] == "Running")


def test_scenario(until, tenant):
    tenant.play("dialects-indexed-jobs", until)


def test_a_job_is_shown_resized_and_collected(until, tenant):
    tenant.add_nodes(2)
    owner = tenant.create(job("j", 3))
    until(lambda: says(tenant).startswith("2 of 3 pods fit"))
    assert (minimums(tenant), tenant.bound()) == ([3, 3], [])
    for made in (*tenant.list(WORKLOAD), the_group(tenant)):
        [reference] = made["metadata"]["ownerReferences"]
        assert (reference["uid"], reference["controller"]) == (owner["metadata"]["uid"], True)

    tenant.patch(JOB, "j", {"spec": {"parallelism": 2, "completions": 2}})
    until(lambda: minimums(tenant) == [2, 2] and len(tenant.bound()) == 2)
    until(lambda: the_group(tenant)["status"].get("bound") == 2)

    tenant.delete(JOB, "j")
    until(lambda: not any(map(tenant.list, (POD_GROUP, WORKLOAD, POD))))


def test_a_job_that_is_deleted_in_the_foreground_gets_no_new_group(until, tenant):
    held = job("j", 2)
    held["metadata"]["finalizers"] = ["example.com/hold"]
    tenant.create(held)
    until(lambda: says(tenant).startswith("0 of 2 pods fit"))
    options = {"propagationPolicy": "Foreground"}
    tenant.api.transport.request("DELETE", JOB.path(tenant.name, "j"), options)
    until(lambda: tenant.find(JOB, "j")["metadata"]["finalizers"] == ["example.com/hold"])
    # Writes are made in order, so any for the first Job are over once this one has its group.
    tenant.create(job("next", 3))
    until(lambda: minimums(tenant) == [3, 3])


def test_a_recreated_job_starts_whole_with_a_group_of_its_own(until, tenant):
    tenant.add_nodes(3)
    tenant.create(job("j", 2))
    old_pods = until(lambda: len(names := tenant.bound()) == 2 and names)
    old_group = until(lambda: the_group(tenant))["metadata"]["name"]
    tenant.delete(JOB, "j")
    tenant.create(job("j", 3))
    until(lambda: len(set(tenant.bound()) - set(old_pods)) == 3)
    until(lambda: says(tenant) == "started with at least 3 pods")
    assert the_group(tenant)["metadata"]["name"] != old_group


def test_suspend_resume_and_a_retried_index(until, tenant, kubelet):
    tenant.add_nodes(3)
    tenant.create(job("j", 3, suspend=True))
    until(lambda: says(tenant) == "waiting for members: 0 of 3 pods exist")
    tenant.patch(JOB, "j", {"spec": {"suspend": False}})
    first = until(lambda: len(names := running(tenant)) == 3 and names)
    kubelet.finish(first[0], tenant.name)
    until(lambda: tenant.status(JOB, "j").get("succeeded") == 1)
    tenant.delete(POD, first[0])

    tenant.patch(JOB, "j", {"spec": {"suspend": True}})
    until(lambda: not tenant.list(POD))
    tenant.patch(JOB, "j", {"spec": {"suspend": False}})
    second = until(lambda: len(names := running(tenant)) == 2 and names)
    kubelet.finish(second[0], tenant.name)
    kubelet.finish(second[1], tenant.name, phase="Failed")
    [retry] = until(lambda: running(tenant), timeout=60)
    kubelet.finish(retry, tenant.name)
    until(lambda: tenant.condition(JOB, "j", "Complete"))


def test_annotations_are_followed_as_they_change(until, tenant):
    def annotate(**settings):
        tenant.patch(JOB, "j", {"metadata": {"annotations": notes(**settings)}})

    tenant.add_nodes(1, rack="a")
    tenant.add_nodes(1, rack="b")
    tenant.create(job("j", 3, notes(topology="rack/")))
    until(lambda: "is invalid: annotation gangline.dev/topology" in says(tenant))
    annotate(topology="rack", min_count="2", disruption_mode="PodGroup")
    until(lambda: the_group(tenant)["spec"]["disruptionMode"] == "PodGroup")
    until(lambda: "1 of 2" in says(tenant) and minimums(tenant) == [2, 2])
    assert tenant.bound() == []
    annotate(gang="false")
    until(lambda: len(tenant.bound()) == 2 and minimums(tenant) == [])


def test_a_job_as_kueue_admits_it(until, tenant):
    tenant.add_nodes(3)
    partial = {"kueue.x-k8s.io/job-min-parallelism": "2"}
    tenant.create(job("j", 3, partial, suspend=True))
    gated = {"spec": {"schedulingGates": [{"name": "kueue.x-k8s.io/topology"}]}}
    tenant.patch(JOB, "j", {"spec": {"suspend": False, "parallelism": 2, "template": gated}})
    until(lambda: says(tenant).endswith("0 of 2 pods are ready, 2 more held by gates"))
    names = [each["metadata"]["name"] for each in tenant.list(POD)]
    hosts = {name: f"{tenant.name}-n{2 - index}" for index, name in enumerate(names)}
    for name, host in hosts.items():
        assert tenant.bound() == []
        pinned = {"schedulingGates": None, "nodeSelector": {"kubernetes.io/hostname": host}}
        tenant.patch(POD, name, {"spec": pinned})
        until(lambda: "2 more held" not in says(tenant))
    until(lambda: tenant.api.bindings(namespace=tenant.name) == hosts)


def test_an_ordered_stateful_set_is_told_why_it_never_starts(until, tenant):
    pods = template(group="g")
    selector = {"matchLabels": pods["metadata"]["labels"]}
    ordered = manifest("apps/v1", "StatefulSet", "s", replicas=2, selector=selector, template=pods)
    tenant.create(pod_group("g", 2), ordered)
    until(lambda: "StatefulSet s is OrderedReady" in says(tenant))


def test_a_group_is_filled_in_once_its_template_exists(until, tenant):
    tenant.add_nodes(1)
    reference = {"workload": {"workloadName": "w", "podGroupTemplateName": "t"}}
    group = manifest(POD_GROUP.api_version, "PodGroup", "g", podGroupTemplateRef=reference)
    tenant.create(group, *gang("g", 2)[1:])
    until(lambda: says(tenant).startswith("waiting for template t of Workload w, which is missing"))
    fields = {"schedulingPolicy": {"gang": {"minCount": 2}}, "disruptionMode": "PodGroup"}
    templates = [{"name": "t", **fields}]
    tenant.create(manifest(WORKLOAD.api_version, "Workload", "w", podGroupTemplates=templates))
    until(lambda: tenant.bound() == ["g-0", "g-1"])
    assert fields.items() <= the_group(tenant)["spec"].items()


def test_a_group_is_told_why_it_cannot_be_filled_in(until, tenant):
    tenant.add_nodes(1)
    reference = {"workload": {"workloadName": "w", "podGroupTemplateName": "t"}}
    templates = [{"name": "t", "schedulingPolicy": {"gang": {"minCount": 2}}}]
    with pod_groups_with_a_policy_refused(tenant, until, "ask first"):
        tenant.create(
            manifest(WORKLOAD.api_version, "Workload", "w", podGroupTemplates=templates),
            manifest(POD_GROUP.api_version, "PodGroup", "g", podGroupTemplateRef=reference),
            *gang("g", 2)[1:],
        )
        [event] = until(lambda: tenant.events("g", "WriteRefused"))
        assert "ask first" in event["message"]
    until(lambda: tenant.bound() == ["g-0", "g-1"])


def test_a_deleted_group_stays_for_its_running_pods_and_not_for_waiting_ones(
    until, tenant, kubelet
):
    tenant.add_nodes(1)
    tenant.create(*gang("g", 1))
    until(lambda: running(tenant) and the_group(tenant)["metadata"].get("finalizers"))
    tenant.delete(POD_GROUP, "g")
    until(lambda: condition(tenant).get("observedGeneration") == 2)
    tenant.create(pod("late", group="g"))
    until(lambda: tenant.why("late") == "PodGroup g is being deleted")
    assert the_group(tenant)["metadata"]["finalizers"] == [FINALIZER]

    kubelet.finish("g-0", tenant.name)
    until(lambda: not tenant.list(POD_GROUP))
    tenant.create(pod_group("g", 1))
    until(lambda: tenant.bound() == ["late"])
