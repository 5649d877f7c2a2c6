"""The objects that JobSets, LeaderWorkerSets, StatefulSets and Workloads lead to."""

import hashlib

import pytest
import yaml

from gangline.documents import Document
from gangline.errors import InputError
from gangline.simulation.control_plane.admission import admit

TEMPLATE = "{metadata: {labels: {app: a}}, spec: {containers: [{name: c}]}}"
JOB = f"template: {{spec: {{parallelism: 2, completions: 2, template: {TEMPLATE}}}}}"
IN_ORDER = "startupPolicy: {startupPolicyOrder: InOrder}"
PARALLEL = "podManagementPolicy: Parallel"
CLAIMS = "volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce]}}]"
GONE = "deletionTimestamp: '2026-01-01T00:00:00Z'"
LWS = "leaderworkerset.sigs.k8s.io/"


def make(api_version, kind, name, spec="", status="", metadata=""):
    parts = {"metadata": f"name: {name}, {metadata}", "spec": spec, "status": status}
    body = {key: yaml.safe_load(f"{{{text}}}") for key, text in parts.items()}
    return Document("f:1", {"apiVersion": api_version, "kind": kind} | body)


def job_set(spec="", status="", second="", metadata=""):
    jobs = f"[{{name: a, {JOB}}}, {{name: b, replicas: 2, {JOB}, {second}}}]"
    spec = f"replicatedJobs: {jobs}, {spec}"
    return make("jobset.x-k8s.io/v1alpha2", "JobSet", "s", spec, status, metadata)


def stateful_set(spec="", metadata=""):
    return make("apps/v1", "StatefulSet", "s", f"template: {TEMPLATE}, {spec}", "", metadata)


def leader_worker_set(spec="", group="size: 3", metadata=""):
    spec = f"leaderWorkerTemplate: {{workerTemplate: {TEMPLATE}, {group}}}, {spec}"
    return make("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "s", spec, "", metadata)


def pod(name, ready="True", metadata=""):
    status = f"conditions: [{{type: Ready, status: '{ready}'}}]"
    return make("v1", "Pod", name, "nodeName: n1", status, metadata)


def made(kind, *documents):
    bodies = [each.body for each in admit(documents) if ", from " in each.source]
    return {body["metadata"]["name"]: body for body in bodies if body["kind"] == kind}


def progress(counts):
    return f"replicatedJobsStatus: [{{name: a, {counts}}}]"


def after(state):
    return f"dependsOn: [{{name: a, status: {state}}}]"


def owner_of(body):
    [reference] = body["metadata"]["ownerReferences"]
    return reference["kind"], reference["name"]


@pytest.mark.parametrize(
    ("documents", "names"),
    [
        ([job_set()], "s-a-0 s-b-0 s-b-1"),
        ([job_set(), make("batch/v1", "Job", "s-b-0", "suspend: true")], "s-a-0 s-b-1"),
        ([job_set(IN_ORDER)], "s-a-0"),
        ([job_set(IN_ORDER, progress("active: 1"))], "s-a-0"),
        ([job_set(IN_ORDER, progress("ready: 1"))], "s-a-0 s-b-0 s-b-1"),
        ([job_set(f"{IN_ORDER}, suspend: true")], "s-a-0 s-b-0 s-b-1"),
        ([job_set("", "", after("Ready"))], "s-a-0"),
        ([job_set("", progress("ready: 1"), after("Ready"))], "s-a-0 s-b-0 s-b-1"),
        ([job_set("", progress("ready: 1"), after("Complete"))], "s-a-0"),
        ([job_set("", progress("succeeded: 1"), after("Complete"))], "s-a-0 s-b-0 s-b-1"),
        ([job_set("managedBy: example.com/other")], ""),
        ([job_set("", "conditions: [{type: Completed, status: 'True'}]")], ""),
        ([job_set(metadata=GONE)], ""),
    ],
)
def test_the_missing_jobs_of_a_job_set(documents, names):
    assert list(made("Job", *documents)) == names.split()


def test_a_suspended_job_set_has_no_pods():
    assert not made("Pod", job_set("suspend: true"))


def test_a_job_set_marks_its_jobs_and_their_pods():
    job, member = made("Job", job_set())["s-b-1"], made("Pod", job_set())["s-b-1-0"]
    marks = {
        "jobset-name": "s",
        "replicatedjob-name": "b",
        "replicatedjob-replicas": "2",
        "job-index": "1",
        "job-global-index": "2",
        "global-replicas": "3",
        "restart-attempt": "0",
        "job-key": hashlib.sha1(b"default/s-b-1").hexdigest(),
    }
    marks = {f"jobset.sigs.k8s.io/{key}": value for key, value in marks.items()}
    for body in (job, job["spec"]["template"], member):
        for section in ("labels", "annotations"):
            assert marks.items() <= body["metadata"][section].items()
    assert (owner_of(job), owner_of(member)) == (("JobSet", "s"), ("Job", "s-b-1"))
    assert job["spec"]["completionMode"] == "Indexed"


def test_exclusive_jobs_get_a_domain_each():
    exclusive = "alpha.jobset.sigs.k8s.io/exclusive-topology: rack"
    spec = made("Pod", job_set(metadata=f"annotations: {{{exclusive}}}"))["s-a-0-1"]["spec"]
    assert set(spec["affinity"]) == {"podAffinity", "podAntiAffinity"}
    labelled = f"annotations: {{{exclusive}, alpha.jobset.sigs.k8s.io/node-selector: 'true'}}"
    spec = made("Pod", job_set(metadata=labelled))["s-a-0-1"]["spec"]
    assert list(spec["nodeSelector"].values()) == ["default_s-a-0"]


@pytest.mark.parametrize(
    ("documents", "names"),
    [
        ([stateful_set()], "s-0"),
        ([stateful_set("replicas: 0")], ""),
        ([stateful_set("replicas: 3")], "s-0"),
        ([stateful_set("replicas: 3"), pod("s-0")], "s-1"),
        ([stateful_set("replicas: 3"), pod("s-0", "False")], ""),
        ([stateful_set("replicas: 3"), pod("s-0", metadata=GONE)], ""),
        ([stateful_set(f"replicas: 3, {PARALLEL}"), pod("s-1", "False")], "s-0 s-2"),
        ([stateful_set(f"replicas: 2, {PARALLEL}, ordinals: {{start: 5}}")], "s-5 s-6"),
        ([stateful_set(metadata=GONE)], ""),
        ([leader_worker_set("replicas: 2")], "s-0 s-0-1 s-0-2 s-1 s-1-1 s-1-2"),
        ([leader_worker_set(group="")], "s-0"),
        ([leader_worker_set(), pod("s-0"), pod("s-0-1")], "s-0-2"),
        ([leader_worker_set(), pod("s-0", metadata=GONE)], ""),
        ([leader_worker_set("startupPolicy: LeaderReady")], "s-0"),
        ([leader_worker_set("startupPolicy: LeaderReady"), pod("s-0", "False")], ""),
        ([leader_worker_set("startupPolicy: LeaderReady"), pod("s-0")], "s-0-1 s-0-2"),
        ([leader_worker_set(metadata=f"annotations: {{{LWS}exclusive-topology: r}}")], "s-0"),
        ([leader_worker_set(metadata=GONE)], ""),
    ],
)
def test_the_missing_pods_of_a_set(documents, names):
    assert list(made("Pod", *documents)) == names.split()


def test_a_stateful_set_claims_a_volume_per_pod():
    kept = make("v1", "PersistentVolumeClaim", "data-s-0")
    documents = [stateful_set(f"replicas: 2, {PARALLEL}, {CLAIMS}"), kept]
    [(name, claim)] = made("PersistentVolumeClaim", *documents).items()
    assert name == "data-s-1"
    assert "ownerReferences" not in claim["metadata"]
    member = made("Pod", *documents)["s-1"]
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": name}}
    assert member["spec"]["volumes"] == [volume]
    assert member["metadata"]["labels"]["apps.kubernetes.io/pod-index"] == "1"
    assert owner_of(member) == ("StatefulSet", "s")


def test_leaders_and_workers_know_their_places():
    group = "size: 3, leaderTemplate: {spec: {containers: [{name: leader}]}}"
    pods = made("Pod", leader_worker_set("replicas: 2", group))
    for name, rank, container, owner in (("s-1", "0", "leader", "s"), ("s-1-2", "2", "c", "s-1")):
        labels = pods[name]["metadata"]["labels"]
        found = [labels[LWS + key] for key in ("name", "group-index", "worker-index", "group-key")]
        assert found == ["s", "1", rank, hashlib.sha1(b"default/s-1").hexdigest()]
        assert pods[name]["metadata"]["annotations"][f"{LWS}size"] == "3"
        assert pods[name]["spec"]["containers"][0]["name"] == container
        assert owner_of(pods[name]) == ("StatefulSet", owner)


def test_a_dump_of_what_was_made_needs_nothing_more():
    for owner in (job_set(), leader_worker_set("replicas: 2"), stateful_set(CLAIMS)):
        dump = admit([owner])
        assert len(admit(dump)) == len(dump)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (stateful_set("podManagementPolicy: parallel"), "expected OrderedReady or Parallel"),
        (stateful_set("replicas: 2000000000"), "spec.replicas: .* limit"),
        (make("apps/v1", "StatefulSet", "s"), "spec.template.spec: is required"),
        (leader_worker_set("replicas: 1000", "size: 1000"), "spec.replicas: .* limit"),
        (leader_worker_set(group="size: 0"), "size: must be at least 1"),
        (job_set(second="dependsOn: [{name: z}]"), "no replicated Job 'z'"),
        (job_set(second="name: a"), "'a' is used twice"),
    ],
)
def test_a_set_that_cannot_be_run_is_named(document, message):
    with pytest.raises(InputError, match=message):
        admit([document])


@pytest.mark.parametrize(
    ("template", "metadata", "filled"),
    [("t", "", True), ("other", "", False), ("t", "namespace: elsewhere", False)],
)
def test_a_group_is_filled_in_from_its_template(template, metadata, filled):
    reference = "podGroupTemplateRef: {workload: {workloadName: w, podGroupTemplateName: t}}"
    templates = f"podGroupTemplates: [{{name: {template}, schedulingPolicy: {{basic: {{}}}}}}]"
    group = make("gangline.dev/v1", "PodGroup", "g", reference)
    workload = make("gangline.dev/v1", "Workload", "w", templates, "", metadata)
    added = {"schedulingPolicy": {"basic": {}}} if filled else {}
    assert admit([group, workload])[0].body["spec"] == group.body["spec"] | added
