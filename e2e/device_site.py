"""A test's own namespace, nodes and classes, on a cluster that its module shares."""

from e2e.native_proxy import stored
from gangline.model.kinds import POD
from gangline.testing import GPU, node
from gangline.testing.devices import device_class, device_slice
from gangline_plugins.devices.wire import CLAIM

OWNER = "example.com/test"


class Site:
    """Names of nodes, slices and classes are prefixed with its own, which is the namespace."""

    def __init__(self, api, name):
        self.api, self.name, self.gpu = api, name, f"{name}.example.com/gpu"
        api.create_namespace(name)

    def create(self, *manifests):
        return self.api.create_all(map(self.adopt, manifests))

    def adopt(self, manifest):
        kind, metadata, spec = manifest["kind"], manifest["metadata"], manifest["spec"]
        if kind in ("Node", "ResourceSlice", "DeviceClass"):
            metadata["name"] = self._own(metadata["name"])
            metadata.setdefault("labels", {})[OWNER] = self.name
        else:
            metadata["namespace"] = self.name
        if "extendedResourceName" in spec:
            spec["extendedResourceName"] = self.gpu
        if kind == "ResourceSlice":
            spec["pool"]["name"] = self._own(spec["pool"]["name"])
            if spec.pop("allNodes", False):
                ours = {"key": OWNER, "operator": "In", "values": [self.name]}
                spec["nodeSelector"] = {"nodeSelectorTerms": [{"matchExpressions": [ours]}]}
            else:
                spec["nodeName"] = self._own(spec["nodeName"])
        elif kind.startswith("ResourceClaim"):
            for each in spec.get("spec", spec)["devices"]["requests"]:
                each["exactly"]["deviceClassName"] = self._own(each["exactly"]["deviceClassName"])
        elif kind == "Pod":
            spec["nodeSelector"] = {OWNER: self.name}
            for amounts in spec["containers"][0]["resources"].values():
                self._rename_gpus(amounts)
        elif kind == "Node":
            for amounts in ("capacity", "allocatable"):
                self._rename_gpus(manifest["status"][amounts])
        return stored(manifest)

    def machines(self, *counts):
        self.create(device_class(), *(node(f"n{i}") for i in range(len(counts))))
        self.create(*(device_slice(f"n{i}", count) for i, count in enumerate(counts)))

    def bindings(self):
        bound = self.api.bindings(namespace=self.name)
        return {name: where.removeprefix(self._own("")) for name, where in bound.items()}

    def claim(self, name):
        return self.api.find(CLAIM, name, self.name)

    def devices(self):
        """One entry for each time that a device is allocated."""
        statuses = (each["status"] for each in self.api.list(CLAIM, self.name))
        results = (x["allocation"]["devices"]["results"] for x in statuses if "allocation" in x)
        return sorted(f"{x['pool']}/{x['device']}" for each in results for x in each)

    def why(self, name):
        return self.api.condition(POD, name, "PodScheduled", self.name).get("message", "")

    def _rename_gpus(self, amounts):
        if GPU in amounts:
            amounts[self.gpu] = amounts.pop(GPU)

    def claims(self):
        return self.api.list(CLAIM, self.name)

    def _own(self, name):
        return f"{self.name}.{name}"


def bound(site, scheduler, count):
    scheduler.wait_for(lambda: len(site.bindings()) == count)
    return site.bindings()
