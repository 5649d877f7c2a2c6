"""An API server in memory: versions, preconditions, patches, binds, graceful deletes, admission."""

import time
from collections import defaultdict
from typing import NamedTuple

from msgspec.json import decode, encode

from gangline.dialects.wire import timestamp
from gangline.kube.errors import ApiError

PODS = ("v1", "pods")
NODES = ("v1", "nodes")
CLAIMS = ("v1", "persistentvolumeclaims")
VOLUMES = ("v1", "persistentvolumes")
CLASSES = ("storage.k8s.io/v1", "storageclasses")
BUDGETS = ("policy/v1", "poddisruptionbudgets")
JOBS = ("batch/v1", "jobs")
DEVICE_CLAIMS = ("resource.k8s.io/v1", "resourceclaims")
DEVICE_CLASSES = ("resource.k8s.io/v1", "deviceclasses")
SLICES = ("resource.k8s.io/v1", "resourceslices")
QUEUES = ("gangline.dev/v1", "queues")
COMPOSITES = ("gangline.dev/v1", "compositepodgroups")
GROUPS = {
    "ours": ("gangline.dev/v1", "podgroups"),
    "native": ("scheduling.k8s.io/v1beta1", "podgroups"),
    "volcano": ("scheduling.volcano.sh/v1beta1", "podgroups"),
    "job": JOBS,
    "led": ("leaderworkerset.x-k8s.io/v1", "leaderworkersets"),
}
ALWAYS_SERVED = (
    *(PODS, NODES, BUDGETS, COMPOSITES, QUEUES, GROUPS["ours"]),
    ("v1", "namespaces"),
    JOBS,
    ("apps/v1", "replicasets"),
    ("apps/v1", "statefulsets"),
    ("v1", "resourcequotas"),
    ("gangline.dev/v1", "workloads"),
    ("scheduling.k8s.io/v1", "priorityclasses"),
)


class Call(NamedTuple):
    method: str
    resource: tuple[str, str]
    name: str
    subresource: str
    body: dict | None
    dry_run: bool
    selected: str
    """The one name that a list is for, if any."""

    @classmethod
    def of(cls, method, path, body=None, params=None):
        params = params or {}
        parts = path.split("/")[2:]
        version, rest = (parts[:1], parts[1:]) if path[4:5] == "/" else (parts[:2], parts[2:])
        if len(rest) > 2 and rest[0] == "namespaces":
            rest = rest[2:]
        plural, name, subresource = [*rest, "", "", ""][:3]
        resource = ("/".join(version), plural)
        selected = params.get("fieldSelector", "").partition("=")[2]
        return cls(method, resource, name, subresource, body, "dryRun" in params, selected)


class Server:
    """All namespaced objects are in one namespace, so they go by their names."""

    def __init__(self, served):
        self.served = set(served)
        self.objects = defaultdict(dict)
        self.version = 1
        self.events = defaultdict(list)
        """For each resource, every watch event so far, with its version."""
        self.listeners = []
        """Each is called with the resource, the object, and whether the object is gone."""
        self.refused_nodes = set()
        self.protected = set()
        """Admission refuses to let the scheduler delete the pods with these `work` labels."""

    def create(self, resource, manifest):
        fresh = {"uid": f"uid-{self.version}", "creationTimestamp": timestamp(time.time())}
        manifest["metadata"] |= fresh
        self.save(resource, manifest)

    def save(self, resource, manifest, gone=False):
        self.version += 1
        metadata = manifest["metadata"]
        metadata["resourceVersion"] = str(self.version)
        self.objects[resource][metadata["name"]] = manifest
        if gone:
            del self.objects[resource][metadata["name"]]
        line = encode({"type": "DELETED" if gone else "MODIFIED", "object": manifest})
        self.events[resource].append((self.version, line + b"\n"))
        for listener in self.listeners:
            listener(resource, manifest, gone)

    def delete_pod(self, pod):
        grace = pod["spec"]["terminationGracePeriodSeconds"]
        if not (grace and "nodeName" in pod["spec"]):
            self.save(PODS, pod, gone=True)
        elif "deletionTimestamp" not in pod["metadata"]:
            pod["metadata"]["deletionTimestamp"] = timestamp(time.time() + grace)
            self.save(PODS, pod)

    def handle(self, call, before_change):
        """`before_change` is called once a write has passed every check."""
        if call.resource[1] == "selfsubjectaccessreviews":
            return {"status": {"allowed": True}}
        if call.resource not in self.served:
            raise ApiError(404, "NotFound", "the server could not find the requested resource")
        objects = self.objects[call.resource]
        if call.method == "POST" and not call.name:
            return self._post(call.resource, decode(encode(call.body)))
        if not call.name:
            items = [each for name, each in objects.items() if call.selected in ("", name)]
            return {"metadata": {"resourceVersion": str(self.version)}, "items": items}
        if (manifest := objects.get(call.name)) is None:
            raise ApiError(404, "NotFound", f"{call.name} not found")
        if call.method == "GET":
            return manifest
        self._admit(call, manifest)
        if not call.dry_run:
            before_change(call)
            self._change(call, manifest)
        return manifest

    def _post(self, resource, manifest):
        if manifest["metadata"]["name"] in self.objects[resource]:
            raise ApiError(409, "AlreadyExists", "the name is taken")
        manifest["metadata"]["namespace"] = "default"
        self.create(resource, manifest | {"status": {}})
        return manifest

    def _admit(self, call, manifest):
        expected = call.body.get("preconditions") or call.body.get("metadata", {})
        for field in ("uid", "resourceVersion"):
            if expected.get(field) not in (None, manifest["metadata"][field]):
                raise ApiError(409, "Conflict", f"the {field} has changed")
        if call.subresource == "binding":
            if call.body["target"]["name"] in self.refused_nodes:
                raise ApiError(403, "Forbidden", "a policy denies binds to this node")
            if "nodeName" in manifest["spec"]:
                raise ApiError(409, "Conflict", "the pod is already assigned")
        work = manifest["metadata"].get("labels", {}).get("work")
        if call.method == "DELETE" and work in self.protected:
            raise ApiError(403, "Forbidden", "a policy denies deleting this pod")

    def _change(self, call, manifest):
        if call.method == "DELETE" and call.resource != PODS:
            self.save(call.resource, manifest, gone=True)
        elif call.method == "DELETE":
            self.delete_pod(manifest)
        elif call.subresource == "binding":
            manifest["spec"]["nodeName"] = call.body["target"]["name"]
            merge(manifest["metadata"], {"annotations": call.body["metadata"]["annotations"]})
            scheduled = {"type": "PodScheduled", "status": "True", "reason": "", "message": ""}
            scheduled["lastTransitionTime"] = timestamp(time.time())
            merge(manifest, {"status": {"conditions": [scheduled]}}, strategic=True)
            self.save(PODS, manifest)
        else:
            self.patch(call.resource, manifest, call.body)

    def patch(self, resource, manifest, patch):
        before, spec = encode(manifest), encode(manifest.get("spec"))
        merge(manifest, patch, strategic=resource == PODS)
        if resource == JOBS and encode(manifest["spec"]) != spec:
            manifest["metadata"]["generation"] += 1
        if encode(manifest) != before:
            self.save(resource, manifest)


def merge(target, patch, strategic=False):
    for name, value in patch.items():
        if value is None:
            target.pop(name, None)
        elif isinstance(value, dict):
            merge(target.setdefault(name, {}), value, strategic)
        elif strategic and name == "conditions":
            by_type = {each["type"]: each for each in (*target.get(name, ()), *value)}
            target[name] = [each for each in by_type.values() if "$patch" not in each]
        else:
            target[name] = value
