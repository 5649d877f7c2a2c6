"""Putting a cluster back as it was, which is far quicker than starting a new one."""

from collections.abc import Iterator
from contextlib import suppress

from gangline.model.kinds import NAMESPACE, Kind
from gangline.testing.api import CRD, Api
from gangline.testing.builders import Manifest
from gangline.testing.transport import ApiError
from gangline.testing.waiting import wait_for

# The API server fills these groups itself, and keeps doing so after it reports ready.
_SELF_MANAGED_GROUPS = {"apiregistration.k8s.io", "flowcontrol.apiserver.k8s.io"}


class Baseline:
    """The objects that exist now. `restore` deletes all later ones, but does not undo edits."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._uids = {each["metadata"]["uid"] for _, each in self._objects()}

    def restore(self) -> None:
        """Stop schedulers and controllers first, or they will write more."""
        wait_for(
            lambda: not self._delete_additions(), "the cluster to be wiped", explain=self._leftovers
        )

    def _delete_additions(self) -> int:
        additions = self._additions()
        # Containers go after their contents.
        for kind, each in sorted(additions, key=lambda pair: pair[0] in (CRD, NAMESPACE)):
            # What is refused or already gone shows, or does not, in the next pass.
            with suppress(ApiError):
                self._force_delete(kind, each)
        return len(additions)

    def _force_delete(self, kind: Kind, manifest: Manifest) -> None:
        metadata = manifest["metadata"]
        name, namespace = metadata["name"], metadata.get("namespace", "")
        self._api.delete(kind, name, namespace)
        # No controller runs here to honour finalizers. A CRD's is the API server's own.
        if metadata.get("finalizers") and kind != CRD:
            self._api.patch(kind, name, {"metadata": {"finalizers": None}}, namespace)
        if kind == NAMESPACE:
            finalized = {**self._api.get(kind, name), "spec": {}}
            self._api.transport.request("PUT", kind.path("", name, "finalize"), finalized)

    def _leftovers(self) -> list[str]:
        return [f"{kind.name}/{each['metadata']['name']}" for kind, each in self._additions()]

    def _additions(self) -> list[tuple[Kind, Manifest]]:
        return [
            (kind, each)
            for kind, each in self._objects()
            if each["metadata"]["uid"] not in self._uids and not _made_by_server(each)
        ]

    def _objects(self) -> Iterator[tuple[Kind, Manifest]]:
        groups = self._api.transport.request("GET", "/apis")["groups"]
        versions = [
            group["preferredVersion"]["groupVersion"]
            for group in groups
            if group["name"] not in _SELF_MANAGED_GROUPS
        ]
        for version in ["v1", *versions]:
            try:
                for kind in self._api.kinds(version, "delete"):
                    yield from ((kind, each) for each in self._api.list(kind))
            except ApiError as error:
                # Discovery lags behind a deleted CRD.
                if error.status != 404:
                    raise


def _made_by_server(manifest: Manifest) -> bool:
    managers = {entry["manager"] for entry in manifest["metadata"].get("managedFields", [])}
    return managers == {"kube-apiserver"}
