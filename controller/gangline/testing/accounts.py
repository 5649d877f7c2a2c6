"""Service accounts and RBAC in the test bed. Each call waits until the authorizer has caught up."""

from collections.abc import Sequence

import yaml

from gangline import install
from gangline.model.kinds import LEASE, NAMESPACE, Kind
from gangline.testing.api import Api
from gangline.testing.builders import Manifest
from gangline.testing.waiting import wait_for

_RBAC = "rbac.authorization.k8s.io"
CLUSTER_ROLE = Kind(f"{_RBAC}/v1", "ClusterRole", "clusterroles", namespaced=False)
SERVICE_ACCOUNT = Kind("v1", "ServiceAccount", "serviceaccounts")

_ACCESS_REVIEW = Kind("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews")
_TOKEN_SECONDS = 30 * 86_400


def user_name(namespace: str, account: str) -> str:
    return f"system:serviceaccount:{namespace}:{account}"


def token_of(api: Api, namespace: str, account: str) -> str:
    path = SERVICE_ACCOUNT.path(namespace, account, "token")
    reply = api.transport.request("POST", path, {"spec": {"expirationSeconds": _TOKEN_SECONDS}})
    return str(reply["status"]["token"])


def install_scheduler_account(api: Api, namespace: str) -> str:
    """Create the shipped RBAC, and return a token of its ServiceAccount."""
    wait_for(lambda: api.find(NAMESPACE, namespace), f"the namespace {namespace}")
    api.create_all(yaml.safe_load_all(install.rbac(namespace)))
    user = user_name(namespace, install.NAME)
    wait_for(lambda: may(api, user, "create", "", "pods/binding"))
    wait_for(lambda: may(api, user, "create", LEASE.group, LEASE.plural, namespace))
    return token_of(api, namespace, install.NAME)


def grant(api: Api, user: str, rules: Sequence[Manifest]) -> None:
    header = {"apiVersion": CLUSTER_ROLE.api_version, "metadata": {"generateName": "granted-"}}
    name = api.create(header | {"kind": CLUSTER_ROLE.name, "rules": rules})["metadata"]["name"]
    binding = {
        "kind": "ClusterRoleBinding",
        "roleRef": {"apiGroup": _RBAC, "kind": CLUSTER_ROLE.name, "name": name},
        "subjects": [{"kind": "User", "name": user}],
    }
    api.create(header | binding)
    samples = [(x["verbs"][0], x["apiGroups"][0], x["resources"][0]) for x in rules]
    wait_for(lambda: all(may(api, user, *sample) for sample in samples))


def may(api: Api, user: str, verb: str, group: str, resource: str, namespace: str = "") -> bool:
    """`resource` is as in an RBAC rule, such as `pods/status`."""
    plural, _, subresource = resource.partition("/")
    attributes = {
        "verb": verb,
        "group": group,
        "resource": plural,
        "subresource": subresource,
        "namespace": namespace,
    }
    review = {"spec": {"user": user, "resourceAttributes": attributes}}
    return bool(api.transport.request("POST", _ACCESS_REVIEW.path(), review)["status"]["allowed"])
