"""A gang never silently stops being one, whoever made its group or marked its pods."""

import pytest

from gangline.testing import node, pod, pod_group, simulate
from tests.dialects.workloads import (
    COSCHEDULING,
    VOLCANO,
    foreign_group,
    job,
    manifest,
    nodes,
    notes,
    owned_by,
    template,
)
from tests.driver import Driver

NATIVE = "scheduling.k8s.io/v1beta1"
KAI = "scheduling.run.ai/v2alpha2"


def marked(made, annotations=None, labels=None):
    made["metadata"]["annotations"] = annotations or {}
    made["metadata"]["labels"] |= labels or {}
    return made


def with_uid(owner):
    owner["metadata"]["uid"] = "u"
    return owner


def made_for(owner, group):
    references = owned_by(owner, "")["metadata"]["ownerReferences"]
    return group | {"metadata": group["metadata"] | {"ownerReferences": references}}


def under_a_native_group(owner):
    group = made_for(owner, pod_group("g") | {"apiVersion": NATIVE})
    link = {"podGroupName": "g"}
    return [group, *(owned_by(owner, f"p-{n}", schedulingGroup=link) for n in range(3))]


def under_volcanos_group(owner):
    group = made_for(owner, manifest(VOLCANO, "PodGroup", "g", minMember=1))
    link = {"scheduling.k8s.io/group-name": "g"}
    return [group, *(marked(owned_by(owner, f"p-{n}"), link) for n in range(3))]


@pytest.mark.parametrize("made", [under_a_native_group, under_volcanos_group])
def test_a_group_that_was_made_for_a_job_keeps_the_jobs_rules(made):
    owner = with_uid(job("j", 3, notes(topology="rack")))
    driver = Driver(*nodes(2, "a"), *nodes(2, "b"), *made(owner))
    assert not driver.run()
    driver.apply(owner)
    assert not driver.run(30)
    driver.apply(node("b2", labels={"rack": "b"}))
    assert sorted(driver.run(30).values()) == ["b0", "b1", "b2"]


KUEUE_SIZE = {"kueue.x-k8s.io/pod-group-total-count": "3"}


def with_marked_pods(annotations, labels, made=under_a_native_group):
    """A Job that is no gang itself, the group that a controller made for it, and its pods."""
    owner = with_uid(job("j", 3, completionMode="NonIndexed"))
    marked(owner["spec"]["template"], annotations, labels)
    group, *pods = made(owner)
    for metadata in (each["metadata"] for each in pods):
        metadata["annotations"] = metadata.get("annotations", {}) | annotations
        metadata["labels"] |= labels
    return [owner, group, *pods]


@pytest.mark.parametrize(
    ("annotations", "labels", "named"),
    [
        ({}, {"gangline.dev/pod-group": "n"}, [pod_group("n", 3)]),
        ({"scheduling.k8s.io/group-name": "n"}, {}, [foreign_group(VOLCANO, "n", 3)]),
        ({}, {"scheduling.x-k8s.io/pod-group": "n"}, [foreign_group(COSCHEDULING, "n", 3)]),
        ({"pod-group-name": "n"}, {}, [foreign_group(KAI, "n", 3)]),
        (KUEUE_SIZE, {"kueue.x-k8s.io/pod-group-name": "n"}, []),
        (KUEUE_SIZE | {"kueue.x-k8s.io/pod-group-name": "n"}, {}, []),
        (notes(gang="true"), {}, []),
    ],
)
def test_a_group_that_was_made_for_a_job_hides_no_gang_of_its_pods(annotations, labels, named):
    driver = Driver(*nodes(2), *with_marked_pods(annotations, labels))
    assert not driver.run()
    driver.apply(*named)
    assert not driver.run(15)
    driver.apply(*nodes(3))
    assert len(driver.run(15)) == 3


@pytest.mark.parametrize("made", [under_a_native_group, under_volcanos_group])
def test_a_group_that_was_made_for_a_job_excuses_no_mark(made):
    key = "yunikorn.apache.org/task-group-name"
    outcome = simulate([*nodes(3), *with_marked_pods({key: "t"}, {}, made)])
    assert not outcome.bindings
    assert key in outcome.pending["default/p-0"]


def test_a_made_groups_topology_is_not_dropped_for_a_named_group():
    owner, group, *pods = with_marked_pods({}, {"gangline.dev/pod-group": "n"})
    group["spec"]["schedulingConstraints"] = {"topology": [{"key": "rack"}]}
    outcome = simulate([*nodes(3), pod_group("n", 3), owner, group, *pods])
    assert list(outcome.reasons.values()) == ["Unsupported"] * 3


def test_kais_group_for_each_pod_of_a_job_leaves_it_one_gang():
    owner = with_uid(job("j", 3))
    groups = [made_for(owner, foreign_group(KAI, f"g{n}", 1)) for n in range(3)]
    pods = [marked(owned_by(owner, f"p-{n}"), {"pod-group-name": f"g{n}"}) for n in range(3)]
    driver = Driver(*nodes(2), owner, *groups, *pods)
    assert not driver.run()
    driver.apply(*nodes(3))
    assert len(driver.run(15)) == 3


def test_a_minimum_on_a_template_is_capped_at_the_replicas_of_a_rollout():
    pods = marked(template(), {"scheduling.volcano.sh/group-min-member": "4"})
    replicas = manifest("apps/v1", "ReplicaSet", "r", replicas=2, template=pods)
    assert not simulate([*nodes(1), replicas]).bindings
    assert len(simulate([*nodes(2), replicas]).bindings) == 2


def test_kais_preferred_topology_makes_no_gang():
    preferred = {"kai.scheduler/topology-preferred-placement": "rack"}
    web = manifest("apps/v1", "Deployment", "d", preferred, replicas=3, template=template())
    assert len(simulate([*nodes(2), web]).bindings) == 2


@pytest.mark.parametrize(
    ("annotations", "reason"),
    [
        (notes(topology="rack"), "Unschedulable"),
        ({"kai.scheduler/topology-required-placement": "rack"}, "Unschedulable"),
        (notes(topology="rack:sometimes"), "Invalid"),
        ({"gang.scheduling.koordinator.sh/groups": '["a", "b"]'}, "Unsupported"),
    ],
)
def test_a_rule_that_an_operator_copies_to_its_group_is_not_ignored(annotations, reason):
    workers = {"Worker": {"replicas": 2, "template": template()}}
    made = manifest("kubeflow.org/v1", "PyTorchJob", "t", annotations, pytorchReplicaSpecs=workers)
    outcome = simulate([*nodes(1, "a"), *nodes(1, "b"), made])
    assert list(outcome.reasons.values()) == [reason] * 2


def kai_gang():
    pods = (marked(pod(f"p-{n}", gpus=8), {"pod-group-name": "g"}) for n in range(3))
    return [manifest(KAI, "PodGroup", "g", minMember=3), *pods]


def kueue_gang(count="3"):
    size = {"kueue.x-k8s.io/pod-group-total-count": count}
    name = {"kueue.x-k8s.io/pod-group-name": "g"}
    return [marked(pod(f"p-{n}", gpus=8), size, name) for n in range(3)]


def job_with(key):
    return [job("j", 3, {key: "3"}, completionMode="NonIndexed")]


@pytest.mark.parametrize(
    "workload",
    [
        kai_gang(),
        kueue_gang(),
        job_with("scheduling.volcano.sh/group-min-member"),
        job_with("kai.scheduler/batch-min-member"),
    ],
)
def test_the_gangs_of_other_schedulers_start_whole(workload):
    assert not simulate([*nodes(2), *workload]).bindings
    assert len(simulate([*nodes(3), *workload]).bindings) == 3


def test_a_count_that_is_no_number_is_named():
    outcome = simulate([*nodes(3), *kueue_gang("many")])
    assert not outcome.bindings
    assert "pod-group-total-count: 'many'" in outcome.pending["default/p-0"]


@pytest.mark.parametrize(
    ("key", "value", "waits"),
    [
        ("gpu-fraction", "0.5", True),
        ("yunikorn.apache.org/task-group-name", "g", True),
        ("volcano.sh/numa-topology-policy", "restricted", True),
        ("volcano.sh/network-topology-highest-tier", "1", True),
        ("volcano.sh/numa-topology-policy", "none", False),
    ],
)
def test_a_mark_that_is_not_honoured_keeps_the_pod_waiting(key, value, waits):
    outcome = simulate([*nodes(1), marked(pod("p"), {key: value})])
    assert outcome.reasons == ({"default/p": "Unsupported"} if waits else {})
    assert all(key in message for message in outcome.pending.values())


@pytest.mark.parametrize(("field", "waits"), [("owningTeam", False), ("spreadPolicy", True)])
def test_a_new_field_of_a_native_group_stops_it_only_if_it_is_a_rule(field, waits):
    group = pod_group("g", 1, **{field: "x"}) | {"apiVersion": NATIVE}
    outcome = simulate([*nodes(1), group, pod("p", schedulingGroup={"podGroupName": "g"})])
    assert bool(outcome.pending) == waits
    assert all(f"spec.{field}" in message for message in outcome.pending.values())
