"""What is copied as it is, although it may be a gang, is never copied silently."""

import json

import pytest

from gangline.testing import pod
from tests.dialects.workloads import job, manifest, template

MIN_MEMBER = "scheduling.volcano.sh/group-min-member"
KUEUE_GROUP = "kueue.x-k8s.io/pod-group-name"


def deployment(annotations=None):
    return manifest("apps/v1", "Deployment", "x", annotations, template=template())


def operators():
    workers = {"Worker": {"replicas": 2, "template": template()}}
    return manifest("kubeflow.org/v1", "PyTorchJob", "x", pytorchReplicaSpecs=workers)


@pytest.mark.parametrize(
    ("given", "warning"),
    [
        (manifest("scheduling.run.ai/v2alpha2", "PodGroup", "x", minMember=2), "KAI's groups"),
        (
            deployment({MIN_MEMBER: "2"}),
            MIN_MEMBER,
        ),
        (pod("x", labels={KUEUE_GROUP: "g"}), KUEUE_GROUP),
        (operators(), "its pods name no group"),
    ],
)
def test_a_possible_gang_is_named(convert, given, warning):
    result = convert("gangline", json.dumps(given))
    assert result.objects == [given]
    assert warning in result.warnings


@pytest.mark.parametrize("given", [job("x", 2), pod("x"), deployment()])
def test_what_needs_no_change_gets_no_warning(convert, given):
    assert not convert("gangline", json.dumps(given)).warnings


@pytest.mark.parametrize("key", ["gangline.dev/gang", "kai.scheduler/topology-required-placement"])
def test_an_annotation_that_kubernetes_does_not_read_is_named(convert, key):
    assert key in convert("1.37", json.dumps(deployment({key: "true"}))).warnings
