"""The Workload that 1.37 demands for a tree of groups, where Gangline needs none."""

from collections import defaultdict
from typing import Any

from gangline.converting.common_form import (
    COMPOSITE_TEMPLATES,
    LEAF_TEMPLATES,
    PARENT,
    REFERENCE,
    copied_rules,
    reference_to,
)
from gangline.converting.workspace import COMPOSITE, MAX_LABEL, WORKLOAD, Draft, Workspace, unique

MAX_TEMPLATES = 8
_MAX_DEPTH = 4

_Children = dict[tuple[str, str], list[Draft]]


def give_trees_workloads(workspace: Workspace) -> None:
    groups = [each for each in workspace.groups if each.group_kind != WORKLOAD and not each.stays]
    children: _Children = defaultdict(list)
    for group in groups:
        if parent := group.spec.text(PARENT):
            children[group.namespace, parent].append(group)
    for root in groups:
        if root.group_kind == COMPOSITE and root.name and not root.spec.text(PARENT):
            _Tree(root, children, workspace).make_workload()
    for group in groups:
        in_tree = group.group_kind == COMPOSITE or group.spec.text(PARENT)
        if in_tree and not group.spec.has(REFERENCE):
            cause = "1.37 requires this in a tree. Convert the whole tree at once to have it made."
            workspace.warn(group.spec, "workloadRef", cause)


class _Tree:
    def __init__(self, root: Draft, children: _Children, workspace: Workspace) -> None:
        self._root = root
        self._children = children
        self._workspace = workspace
        self._template_names: dict[Draft, str] = {}
        self._taken: set[str] = set()

    def make_workload(self) -> None:
        root, workspace = self._root, self._workspace
        if not self._children[root.namespace, root.name]:
            return
        spec = self._templates([root], {}, 1)
        name = workspace.free_name(WORKLOAD, root.namespace, root.name)
        workspace.make(root, WORKLOAD, name, spec)
        for group, template in self._template_names.items():
            group.spec.values[REFERENCE] = reference_to(name, template)

    def _templates(self, siblings: list[Draft], holder: dict[str, Any], depth: int) -> Any:
        """The holder, with the templates of these groups. Alike PodGroups share one."""
        for group in siblings:
            if depth > _MAX_DEPTH:
                raise group.spec.error(PARENT, f"1.37 allows trees of {_MAX_DEPTH} levels at most")
            rules = copied_rules(group.spec)
            composite = group.group_kind == COMPOSITE
            key = COMPOSITE_TEMPLATES if composite else LEAF_TEMPLATES
            listed = holder.setdefault(key, [])
            alike = (each for each in listed if each == rules | {"name": each["name"]})
            if composite or (template := next(alike, None)) is None:
                listed.append(template := {"name": self._template_name(group)} | rules)
            self._template_names[group] = template["name"]
            if composite:
                self._templates(self._children[group.namespace, group.name], template, depth + 1)
            if len(listed) > MAX_TEMPLATES:
                cause = f"1.37 allows {MAX_TEMPLATES} {key} under one parent, and this needs more"
                raise group.spec.error(PARENT, cause)
        return holder

    def _template_name(self, group: Draft) -> str:
        wanted = group.name.replace(".", "-") or "group"
        name = unique(wanted, MAX_LABEL, lambda name: name in self._taken)
        self._taken.add(name)
        return name
