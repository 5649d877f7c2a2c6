"""The samples whose operators are not simulated, with their pods made here instead."""

import pytest
import yaml

from gangline.testing import pod, simulate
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


@pytest.mark.parametrize(("room", "bound"), [(2, 0), (3, 3)])
def test_trainjob(room, bound):
    runtime, job = load("trainjob")
    template, trainer = runtime["spec"]["template"], job["spec"]["trainer"]
    spec = template["spec"]["replicatedJobs"][0]["template"]["spec"]
    spec["parallelism"] = spec["completions"] = trainer["numNodes"]
    spec["template"]["spec"]["containers"][0]["resources"] = trainer["resourcesPerNode"]
    template["metadata"]["name"] = "trainjob"
    job_set = {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet"} | template
    assert len(simulate([*nodes(room), job_set]).bindings) == bound


@pytest.mark.parametrize(("made", "bound"), [(3, 1), (4, 5)])
def test_sparks_driver_starts_alone_and_its_executors_together(made, bound):
    group, application = load("sparkapplication")
    roles = [application["spec"][role] for role in ["driver", *["executor"] * made]]
    members = [
        pod(f"p-{index}", labels=role.get("labels", {}), schedulerName=role["schedulerName"])
        for index, role in enumerate(roles)
    ]
    assert len(simulate([*nodes(1), group, *members]).bindings) == bound


@pytest.mark.parametrize(("minimum", "bound"), [(3, 0), (2, 2)])
def test_mpi_workers_wait_for_a_launcher_that_is_counted_but_not_made(minimum, bound):
    [job] = load("mpijob")
    workers = pods(
        [job["spec"]["mpiReplicaSpecs"]["Worker"]], {"scheduling.x-k8s.io/pod-group": "g"}
    )
    group = foreign_group(COSCHEDULING, "g", minimum)
    assert len(simulate([*nodes(2), group, *workers]).bindings) == bound
