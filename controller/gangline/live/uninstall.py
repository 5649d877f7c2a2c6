"""Takes our finalizer off PodGroups, for when no scheduler is left to do so."""

from collections.abc import AsyncIterator
from pathlib import Path

import msgspec

from gangline.dialects.podgroups import FINALIZER
from gangline.errors import UserError
from gangline.kube.client import MERGE_PATCH, Client, connect
from gangline.kube.discovery import server_version
from gangline.kube.errors import ApiError, KubeError
from gangline.kube.replies import decode_reply
from gangline.model.kinds import POD_GROUP

_PASSES = 10
_PAGE_SIZE = "500"


class _Metadata(msgspec.Struct, rename="camel"):
    namespace: str
    name: str
    resource_version: str
    finalizers: list[str] = []


class _Group(msgspec.Struct):
    metadata: _Metadata


class _Page(msgspec.Struct):
    metadata: dict[str, object]
    items: list[_Group]


async def remove_all(kubeconfig: Path | None) -> int:
    """Returns how many groups had it, once a list shows that none has."""
    async with connect(kubeconfig) as client:
        await server_version(client)
        try:
            return await _remove_until_none(client)
        except KubeError as error:
            raise UserError(
                f"Cannot remove the finalizers: {error}. "
                f"It takes list and patch on {POD_GROUP.resource}, and can be run again."
            ) from error


async def _remove_until_none(client: Client) -> int:
    freed: set[tuple[str, str]] = set()
    for _ in range(_PASSES):
        try:
            protected = [group async for group in _groups(client) if FINALIZER in group.finalizers]
        except ApiError as error:
            # A deleted CRD goes with its last object.
            if error.status != 404:
                raise
            protected = []
        if not protected:
            return len(freed)
        for group in protected:
            if await _remove(client, group):
                freed.add((group.namespace, group.name))
    raise UserError(f"{FINALIZER} keeps coming back. Stop every Gangline, and run this again.")


async def _groups(client: Client) -> AsyncIterator[_Metadata]:
    query = {"limit": _PAGE_SIZE}
    while True:
        page = decode_reply(await client.request("GET", POD_GROUP.path(), params=query), _Page)
        for group in page.items:
            yield group.metadata
        if not (token := page.metadata.get("continue")):
            return
        query["continue"] = str(token)


async def _remove(client: Client, group: _Metadata) -> bool:
    others = [each for each in group.finalizers if each != FINALIZER]
    patch = {"metadata": {"resourceVersion": group.resource_version, "finalizers": others}}
    path = POD_GROUP.path(group.namespace, group.name)
    try:
        await client.request("PATCH", path, patch, content_type=MERGE_PATCH)
    except ApiError as error:
        # It has changed or gone, and the next pass sees which.
        if error.status not in (404, 409):
            raise
        return False
    return True
