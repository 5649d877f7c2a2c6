"""A gang never silently stops being one, whoever made its group or marked its pods."""

import pytest

from gangline.testing import node, pod, pod_group, simulate
from tests.dialects.workloads import VOLCANO, job, manifest, nodes, notes, owned_by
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
