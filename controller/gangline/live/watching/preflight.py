"""Checks the cluster before the first watch, so that the user is told what to fix."""

from collections.abc import Iterator, Sequence

from gangline.config import Config
from gangline.dialects.group_status import takes_status
from gangline.engine.scheduler import Scheduler
from gangline.errors import StartupError
from gangline.inputs.feeds import Feed
from gangline.kube.client import Client
from gangline.kube.discovery import AT_ONCE, Permission, missing_permissions, served
from gangline.kube.errors import KubeError
from gangline.kube.tasks import for_each
from gangline.model.kinds import (
    EVENT,
    JOB,
    JOB_SET,
    NODE,
    POD,
    POD_GROUP,
    QUEUE,
    RESOURCE_CLAIM,
    WORKLOAD,
    Kind,
)
from gangline.telemetry.logs import get_logger

_WRITES = (
    Permission("get", NODE),
    Permission("get", POD),
    Permission("delete", POD),
    Permission("patch", POD, "status"),
    Permission("create", POD, "binding"),
    Permission("create", EVENT),
    *(
        Permission(verb, kind)
        for kind in (POD_GROUP, WORKLOAD)
        for verb in ("create", "patch", "delete")
    ),
)
SUSPENDING = (Permission("patch", JOB), Permission("patch", JOB_SET))
DELETING_CLAIMS = Permission("delete", RESOURCE_CLAIM)

_log = get_logger(__name__)


async def check_cluster(client: Client, feeds: Sequence[Feed], config: Config) -> None:
    """Raises `StartupError` if something essential is missing."""
    needed = [feed for feed in feeds if feed.essential or feed.plugin or feed.reader.kind == QUEUE]
    present: set[Kind] = set()

    async def probe(kind: Kind) -> None:
        if await served(client, kind):
            present.add(kind)

    try:
        await for_each([feed.reader.kind for feed in needed], probe, AT_ONCE)
        absent = [
            x.reader.kind.resource for x in needed if x.essential and x.reader.kind not in present
        ]
        if absent:
            raise StartupError(
                f"The cluster lacks the CRDs {', '.join(absent)}. Install them with:\n"
                "  gangline manifests --crds-only | kubectl apply -f -"
            )
        needs = (need for x in needed if x.reader.kind in present for need in permissions_for(x))
        tainting = [Permission("patch", NODE)] if config.binding.taint_nominated_nodes else []
        missing = await missing_permissions(client, (*needs, *_WRITES, *tainting))
    except KubeError as error:
        raise StartupError(f"The API server at {client.host} is not ready: {error}") from error
    if missing:
        listed = "".join(f"\n  {permission}" for permission in missing)
        raise StartupError(
            f"These credentials lack permissions. Grant them in a ClusterRole, and bind it:{listed}"
        )


async def check_optional(client: Client, scheduler: Scheduler) -> None:
    """An installation that predates these permissions goes on without them."""
    suspending = SUSPENDING if scheduler.config.jobs.suspend else ()
    try:
        missing = await missing_permissions(client, (*suspending, DELETING_CLAIMS))
    except KubeError as error:
        raise StartupError(f"The API server at {client.host} is not ready: {error}") from error
    for permission in missing:
        if permission == DELETING_CLAIMS:
            effect = "The empty claim of a failed attempt will stay as long as its pod"
        else:
            effect = "Evicting will delete pods, which can fail a Job"
            scheduler.forbid_suspending(permission.kind)
        _log.warning(effect, lacking=str(permission))


def permissions_for(feed: Feed) -> Iterator[Permission]:
    kind = feed.reader.kind
    yield Permission("list", kind)
    yield Permission("watch", kind)
    if (takes_status(kind) or kind == QUEUE) and not feed.plugin:
        yield Permission("patch", kind, "status")
    if kind == RESOURCE_CLAIM and not feed.plugin:
        yield Permission("create", kind)
    for subresource in feed.writes:
        # An object is read before a write to it is taken back.
        yield Permission("get", kind)
        yield Permission("patch", kind, subresource)
