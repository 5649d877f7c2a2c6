"""Admission policies, by which the real server refuses writes."""

from contextlib import contextmanager

from gangline.model.kinds import POD_GROUP, Kind
from gangline.testing import ApiError, pod_group

_VERSION = "admissionregistration.k8s.io/v1"
_POLICY = Kind(_VERSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies", False)
_BINDING = Kind(_VERSION, f"{_POLICY.name}Binding", "validatingadmissionpolicybindings", False)


@contextmanager
def pod_groups_with_a_policy_refused(tenant, until, message):
    """Meanwhile none of the tenant's PodGroups may be written with a `schedulingPolicy`."""
    api, name = tenant.api, tenant.name
    rule = {
        "apiGroups": [POD_GROUP.group],
        "apiVersions": ["*"],
        "operations": ["CREATE", "UPDATE"],
        "resources": [POD_GROUP.plural],
    }
    match = {
        "resourceRules": [rule],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
    }
    check = {"expression": "!has(object.spec.schedulingPolicy)", "message": message}
    api.create(_manifest(_POLICY, name, matchConstraints=match, validations=[check]))
    api.create(_manifest(_BINDING, name, policyName=name, validationActions=["Deny"]))

    def in_force():
        try:
            api.create(pod_group("probe", 1, namespace=name), dryRun="All")
        except ApiError as error:
            return message in str(error)
        return False

    try:
        until(in_force)
        yield
    finally:
        api.delete(_BINDING, name)
        api.delete(_POLICY, name)


def _manifest(kind, name, **spec):
    return {"apiVersion": _VERSION, "kind": kind.name, "metadata": {"name": name}, "spec": spec}
