"""The Workload and PodGroup that show the group of a Job or a JobSet."""

from typing import Any

from gangline.dialects.podgroups import MADE_FOR, written_constraints
from gangline.dialects.wire import owned_by
from gangline.model.groups import Group
from gangline.model.kinds import POD_GROUP, WORKLOAD, Kind

_TEMPLATE = "pods"


def mirror_spec(group: Group) -> dict[str, Any]:
    policy = {"gang": {"minCount": group.minimum}} if group.minimum else {"basic": {}}
    spec: dict[str, Any] = {"schedulingPolicy": policy}
    if group.topology:
        spec["schedulingConstraints"] = written_constraints(group.topology)
    if group.evicted_whole and group.minimum:
        spec["disruptionMode"] = "PodGroup"
    return spec


def workload_for(group: Group) -> dict[str, Any]:
    name = group.key.name.partition("/")[0]
    controller = {"apiGroup": group.kind.group, "kind": group.kind.name, "name": name}
    templates = [{"name": _TEMPLATE, **mirror_spec(group)}]
    return _owned(WORKLOAD, group, {"controllerRef": controller, "podGroupTemplates": templates})


def pod_group_for(group: Group) -> dict[str, Any]:
    assert group.mirror
    template = {"workloadName": group.mirror.name, "podGroupTemplateName": _TEMPLATE}
    return _owned(
        POD_GROUP, group, {"podGroupTemplateRef": {"workload": template}, **mirror_spec(group)}
    )


def _owned(kind: Kind, group: Group, spec: dict[str, Any]) -> dict[str, Any]:
    assert group.mirror
    key = group.key
    return {
        "apiVersion": kind.api_version,
        "kind": kind.name,
        "metadata": {
            "name": group.mirror.name,
            "annotations": {MADE_FOR: f"{key.dialect} {key.name} {key.instance}".strip()},
            "ownerReferences": owned_by(group),
        },
        "spec": spec,
    }
