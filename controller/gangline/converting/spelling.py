"""Workloads and groups, from Gangline's spelling to the target's, less what it cannot say."""

from gangline.converting.common_form import (
    COMPOSITE_TEMPLATES,
    LEAF_TEMPLATES,
    PARENT,
    REFERENCE,
    reference_of,
    template_named,
    templates_in,
)
from gangline.converting.editing import replace_key, set_marks
from gangline.converting.targets import NATIVE_GROUP, OWN_VERSION, Target
from gangline.converting.trees import MAX_TEMPLATES
from gangline.converting.workspace import COMPOSITE, POD_GROUP, WORKLOAD, Draft, Workspace
from gangline.dialects.wire import LAST_APPLIED
from gangline.documents.fields import Fields, kind_of

_SET_BY_SERVER = ("uid", "resourceVersion", "generation", "managedFields", "selfLink")
_GROUP_APIS = (f"{NATIVE_GROUP}/", "gangline.dev/")


def write_groups(workspace: Workspace) -> None:
    changing = [draft for draft in workspace.groups if not draft.stays]
    # Workloads go first, so that a group can tell whether its template is still there.
    for draft in sorted(changing, key=lambda draft: draft.group_kind != WORKLOAD):
        if draft.group_kind == WORKLOAD:
            _write_workload(draft.spec, workspace)
        elif draft.group_kind == COMPOSITE and workspace.target is Target.V1_36:
            draft.dropped = True
            cause = "is dropped: 1.36 has no composites, so its children start and spread freely"
            workspace.warn(draft.fields, "kind", cause)
        else:
            _write_group(draft, workspace)
        _as_a_new_object(draft, workspace)


def write_rules(rules: Fields, workspace: Workspace) -> None:
    """The fields that groups, templates and a Job's `scheduling` share."""
    target = workspace.target
    if target is Target.GANGLINE:
        return
    _keep_one_level(rules, workspace)
    if target is Target.V1_37 and (mode := rules.text("disruptionMode")):
        rules.values["disruptionMode"] = {"single" if mode == "Pod" else "all": {}}
    if target is Target.V1_36 and rules.values.pop("preemptionPolicy", None) == "Never":
        cause = (
            "is dropped, so the group may evict: in 1.36 only its pods' PriorityClass says Never"
        )
        workspace.warn(rules, "preemptionPolicy", cause)
    if rules.has("priority") and rules.document.body["apiVersion"] == OWN_VERSION:
        cause = "Kubernetes takes this from priorityClassName. Name a class that has this value."
        workspace.warn(rules, "priority", cause)


def _keep_one_level(rules: Fields, workspace: Workspace) -> None:
    constraints = rules.mapping("schedulingConstraints")
    if not (levels := constraints.mappings("topology")):
        return
    required = []
    for level in levels:
        key = level.required_text("key")
        if level.choice("mode", "Required", "Preferred") == "Preferred":
            cause = f"the preference for one {key} is dropped: Kubernetes has only required levels"
            workspace.warn(constraints, "topology", cause)
        else:
            required.append(key)
    for key in required[:-1]:
        cause = (
            f"the required level {key} is dropped: Kubernetes takes one key. "
            f"The rule still holds only if each {required[-1]} lies within one {key}."
        )
        workspace.warn(constraints, "topology", cause)
    if required:
        constraints.values["topology"] = [{"key": required[-1]}]
    else:
        del rules.values["schedulingConstraints"]


def _write_workload(spec: Fields, workspace: Workspace) -> None:
    if workspace.target is not Target.V1_37:
        _flatten(spec, workspace)
    for _, template in templates_in(spec):
        write_rules(template, workspace)


def _flatten(spec: Fields, workspace: Workspace) -> None:
    if not spec.mappings(COMPOSITE_TEMPLATES):
        spec.values.pop(COMPOSITE_TEMPLATES, None)
        return
    leaves = [template for kind, template in templates_in(spec) if kind == POD_GROUP]
    cause = "only the PodGroup templates in it are kept. Groups hold their own copy of the rules."
    workspace.warn(spec, COMPOSITE_TEMPLATES, cause)
    for template in leaves[MAX_TEMPLATES:]:
        cause = f"{template.text('name')!r} is dropped: a Workload holds {MAX_TEMPLATES} templates"
        workspace.warn(template, "name", cause)
    kept = [template.values for template in leaves[:MAX_TEMPLATES]]
    replace_key(spec.values, COMPOSITE_TEMPLATES, LEAF_TEMPLATES, kept)


def _write_group(group: Draft, workspace: Workspace) -> None:
    spec, target = group.spec, workspace.target
    write_rules(spec, workspace)
    if target is Target.V1_36 and spec.values.pop(PARENT, None):
        cause = "is dropped: 1.36 has no composites, so this group starts without its siblings"
        workspace.warn(spec, PARENT, cause)
    workload_name, template = reference_of(spec)
    workload = workspace.find(WORKLOAD, group.namespace, workload_name)
    lost = workload and not template_named(workload, template) and spec.has("schedulingPolicy")
    if not workload_name or (lost and target is not Target.V1_37):
        spec.values.pop(REFERENCE, None)
    elif target is Target.V1_37:
        reference = {"workloadName": workload_name, "templateName": template}
        replace_key(spec.values, REFERENCE, "workloadRef", reference)
    elif target is Target.V1_36 and not workload:
        cause = f"1.36 refuses the group until Workload {workload_name!r}, not in the input, exists"
        workspace.warn(spec, REFERENCE, cause)


def _as_a_new_object(draft: Draft, workspace: Workspace) -> None:
    """Take off what a server wrote, which belongs to the object of the old API."""
    body, metadata = draft.fields.values, draft.fields.mapping("metadata")
    old_api, _ = kind_of(draft.fields.document)
    body["apiVersion"] = workspace.target.api_version(draft.group_kind)
    body.pop("status", None)
    for key in _SET_BY_SERVER:
        metadata.values.pop(key, None)
    set_marks(draft.fields, "annotations", {LAST_APPLIED: None})
    if isinstance(finalizers := metadata.values.get("finalizers"), list):
        # Nothing would ever take the old API's finalizer off the new object.
        kept = [each for each in finalizers if not str(each).startswith(f"{old_api}/")]
        _set_or_remove(metadata, "finalizers", kept)
    owners = metadata.mappings("ownerReferences")
    stale = [owner for owner in owners if owner.text("apiVersion").startswith(_GROUP_APIS)]
    if stale:
        cause = "owners that are Workloads or groups are dropped, since they get new uids"
        workspace.warn(metadata, "ownerReferences", cause)
        _set_or_remove(metadata, "ownerReferences", [o.values for o in owners if o not in stale])


def _set_or_remove(fields: Fields, key: str, entries: list[object]) -> None:
    if entries:
        fields.values[key] = entries
    else:
        del fields.values[key]
