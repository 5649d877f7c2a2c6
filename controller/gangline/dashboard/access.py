"""How much of the cluster the caller may see."""

from typing import NamedTuple

from gangline.errors import StartupError
from gangline.kube.client import Client
from gangline.kube.discovery import may_follow
from gangline.kube.errors import KubeError
from gangline.model.kinds import NODE, POD


class Access(NamedTuple):
    namespace: str = ""
    """Set if only this namespace may be read."""
    nodes: bool = True

    @property
    def whole(self) -> bool:
        """Without all nodes and pods, nobody can say what is free or what would fit."""
        return self.nodes and not self.namespace


async def find_access(client: Client, namespace: str) -> Access:
    """`namespace` is the one to fall back to."""
    try:
        nodes = await may_follow(client, NODE)
        if await may_follow(client, POD):
            return Access("", nodes)
        if await may_follow(client, POD, namespace):
            return Access(namespace, nodes)
    except KubeError as error:
        raise StartupError(f"Cannot read the cluster at {client.host}: {error}") from error
    raise StartupError(
        f"These credentials may not list and watch the pods of namespace {namespace}. "
        "Name one in which they may, with -n NAMESPACE."
    )
