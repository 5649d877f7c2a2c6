"""Whether a ResourceQuota keeps a group's missing members from being created."""

from collections.abc import Sequence
from contextlib import suppress

from gangline.documents import Document
from gangline.inspection.obstacles import quantity
from gangline.inspection.targets import identity
from gangline.model.pods import Pod
from gangline.model.quantity import in_units, thousandths


def quota_in_the_way(
    documents: Sequence[Document], existing: Sequence[Pod], missing: Sequence[Pod]
) -> str:
    """`existing` are the namespace's pods. Quotas with scopes are passed over."""
    for document in documents if missing else ():
        named = identity(document)
        spec, status = (document.body.get(part) or {} for part in ("spec", "status"))
        if (named.kind, named.namespace) != ("ResourceQuota", missing[0].namespace):
            continue
        if spec.get("scopes") or spec.get("scopeSelector"):
            continue
        for name, hard in (spec.get("hard") or {}).items():
            # A limit is at least the request, so this errs towards blaming no quota.
            resource = name.removeprefix("requests.").removeprefix("limits.").removeprefix("count/")
            wanted = sum(pod.shape.request(resource) for pod in missing)
            used = sum(pod.shape.request(resource) for pod in existing if pod.phase == "Active")
            with suppress(ValueError):
                if name in (status.get("used") or {}):
                    used = in_units(resource, thousandths(status["used"][name]))
                if wanted and used + wanted > in_units(resource, thousandths(hard)):
                    return (
                        f"ResourceQuota {named.name} keeps {len(missing)} of its pods from being "
                        f"created: they need {quantity(resource, wanted)} of {name}, and "
                        f"{quantity(resource, used)} of {hard} is used"
                    )
    return ""
