"""Undoes what only a scheduler would undo, for when none is left: finalizers and suspensions."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import field

from gangline.dialects.podgroups import FINALIZER
from gangline.dialects.suspensions import is_kueues, mark_on, unmarking_patch
from gangline.dialects.wire import Metadata, Wire
from gangline.errors import UserError
from gangline.kube.client import Client, connect
from gangline.kube.discovery import server_version
from gangline.kube.errors import ApiError, KubeError, is_outdated
from gangline.kube.replies import decode_reply
from gangline.live.requests import Request
from gangline.model.kinds import JOB, JOB_SET, POD_GROUP, Kind
from gangline.telemetry.logs import get_logger

_PASSES = 10
_Patch = dict[str, Any]

_log = get_logger(__name__)


class Undone(NamedTuple):
    finalizers: int
    suspensions: int


class _Object(Wire):
    metadata: Metadata = field(default_factory=Metadata)


async def undo_all(kubeconfig: Path | None) -> Undone:
    async with connect(kubeconfig) as client:
        await server_version(client)
        try:
            freed = await _patch_until_none(client, POD_GROUP, _without_finalizer)
        except KubeError as error:
            raise UserError(
                f"Cannot remove the finalizers: {error}. "
                f"It takes list and patch on {POD_GROUP.resource}, and can be run again."
            ) from error
        return Undone(freed, await _resume(client, JOB) + await _resume(client, JOB_SET))


async def _resume(client: Client, kind: Kind) -> int:
    try:
        return await _patch_until_none(client, kind, _resumed)
    except KubeError as error:
        # Credentials that were made for the finalizers alone must keep working.
        if isinstance(error, ApiError) and error.status == 403:
            _log.warning("Cannot look for suspended work", kind=kind.resource, error=str(error))
            return 0
        raise UserError(f"Cannot resume {kind.resource}: {error}. Run this again.") from error


async def _patch_until_none(
    client: Client, kind: Kind, patch_for: Callable[[Metadata], _Patch | None]
) -> int:
    """Returns how many objects needed a patch, once a list shows that none does."""
    patched: set[str] = set()
    for _ in range(_PASSES):
        try:
            listed, _ = await client.list_all(
                kind.path(), lambda raw: decode_reply(bytes(raw), _Object).metadata
            )
        except ApiError as error:
            # A deleted CRD goes with its last object.
            if error.status != 404:
                raise
            listed = []
        if not (patches := [(each, x) for each in listed if (x := patch_for(each))]):
            return len(patched)
        for each, patch in patches:
            try:
                await Request("PATCH", kind.path(each.namespace, each.name), patch).send(client)
                patched.add(each.key)
            except KubeError as error:
                if not is_outdated(error):
                    raise
    what = FINALIZER if kind == POD_GROUP else "A suspension"
    raise UserError(f"{what} keeps coming back. Stop every Gangline, and run this again.")


def _without_finalizer(group: Metadata) -> _Patch | None:
    others = [each for each in group.finalizers if each != FINALIZER]
    patch = {"metadata": {"resourceVersion": group.resource_version, "finalizers": others}}
    return patch if FINALIZER in group.finalizers else None


def _resumed(owner: Metadata) -> _Patch | None:
    if (mark := mark_on(owner)) is None:
        return None
    ours = mark.holds_at(owner.generation) and not is_kueues(owner)
    return unmarking_patch(owner.resource_version, resume=ours)
