"""Takes our finalizer off PodGroups, for when no scheduler is left to do so."""

from pathlib import Path

import msgspec

from gangline.dialects.podgroups import FINALIZER
from gangline.errors import UserError
from gangline.kube.client import MERGE_PATCH, Client, connect
from gangline.kube.discovery import server_version
from gangline.kube.errors import ApiError, KubeError, is_outdated
from gangline.kube.replies import decode_reply
from gangline.model.kinds import POD_GROUP

_PASSES = 10


class _Metadata(msgspec.Struct, rename="camel"):
    namespace: str
    name: str
    resource_version: str
    finalizers: list[str] = []


class _Group(msgspec.Struct):
    metadata: _Metadata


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
            groups, _ = await client.list_all(POD_GROUP.path(), _metadata)
        except ApiError as error:
            # A deleted CRD goes with its last object.
            if error.status != 404:
                raise
            groups = []
        if not (protected := [each for each in groups if FINALIZER in each.finalizers]):
            return len(freed)
        for group in protected:
            if await _remove(client, group):
                freed.add((group.namespace, group.name))
    raise UserError(f"{FINALIZER} keeps coming back. Stop every Gangline, and run this again.")


def _metadata(raw: msgspec.Raw) -> _Metadata:
    return decode_reply(bytes(raw), _Group).metadata


async def _remove(client: Client, group: _Metadata) -> bool:
    others = [each for each in group.finalizers if each != FINALIZER]
    patch = {"metadata": {"resourceVersion": group.resource_version, "finalizers": others}}
    path = POD_GROUP.path(group.namespace, group.name)
    try:
        await client.request("PATCH", path, patch, content_type=MERGE_PATCH)
    except KubeError as error:
        if not is_outdated(error):
            raise
        return False
    return True
