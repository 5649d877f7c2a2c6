"""The conversion itself, on plain data."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from gangline.converting.common_form import REFERENCE, read_group, reference_of
from gangline.converting.jobs import convert_jobs
from gangline.converting.links import PodLinks
from gangline.converting.queues import convert_queues
from gangline.converting.replicas import ReplicaGroups
from gangline.converting.spelling import write_groups
from gangline.converting.targets import Target
from gangline.converting.trees import give_trees_workloads
from gangline.converting.unconverted import warn_of_unconverted
from gangline.converting.workspace import POD_GROUP, WORKLOAD, Draft, Workspace, unshared
from gangline.dialects.templates import filled_spec
from gangline.documents import Document


class Converted(NamedTuple):
    objects: list[list[dict[str, Any]]]
    """For each document, what takes its place: none, itself, or itself and new objects."""
    warnings: list[str]


def convert_objects(documents: Sequence[Document], target: Target) -> Converted:
    workspace = Workspace(documents, target)
    convert_queues(workspace)
    for draft in workspace.drafts:
        read_group(draft, workspace)
    for draft in workspace.groups:
        if draft.group_kind == POD_GROUP and not draft.spec.has("schedulingPolicy"):
            _fill_in(draft, workspace)
    replicas = ReplicaGroups(workspace)
    links = PodLinks(workspace, replicas)
    for draft in workspace.drafts:
        # A schema has the field names of a pod template without being one.
        if not draft.group_kind and draft.fields.text("kind") != "CustomResourceDefinition":
            convert_jobs(draft, workspace)
            links.convert(draft)
    replicas.make_for_unused_workloads()
    if target is Target.V1_37:
        give_trees_workloads(workspace)
    write_groups(workspace)
    warn_of_unconverted(workspace)
    results = [list(draft.results()) for draft in workspace.drafts]
    return Converted(results, list(workspace.warnings.values()))


def _fill_in(group: Draft, workspace: Workspace) -> None:
    """Only Gangline looks a template up. Kubernetes needs the group to hold a copy."""
    name, template = reference_of(group.spec)
    workload = workspace.find(WORKLOAD, group.namespace, name)
    added = filled_spec(group.spec.values, workload.fields.values) if workload else None
    if added:
        group.spec.values.update(unshared(added))
    elif workspace.target is not Target.GANGLINE:
        cause = f"the group's rules are in template {template!r} of Workload {name!r}"
        raise group.spec.error(REFERENCE, f"{cause}, which is not in the input. Add it.")
