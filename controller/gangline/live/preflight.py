"""Checks before the first watch, so that a cluster that is not ready gets a fix and not a loop."""

from collections.abc import Iterator, Sequence

from gangline.errors import StartupError
from gangline.feeds import Feed
from gangline.kube.client import Client
from gangline.kube.discovery import Permission, missing_permissions, served
from gangline.kube.errors import KubeError
from gangline.model.kinds import COMPOSITE_POD_GROUP, EVENT, POD, POD_GROUP


async def usable_feeds(client: Client, feeds: Sequence[Feed]) -> list[Feed]:
    """The feeds whose kinds are served. Raises `StartupError` if something essential is missing."""
    try:
        kinds = {feed.reader.kind: await served(client, feed.reader.kind) for feed in feeds}
        usable = [feed for feed in feeds if kinds[feed.reader.kind]]
        absent = [
            feed.reader.kind.resource for feed in feeds if not (feed in usable or feed.plugin)
        ]
        if absent:
            raise StartupError(
                f"The cluster lacks the CRDs {', '.join(absent)}. Install them with:\n"
                "  gangline manifests --crds-only | kubectl apply -f -"
            )
        missing = await missing_permissions(client, _needs(usable))
    except KubeError as error:
        raise StartupError(f"The API server at {client.host} is not ready: {error}") from error
    if missing:
        listed = "".join(f"\n  {permission}" for permission in missing)
        raise StartupError(
            f"These credentials lack permissions. Grant them in a ClusterRole, and bind it:{listed}"
        )
    return usable


def _needs(feeds: Sequence[Feed]) -> Iterator[Permission]:
    for feed in feeds:
        yield Permission("list", feed.reader.kind)
        yield Permission("watch", feed.reader.kind)
        for subresource in feed.writes:
            # An object is read before a write to it is taken back.
            yield Permission("get", feed.reader.kind)
            yield Permission("patch", feed.reader.kind, subresource)
    yield Permission("get", POD)
    yield Permission("delete", POD)
    yield Permission("create", POD, "binding")
    yield Permission("create", EVENT)
    for kind in (POD, POD_GROUP, COMPOSITE_POD_GROUP):
        yield Permission("patch", kind, "status")
