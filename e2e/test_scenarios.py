"""The scenarios of tests/scenarios, on the real server.

A scenario must be complete before its scheduler starts, and a start takes seconds. So they share
one cluster, each with a namespace and with nodes that only its own pods select.
"""

from contextlib import suppress

import pytest

from gangline.model.kinds import POD, PRIORITY_CLASS
from gangline.testing import ApiError, builders, priority_class, wait_for
from tests.scenarios import checker
from tests.scenarios.checker import check, manifests

OWNER = "example.com/scenario"
# The others need a controller, a CRD or a proxy, and run with the tests of their subject.
NAMES = [name for name in checker.NAMES if not name.startswith(("devices-", "dialects-"))]


def create(api, scenario, manifest):
    metadata, spec = manifest["metadata"], manifest.get("spec", {})
    if manifest["kind"] == "Node":
        metadata["name"] = f"{scenario}.{metadata['name']}"
        metadata.setdefault("labels", {})[OWNER] = scenario
    else:
        metadata["namespace"] = scenario
    if manifest["kind"] == "Pod":
        spec.setdefault("nodeSelector", {})[OWNER] = scenario
        if "nodeName" in spec:
            spec["nodeName"] = f"{scenario}.{spec['nodeName']}"
        if "overhead" in spec:
            spec["runtimeClassName"] = runtime_class(api, scenario, manifest)
        if "priority" in spec:
            spec["priorityClassName"] = class_with(api, spec["priority"])
    terminating = metadata.pop("deletionTimestamp", None)
    api.create(manifest)
    if terminating:
        api.delete(POD, metadata["name"], scenario, grace=3600)


def runtime_class(api, scenario, pod):
    """The server takes an overhead only from a RuntimeClass."""
    name = f"{scenario}.{pod['metadata']['name']}"
    header = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": name}}
    api.create(header | {"handler": "any", "overhead": {"podFixed": pod["spec"]["overhead"]}})
    return name


def class_with(api, priority):
    """The server takes a priority only from a PriorityClass."""
    name = f"priority-{priority}"
    if not api.find(PRIORITY_CLASS, name):
        api.create(priority_class(name, priority))
        wait_for(lambda: admits(api, builders.pod("probe", priorityClassName=name)))
    return name


def admits(api, manifest):
    """Admission reads classes from a cache, which lags under load."""
    with suppress(ApiError):
        return api.create(manifest, dryRun="All")


@pytest.fixture(scope="module")
def scheduler(shared_control_plane, start_shared_scheduler):
    for scenario in NAMES:
        shared_control_plane.api.create_namespace(scenario)
        for manifest in manifests(scenario):
            create(shared_control_plane.api, scenario, manifest)
    return start_shared_scheduler()


@pytest.mark.parametrize("scenario", NAMES)
def test_scenario(shared_control_plane, scheduler, scenario):
    given = {
        each["metadata"]["name"]: each for each in manifests(scenario) if each["kind"] == "Pod"
    }

    def holds():
        pods = {p["metadata"]["name"]: p for p in shared_control_plane.api.list(POD, scenario)}
        for name, pod in pods.items():
            # As its kubelet would, for a victim.
            if any(c["type"] == "DisruptionTarget" for c in pod["status"].get("conditions", ())):
                assert "deletionTimestamp" in pod["metadata"], "a victim is not deleted yet"
                shared_control_plane.api.delete(POD, name, scenario)
        new = {name: pod for name, pod in pods.items() if "nodeName" not in given[name]["spec"]}
        assert all(pod["status"].get("conditions") for pod in new.values()), "some are undecided"
        bindings = {
            name: pod["spec"]["nodeName"].removeprefix(f"{scenario}.")
            for name, pod in new.items()
            if "nodeName" in pod["spec"]
        }
        check(scenario, bindings, [name for name in given if name not in pods])
        return True

    scheduler.wait_for(holds, f"{scenario} to hold")
