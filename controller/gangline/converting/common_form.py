"""Workloads and groups of every dialect, brought to Gangline's spelling, which can say the most."""

from collections.abc import Iterator
from typing import Any

from gangline.converting.editing import replace_key, set_marks
from gangline.converting.targets import (
    NATIVE_GROUP,
    OWN_VERSION,
    V1ALPHA1,
    V1ALPHA2,
    V1ALPHA3,
    V1BETA1,
)
from gangline.converting.workspace import COMPOSITE, POD_GROUP, WORKLOAD, Draft, Workspace, unshared
from gangline.dialects.templates import RULE_FIELDS
from gangline.documents.fields import Fields, kind_of, loosely
from gangline.model.queues import VOLCANO_QUEUE_ANNOTATION

LEAF_TEMPLATES, COMPOSITE_TEMPLATES = "podGroupTemplates", "compositePodGroupTemplates"
PARENT = "parentCompositePodGroupName"
REFERENCE = "podGroupTemplateRef"

_VERSIONS = {
    WORKLOAD: (V1ALPHA1, V1ALPHA2, V1ALPHA3, V1BETA1, OWN_VERSION),
    POD_GROUP: (V1ALPHA2, V1ALPHA3, V1BETA1, OWN_VERSION),
    COMPOSITE: (V1ALPHA3, OWN_VERSION),
}
_FOREIGN_GROUPS = ("scheduling.x-k8s.io", "scheduling.sigs.k8s.io", "scheduling.volcano.sh")
_OWN_AND_NATIVE_GROUPS = ("gangline.dev", NATIVE_GROUP)
_LOSSES = {
    "minResources": "the group no longer waits until that much is free",
    "minTaskMember": "any minCount pods now make the gang, whatever their roles",
    "networkTopology": "name the tier's node label in schedulingConstraints.topology instead",
    "scheduleTimeoutSeconds": "the scheduler's own timeout applies",
    "subGroupPolicy": "write the subgroups as the children of a CompositePodGroup instead",
}


def read_group(draft: Draft, workspace: Workspace) -> None:
    """Register and respell the object, if it is a Workload or a group."""
    fields = draft.fields
    (api_group, kind), version = kind_of(fields.document), fields.text("apiVersion")
    if api_group in _OWN_AND_NATIVE_GROUPS + _FOREIGN_GROUPS:
        _refuse_near_miss(fields, kind)
    foreign = kind == POD_GROUP and api_group in _FOREIGN_GROUPS
    if not foreign:
        if kind not in _VERSIONS or api_group not in _OWN_AND_NATIVE_GROUPS:
            return
        if version not in _VERSIONS[kind]:
            raise fields.error("apiVersion", f"expected one of {', '.join(_VERSIONS[kind])}")
    workspace.register(draft, kind)
    draft.stays = workspace.target.serves(version, kind)
    if foreign:
        _read_foreign(draft, workspace)
    elif kind == WORKLOAD:
        _read_workload(draft.spec, version, workspace)
    else:
        _read_own_or_native(draft.spec, kind, workspace)


def templates_in(holder: Fields) -> Iterator[tuple[str, Fields]]:
    """Every template under a Workload's spec, with the kind of group that it is for."""
    yield from ((POD_GROUP, template) for template in holder.mappings(LEAF_TEMPLATES))
    for template in holder.mappings(COMPOSITE_TEMPLATES):
        yield COMPOSITE, template
        yield from templates_in(template)


def template_named(workload: Draft, name: str) -> Fields | None:
    templates = (template for _, template in templates_in(workload.spec))
    return next((template for template in templates if template.text("name") == name), None)


def copied_rules(holder: Fields) -> dict[str, Any]:
    return {key: unshared(holder.values[key]) for key in RULE_FIELDS if holder.has(key)}


def reference_to(workload: str, template: str) -> dict[str, Any]:
    return {"workload": {"workloadName": workload, "podGroupTemplateName": template}}


def reference_of(spec: Fields) -> tuple[str, str]:
    """The names of a group's Workload and template, empty if it has none."""
    reference = spec.mapping(REFERENCE).mapping("workload")
    return reference.text("workloadName"), reference.text("podGroupTemplateName")


def read_disruption_mode(rules: Fields) -> None:
    mode = rules.values.get("disruptionMode")
    if mode in (None, "Pod", "PodGroup"):
        return
    chosen = [key for key in mode if mode[key] is not None] if isinstance(mode, dict) else []
    if chosen not in (["single"], ["all"]):
        raise rules.error("disruptionMode", "expected Pod, PodGroup, {single: {}} or {all: {}}")
    rules.values["disruptionMode"] = "Pod" if chosen == ["single"] else "PodGroup"


def warn_of_unknown(fields: Fields, known: tuple[str, ...], workspace: Workspace) -> None:
    for key in fields.values:
        if key not in known:
            workspace.warn(fields, key, "is not a known field, and is copied as it is")


def _refuse_near_miss(fields: Fields, kind: str) -> None:
    """`kind: podgroup` would otherwise pass for an unrelated object, and stay as it is."""
    for meant in _VERSIONS:
        if kind != meant and loosely(kind) == loosely(meant):
            raise fields.error("kind", f"there is no {kind!r}. Did you mean {meant}?")


def _read_workload(spec: Fields, version: str, workspace: Workspace) -> None:
    if version == V1ALPHA1:
        entries = spec.mappings("podGroups")
        for entry in entries:
            _check_policy(entry, "policy", POD_GROUP)
            replace_key(entry.values, "policy", "schedulingPolicy", entry.values["policy"])
        if not entries:
            raise spec.error("podGroups", "is required")
        replace_key(spec.values, "podGroups", LEAF_TEMPLATES, [each.values for each in entries])
    if not (templates := list(templates_in(spec))):
        raise spec.error(LEAF_TEMPLATES, "is required")
    warn_of_unknown(spec, ("controllerRef", LEAF_TEMPLATES, COMPOSITE_TEMPLATES), workspace)
    for kind, template in templates:
        template.required_text("name")
        _check_policy(template, "schedulingPolicy", kind)
        read_disruption_mode(template)
        known = ("name", *RULE_FIELDS, LEAF_TEMPLATES, COMPOSITE_TEMPLATES)
        warn_of_unknown(template, known, workspace)


def _read_own_or_native(spec: Fields, kind: str, workspace: Workspace) -> None:
    if spec.has("workloadRef"):
        names = map(spec.mapping("workloadRef").required_text, ("workloadName", "templateName"))
        replace_key(spec.values, "workloadRef", REFERENCE, reference_to(*names))
    spec.values.pop("workloadRef", None)
    if spec.has(REFERENCE):
        for key in ("workloadName", "podGroupTemplateName"):
            spec.mapping(REFERENCE).mapping("workload").required_text(key)
    if spec.has("schedulingPolicy") or not spec.has(REFERENCE) or kind == COMPOSITE:
        _check_policy(spec, "schedulingPolicy", kind)
    read_disruption_mode(spec)
    warn_of_unknown(spec, (*RULE_FIELDS, REFERENCE, PARENT), workspace)


def _check_policy(rules: Fields, key: str, kind: str) -> None:
    policy = rules.mapping(key)
    if policy.has("basic") == policy.has("gang"):
        raise rules.error(key, "exactly one of basic and gang must be set")
    minimum = "minGroupCount" if kind == COMPOSITE else "minCount"
    if policy.has("gang") and not policy.mapping("gang").count(minimum):
        raise policy.mapping("gang").error(minimum, "must be at least 1")


def _read_foreign(draft: Draft, workspace: Workspace) -> None:
    spec = draft.spec
    minimum = spec.count("minMember")
    policy = {"gang": {"minCount": minimum}} if minimum else {"basic": {}}
    converted: dict[str, Any] = {"schedulingPolicy": policy}
    if priority_class := spec.text("priorityClassName"):
        converted["priorityClassName"] = priority_class
    for key, value in spec.values.items():
        if key not in ("minMember", "priorityClassName", "queue") and value:
            loss = _LOSSES.get(key, "it is not a known field")
            workspace.warn(spec, key, f"is dropped: {loss}")
    if (queue := spec.text("queue")) not in ("", "default"):
        # Unlike our own label, this name is passed over where there is no such Queue.
        set_marks(draft.fields, "annotations", {VOLCANO_QUEUE_ANNOTATION: queue})
        if not any(x.name == queue and x.fields.text("kind") == "Queue" for x in workspace.drafts):
            cause = f"is now an annotation, which counts only if there is a Queue {queue!r}"
            workspace.warn(spec, "queue", cause)
    draft.fields.values["spec"] = converted
