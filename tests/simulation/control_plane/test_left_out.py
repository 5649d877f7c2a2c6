"""No object that would make pods is dropped without a word."""

import pytest

from gangline.testing import simulate
from tests.dialects.workloads import job, manifest, nodes, owned_by, template

WORKERS = {"Worker": {"replicas": 2, "template": template()}}
HEAD = {"headGroupSpec": {"template": template()}}
PAUSED = [{"groupName": "w", "replicas": 2, "suspend": True, "template": template()}]


def pytorch(**spec):
    return manifest("kubeflow.org/v1", "PyTorchJob", "x", pytorchReplicaSpecs=WORKERS, **spec)


def cron(**spec):
    return manifest("batch/v1", "CronJob", "x", jobTemplate={"spec": job("", 2, **spec)["spec"]})


def ray(kind, **spec):
    return manifest("ray.io/v1", kind, "x", **spec)


@pytest.mark.parametrize(
    ("given", "pods", "cause"),
    [
        (cron(suspend=True), 0, "suspended"),
        (cron(managedBy="example.com/other"), 0, "managed by example.com/other"),
        (pytorch(runPolicy={"managedBy": "example.com/other"}), 0, "managed by example.com/other"),
        (
            pytorch() | {"status": {"conditions": [{"type": "Failed", "status": "True"}]}},
            0,
            "ended",
        ),
        (
            manifest("kubeflow.org/v1", "MPIJob", "x", template=template()),
            0,
            "spec.mpiReplicaSpecs",
        ),
        (ray("RayJob", rayClusterSpec=HEAD | {"suspend": True}), 0, "suspended"),
        (ray("RayJob", rayClusterSpec=HEAD, submitterPodTemplate=template()), 1, "submitter"),
        (ray("RayCluster", workerGroupSpecs=PAUSED, **HEAD), 1, "worker group w is suspended"),
        (manifest("argoproj.io/v1alpha1", "Workflow", "x"), 0, "not simulated"),
    ],
)
def test_the_cause_is_given(given, pods, cause):
    outcome = simulate([*nodes(4), given])
    assert len(outcome.bindings) == pods
    assert cause in outcome.left_out[f"{given['kind']} default/x"]


def test_a_child_that_makes_no_pods_does_not_stand_for_them():
    owner, settings = pytorch(), manifest("v1", "ConfigMap", "x")
    owner["metadata"]["uid"] = "u"
    settings["metadata"] = owned_by(owner, "x")["metadata"]
    assert len(simulate([*nodes(2), owner, settings]).bindings) == 2


def test_a_replica_set_with_a_like_name_does_not_stand_for_a_deployment():
    other = manifest("apps/v1", "ReplicaSet", "web-cache", template=template())
    other["metadata"]["uid"] = "u"
    web = manifest("apps/v1", "Deployment", "web", template=template())
    assert len(simulate([*nodes(2), other, owned_by(other, "cache"), web]).bindings) == 2
