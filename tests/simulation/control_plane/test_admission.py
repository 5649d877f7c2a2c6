import copy
import re
from contextlib import suppress

import pytest
import yaml

from gangline.documents import Document
from gangline.errors import InputError
from gangline.simulation.control_plane.admission import admit, newest_timestamp

VERSIONS = {
    "Job": "batch/v1",
    "PriorityClass": "scheduling.k8s.io/v1",
    "ResourceClaimTemplate": "resource.k8s.io/v1",
    "RuntimeClass": "node.k8s.io/v1",
    "StorageClass": "storage.k8s.io/v1",
}


def make(kind, name, text="", **metadata):
    body = {"apiVersion": VERSIONS.get(kind, "v1"), "kind": kind}
    body["metadata"] = {"name": name, **metadata}
    return Document("f:1", body | yaml.safe_load(f"{{{text}}}"))


def admitted(*documents):
    return [document.body for document in admit(documents)]


def pod_spec(text, *others, **metadata):
    return admitted(make("Pod", "p", f"spec: {{{text}}}", **metadata), *others)[0]["spec"]


HIGH = make("PriorityClass", "high", "value: 100, preemptionPolicy: Never")
USUAL = make("PriorityClass", "usual", "value: 5, globalDefault: true")
KATA = make(
    "RuntimeClass",
    "kata",
    "overhead: {podFixed: {cpu: 1}}, scheduling: {nodeSelector: {a: b}, tolerations: [{key: vm}]}",
)
LIMITS = make(
    "LimitRange",
    "l",
    "spec: {limits: [{type: Container, max: {memory: 2Gi}, defaultRequest: {cpu: 1}}]}",
)
DEFAULT_CLASS = {"storageclass.kubernetes.io/is-default-class": "true"}
FAST = make("StorageClass", "fast", annotations=DEFAULT_CLASS)


def test_identities():
    documents = [
        make("Pod", "a"),
        make("Pod", "a", namespace="b"),
        make("Node", "a", namespace="b"),
    ]
    metadata = [body["metadata"] for body in admitted(*documents)]
    assert [each.get("namespace") for each in metadata] == ["default", "b", None]
    assert len({each["uid"] for each in metadata}) == 3
    assert admitted(*documents) == admitted(*documents)


def test_generated_names_avoid_given_ones():
    unnamed = make("Pod", None, generateName="a-")
    names = [
        body["metadata"]["name"] for body in admitted(unnamed, unnamed, make("Pod", "a-00000"))
    ]
    assert names == ["a-00001", "a-00002", "a-00000"]


def test_a_later_copy_wins_in_the_place_and_with_the_uid_of_the_first():
    later = make("Pod", "a", "spec: {priority: 7}", namespace="default")
    first, _ = admitted(make("Pod", "a", uid="u"), make("Pod", "b"), later)
    assert (first["metadata"]["uid"], first["spec"]["priority"]) == ("u", 7)


def test_settings_files_are_not_objects():
    body = {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"}
    assert admitted(Document("f:1", body)) == []


@pytest.mark.parametrize(
    ("text", "classes", "priority", "policy"),
    [
        ("", [HIGH], 0, "PreemptLowerPriority"),
        ("", [HIGH, USUAL], 5, "PreemptLowerPriority"),
        ("priorityClassName: high", [HIGH, USUAL], 100, "Never"),
        ("priorityClassName: system-node-critical", [], 2_000_001_000, "PreemptLowerPriority"),
        ("priorityClassName: high, priority: 0", [HIGH], 0, "Never"),
        ("priorityClassName: gone, priority: 3, preemptionPolicy: Never", [USUAL], 3, "Never"),
    ],
)
def test_priority(text, classes, priority, policy):
    spec = pod_spec(text, *classes)
    assert (spec["priority"], spec["preemptionPolicy"]) == (priority, policy)


def test_the_default_scheduler():
    assert pod_spec("")["schedulerName"] == "default-scheduler"


def test_runtime_class():
    spec = pod_spec("runtimeClassName: kata, nodeSelector: {c: d}", KATA)
    assert (spec["overhead"], spec["nodeSelector"]) == ({"cpu": 1}, {"a": "b", "c": "d"})
    assert {"key": "vm"} in spec["tolerations"]


def test_a_missing_runtime_class_is_a_warning(caplog):
    assert "overhead" not in pod_spec("runtimeClassName: kata")
    assert "no RuntimeClass 'kata'" in caplog.text


@pytest.mark.parametrize(
    ("given", "added"),
    [
        ("", 2),
        ("{operator: Exists}", 0),
        ("{operator: Exists, effect: NoSchedule}", 2),
        ("{key: node.kubernetes.io/not-ready, operator: Exists}", 1),
    ],
)
def test_default_tolerations(given, added):
    tolerations = pod_spec(f"tolerations: [{given}]")["tolerations"]
    assert sum("tolerationSeconds" in each for each in tolerations) == added


@pytest.mark.parametrize(
    ("given", "metadata", "requests"),
    [
        ("", {}, {"cpu": 1, "memory": "2Gi"}),
        ("requests: {cpu: 3}", {}, {"cpu": 3, "memory": "2Gi"}),
        ("limits: {cpu: 3}", {}, {"memory": "2Gi"}),
        ("", {"uid": "u"}, None),
        ("", {"namespace": "other"}, None),
    ],
)
@pytest.mark.parametrize("key", ["containers", "initContainers"])
def test_limit_range(key, given, metadata, requests):
    spec = pod_spec(f"{key}: [{{resources: {{{given}}}}}]", LIMITS, **metadata)
    assert spec[key][0]["resources"].get("requests") == requests


@pytest.mark.parametrize(
    ("text", "metadata", "expected"),
    [("", {}, "fast"), ("storageClassName: ''", {}, ""), ("volumeName: v", {"uid": "u"}, None)],
)
def test_the_newest_default_storage_class(text, metadata, expected):
    old = make(
        "StorageClass", "a", annotations=DEFAULT_CLASS, creationTimestamp="2020-01-01T00:00:00Z"
    )
    claim = make("PersistentVolumeClaim", "c", f"spec: {{{text}}}", **metadata)
    assert admitted(claim, old, FAST)[0]["spec"].get("storageClassName") == expected


@pytest.mark.parametrize(("text", "cpu"), [("", 8), ("allocatable: {cpu: 7}", 7)])
def test_allocatable(text, cpu):
    (node,) = admitted(make("Node", "n", f"status: {{capacity: {{cpu: 8}}, {text}}}"))
    assert node["status"]["allocatable"] == {"cpu": cpu}


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (make("Pod", None), "f:1: Pod: metadata.name: is required"),
        (make("Pod", 5), "metadata.name: expected text, got 5. Put it in quotes."),
        (make("pod", "p"), "Did you mean Pod of v1?"),
        (make("Job", "j", "apiVersion: v1"), "Did you mean Job of batch/v1?"),
        (make("Pod", "p", "spec: []"), "f:1: Pod default/p: spec: expected a mapping, got a list"),
        (make("Pod", "p", "spec: {priority: true}"), "spec.priority: expected a whole number"),
        (make("Pod", "p", "spec: {tolerations: [a]}"), "spec.tolerations[0]: expected a mapping"),
        (make("Pod", "p", "spec: {priorityClassName: hihg}"), "Did you mean 'high'?"),
        (
            make("Pod", "p", "spec: {runtimeClassName: kata, nodeSelector: {a: c}}"),
            "spec.nodeSelector.a: 'c' conflicts with 'b'",
        ),
    ],
)
def test_mistakes_name_the_object_and_field(document, message):
    with pytest.raises(InputError, match=re.escape(message)):
        admit([document, HIGH, KATA])


def test_newest_timestamp():
    created = make("Node", "n", creationTimestamp="1970-01-01T00:00:10Z")
    started = make("Pod", "a", "status: {startTime: '1970-01-01T01:00:20+01:00'}")
    deleted = make("Pod", "b", deletionTimestamp="1970-01-01T00:00:30Z")
    assert newest_timestamp([make("Pod", "a", creationTimestamp=None)]) is None
    assert newest_timestamp([created]) == 10
    assert newest_timestamp([started, created]) == 20
    assert newest_timestamp([started, deleted, created]) == 30
    with pytest.raises(InputError, match="creationTimestamp: expected a time"):
        newest_timestamp([make("Pod", "a", creationTimestamp="yesterday")])


BUSY_SPEC = """{
    priorityClassName: high, runtimeClassName: kata, nodeSelector: {c: d}, tolerations: [{key: k}],
    containers: [{resources: {requests: {cpu: 1}}}],
    volumes: [{name: v, ephemeral: {volumeClaimTemplate: {metadata: {labels: {a: b}}, spec: {}}}}],
    resourceClaims: [{name: gpu, resourceClaimTemplateName: t}]}"""
EVERYTHING = [
    *(HIGH, KATA, LIMITS, FAST),
    make("Node", "n", "status: {capacity: {cpu: 1}}", creationTimestamp="2026-01-01T00:00:00Z"),
    make("ResourceClaimTemplate", "t", "spec: {metadata: {annotations: {a: b}}, spec: {}}"),
    make(
        "Job",
        "j",
        "status: {completedIndexes: '0', conditions: [{type: Failed, status: 'False'}]}, "
        "spec: {completionMode: Indexed, parallelism: 2, completions: 3, "
        f"template: {{metadata: {{labels: {{a: b}}}}, spec: {BUSY_SPEC}}}}}",
        uid="u",
    ),
    make(
        "Pod",
        "p",
        f"spec: {BUSY_SPEC}, status: {{resourceClaimStatuses: [{{name: gpu}}]}}",
        ownerReferences=[{"kind": "Job", "name": "j", "uid": "u", "controller": True}],
    ),
]


def test_the_input_is_not_changed():
    documents = copy.deepcopy(EVERYTHING)
    admit(documents)
    assert documents == EVERYTHING


def test_admitting_again_changes_nothing():
    once = admit(EVERYTHING)
    assert admit(once) == once


def with_one_value_replaced(value, wrong):
    yield wrong
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            for replacement in with_one_value_replaced(value[key], wrong):
                changed = copy.copy(value)
                changed[key] = replacement
                yield changed


@pytest.mark.parametrize("wrong", [None, True, -1, 1.5, "", "x", [], [[]], {}, {"a": []}], ids=repr)
def test_no_wrong_type_gives_a_traceback(wrong):
    for position, document in enumerate(EVERYTHING):
        for key in document.body.keys() - {"apiVersion", "kind"}:
            for value in with_one_value_replaced(document.body[key], wrong):
                documents = list(EVERYTHING)
                documents[position] = Document("f:1", document.body | {key: value})
                with suppress(InputError):
                    newest_timestamp(admit(documents))
