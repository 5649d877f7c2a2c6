"""The samples whose operators are not simulated, with their pods made here instead."""

import pytest
import yaml

from gangline.testing import simulate
from tests.dialects.workloads import COSCHEDULING, foreign_group, nodes
from tests.test_samples import SAMPLES


def load(name):
    return list(yaml.safe_load_all((SAMPLES / f"{name}.yaml").read_text()))


def pods(roles, labels):
    templates = [role["template"] for role in roles for _ in range(role.get("replicas", 1))]
    for index, template in enumerate(templates):
        metadata = {"name": f"p-{index}", "labels": labels} | template.get("metadata", {})
        assert template["spec"]["schedulerName"] == "gangline"
        yield {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}


@pytest.mark.parametrize(("room", "bound"), [(3, 0), (4, 4)])
def test_pytorchjob(room, bound):
    [job] = load("pytorchjob")
    roles = job["spec"]["pytorchReplicaSpecs"].values()
    members = list(pods(roles, {"scheduling.x-k8s.io/pod-group": "g"}))
    group = foreign_group(COSCHEDULING, "g", len(members))
    assert len(simulate([*nodes(room), group, *members]).bindings) == bound


@pytest.mark.parametrize(("room", "bound"), [(1, 0), (2, 3)])
def test_raycluster(room, bound):
    group, cluster = load("raycluster")
    roles = [cluster["spec"]["headGroupSpec"], *cluster["spec"]["workerGroupSpecs"]]
    assert len(simulate([*nodes(room), group, *pods(roles, {})]).bindings) == bound
