"""What the controllers of Jobs and sets have in common."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gangline.documents import Document
from gangline.documents.fields import Fields
from gangline.simulation.control_plane.objects import GroupKind, Identity, Objects

# Kubernetes supports clusters of up to 150,000 pods.
MAX_REPLICAS = 200_000
ENDED_PHASES = ("Succeeded", "Failed")


class Wait(NamedTuple):
    """What a controller waits for, before it makes an object."""

    started: Sequence[Document] = ()
    """These are pods, or Jobs that stand for all their pods."""
    complete: Sequence[Document] = ()


class Offspring:
    """Adds what controllers make to `objects`, and remembers the owner of each."""

    def __init__(self, objects: Objects, later_stages: bool = False) -> None:
        self.objects = objects
        self.waits: dict[Identity, Wait] = {}
        self.pods_of_jobs: dict[Identity, list[Document]] = {}
        self._later_stages = later_stages
        self._by_owner: defaultdict[Identity, list[Document]] = defaultdict(list)
        self._replicas = 0

    def make(
        self, owner: Document, name: str, body: dict[str, Any], *, owned: bool = True
    ) -> Document:
        made = self.objects.create(owner, name, body, owned=owned)
        self._by_owner[Identity.of(owner)].append(made)
        return made

    def looks_ahead(self, owner: Document) -> bool:
        """Whether to make its later stages too. A real cluster's object goes at its own pace."""
        return self._later_stages and not self.objects.is_from_cluster(owner)

    def with_descendants(self, owner: Document) -> Iterator[Document]:
        """It leaves out those that are made later."""
        yield owner
        for child in self._by_owner.get(Identity.of(owner), ()):
            if Identity.of(child) not in self.waits:
                yield from self.with_descendants(child)

    def replicas(self, spec: Fields) -> int:
        """Reads `replicas`, and refuses too large an input before any work is spent on it."""
        return self.counted(count_or_one(spec, "replicas"), spec)

    def counted(self, replicas: int, spec: Fields) -> int:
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


def is_suspended(document: Document) -> bool:
    spec = Fields(document).mapping("spec")
    return spec.flag("suspend") or spec.mapping("runPolicy").flag("suspend")


def phase_of(pod: Document) -> str:
    return Fields(pod).mapping("status").text("phase")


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


def claim_from(
    template: Fields, api_version: str, kind: GroupKind, labels: dict[str, str]
) -> dict[str, Any]:
    return {
        "apiVersion": api_version,
        "kind": kind[1],
        "metadata": marked(template, labels, {}),
        "spec": template.mapping("spec").values,
    }


def name_hash(namespace: str, name: str) -> str:
    return hashlib.sha1(f"{namespace}/{name}".encode(), usedforsecurity=False).hexdigest()


def alone_in_domain(spec: Fields, topology_key: str, label: str, value: str) -> dict[str, Any]:
    """Adds affinities that keep pods with this label value in a domain of their own."""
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
