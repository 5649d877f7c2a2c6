import pytest
import yaml

from gangline.documents import Document
from gangline.errors import InputError
from gangline.simulation.control_plane.admission import admit

INDEX = "batch.kubernetes.io/job-completion-index"
INDEXED = "completionMode: Indexed, parallelism: 3, completions: 5"
CREATED = "2026-01-01T00:00:00Z"


def make(api_version, kind, metadata, spec, status=None):
    body = {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}
    return Document("f:1", body | {"status": status})


def job(spec="", status="", name="j"):
    template = {"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [{"name": "c"}]}}
    metadata = {"name": name, "uid": "u", "creationTimestamp": CREATED}
    spec = yaml.safe_load(f"{{{spec}}}") | {"template": template}
    return make("batch/v1", "Job", metadata, spec, yaml.safe_load(f"{{{status}}}"))


def job_pod(index, phase="Running", owner_uid="u", **metadata):
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "j", "uid": owner_uid}
    metadata |= {"name": f"j-{index}", "annotations": {INDEX: str(index)}}
    metadata["ownerReferences"] = [owner | {"controller": True}]
    return make("v1", "Pod", metadata, {}, {"phase": phase})


def made_names(*documents):
    made = [document for document in admit(documents) if ", from " in document.source]
    return " ".join(document.body["metadata"]["name"] for document in made)


@pytest.mark.parametrize(
    ("spec", "status", "pods", "names"),
    [
        ("", "", [], "j-0"),
        ("completions: 3", "", [], "j-0"),
        ("parallelism: 0", "", [], ""),
        ("parallelism: 2", "", [], "j-0 j-1"),
        ("parallelism: 2", "succeeded: 1", [], ""),
        ("parallelism: 3, completions: 2", "", [], "j-0 j-1"),
        ("parallelism: 3, completions: 5", "succeeded: 4", [], "j-0"),
        ("suspend: true", "", [], ""),
        ("managedBy: example.com/other", "", [], ""),
        ("", "conditions: [{type: Complete, status: 'True'}]", [], ""),
        ("", "conditions: [{type: Failed, status: 'False'}]", [], "j-0"),
        ("parallelism: 2", "", [job_pod(0)], "j-1"),
        ("", "", [job_pod(0, "Succeeded")], ""),
        ("", "", [job_pod(0, "Failed")], "j-1"),
        ("", "", [job_pod(0, owner_uid="earlier")], "j-1"),
        ("", "", [job_pod(0, deletionTimestamp=CREATED)], "j-1"),
        ("podReplacementPolicy: Failed", "", [job_pod(0, deletionTimestamp=CREATED)], ""),
        (INDEXED, "", [], "j-0 j-1 j-2"),
        (INDEXED, "completedIndexes: '0,2-3'", [], "j-1 j-4"),
        (INDEXED, "completedIndexes: '0-9'", [], ""),
        (INDEXED, "failedIndexes: '0'", [job_pod(2)], "j-1 j-3"),
        (INDEXED, "", [job_pod(0, "Succeeded"), job_pod(1, "Failed")], "j-1-1 j-2 j-3"),
        (
            "completionMode: Indexed, completions: 2000000000",
            "completedIndexes: 0-1999999998",
            [],
            "j-1999999999",
        ),
    ],
)
def test_the_missing_pods_of_a_job(spec, status, pods, names):
    assert made_names(job(spec, status), *pods) == names


def test_pods_follow_their_job_and_belong_to_it():
    documents = admit([job(INDEXED), job(name="k")])
    names = [document.body["metadata"]["name"] for document in documents]
    assert names == ["j", "j-0", "j-1", "j-2", "k", "k-0"]
    metadata = documents[2].body["metadata"]
    assert metadata["labels"].items() >= {"app": "a", "job-name": "j", INDEX: "1"}.items()
    assert metadata["annotations"] == {INDEX: "1"}
    assert metadata["creationTimestamp"] == CREATED
    (owner,) = metadata["ownerReferences"]
    assert owner.items() >= {"kind": "Job", "name": "j", "uid": "u", "controller": True}.items()
    assert documents[2].body["spec"]["priority"] == 0


@pytest.mark.parametrize(
    ("jobs", "message"),
    [
        ([job("parallelism: 100001")], "Job default/j: spec.parallelism: .* limit of 100,000"),
        ([job("parallelism: 100000", name=name) for name in "abc"], "limit of 200,000 pods"),
        ([job("parallelism: -1")], "spec.parallelism: must be between 0"),
        ([job("completionMode: indexed")], "expected Indexed or NonIndexed"),
        ([job("completionMode: Indexed, parallelism: 2")], "spec.completions: is required"),
        ([job(INDEXED, "completedIndexes: 3-1")], "status.completedIndexes: expected indexes"),
    ],
)
def test_invalid_jobs(jobs, message):
    with pytest.raises(InputError, match=message):
        admit(jobs)


TEMPLATE = make(
    "resource.k8s.io/v1", "ResourceClaimTemplate", {"name": "t"}, {"spec": {"devices": {}}}
)


def claiming_pod(status=None, **spec):
    spec["resourceClaims"] = [{"name": "gpu", "resourceClaimTemplateName": "t"}]
    return make("v1", "Pod", {"name": "p", "uid": "u"}, spec, status)


def recorded(name):
    return {"resourceClaimStatuses": [{"name": "gpu", "resourceClaimName": name}]}


def claim(name, **metadata):
    return make("resource.k8s.io/v1", "ResourceClaim", {"name": name, **metadata}, {})


OWNED = claim(
    "owned",
    ownerReferences=[{"uid": "u", "controller": True}],
    annotations={"resource.kubernetes.io/pod-claim-name": "gpu"},
)


@pytest.mark.parametrize(
    ("documents", "made", "status"),
    [
        ([claiming_pod(), TEMPLATE], "p-gpu", recorded("p-gpu")),
        ([claiming_pod()], "", None),
        ([claiming_pod(), TEMPLATE, claim("p-gpu")], "p-gpu-1", recorded("p-gpu-1")),
        ([claiming_pod(), TEMPLATE, OWNED], "", recorded("owned")),
        ([claiming_pod(recorded("c")), TEMPLATE, claim("c")], "", recorded("c")),
        ([claiming_pod(recorded("c")), TEMPLATE], "p-gpu", recorded("p-gpu")),
        ([claiming_pod(recorded("c"), nodeName="n"), TEMPLATE], "", recorded("c")),
        ([claiming_pod({"phase": "Failed"}), TEMPLATE], "", {"phase": "Failed"}),
    ],
)
def test_resource_claims(documents, made, status):
    assert made_names(*documents) == made
    assert admit(documents)[0].body["status"] == status


def test_ephemeral_volumes_get_claims_that_the_pod_owns():
    spec = {"storageClassName": "fast"}
    volumes = [
        {"name": name, "ephemeral": {"volumeClaimTemplate": {"spec": spec}}} for name in "ab"
    ]
    pod = make("v1", "Pod", {"name": "p", "uid": "u"}, {"volumes": volumes})
    existing = make("v1", "PersistentVolumeClaim", {"name": "p-b"}, {})
    assert made_names(pod, existing) == "p-a"
    made = admit([pod, existing])[1].body
    assert (made["kind"], made["spec"]) == ("PersistentVolumeClaim", spec)
    assert made["metadata"]["ownerReferences"][0]["uid"] == "u"
