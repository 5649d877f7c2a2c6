"""PodGroups for 1.35, where a pod named a Workload's entry and no such object existed."""

from gangline.converting.common_form import (
    REFERENCE,
    copied_rules,
    reference_of,
    reference_to,
    template_named,
    templates_in,
)
from gangline.converting.targets import V1ALPHA1
from gangline.converting.workspace import MAX_NAME, POD_GROUP, WORKLOAD, Draft, Workspace, unique
from gangline.documents.fields import Fields


class ReplicaGroups:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._used: set[Draft] = set()

    def name_for(self, pod_spec: Fields, namespace: str) -> str:
        """The group that a pod's `workloadRef` stands for, made if need be."""
        reference = pod_spec.mapping("workloadRef")
        workload_name, entry = reference.required_text("name"), reference.required_text("podGroup")
        replica_key = reference.text("podGroupReplicaKey")
        workload = self._workspace.find(WORKLOAD, namespace, workload_name)
        if workload is None:
            name = _name(workload_name, entry, replica_key)
            cause = (
                f"Workload {workload_name!r} is not in the input, so no PodGroup {name!r} is made"
            )
            self._workspace.warn(pod_spec, "workloadRef", cause, once_per=namespace)
            return name
        if (template := template_named(workload, entry)) is None:
            raise reference.error("podGroup", f"Workload {workload_name!r} has no group {entry!r}")
        self._used.add(workload)
        return self._group(workload, template, replica_key)

    def make_for_unused_workloads(self) -> None:
        """The pods of such a Workload are in other files, and will need these groups."""
        for workload in list(self._workspace.groups):
            old = workload.fields.text("apiVersion") == V1ALPHA1
            if old and workload.name and workload not in self._used:
                for _, template in templates_in(workload.spec):
                    self._group(workload, template, "")

    def _group(self, workload: Draft, template: Fields, replica_key: str) -> str:
        entry, workspace = template.text("name"), self._workspace

        # Dashes are ambiguous: a-b and c give the same name as a and b-c.
        def is_taken(name: str) -> bool:
            group = workspace.find(POD_GROUP, workload.namespace, name)
            return group is not None and reference_of(group.spec) != (workload.name, entry)

        name = unique(_name(workload.name, entry, replica_key), MAX_NAME, is_taken)
        if not workspace.find(POD_GROUP, workload.namespace, name):
            spec = {REFERENCE: reference_to(workload.name, entry)} | copied_rules(template)
            workspace.make(workload, POD_GROUP, name, spec)
        return name


def _name(workload: str, entry: str, replica_key: str) -> str:
    return unique("-".join(filter(None, (workload, entry, replica_key))), MAX_NAME)
