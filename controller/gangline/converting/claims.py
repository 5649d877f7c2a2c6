"""A pod's share of its group's claim: a matching template natively, and a name with our CRDs."""

from gangline.converting.editing import replace_key
from gangline.converting.targets import Target
from gangline.converting.workspace import Draft, Workspace
from gangline.documents.fields import Fields

_CLAIM, _TEMPLATE = "resourceClaimName", "resourceClaimTemplateName"


def convert_claims(
    pod_spec: Fields, group_name: str, group: Draft | None, workspace: Workspace, *, arrives: bool
) -> None:
    """`arrives` says that the pod's link was not yet in the target's form."""
    native = workspace.target is not Target.GANGLINE
    offered = group.spec.mappings("resourceClaims") if group else []
    templates = {each.text("name"): each.text(_TEMPLATE) for each in offered if each.has(_TEMPLATE)}
    for entry in pod_spec.mappings("resourceClaims"):
        name = entry.required_text("name")
        shared_name = f"{group_name}-{name}"
        may_be_shared = entry.text(_CLAIM) == shared_name if native else entry.has(_TEMPLATE)
        if group is None:
            if arrives and may_be_shared:
                cause = (
                    f"PodGroup {group_name!r} is not in the input, so {name!r} is left as it is. "
                    "If the group shares this claim, convert the two together."
                )
                workspace.warn(pod_spec, "resourceClaims", cause, once_per=group_name)
        elif not native:
            if templates.get(name) == entry.text(_TEMPLATE):
                replace_key(entry.values, _TEMPLATE, _CLAIM, shared_name)
        elif may_be_shared and name in templates:
            replace_key(entry.values, _CLAIM, _TEMPLATE, templates[name])
        elif any(entry.text(_CLAIM) == f"{group_name}-{other}" for other in templates):
            cause = (
                "Kubernetes makes no claim of this name. "
                "Give the entry the same name and template as the group's."
            )
            workspace.warn(entry, _CLAIM, cause, once_per=group)
