"""A namespace with nodes of its own, so that many tests can share a scheduler without a wipe."""

import itertools
from copy import deepcopy

from gangline.model.kinds import POD
from gangline.testing import node
from tests.scenarios.checker import check, manifests

_OWNER = "example.com/tenant"
_serial = itertools.count()


class Tenant:
    def __init__(self, api):
        self.api = api
        self.name = f"tenant-{next(_serial)}"
        self._nodes = itertools.count()
        api.create_namespace(self.name)

    def add_nodes(self, count, **labels):
        for _ in range(count):
            name = f"{self.name}-n{next(self._nodes)}"
            self.api.create(node(name, labels={_OWNER: self.name, **labels}))

    def create(self, *manifests):
        """Returns the last. Pods, and a Job's pods, can use only this tenant's nodes."""
        for manifest in map(deepcopy, manifests):
            manifest["metadata"]["namespace"] = self.name
            if manifest["kind"] in ("Pod", "Job"):
                spec = manifest["spec"].get("template", manifest)["spec"]
                spec.setdefault("nodeSelector", {})[_OWNER] = self.name
            created = self.api.create(manifest)
        return created

    def play(self, scenario, until, adapt=lambda manifest: manifest):
        """Run a scenario whose nodes are `n0`, `n1`... and as the builder makes them."""
        objects = manifests(scenario)
        self.add_nodes(sum(each["kind"] == "Node" for each in objects))
        self.create(*(adapt(each) for each in objects if each["kind"] != "Node"))

        def holds():
            pods = self.list(POD)
            assert all(pod["status"].get("conditions") for pod in pods), "some are undecided"
            nodes = {pod["metadata"]["name"]: pod["spec"].get("nodeName") for pod in pods}
            check(scenario, {name: at.rpartition("-")[2] for name, at in nodes.items() if at})
            return True

        until(holds)

    def find(self, kind, name):
        return self.api.find(kind, name, self.name)

    def list(self, kind):
        return self.api.list(kind, self.name)

    def patch(self, kind, name, patch, **options):
        return self.api.patch(kind, name, patch, self.name, **options)

    def delete(self, kind, name):
        self.api.delete(kind, name, self.name)

    def status(self, kind, name):
        return self.api.get(kind, name, self.name).get("status", {})

    def condition(self, kind, name, condition_type):
        return self.api.condition(kind, name, condition_type, self.name)

    def events(self, name, reason):
        return [each for each in self.api.events(name, self.name) if each["reason"] == reason]

    def bound(self):
        """The pods that are on a node and have not ended."""
        return sorted(
            pod["metadata"]["name"]
            for pod in self.list(POD)
            if "nodeName" in pod["spec"] and pod["status"]["phase"] in ("Pending", "Running")
        )

    def why(self, name):
        return self.condition(POD, name, "PodScheduled").get("message", "")
