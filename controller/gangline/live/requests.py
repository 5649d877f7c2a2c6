"""A write to the API server, as a value."""

from typing import Any, NamedTuple, Self

from gangline.kube.client import MERGE_PATCH, STRATEGIC_MERGE, Client
from gangline.plugin import Write


class Request(NamedTuple):
    method: str
    path: str
    body: dict[str, Any]
    strategic: bool = False
    """Whether a patch merges lists by their keys, as only built-in kinds can."""

    @classmethod
    def of(cls, write: Write, patch: dict[str, Any], version: str) -> Self:
        """A plugin's write, with this patch. Any `version` is a precondition."""
        kind = write.kind
        if write.verb == "create" and patch is write.patch:
            header = {"apiVersion": kind.api_version, "kind": kind.name}
            return cls("POST", kind.path(write.namespace), header | patch)
        if write.verb == "delete":
            options = {"preconditions": {"resourceVersion": version}} if version else {}
            return cls("DELETE", kind.path(write.namespace, write.name), options)
        if version:
            patch = patch | {"metadata": patch.get("metadata", {}) | {"resourceVersion": version}}
        path = write.kind.path(write.namespace, write.name, write.subresource)
        return cls("PATCH", path, patch, write.strategic)

    async def send(self, client: Client) -> bytes:
        patch_type = STRATEGIC_MERGE if self.strategic else MERGE_PATCH
        content_type = patch_type if self.method == "PATCH" else "application/json"
        return await client.request(self.method, self.path, self.body, content_type=content_type)
