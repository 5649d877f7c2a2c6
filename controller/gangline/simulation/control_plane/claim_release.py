"""Frees the claims of evicted pods, as the resource claim controller would."""

from collections.abc import Iterator

from gangline.documents import Document
from gangline.documents.fields import Fields, kind_of, updated
from gangline.model.pods import Pod
from gangline.simulation.control_plane.objects import RESOURCE_CLAIM


class ClaimRelease:
    def __init__(self) -> None:
        self._claims: dict[str, Document] = {}
        self._by_consumer: dict[str, dict[str, None]] = {}

    def note(self, document: Document) -> None:
        if kind_of(document) != RESOURCE_CLAIM:
            return
        metadata = document.body["metadata"]
        key = f"{metadata.get('namespace')}/{metadata['name']}"
        self._claims[key] = document
        match document.body:
            case {"status": {"reservedFor": [*consumers]}}:
                for each in consumers:
                    if isinstance(each, dict):
                        self._by_consumer.setdefault(str(each.get("uid")), {})[key] = None

    def without(self, pod: Pod) -> Iterator[Document]:
        """The claims that change when this pod goes."""
        for key in self._by_consumer.pop(pod.uid, ()):
            claim = self._claims[key]
            consumers = Fields(claim).mapping("status").mappings("reservedFor")
            kept = [each.values for each in consumers if each.text("uid") != pod.uid]
            if len(kept) < len(consumers):
                status = {"reservedFor": kept} | ({} if kept else {"allocation": None})
                self._claims[key] = updated(claim, "status", status)
                yield self._claims[key]
