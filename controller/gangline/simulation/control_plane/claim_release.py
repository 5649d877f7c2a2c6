"""Frees the claims of evicted pods, as the resource claim controller would."""

from collections.abc import Iterator

from gangline.documents import Document
from gangline.documents.fields import Fields, kind_of, updated
from gangline.model.pods import Pod
from gangline.simulation.control_plane.objects import RESOURCE_CLAIM


class ClaimRelease:
    def __init__(self) -> None:
        self._claims: dict[str, Document] = {}

    def note(self, document: Document) -> None:
        if kind_of(document) == RESOURCE_CLAIM:
            metadata = document.body["metadata"]
            self._claims[f"{metadata.get('namespace')}/{metadata['name']}"] = document

    def without(self, pod: Pod) -> Iterator[Document]:
        """The claims that change when this pod goes."""
        for key in (f"{pod.namespace}/{entry.claim}" for entry in pod.claims):
            if (claim := self._claims.get(key)) is None:
                continue
            consumers = Fields(claim).mapping("status").mappings("reservedFor")
            kept = [each.values for each in consumers if each.text("uid") != pod.uid]
            if len(kept) < len(consumers):
                status = {"reservedFor": kept} | ({} if kept else {"allocation": None})
                self._claims[key] = updated(claim, "status", status)
                yield self._claims[key]
