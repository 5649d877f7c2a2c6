"""A small blocking client that speaks plain dicts."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from gangline.model.kinds import EVENT, POD, Kind
from gangline.testing.builders import GROUP_LABEL, Manifest
from gangline.testing.transport import ApiError, Transport
from gangline.testing.waiting import wait_for

CRD = Kind(
    "apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", False
)

# Inside the class, `list` is a method.
Manifests = list[Manifest]
Kinds = list[Kind]

_PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "json": "application/json-patch+json",
}


class Api:
    """Error statuses raise `ApiError`. For anything not covered here, use `transport.request`."""

    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self._kinds: dict[tuple[str, str], Kind] = {}

    def create(self, manifest: Manifest, **query: str) -> Manifest:
        """Keywords are query parameters, such as `dryRun="All"` or `fieldValidation="Strict"`."""
        kind = self.kind(manifest["apiVersion"], manifest["kind"])
        path = _path(kind, manifest["metadata"].get("namespace", "default"))
        return self._object("POST", path, manifest, query=query)

    def create_all(self, manifests: Iterable[Manifest]) -> Manifests:
        """One after another, in order."""
        return [self.create(manifest) for manifest in manifests]

    def bulk_create(self, manifests: Iterable[Manifest], in_flight: int = 16) -> None:
        """Many at once, so in no exact order."""
        pool = ThreadPoolExecutor(in_flight)
        try:
            for _ in pool.map(self.create, manifests):
                pass
        finally:
            pool.shutdown(cancel_futures=True)

    def get(self, kind: Kind, name: str, namespace: str = "default") -> Manifest:
        return self._object("GET", _path(kind, namespace, name))

    def find(self, kind: Kind, name: str, namespace: str = "default") -> Manifest | None:
        """Like `get`, but None when there is no such object."""
        try:
            return self.get(kind, name, namespace)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def list(
        self, kind: Kind, namespace: str = "", *, labels: str = "", fields: str = ""
    ) -> Manifests:
        """From every namespace, unless one is given. `labels` and `fields` are selectors."""
        query = {"labelSelector": labels, "fieldSelector": fields}
        items: Manifests = self._object("GET", _path(kind, namespace), query=query)["items"]
        return items

    def patch(
        self,
        kind: Kind,
        name: str,
        patch: object,
        namespace: str = "default",
        *,
        subresource: str = "",
        patch_type: str = "merge",
    ) -> Manifest:
        """`patch_type` is `merge`, `strategic` or `json`, as for kubectl."""
        path = _path(kind, namespace, name, subresource)
        return self._object("PATCH", path, patch, content_type=_PATCH_TYPES[patch_type])

    def delete(
        self,
        kind: Kind,
        name: str,
        namespace: str = "default",
        *,
        grace: int | None = 0,
        uid: str | None = None,
    ) -> None:
        """At once by default. With `grace=None` a bound pod terminates until a kubelet ends it."""
        options = {
            "gracePeriodSeconds": grace,
            "preconditions": {"uid": uid},
            "propagationPolicy": "Background",
        }
        self.transport.request("DELETE", _path(kind, namespace, name), options)

    def create_namespace(self, name: str, **labels: str) -> Manifest:
        metadata = {"name": name, "labels": labels}
        return self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})

    def install_crds(self, crds: Iterable[Manifest]) -> None:
        """Create them, and wait until their objects can be used."""
        created = self.create_all(crds)
        wait_for(lambda: all(map(self._serves, created)), "the CRDs to be served")

    def bindings(self, group: str | None = None, namespace: str = "default") -> dict[str, str]:
        """Pod name to node name, for the bound pods of a namespace or of one group in it."""
        labels = f"{GROUP_LABEL}={group}" if group else ""
        pods = self.list(POD, namespace, labels=labels, fields="spec.nodeName!=")
        return {pod["metadata"]["name"]: pod["spec"]["nodeName"] for pod in pods}

    def condition(
        self, kind: Kind, name: str, condition_type: str, namespace: str = "default"
    ) -> Manifest:
        """One of an object's status conditions, or an empty dict while it has none such."""
        conditions = self.get(kind, name, namespace).get("status", {}).get("conditions") or []
        return next((each for each in conditions if each["type"] == condition_type), {})

    def events(self, name: str, namespace: str = "default") -> Manifests:
        """The Events about objects of this name."""
        return self.list(EVENT, namespace, fields=f"involvedObject.name={name}")

    def kind(self, api_version: str, name: str) -> Kind:
        """Look a kind up by discovery, such as `api.kind("batch/v1", "Job")`."""
        key = (api_version, name)
        if key not in self._kinds:
            self._kinds.update({(api_version, k.name): k for k in self.kinds(api_version)})
        if key not in self._kinds:
            raise LookupError(f"The server has no kind {name} in {api_version}.")
        return self._kinds[key]

    def kinds(self, api_version: str, verb: str = "create") -> Kinds:
        """The kinds of an API version that support `verb`."""
        resources = self._object("GET", Kind(api_version, "", "").root)["resources"]
        return [
            Kind(api_version, resource["kind"], resource["name"], resource["namespaced"])
            for resource in resources
            if "/" not in resource["name"] and verb in resource["verbs"]
        ]

    def _serves(self, crd: Manifest) -> bool:
        spec = crd["spec"]
        with suppress(ApiError, LookupError):
            for version in spec["versions"]:
                if version["served"]:
                    api_version = f"{spec['group']}/{version['name']}"
                    self.list(self.kind(api_version, spec["names"]["kind"]))
            return True
        return False

    def _object(self, method: str, path: str, body: object = None, **options: Any) -> Manifest:
        reply: Manifest = self.transport.request(method, path, body, **options)
        return reply


def _path(kind: Kind, namespace: str, name: str = "", subresource: str = "") -> str:
    return kind.path(namespace if kind.namespaced else "", name, subresource)
