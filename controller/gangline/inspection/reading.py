"""Reads a cluster with the caller's own credentials, into the documents that `simulate` takes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from gangline.documents import Document
from gangline.documents.depth import at_any_depth
from gangline.errors import StartupError
from gangline.kube.client import Client
from gangline.kube.discovery import api_versions
from gangline.kube.errors import ApiError, KubeError
from gangline.kube.tasks import plain_task_group
from gangline.model.kinds import NODE, POD, QUEUE, Kind


@dataclass
class Reading:
    documents: list[Document] = field(default_factory=list)
    namespace: str = ""
    """Set if only this namespace could be read."""
    forbidden: list[str] = field(default_factory=list)


async def read_cluster(client: Client, kinds: Sequence[Kind], namespace: str) -> Reading:
    """Reads only `namespace` if more is forbidden, and each kind in the first version served."""
    try:
        listed = await api_versions(client)
        whole = all([await _may_list(client, kind) for kind in (NODE, POD)])
        reading = Reading(namespace="" if whole else namespace)
        if not (whole or namespace):
            raise StartupError(
                "These credentials may not list all nodes and pods. "
                "With rights to one namespace, use status or explain with -n NAMESPACE."
            )
        versions: dict[str, list[Kind]] = {}
        for kind in kinds:
            if kind.api_version in listed and (whole or kind.namespaced or kind == QUEUE):
                versions.setdefault(kind.resource, []).append(kind)
        found: dict[str, list[Document]] = {resource: [] for resource in versions}
        async with plain_task_group() as tasks:
            for resource, each in versions.items():
                tasks.start_soon(_read_resource, client, each, reading, found[resource])
    except KubeError as error:
        raise StartupError(f"Cannot read the cluster at {client.host}: {error}") from error
    if POD.resource in reading.forbidden:
        raise StartupError(f"These credentials may not list the pods of namespace {namespace}.")
    reading.documents = [document for documents in found.values() for document in documents]
    return reading


async def _may_list(client: Client, kind: Kind) -> bool:
    try:
        await client.request("GET", kind.path(), params={"limit": "1"})
    except ApiError as error:
        if error.status != 403:
            raise
        return False
    return True


async def _read_resource(
    client: Client, versions: list[Kind], reading: Reading, documents: list[Document]
) -> None:
    for kind in versions:
        try:
            documents += await _list(client, kind, reading.namespace)
        except ApiError as error:
            if error.status == 403:
                reading.forbidden.append(kind.resource)
                return
            if error.status != 404:
                raise
        else:
            return


async def _list(client: Client, kind: Kind, namespace: str) -> list[Document]:
    def decode(raw: msgspec.Raw) -> Document:
        item = at_any_depth(msgspec.json.decode, raw)
        item["metadata"].pop("managedFields", None)
        return Document("cluster", {"apiVersion": kind.api_version, "kind": kind.name} | item)

    return (await client.list_all(kind.path(namespace if kind.namespaced else ""), decode))[0]
