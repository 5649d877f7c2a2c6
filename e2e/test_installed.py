"""An installed Gangline, on a given cluster whose own controllers and kubelets do their part.

It takes nodes like those of kind/cluster.yaml, with their GPUs free.
"""

import secrets
from functools import partial

import pytest

from e2e.kind.steps import GPUS_PER_NODE, OPTED_IN, SELECTOR
from gangline.model.kinds import JOB, NODE, POD, POD_GROUP
from gangline.testing import gang, pod, priority_class, wait_for
from gangline.testing.accounts import SERVICE_ACCOUNT

pytestmark = pytest.mark.any_cluster

RACK = "example.com/rack"
WHOLE_NODE = {
    "gpus": GPUS_PER_NODE,
    "cpu": "10m",
    "memory": "16Mi",
    "nodeSelector": OPTED_IN,
    "terminationGracePeriodSeconds": 1,
}
CONTAINER = {"image": "busybox:1.37", "command": ["sleep", "600"]}

# Long enough to pull an image.
until = partial(wait_for, timeout=120)


class Space:
    """A new namespace."""

    def __init__(self, api):
        self.api = api
        self.name = f"gangline-e2e-{secrets.token_hex(4)}"
        api.create_namespace(self.name)
        until(lambda: api.find(SERVICE_ACCOUNT, "default", self.name))

    def create(self, *manifests):
        for manifest in manifests:
            manifest["metadata"]["namespace"] = self.name
            spec = manifest["spec"].get("template", manifest)["spec"]
            for container in spec.get("containers", ()):
                container.update(CONTAINER)
            self.api.create(manifest)

    def running(self, prefix):
        """The nodes of the running pods whose names begin so."""
        pods = self.api.list(POD, self.name, fields="status.phase=Running")
        return [x["spec"]["nodeName"] for x in pods if x["metadata"]["name"].startswith(prefix)]

    def why(self, group):
        return self.api.condition(POD_GROUP, group, "PodGroupScheduled", self.name).get("message")


@pytest.fixture
def racks(api):
    """By node."""
    nodes = [each["metadata"] for each in api.list(NODE, labels=SELECTOR)]
    racks = {each["name"]: each["labels"].get(RACK, "") for each in nodes}
    if sorted(racks.values()) != ["a", "a", "b", "b"]:
        pytest.fail("This takes four nodes with the labels of e2e/kind/cluster.yaml.")
    return racks


@pytest.fixture
def space(api, racks):
    return Space(api)


def test_two_gangs_take_turns(api, space):
    space.create(*gang("first", 3, **WHOLE_NODE))
    until(lambda: len(space.running("first")) == 3)
    space.create(*gang("second", 2, **WHOLE_NODE))
    until(lambda: (space.why("second") or "").startswith("1 of 2 pods fit"))
    assert api.bindings("second", space.name) == {}
    api.delete(POD, "first-0", space.name, grace=None)
    until(lambda: len(space.running("second")) == 2)


def test_a_job_gets_one_rack(space, racks):
    space.create(pod("in-the-way", **WHOLE_NODE))
    [taken] = until(lambda: space.running("in-the-way"))
    metadata = {"name": "train", "annotations": {"gangline.dev/topology": RACK}}
    template = {"spec": pod("template", restartPolicy="Never", **WHOLE_NODE)["spec"]}
    spec = {"completionMode": "Indexed", "completions": 2, "parallelism": 2, "template": template}
    space.create({"apiVersion": JOB.api_version, "kind": "Job", "metadata": metadata, "spec": spec})
    until(lambda: len(space.running("train")) == 2)
    assert racks[taken] not in {racks[each] for each in space.running("train")}


def test_a_gang_evicts_only_what_it_needs(api, space):
    # Both are below the default, so that no ordinary pod can be a victim.
    low, high = f"{space.name}-low", f"{space.name}-high"
    api.create_all([priority_class(low, -2_000_000_001), priority_class(high, -2_000_000_000)])
    space.create(*(pod(f"low-{i}", priorityClassName=low, **WHOLE_NODE) for i in range(3)))
    until(lambda: len(space.running("low")) == 3)
    space.create(*gang("high", 2, priorityClassName=high, **WHOLE_NODE))
    until(lambda: len(space.running("high")) == 2)
    assert len(space.running("low")) == 2
