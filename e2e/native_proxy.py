"""A loopback proxy that presents the native Workload API in front of a server that lacks it.

    with NativeProxy(control_plane, "v1alpha2") as native:
        native.create(pod("p", schedulingGroup={"podGroupName": "g"}))
        control_plane.start_gangline(kubeconfig=native.kubeconfig)

Native objects are kept as custom resources of another group, and the newer fields of pods and Jobs
in an annotation. So the wire format is real, but not admission, defaults, conversion between
versions or strategic merge patches. It injects faults as `FaultProxy` does.
"""

import json
import re
from copy import deepcopy

from e2e.crds import minimal_crd
from e2e.proxy import FaultProxy
from gangline.model.kinds import Kind
from gangline.testing.accounts import CLUSTER_ROLE
from gangline.testing.api import CRD

NATIVE_GROUP = "scheduling.k8s.io"
BACKING_GROUP = "native.example.com"
KINDS = {
    "v1alpha1": ("Workload",),
    "v1alpha2": ("Workload", "PodGroup"),
    "v1alpha3": ("Workload", "PodGroup", "CompositePodGroup"),
    "v1beta1": ("Workload", "PodGroup"),
}

_NEWER_FIELDS = {
    "v1alpha1": {"workloadRef"},
    "v1alpha2": {"schedulingGroup"},
    "v1alpha3": {"schedulingGroup", "scheduling"},
    "v1beta1": {"schedulingGroup", "scheduling"},
}
_KEPT = "example.com/newer-fields"
_NATIVE_PATH = re.compile(
    rf"/apis/{re.escape(NATIVE_GROUP)}/({'|'.join(KINDS)})(?:/namespaces/[^/]+)?(?:/(\w+))?\b"
)
_PODS_OR_JOBS = re.compile(r"/(api|apis/batch)/v1(/namespaces/[^/]+)?/(pods|jobs)\b")

_CONDITION = {
    "type": "object",
    "required": ["type", "status", "reason", "message", "lastTransitionTime"],
    "properties": {
        "type": {"type": "string"},
        "status": {"type": "string", "enum": ["True", "False", "Unknown"]},
        "reason": {"type": "string", "pattern": "^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$"},
        "message": {"type": "string"},
        "lastTransitionTime": {"type": "string", "format": "date-time"},
        "observedGeneration": {"type": "integer"},
    },
}
_STATUS = {
    "conditions": {"type": "array", "items": _CONDITION},
    "resourceClaimStatuses": {
        "type": "array",
        "items": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
    },
}


def backing_kind(name):
    """For reading, patching and deleting a native object with the test bed's own `api`."""
    return Kind(f"{BACKING_GROUP}/v1beta1", name, f"{name.lower()}s")


def stored(manifest):
    """A manifest in the form that the real server can keep."""
    manifest = deepcopy(manifest)
    group, _, version = manifest["apiVersion"].rpartition("/")
    if group == NATIVE_GROUP and version in KINDS:
        manifest["apiVersion"] = f"{BACKING_GROUP}/{version}"
    elif manifest["kind"] in ("Pod", "Job"):
        _keep_newer_fields(manifest)
        if template := manifest["spec"].get("template"):
            _keep_newer_fields(template)
    return manifest


class NativeProxy(FaultProxy):
    def __init__(self, control_plane, *versions):
        super().__init__(control_plane)
        self._served, self._listed = versions, versions
        self._streams = {}

    def __enter__(self):
        api = self._control_plane.api
        crds = [minimal_crd(BACKING_GROUP, KINDS, name, _STATUS) for name in KINDS["v1alpha3"]]
        api.install_crds(each for each in crds if not api.find(CRD, each["metadata"]["name"]))
        # The shipped rules for the native group, and no more, apply to its stand-in.
        rules = api.get(CLUSTER_ROLE, "gangline")["rules"]
        self._control_plane.grant_scheduler(
            *(x | {"apiGroups": [BACKING_GROUP]} for x in rules if NATIVE_GROUP in x["apiGroups"])
        )
        return super().__enter__()

    def present(self, *versions, only_listed=()):
        """Serve these from now on. Those in `only_listed` are in discovery, but answer 404."""
        self._served, self._listed = versions, (*versions, *only_listed)
        self._portal.call(self._end_withdrawn_watches)

    def is_watched(self, version, plural):
        return (version, plural) in list(self._streams.values())

    def create(self, *manifests):
        return self._control_plane.api.create_all(map(stored, manifests))

    def _end_withdrawn_watches(self):
        for transport, (version, _) in list(self._streams.items()):
            if version not in self._served:
                transport.abort()
                del self._streams[transport]

    def _inbound(self, request, body):
        path = request.raw_path
        if match := _NATIVE_PATH.match(path):
            version, plural = match.groups()
            plurals = [backing_kind(name).plural for name in KINDS[version]]
            known = version in self._served and plural in plurals
            if known or (plural is None and version in self._listed):
                path = path.replace(NATIVE_GROUP, BACKING_GROUP, 1)
        if request.method == "POST" and request.path.endswith("/selfsubjectaccessreviews"):
            review = json.loads(body)
            asked = review["spec"].get("resourceAttributes", {})
            if asked.get("group") == NATIVE_GROUP and asked["resource"] != "priorityclasses":
                asked["group"] = BACKING_GROUP
            body = json.dumps(review).encode()
        elif request.method in ("POST", "PUT") and body.startswith(b"{"):
            sent = json.loads(body)
            if "apiVersion" in sent and (match or _PODS_OR_JOBS.match(path)):
                body = json.dumps(stored(sent)).encode()
        return path, body

    async def _outbound(self, request, reply):
        transport = request.transport
        if (match := _NATIVE_PATH.match(request.path)) and "watch" in request.query:
            self._streams[transport] = match.groups()
        try:
            if "watch" in request.query:
                rest = b""
                async for chunk in reply.content.iter_any():
                    *lines, rest = (rest + chunk).split(b"\n")
                    for line in lines:
                        yield self._translated(request, line) + b"\n"
            else:
                yield self._translated(request, await reply.read())
        finally:
            self._streams.pop(transport, None)

    def _translated(self, request, text):
        if not text.startswith(b"{"):
            return text
        if match := _NATIVE_PATH.match(request.path):
            body = json.loads(text.replace(BACKING_GROUP.encode(), NATIVE_GROUP.encode()))
            if "resources" in body:
                body["resources"] = [x for x in body["resources"] if x["kind"] in KINDS[match[1]]]
        elif request.path == "/apis":
            body = json.loads(text)
            body["groups"] = [each for each in body["groups"] if each["name"] != BACKING_GROUP]
            native = next(each for each in body["groups"] if each["name"] == NATIVE_GROUP)
            native["versions"] += [
                {"groupVersion": f"{NATIVE_GROUP}/{each}", "version": each} for each in self._listed
            ]
        elif _PODS_OR_JOBS.match(request.path) and _KEPT.encode() in text:
            body = json.loads(text)
            for each in body.get("items") or [body.get("object", body)]:
                self._restore_newer_fields(each)
                self._restore_newer_fields(each["spec"].get("template", {}))
        else:
            return text
        return json.dumps(body).encode()

    def _restore_newer_fields(self, manifest):
        kept = json.loads(manifest.get("metadata", {}).get("annotations", {}).get(_KEPT, "{}"))
        # A server keeps showing a pod's link when the API that it leads to is switched off.
        known = set().union(*(_NEWER_FIELDS[each] for each in self._listed or KINDS))
        for name in kept.keys() & known:
            manifest["spec"][name] = kept[name]


def _keep_newer_fields(manifest):
    spec, newer = manifest["spec"], set().union(*_NEWER_FIELDS.values())
    if kept := {name: spec.pop(name) for name in sorted(newer & spec.keys())}:
        manifest.setdefault("metadata", {}).setdefault("annotations", {})[_KEPT] = json.dumps(kept)
