"""Puts a taint on a node or takes it off, and leaves the node's other taints as they are."""

from typing import Any

import msgspec

from gangline.kube.backoff import retrying
from gangline.kube.client import MERGE_PATCH, Client
from gangline.kube.replies import decode_reply
from gangline.model.kinds import NODE
from gangline.model.nodes import Taint


async def set_taint(client: Client, node: str, taint: Taint, *, present: bool) -> None:
    """Raises `KubeError`."""
    path, ours = NODE.path("", node), msgspec.to_builtins(taint)

    async def write() -> None:
        found: dict[str, Any] = decode_reply(await client.request("GET", path), dict)
        taints = found.get("spec", {}).get("taints") or []
        others = [each for each in taints if not ours.items() <= each.items()]
        if present != (others != taints):
            # A patch replaces the whole list, so it must name the version that was read.
            metadata = {"resourceVersion": found["metadata"]["resourceVersion"]}
            taints = [*others, ours] if present else others
            patch = {"metadata": metadata, "spec": {"taints": taints or None}}
            await client.request("PATCH", path, patch, content_type=MERGE_PATCH)

    await retrying(write)
