"""Admission policies, by which the real server refuses writes."""

from contextlib import contextmanager

from gangline.model.kinds import POD_GROUP, Kind
from gangline.testing import ApiError, pod_group

_VERSION = "admissionregistration.k8s.io/v1"
_POLICY = Kind(_VERSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies", False)
_BINDING = Kind(_VERSION, f"{_POLICY.name}Binding", "validatingadmissionpolicybindings", False)


@contextmanager
def policy(api, until, namespace, rule, expression, message, probe):
    """Meanwhile the requests that `rule` matches must satisfy `expression`.

    `probe` sends one that does not, as a dry run.
    """
    match = {
        "resourceRules": [{"apiVersions": ["*"], **rule}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
    }
    check = {"expression": expression, "message": message}
    api.create(_manifest(_POLICY, namespace, matchConstraints=match, validations=[check]))
    api.create(_manifest(_BINDING, namespace, policyName=namespace, validationActions=["Deny"]))

    def in_force():
        try:
            probe()
        except ApiError as error:
            return message in str(error)
        return False

    try:
        until(in_force)
        yield
    finally:
        api.delete(_BINDING, namespace)
        api.delete(_POLICY, namespace)


def pod_groups_with_a_policy_refused(tenant, until, message):
    """Meanwhile none of the tenant's PodGroups may be written with a `schedulingPolicy`."""
    rule = {
        "apiGroups": [POD_GROUP.group],
        "operations": ["CREATE", "UPDATE"],
        "resources": [POD_GROUP.plural],
    }

    def probe():
        tenant.api.create(pod_group("probe", 1, namespace=tenant.name), dryRun="All")

    expression = "!has(object.spec.schedulingPolicy)"
    return policy(tenant.api, until, tenant.name, rule, expression, message, probe)


def _manifest(kind, name, **spec):
    return {"apiVersion": _VERSION, "kind": kind.name, "metadata": {"name": name}, "spec": spec}
