"""The test bed itself: the other suites trust it to behave like a cluster."""

import math

import pytest

from gangline.model.kinds import NODE, POD, POD_GROUP
from gangline.testing import ApiError, gang, node, pod, priority_class, wait_for


def test_wipe_removes_finalized_objects_and_namespaces(api, baseline):
    api.create_namespace("tenant")
    stuck = pod("stuck", namespace="tenant", node="a")
    stuck["metadata"]["finalizers"] = ["example.com/hold"]
    api.create_all([node("a"), priority_class("high", 10), stuck, *gang("train", 2, gpus=1)])

    baseline.restore()

    assert api.list(POD) == api.list(NODE) == api.list(POD_GROUP) == []
    api.create_namespace("tenant")
    api.create(priority_class("high", 10))


def test_kubelet_starts_pods_and_can_be_slow_to_stop_them(api, kubelet):
    kubelet.stop_delay = math.inf
    api.create(pod("slow", node="a"))
    wait_for(lambda: api.get(POD, "slow")["status"]["phase"] == "Running")

    api.delete(POD, "slow", grace=None)
    api.create(pod("later", node="a"))
    wait_for(lambda: api.get(POD, "later")["status"]["phase"] == "Running")
    assert "deletionTimestamp" in api.get(POD, "slow")["metadata"]

    kubelet.stop_delay = 0
    wait_for(lambda: api.find(POD, "slow") is None)


def test_a_job_runs_to_completion(api, controller_manager, kube_scheduler, kubelet):
    spec = pod("template", scheduler="default-scheduler", restartPolicy="Never")["spec"]
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "once"}}
    api.create_all([node("a"), {**job, "spec": {"template": {"spec": spec}}}])

    [name] = kube_scheduler.wait_for(api.bindings)
    kubelet.finish(name)

    controller_manager.wait_for(
        lambda: api.condition(api.kind("batch/v1", "Job"), "once", "Complete")
    )


def test_objects_survive_a_restart_of_the_api_server(control_plane, api):
    api.create(node("a"))

    control_plane.restart_api_server()

    with pytest.raises(ApiError, match="already exists"):
        api.create(node("a"))
