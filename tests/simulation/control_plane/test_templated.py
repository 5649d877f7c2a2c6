"""No maker of pods is dropped without a word."""

import pytest

from gangline.testing import simulate
from tests.dialects.workloads import job, manifest, nodes, template

ONE, TWO = ({"replicas": count, "template": template()} for count in (1, 2))
RAY = {"headGroupSpec": {"template": template()}, "workerGroupSpecs": [TWO | {"groupName": "w"}]}


@pytest.mark.parametrize(
    ("version", "kind", "spec", "is_gang"),
    [
        ("apps/v1", "Deployment", ONE | {"replicas": 3}, False),
        ("apps/v1", "ReplicaSet", ONE | {"replicas": 3}, False),
        ("apps/v1", "StatefulSet", ONE | {"replicas": 3}, False),
        ("batch/v1", "CronJob", {"jobTemplate": {"spec": job("j", 3)["spec"]}}, True),
        ("batch.volcano.sh/v1alpha1", "Job", {"tasks": [ONE | {"name": "a"}, TWO]}, True),
        ("kubeflow.org/v1", "TFJob", {"tfReplicaSpecs": {"PS": ONE, "Worker": TWO}}, True),
        ("kubeflow.org/v2beta1", "MPIJob", {"mpiReplicaSpecs": {"Launcher": ONE, "W": TWO}}, True),
        ("ray.io/v1", "RayCluster", RAY, False),
        ("ray.io/v1", "RayJob", {"rayClusterSpec": RAY}, False),
    ],
)
def test_the_pods_of_each_kind_are_made(version, kind, spec, is_gang):
    owner = manifest(version, kind, "x", **spec)
    roomy = simulate([*nodes(4), owner])
    assert (len(roomy.bindings), roomy.pending, roomy.left_out) == (3, {}, {})
    tight = simulate([*nodes(2), owner])
    assert (len(tight.bindings), len(tight.pending)) == ((0, 3) if is_gang else (2, 1))


def test_a_later_stage_starts_after_the_one_before_it_or_is_reported():
    stages = [{"name": name, "template": {"spec": job("j", 2)["spec"]}} for name in "ab"]
    policy = {"startupPolicyOrder": "InOrder"}
    version = "jobset.x-k8s.io/v1alpha2"
    owner = manifest(version, "JobSet", "x", replicatedJobs=stages, startupPolicy=policy)
    assert len(simulate([*nodes(4), owner]).bindings) == 4
    reasons = sorted(simulate([*nodes(1), owner]).reasons.values())
    assert reasons == ["NotCreated", "NotCreated", "Unschedulable", "Unschedulable"]


def test_what_is_left_out_is_named_with_the_cause():
    unknown = manifest("example.com/v1", "Trainer", "t", **ONE)
    assert simulate([*nodes(1), unknown, job("j", 2, suspend=True)]).left_out == {
        "Trainer default/t": "its controller is not simulated",
        "Job default/j": "it is suspended",
    }


@pytest.mark.parametrize(
    "key",
    ["gangline.dev/pod-group", "scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name"],
)
def test_no_group_is_made_for_pods_that_name_their_own(key):
    workers = {"replicas": 2, "template": template() | {"metadata": {"annotations": {key: "own"}}}}
    owner = manifest("kubeflow.org/v1", "TFJob", "x", tfReplicaSpecs={"Worker": workers})
    assert set(simulate([*nodes(2), owner]).reasons.values()) == {"WaitingForPodGroup"}
