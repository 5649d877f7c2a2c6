"""The Workload and PodGroup that show the group of a Job or a JobSet."""

from typing import Any

from gangline.dialects.podgroups import MADE_FOR
from gangline.model.groups import Group
from gangline.model.kinds import POD_GROUP, WORKLOAD, Kind

_TEMPLATE = "pods"


def mirror_spec(group: Group) -> dict[str, Any]:
    policy = {"gang": {"minCount": group.minimum}} if group.minimum else {"basic": {}}
    spec: dict[str, Any] = {"schedulingPolicy": policy}
    if group.topology:
        levels = [
            {"key": x.key, "mode": "Required" if x.required else "Preferred"}
            for x in group.topology
        ]
        spec["schedulingConstraints"] = {"topology": levels}
    if group.evicted_whole and group.minimum:
        spec["disruptionMode"] = "PodGroup"
    return spec


def workload_for(group: Group) -> dict[str, Any]:
    controller = {"apiGroup": group.kind.group, "kind": group.kind.name, "name": _owner_name(group)}
    templates = [{"name": _TEMPLATE, **mirror_spec(group)}]
    return _owned(WORKLOAD, group, {"controllerRef": controller, "podGroupTemplates": templates})


def pod_group_for(group: Group) -> dict[str, Any]:
    assert group.mirror
    template = {"workloadName": group.mirror.name, "podGroupTemplateName": _TEMPLATE}
    return _owned(
        POD_GROUP, group, {"podGroupTemplateRef": {"workload": template}, **mirror_spec(group)}
    )


def _owner_name(group: Group) -> str:
    return group.key.name.partition("/")[0]


def _owned(kind: Kind, group: Group, spec: dict[str, Any]) -> dict[str, Any]:
    assert group.mirror
    key = group.key
    owner = {
        "apiVersion": group.kind.api_version,
        "kind": group.kind.name,
        "name": _owner_name(group),
        "uid": group.uid,
        "controller": True,
    }
    return {
        "apiVersion": kind.api_version,
        "kind": kind.name,
        "metadata": {
            "name": group.mirror.name,
            "annotations": {MADE_FOR: f"{key.dialect} {key.name} {key.instance}".strip()},
            "ownerReferences": [owner],
        },
        "spec": spec,
    }
