"""Finds out whether a ResourceQuota keeps a group's missing members from being created."""

from collections.abc import Sequence
from contextlib import suppress

from gangline.documents import Document
from gangline.documents.fields import Fields
from gangline.engine.queries.view import SchedulerView
from gangline.inspection.targets import identity
from gangline.model.groups import GroupKey
from gangline.model.pods import Pod
from gangline.model.quantity import in_units, thousandths, written_amount


def quota_in_the_way(
    given: Sequence[Document], admitted: Sequence[Document], view: SchedulerView, root: GroupKey
) -> str:
    """Returns a sentence about the quota, or the empty string if none is in the way.

    `admitted` is what the scheduler holds: `given`, and the pods that controllers would make.
    """
    groups = view.groups
    real = {
        each.name
        for each in map(identity, given)
        if each.kind == "Pod" and (each.namespace or "default") == root.namespace
    }
    members = [pod for pod in view.groups.members_under(root) if pod.live]
    missing = [pod for pod in members if pod.name not in real]
    if (group := groups.get(root)) and not group.composite and not root.lone:
        # If the input has no controller for the other members, we assume they are like the last.
        missing += members[-1:] * (
            (group.minimum or 0) - group.finished - len(groups.members(root))
        )
    pods = view.pods.values()
    existing = [pod for pod in pods if pod.namespace == root.namespace and pod.name in real]
    return _first_exceeded(admitted, existing, missing)


def _first_exceeded(
    documents: Sequence[Document], existing: Sequence[Pod], missing: Sequence[Pod]
) -> str:
    """`existing` are the namespace's pods. We ignore quotas that have scopes."""
    for document in documents if missing else ():
        named = identity(document)
        if (named.kind, named.namespace) != ("ResourceQuota", missing[0].namespace):
            continue
        spec = Fields(document).mapping("spec")
        counted = Fields(document).mapping("status").mapping("used").values
        if spec.values.get("scopes") or spec.values.get("scopeSelector"):
            continue
        for name, hard in spec.mapping("hard").values.items():
            # Requests stand in for limits. They are never larger, so we blame no quota wrongly.
            resource = name.removeprefix("requests.").removeprefix("limits.").removeprefix("count/")
            wanted = sum(pod.shape.request(resource) for pod in missing)
            used = sum(pod.shape.request(resource) for pod in existing if pod.phase == "Active")
            with suppress(ValueError):
                if name in counted:
                    used = in_units(resource, thousandths(counted[name]))
                if wanted and used + wanted > in_units(resource, thousandths(hard)):
                    return (
                        f"ResourceQuota {named.name} keeps {len(missing)} of its pods from being "
                        f"created: they need {written_amount(resource, wanted)} of {name}, and "
                        f"{written_amount(resource, used)} of {hard} is used"
                    )
    return ""
