"""Fills in a PodGroup from its Workload's template, as a running Gangline would."""

from gangline.dialects.templates import filled_spec
from gangline.documents import Document
from gangline.documents.fields import Fields, updated
from gangline.simulation.control_plane.objects import WORKLOAD, Identity, Objects


def filled_from_template(group: Document, objects: Objects) -> Document:
    spec = Fields(group).mapping("spec")
    name = spec.mapping("podGroupTemplateRef").mapping("workload").text("workloadName")
    workload = objects.get(WORKLOAD, Identity.of(group).namespace, name)
    added = filled_spec(spec.values, workload.body) if workload else None
    return updated(group, "spec", added) if added else group
