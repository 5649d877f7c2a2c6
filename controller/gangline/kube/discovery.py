"""Asks the server what it is, what it serves and what we may do."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from gangline.errors import StartupError
from gangline.kube.client import Client
from gangline.kube.errors import ApiError, KubeError, Unanswered, Untrusted
from gangline.kube.replies import decode_reply
from gangline.kube.tasks import for_each
from gangline.model.kinds import Kind

_ACCESS_REVIEW = Kind(
    "authorization.k8s.io/v1",
    "SelfSubjectAccessReview",
    "selfsubjectaccessreviews",
    namespaced=False,
)
AT_ONCE = 6
"""Each further request at the same time would cost a TLS handshake, which takes longer."""
# Someone is waiting to learn that the address is wrong.
_FIRST_CONTACT_SECONDS = 10.0


class Permission(NamedTuple):
    """A verb on a kind, in one namespace or else in all."""

    verb: str
    kind: Kind
    subresource: str = ""
    namespace: str = ""

    def __str__(self) -> str:
        subresource = f"/{self.subresource}" if self.subresource else ""
        where = f" in namespace {self.namespace}" if self.namespace else ""
        return f"{self.verb} {self.kind.resource}{subresource}{where}"


class _Version(msgspec.Struct, rename="camel"):
    git_version: str


class _Resource(msgspec.Struct):
    name: str


class _Resources(msgspec.Struct):
    resources: list[_Resource] | None = None


class _GroupVersion(msgspec.Struct, rename="camel"):
    group_version: str


class _Group(msgspec.Struct):
    versions: list[_GroupVersion]


class _Groups(msgspec.Struct):
    groups: list[_Group]


class _Verdict(msgspec.Struct):
    allowed: bool = False


class _Review(msgspec.Struct):
    status: _Verdict


async def server_version(client: Client) -> str:
    """Such as `v1.34.3`. Raises `StartupError` unless the server is there and knows who we are."""
    try:
        reply = await client.request("GET", "/version", timeout=_FIRST_CONTACT_SECONDS)
        version = decode_reply(reply, _Version).git_version
        # Anyone may read /version, but only those who are signed in may read /api.
        await client.request("GET", "/api", timeout=_FIRST_CONTACT_SECONDS)
    except KubeError as error:
        raise StartupError(_diagnosis(client.host, error)) from error
    return version


async def api_versions(client: Client) -> set[str]:
    """Every `apiVersion` that discovery lists."""
    groups = decode_reply(await client.request("GET", "/apis"), _Groups).groups
    return {"v1", *(version.group_version for group in groups for version in group.versions)}


async def served(client: Client, kind: Kind) -> bool:
    """Whether the server can list `kind`: discovery also names kinds that answer only 404.

    Where we may not list it, discovery decides, so that a missing permission is not taken for a
    missing CRD. Any other failure raises `KubeError`.
    """
    try:
        await client.request("GET", kind.path(), params={"limit": "1"})
    except ApiError as error:
        if error.status == 403:
            return await _discovered(client, kind)
        if error.status == 404:
            return False
        raise
    return True


async def may_follow(client: Client, kind: Kind, namespace: str = "") -> bool:
    """Whether we may list and watch `kind`. It tries both, because a review would be a POST."""
    path = kind.path(namespace if kind.namespaced else "")
    try:
        await client.request("GET", path, params={"limit": "1"})
        # With a name it sends no objects, and with version 0 it does not wait for its cache.
        params = {"watch": "true", "fieldSelector": "metadata.name=-", "resourceVersion": "0"}
        async with client.stream(path, params, silence=_FIRST_CONTACT_SECONDS):
            return True
    except ApiError as error:
        if error.status != 403:
            raise
        return False


async def missing_permissions(client: Client, needs: Iterable[Permission]) -> list[Permission]:
    """Those of `needs` that we lack, in order. Raises `KubeError` if the server cannot say."""
    allowed = dict.fromkeys(needs, False)

    async def review(need: Permission) -> None:
        attributes = {
            "verb": need.verb,
            "group": need.kind.group,
            "resource": need.kind.plural,
            "subresource": need.subresource,
            "namespace": need.namespace,
        }
        question = {"spec": {"resourceAttributes": attributes}}
        reply = await client.request("POST", _ACCESS_REVIEW.path(), question)
        allowed[need] = decode_reply(reply, _Review).status.allowed

    await for_each(list(allowed), review, AT_ONCE)
    return [need for need, granted in allowed.items() if not granted]


async def _discovered(client: Client, kind: Kind) -> bool:
    try:
        listed = decode_reply(await client.request("GET", kind.root), _Resources).resources
    except ApiError as error:
        if error.status == 404:
            return False
        raise
    return any(resource.name == kind.plural for resource in listed or ())


def _diagnosis(host: str, error: KubeError) -> str:
    if isinstance(error, Untrusted):
        return (
            f"The certificate of the API server at {host} is not trusted ({error}). Set the "
            "cluster's certificate-authority in the kubeconfig, and tls-server-name if the "
            "certificate is for another name."
        )
    if isinstance(error, Unanswered):
        return (
            f"Cannot reach the API server at {host} ({error}). Check that the cluster is running "
            "and that this is its address, or choose another with --kubeconfig."
        )
    if isinstance(error, ApiError) and error.status in (401, 403):
        return (
            f"The API server at {host} refused the credentials ({error}). Sign in again, or "
            "put a valid token or client certificate in the kubeconfig."
        )
    return (
        f"{host} does not answer like a working API server ({error}). Check the address in the "
        "kubeconfig, and the server's health with `kubectl get --raw /readyz`."
    )
