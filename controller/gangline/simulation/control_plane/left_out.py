"""Says which objects would make pods that a simulation does not, and why."""

from collections.abc import Iterable

from gangline.dialects.suspensions import BUILT_IN_MANAGERS
from gangline.documents import Document
from gangline.documents.fields import Fields, kind_of
from gangline.documents.nesting import makes_pods
from gangline.simulation.control_plane import objects
from gangline.simulation.control_plane.templated import LAYOUTS, pods_not_made, why_idle

_SIMULATED = {
    *LAYOUTS,
    objects.CRON_JOB,
    objects.DEPLOYMENT,
    objects.JOB,
    objects.JOB_SET,
    objects.LEADER_WORKER_SET,
    objects.STATEFUL_SET,
}


def left_out(documents: Iterable[Document]) -> dict[str, str]:
    """By KIND NAMESPACE/NAME."""
    found = {}
    for document in documents:
        if kind_of(document) not in (objects.POD, objects.NODE) and (why := _why(document)):
            metadata = Fields(document).mapping("metadata")
            name = metadata.text("name") or metadata.text("generateName")
            found[f"{document.body['kind']} {metadata.text('namespace') or 'default'}/{name}"] = why
    return found


def _why(document: Document) -> str:
    if kind_of(document) not in _SIMULATED:
        return "its controller is not simulated" if makes_pods(Fields(document)) else ""
    kind, spec = kind_of(document), Fields(document).mapping("spec")
    if why := why_idle(document):
        return why
    if kind == objects.CRON_JOB:
        spec = spec.mapping("jobTemplate").mapping("spec")
        if spec.flag("suspend"):
            return "its Jobs are suspended"
    batch = kind in (objects.CRON_JOB, objects.JOB, objects.JOB_SET)
    if batch and (manager := spec.text("managedBy")) not in BUILT_IN_MANAGERS:
        return f"it is managed by {manager}"
    if not makes_pods(Fields(document)):
        return "it holds no pod template"
    return pods_not_made(document, LAYOUTS[kind]) if kind in LAYOUTS else ""
