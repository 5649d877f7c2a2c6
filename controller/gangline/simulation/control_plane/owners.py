"""What the controllers of Jobs and sets have in common."""

import hashlib
from collections import defaultdict
from typing import Any

from gangline.documents import Document
from gangline.documents.fields import Fields
from gangline.simulation.control_plane.objects import Identity, Objects

# A cluster is supported up to 150,000 pods.
MAX_REPLICAS = 200_000


class Offspring:
    """Adds what controllers make to `objects`, and remembers for whom."""

    def __init__(self, objects: Objects) -> None:
        self.objects = objects
        self.by_owner: defaultdict[Identity, list[Document]] = defaultdict(list)
        self._replicas = 0

    def make(
        self, owner: Document, name: str, body: dict[str, Any], *, owned: bool = True
    ) -> Document:
        made = self.objects.create(owner, name, body, owned=owned)
        self.by_owner[Identity.of(owner)].append(made)
        return made

    def replicas(self, spec: Fields) -> int:
        """`replicas`, refused before any work is spent on it if the input asks for too many."""
        replicas = count_or_one(spec, "replicas")
        self._replicas += replicas
        if self._replicas > MAX_REPLICAS:
            cause = f"the sets up to this one have more than the limit of {MAX_REPLICAS:,} replicas"
            raise spec.error("replicas", cause)
        return replicas


def count_or_one(fields: Fields, key: str) -> int:
    count = fields.count(key)
    return 1 if count is None else count


def is_terminating(document: Document) -> bool:
    return Fields(document).mapping("metadata").has("deletionTimestamp")


def has_condition(document: Document, *types: str) -> bool:
    return any(
        condition.text("type") in types and condition.text("status") == "True"
        for condition in Fields(document).mapping("status").mappings("conditions")
    )


def marked(template: Fields, labels: dict[str, str], annotations: dict[str, str]) -> dict[str, Any]:
    """The metadata of an object made from the template, with its controller's marks added."""
    metadata = template.mapping("metadata")
    return {
        "labels": metadata.texts("labels") | labels,
        "annotations": metadata.texts("annotations") | annotations,
    }


def name_hash(namespace: str, name: str) -> str:
    return hashlib.sha1(f"{namespace}/{name}".encode(), usedforsecurity=False).hexdigest()


def alone_in_domain(spec: Fields, topology_key: str, label: str, value: str) -> dict[str, Any]:
    """A pod spec that shares its domain with pods of this label value, and with no other value."""
    selectors = {
        "podAffinity": [{"key": label, "operator": "In", "values": [value]}],
        "podAntiAffinity": [
            {"key": label, "operator": "Exists"},
            {"key": label, "operator": "NotIn", "values": [value]},
        ],
    }
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    affinity = dict(spec.mapping("affinity").values)
    for kind, expressions in selectors.items():
        own = spec.mapping("affinity").mapping(kind)
        term = {"labelSelector": {"matchExpressions": expressions}, "topologyKey": topology_key}
        terms = [*(each.values for each in own.mappings(required)), term]
        affinity[kind] = own.values | {required: terms}
    return spec.values | {"affinity": affinity}
