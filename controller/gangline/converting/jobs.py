"""A Job's own gang: `spec.scheduling` in 1.37, annotations for Gangline, or else a PodGroup."""

import re
from typing import Any

from gangline.converting.common_form import read_disruption_mode
from gangline.converting.editing import set_marks
from gangline.converting.links import has_link
from gangline.converting.spelling import write_rules
from gangline.converting.targets import Target
from gangline.converting.workspace import POD_GROUP, Draft, Workspace
from gangline.dialects.gang_annotations import (
    ANNOTATIONS,
    DISRUPTION_MODE,
    GANG,
    MIN_COUNT,
    topology_text,
)
from gangline.documents.fields import Fields
from gangline.documents.nesting import job_templates
from gangline.model.groups import TOPOLOGY, TopologyLevel

_FIELDS = ("schedulingPolicy", "schedulingConstraints", "disruptionMode", "resourceClaims")
_POSITIVE = re.compile(r"0*[1-9][0-9]{0,8}")


def convert_jobs(owner: Draft, workspace: Workspace) -> None:
    for job in list(job_templates(owner.fields)):
        _convert(job, owner, workspace)
    if owner.fields.text("kind") in ("JobSet", "LeaderWorkerSet"):
        _warn_of_set_rules(owner, workspace)


def _convert(job: Fields, owner: Draft, workspace: Workspace) -> None:
    spec, target = job.mapping("spec"), workspace.target
    annotated = _is_annotated(job)
    if target is Target.V1_37 and not annotated:
        if job is owner.fields:
            _warn_if_no_longer_inferred(spec, workspace)
        return
    if not spec.has("scheduling") and (target is Target.GANGLINE or not annotated):
        return
    job.required_mapping("spec")
    if annotated:
        spec.values["scheduling"] = _with_annotations(job)
    set_marks(job, "annotations", dict.fromkeys(ANNOTATIONS))
    rules = spec.mapping("scheduling")
    read_disruption_mode(rules)
    if has_link(spec.mapping("template")):
        workspace.warn(spec, "scheduling", "is dropped: the pod template names its own group")
    elif target is Target.V1_37:
        write_rules(rules, workspace)
        return
    else:
        _move_out_of_spec(job, owner, workspace)
    del spec.values["scheduling"]


def _move_out_of_spec(job: Fields, owner: Draft, workspace: Workspace) -> None:
    spec = job.mapping("spec")
    rules = spec.mapping("scheduling")
    for key in [key for key in rules.values if key not in _FIELDS]:
        workspace.warn(rules, key, "is dropped: it is not a known field")
    has_claims = bool(rules.mappings("resourceClaims"))
    to_annotations = workspace.target is Target.GANGLINE
    # A Job annotated as no gang goes pod by pod, which would lose its topology.
    is_gang = rules.mapping("schedulingPolicy").has("gang")
    needs_group = has_claims or (rules.has("schedulingConstraints") and not is_gang)
    # The Jobs of one template would all share a PodGroup that was written out for it.
    if job is owner.fields and owner.name and (needs_group or not to_annotations):
        _make_group(owner, workspace)
    elif to_annotations:
        if has_claims:
            cause = (
                "is dropped, so each pod gets its own claim: only a named Job can have a PodGroup"
            )
            workspace.warn(rules, "resourceClaims", cause)
        _annotate(job, owner, workspace)
    else:
        cause = (
            "is dropped with all its rules: 1.36 has no such field, "
            "and only a named Job can be given a PodGroup instead"
        )
        workspace.warn(spec, "scheduling", cause)


def _make_group(job: Draft, workspace: Workspace) -> None:
    rules = job.spec.mapping("scheduling")
    pod_spec = job.spec.mapping("template").required_mapping("spec")
    group = {key: rules.values[key] for key in _FIELDS if rules.has(key)}
    policy = rules.mapping("schedulingPolicy")
    at_once = _at_once(job.spec)
    minimum = min(policy.mapping("gang").count("minCount") or at_once, at_once)
    stated = {"gang": {"minCount": minimum}} if policy.has("gang") else {"basic": {}}
    name = workspace.free_name(POD_GROUP, job.namespace, job.name)
    workspace.make(job, POD_GROUP, name, group | {"schedulingPolicy": stated})
    pod_spec.values["schedulingGroup"] = {"podGroupName": name}
    cause = f"became PodGroup {name!r}, which is not resized or deleted with the Job"
    workspace.warn(job.spec, "scheduling", cause)


def _annotate(job: Fields, owner: Draft, workspace: Workspace) -> None:
    rules = job.mapping("spec").mapping("scheduling")
    policy = rules.mapping("schedulingPolicy")
    levels = [
        TopologyLevel(level.required_text("key"), level.text("mode") != "Preferred")
        for level in rules.mapping("schedulingConstraints").mappings("topology")
    ]
    annotations: dict[str, str | None] = {
        GANG: "true" if policy.has("gang") else "false",
        MIN_COUNT: str(policy.mapping("gang").count("minCount") or "") or None,
        TOPOLOGY: topology_text(levels) or None,
        DISRUPTION_MODE: rules.text("disruptionMode") or None,
    }
    set_marks(job, "annotations", annotations)
    if levels and not policy.has("gang"):
        cause = "no longer applies: a Job that is no gang goes pod by pod"
        workspace.warn(rules, "schedulingConstraints", cause)
    if owner.fields.text("kind") == "JobSet":
        cause = "became annotations that Gangline reads only on the JobSet itself. Move them there."
        workspace.warn(job.mapping("spec"), "scheduling", cause)
    pod_spec = job.mapping("spec").mapping("template").mapping("spec")
    if pod_spec.text("schedulerName") != "gangline":
        cause = "only Gangline reads the Job's annotations. Set it to gangline."
        workspace.warn(pod_spec, "schedulerName", cause)


def _with_annotations(job: Fields) -> dict[str, Any]:
    """The Job's `scheduling` as the scheduler reads it: annotations win, and any opts in."""
    given = job.mapping("metadata").mapping("annotations")
    gang, minimum, topology, mode = (given.text(key).strip() for key in ANNOTATIONS)
    if gang.lower() not in ("", "true", "false"):
        raise given.error(GANG, f'expected "true" or "false", got {gang!r}')
    if minimum and not _POSITIVE.fullmatch(minimum):
        raise given.error(MIN_COUNT, f"expected a whole number of at least 1, got {minimum!r}")
    if mode not in ("", "Pod", "PodGroup"):
        raise given.error(DISRUPTION_MODE, f"expected Pod or PodGroup, got {mode!r}")
    if gang.lower() == "false":
        return {"schedulingPolicy": {"basic": {}}}
    spec = job.mapping("spec")
    rules = dict(spec.mapping("scheduling").values)
    stated = spec.mapping("scheduling").mapping("schedulingPolicy")
    if minimum:
        # Gangline lowers a minimum to the pods that run at once, where 1.37 would refuse it.
        count = min(int(minimum.lstrip("0")), _at_once(spec))
        rules["schedulingPolicy"] = {"gang": {"minCount": count}}
    elif (gang and not stated.has("gang")) or not spec.has("scheduling"):
        rules["schedulingPolicy"] = {"gang": {}}
    if levels := [_level(given, part) for part in topology.split(",") if part.strip()]:
        rules["schedulingConstraints"] = {"topology": levels}
    return rules | {"disruptionMode": mode} if mode else rules


def _level(annotations: Fields, text: str) -> dict[str, str]:
    key, _, mode = (part.strip() for part in text.partition(":"))
    if not key or mode.lower() not in ("", "required", "preferred"):
        raise annotations.error(TOPOLOGY, f"expected KEY or KEY:preferred, got {text!r}")
    return {"key": key, "mode": mode.capitalize()} if mode else {"key": key}


def _at_once(spec: Fields) -> int:
    parallelism = spec.count("parallelism") or 1
    return min(parallelism, spec.count("completions") or parallelism)


def _is_annotated(holder: Fields) -> bool:
    return any(map(holder.mapping("metadata").mapping("annotations").has, ANNOTATIONS))


def _is_inferred(spec: Fields) -> bool:
    """Whether Gangline and 1.36 take the Job for a gang without being told."""
    parallelism = spec.count("parallelism") or 0
    return spec.text("completionMode") == "Indexed" and 1 < parallelism == spec.count("completions")


def _warn_if_no_longer_inferred(spec: Fields, workspace: Workspace) -> None:
    template = spec.mapping("template")
    if spec.has("scheduling") or has_link(template) or not _is_inferred(spec):
        return
    if template.mapping("spec").text("schedulerName") != "gangline":
        cause = (
            "1.36 can take a Job of this shape for a gang, and 1.37 does not. "
            "If it is one, add {schedulingPolicy: {gang: {}}}."
        )
        workspace.warn(spec, "scheduling", cause)


def _warn_of_set_rules(owner: Draft, workspace: Workspace) -> None:
    if workspace.target is not Target.GANGLINE and _is_annotated(owner.fields):
        cause = "those of gangline.dev are left as they are, and only Gangline reads them"
        workspace.warn(owner.fields, "metadata.annotations", cause)
    if workspace.target is not Target.V1_37 and owner.spec.has("scheduling"):
        cause = "is left as it is, though only a Job's field of this name can be converted"
        workspace.warn(owner.spec, "scheduling", cause)
