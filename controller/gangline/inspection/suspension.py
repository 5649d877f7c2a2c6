"""Jobs and JobSets that have no pods because they are suspended."""

from collections.abc import Sequence

from gangline.documents import Document
from gangline.documents.fields import Fields, updated
from gangline.inspection.targets import Target, identity
from gangline.simulation.control_plane.objects import controller_of

SUSPENDED = "it is suspended, so it has no pods. Kueue does that until it admits a Job"


def is_suspended(target: Target, documents: Sequence[Document]) -> bool:
    document = target.document(documents)
    return document is not None and Fields(document).mapping("spec").flag("suspend")


def resumed(target: Target, documents: Sequence[Document]) -> list[Document]:
    """A JobSet's Jobs are resumed with it."""
    return [
        updated(each, "spec", {"suspend": False})
        if target.names(each) or _is_job_of(target, each)
        else each
        for each in documents
    ]


def _is_job_of(target: Target, document: Document) -> bool:
    if document.body["kind"] != "Job" or not (owner := controller_of(document)):
        return False
    namespace = identity(document).namespace or "default"
    return Target(owner.text("kind"), namespace, owner.text("name")) == target
