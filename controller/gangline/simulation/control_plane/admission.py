"""Manifests as a scheduler would see them, once the API server and controllers have acted."""

from collections.abc import Iterator, Sequence

from gangline.documents import Document
from gangline.documents.fields import Fields, kind_of, updated
from gangline.simulation.control_plane.controllers import Stage, run_controllers
from gangline.simulation.control_plane.objects import (
    JOB,
    NODE,
    POD,
    POD_GROUP,
    STORAGE_CLASS,
    VOLUME_CLAIM,
    Objects,
)
from gangline.simulation.control_plane.pod_admission import PodAdmission
from gangline.simulation.control_plane.templates import filled_from_template

_DEFAULT_CLASS_ANNOTATIONS = (
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
)
_LEGACY_CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"


def admit(documents: Sequence[Document]) -> list[Document]:
    """Returns the documents with their defaults, each followed by what controllers make for it.

    The input is not changed, and the result shares its unchanged parts.
    """
    return admit_in_stages(documents, later_stages=False)[0].documents


def admit_in_stages(documents: Sequence[Document], later_stages: bool = True) -> list[Stage]:
    objects = Objects(documents)
    pods = PodAdmission(objects)
    storage_class = _default_storage_class(objects)

    def admitted(document: Document) -> Document:
        kind = kind_of(document)
        if kind == POD:
            return pods.admit(document)
        if kind == NODE:
            return _with_allocatable(document)
        if kind == POD_GROUP:
            return filled_from_template(document, objects)
        if kind == VOLUME_CLAIM and storage_class and _takes_default_class(document, objects):
            return updated(document, "spec", {"storageClassName": storage_class})
        return document

    stages = run_controllers(objects, later_stages)
    return [each._replace(documents=list(map(admitted, each.documents))) for each in stages]


def newest_timestamp(documents: Sequence[Document]) -> float | None:
    """The latest creation, deletion or start in the input, in seconds since the epoch."""
    moments = (moment for document in documents for moment in _timestamps(document))
    return max((moment for moment in moments if moment is not None), default=None)


def _timestamps(document: Document) -> Iterator[float | None]:
    fields = Fields(document)
    metadata = fields.mapping("metadata")
    yield metadata.timestamp("creationTimestamp")
    yield metadata.timestamp("deletionTimestamp")
    # The status of other kinds can have any shape.
    if kind_of(document) in (POD, JOB):
        yield fields.mapping("status").timestamp("startTime")


def _with_allocatable(node: Document) -> Document:
    status = Fields(node).mapping("status")
    if status.mapping("allocatable").values or not status.has("capacity"):
        return node
    return updated(node, "status", {"allocatable": status.mapping("capacity").values})


def _default_storage_class(objects: Objects) -> str | None:
    candidates = []
    for storage_class in objects.of_kind(STORAGE_CLASS):
        metadata = Fields(storage_class).mapping("metadata")
        annotations = metadata.mapping("annotations")
        if any(annotations.text(key) == "true" for key in _DEFAULT_CLASS_ANNOTATIONS):
            # A class without a timestamp is yet to be created, so it is the newest.
            created = metadata.timestamp("creationTimestamp") or float("inf")
            candidates.append((-created, metadata.text("name")))
    # Of several defaults, the server takes the newest, and then the first by name.
    return min(candidates)[1] if candidates else None


def _takes_default_class(claim: Document, objects: Objects) -> bool:
    spec = Fields(claim).mapping("spec")
    annotations = Fields(claim).mapping("metadata").mapping("annotations")
    # An empty name is a choice: it asks for a volume that has no class.
    if spec.has("storageClassName") or annotations.has(_LEGACY_CLASS_ANNOTATION):
        return False
    return not (objects.is_from_cluster(claim) and spec.text("volumeName"))
