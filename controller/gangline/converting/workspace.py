"""The objects of one conversion, and its warnings."""

import hashlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from gangline.converting.targets import OWN_VERSION, Target
from gangline.documents import Document
from gangline.documents.fields import Fields, kind_of

WORKLOAD, POD_GROUP, COMPOSITE = "Workload", "PodGroup", "CompositePodGroup"
MAX_LABEL = 63
MAX_NAME = 253


@dataclass(eq=False)
class Draft:
    """An object that is being rewritten in place."""

    fields: Fields
    original: Document | None = None
    group_kind: str = ""
    """Set for a Workload or a group, of any dialect."""
    stays: bool = False
    """The target serves it as it is. Its working copy is only for others to consult."""
    dropped: bool = False
    made: list["Draft"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.fields.mapping("metadata").text("name")

    @property
    def namespace(self) -> str:
        return self.fields.mapping("metadata").text("namespace") or "default"

    @property
    def spec(self) -> Fields:
        return self.fields.mapping("spec")

    def results(self) -> Iterator[dict[str, Any]]:
        if self.stays and self.original:
            yield self.original.body
        elif not self.dropped:
            yield self.fields.values
        for draft in self.made:
            yield from draft.results()


class Workspace:
    def __init__(self, documents: Sequence[Document], target: Target) -> None:
        self.target = target
        self.drafts = [
            Draft(Fields(Document(each.source, unshared(each.body))), each) for each in documents
        ]
        self.groups: list[Draft] = []
        """Workloads and groups, given or made."""
        self.warnings: dict[Hashable, str] = {}
        self._by_name: dict[tuple[str, str, str], Draft] = {}

    def warn(self, fields: Fields, key: str, cause: str, *, once_per: Hashable = None) -> None:
        message = str(fields.error(key, cause))
        self.warnings.setdefault(message if once_per is None else (cause, once_per), message)

    def find(self, kind: str, namespace: str, name: str) -> Draft | None:
        return self._by_name.get((kind, namespace, name))

    def register(self, draft: Draft, kind: str) -> None:
        draft.group_kind = kind
        self.groups.append(draft)
        if not draft.name:
            return
        earlier = self.find(kind, draft.namespace, draft.name)
        if earlier and kind_of(earlier.fields.document) != kind_of(draft.fields.document):
            cause = f"would become the same object as {earlier.fields.document.describe()}"
            raise draft.fields.error("metadata.name", f"{cause}. Rename one of them.")
        self._by_name[kind, draft.namespace, draft.name] = draft

    def make(self, beside: Draft, kind: str, name: str, spec: dict[str, Any]) -> None:
        """Add an object in Gangline's form, to be written after `beside` and in its namespace."""
        metadata = {"name": name}
        if namespace := beside.fields.mapping("metadata").text("namespace"):
            metadata["namespace"] = namespace
        body = {"apiVersion": OWN_VERSION, "kind": kind, "metadata": metadata, "spec": spec}
        draft = Draft(Fields(Document(beside.fields.document.source, body)))
        beside.made.append(draft)
        self.register(draft, kind)

    def free_name(self, kind: str, namespace: str, wanted: str) -> str:
        return unique(wanted, MAX_NAME, lambda name: self.find(kind, namespace, name))


def unshared(value: Any) -> Any:
    """A deep copy in which aliases are written out, so that each use can change on its own."""
    return msgspec.to_builtins(value)


def unique(name: str, limit: int, is_taken: Callable[[str], object] = lambda _: False) -> str:
    """The name, or else a free one within the limit that is the same on every run."""
    while len(name) > limit or is_taken(name):
        digest = hashlib.sha256(name.encode()).hexdigest()[:8]
        name = f"{name[: limit - len(digest) - 1].rstrip('.-')}-{digest}"
    return name
