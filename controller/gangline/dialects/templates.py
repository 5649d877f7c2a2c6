"""A `gangline.dev` PodGroup's spec, filled in from its Workload's template."""

from typing import Any

RULE_FIELDS = (
    "schedulingPolicy",
    "schedulingConstraints",
    "resourceClaims",
    "disruptionMode",
    "priorityClassName",
    "priority",
    "preemptionPolicy",
)
"""What a template and a group have in common."""


def filled_spec(group_spec: dict[str, Any], workload: dict[str, Any]) -> dict[str, Any] | None:
    """The fields to add to a group's spec, or None if the Workload lacks its template.

    The group's own fields win. One that has a policy is complete, and the CRD lets it gain nothing.
    """
    if group_spec.get("schedulingPolicy") is not None:
        return {}
    name = _at(group_spec, "podGroupTemplateRef", "workload", "podGroupTemplateName")
    templates = _at(workload, "spec", "podGroupTemplates")
    if not name or not isinstance(templates, list):
        return None
    template = next((each for each in templates if _at(each, "name") == name), None)
    if _at(template, "schedulingPolicy") is None:
        return None
    own = {key for key, value in group_spec.items() if value is not None}
    # The server puts this default on every group, so it shows no choice.
    if group_spec.get("disruptionMode") == "Pod":
        own.remove("disruptionMode")
    offered = {key: _at(template, key) for key in RULE_FIELDS if key not in own}
    return {
        key: value for key, value in offered.items() if value not in (None, group_spec.get(key))
    }


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value
