"""What the LeaderWorkerSet controller would make: a StatefulSet of leaders, and one per leader."""

from dataclasses import replace
from typing import Any

from gangline.documents import Document
from gangline.documents.fields import Fields
from gangline.simulation.control_plane.objects import POD, STATEFUL_SET, Identity
from gangline.simulation.control_plane.owners import (
    MAX_REPLICAS,
    Offspring,
    Wait,
    alone_in_domain,
    count_or_one,
    has_condition,
    is_terminating,
    marked,
    name_hash,
)

_PREFIX = "leaderworkerset.sigs.k8s.io/"
_NAME = f"{_PREFIX}name"
_GROUP_INDEX = f"{_PREFIX}group-index"
_GROUP_KEY = f"{_PREFIX}group-key"
_WORKER_INDEX = f"{_PREFIX}worker-index"
_EXCLUSIVE = f"{_PREFIX}exclusive-topology"
_REVISION = f"{_PREFIX}template-revision-hash"
_SUBGROUP_EXCLUSIVE = f"{_PREFIX}subgroup-exclusive-topology"
_SUBGROUP_KEY = f"{_PREFIX}subgroup-key"
_SUBGROUP_SIZE = f"{_PREFIX}subgroup-size"


class LeaderWorkerSet:
    def __init__(self, document: Document, offspring: Offspring) -> None:
        self._document = document
        self._offspring = offspring
        _, self._namespace, self._name = Identity.of(document)
        self._spec = Fields(document).mapping("spec")
        self._group = self._spec.mapping("leaderWorkerTemplate")
        self._replicas = count_or_one(self._spec, "replicas")
        self._size = count_or_one(self._group, "size")
        if not self._size:
            raise self._group.error("size", "must be at least 1")
        if self._replicas * self._size > MAX_REPLICAS:
            raise self._spec.error("replicas", f"make more than the limit of {MAX_REPLICAS:,} pods")
        policy = self._spec.choice("startupPolicy", "LeaderCreated", "LeaderReady")
        self._waits_for_ready = policy == "LeaderReady"
        annotations = Fields(document).mapping("metadata").mapping("annotations")
        self._exclusive_key = annotations.text(_EXCLUSIVE)
        self._subgroups = self._group.mapping("subGroupPolicy")
        self._subgroup_key = annotations.text(_SUBGROUP_EXCLUSIVE)

    def make_leader_set(self) -> None:
        role = "leaderTemplate" if self._group.has("leaderTemplate") else "workerTemplate"
        self._make_set(self._document, role, range(self._replicas), {_WORKER_INDEX: "0"}, {})

    def make_worker_sets(self) -> None:
        for index in range(self._replicas if self._size > 1 else 0):
            name = f"{self._name}-{index}"
            leader = self._offspring.objects.get(POD, self._namespace, name)
            if leader is None or is_terminating(leader):
                continue
            now = self._lets_workers_start(leader)
            if now or self._offspring.looks_ahead(self._document):
                labels = {_GROUP_INDEX: str(index), _GROUP_KEY: name_hash(self._namespace, name)}
                if revision := Fields(leader).mapping("metadata").texts("labels").get(_REVISION):
                    labels[_REVISION] = revision
                annotations = {f"{_PREFIX}leader-name": name}
                ordinals = range(1, self._size)
                made = self._make_set(leader, "workerTemplate", ordinals, labels, annotations)
                if made and not now:
                    self._offspring.waits[Identity.of(made)] = Wait([leader])

    def _lets_workers_start(self, leader: Document) -> bool:
        if self._waits_for_ready and not has_condition(leader, "Ready"):
            return False
        # Exclusive workers follow their leader's domain, so it must have one first.
        return not self._exclusive_key or bool(Fields(leader).mapping("spec").text("nodeName"))

    def _make_set(
        self,
        owner: Document,
        role: str,
        ordinals: range,
        labels: dict[str, str],
        annotations: dict[str, str],
    ) -> Document | None:
        name = Identity.of(owner).name
        exists = self._offspring.objects.get(STATEFUL_SET, self._namespace, name)
        if exists or is_terminating(self._document):
            return None
        template = self._group.mapping(role)
        template.required_mapping("spec")
        labels = labels | {_NAME: self._name}
        annotations = annotations | {f"{_PREFIX}size": str(self._size)}
        if self._exclusive_key:
            annotations[_EXCLUSIVE] = self._exclusive_key
        excluded = self._subgroups.text("subGroupPolicyType") == "LeaderExcluded"
        size = self._subgroups.count("subGroupSize")
        if self._subgroup_key and size and not (excluded and owner is self._document):
            annotations |= {_SUBGROUP_EXCLUSIVE: self._subgroup_key, _SUBGROUP_SIZE: str(size)}
        claims = self._group.mappings("volumeClaimTemplates")
        spec = {
            "replicas": len(ordinals),
            "ordinals": {"start": ordinals.start},
            "podManagementPolicy": "Parallel",
            "selector": {"matchLabels": labels},
            "template": template.values | {"metadata": marked(template, labels, annotations)},
            "volumeClaimTemplates": [claim.values for claim in claims],
        }
        body = {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"labels": labels}}
        return self._offspring.make(owner, name, body | {"spec": spec})


def with_rank(pod: Document, ordinal: int) -> dict[str, Any]:
    """Acts as the LeaderWorkerSet pod webhook, which adds what differs from pod to pod."""
    metadata = Fields(pod).mapping("metadata")
    labels = metadata.texts("labels")
    if _NAME not in labels:
        return pod.body
    if labels.get(_WORKER_INDEX) == "0":
        labels[_GROUP_INDEX] = str(ordinal)
        labels[_GROUP_KEY] = name_hash(metadata.text("namespace"), metadata.text("name"))
    else:
        labels[_WORKER_INDEX] = str(ordinal)
    body = pod.body | {"metadata": metadata.values | {"labels": labels}}
    if key := metadata.mapping("annotations").text(_EXCLUSIVE):
        spec = Fields(pod).mapping("spec")
        body["spec"] = alone_in_domain(spec, key, _GROUP_KEY, labels.get(_GROUP_KEY, ""))
    notes = metadata.mapping("annotations")
    if (key := notes.text(_SUBGROUP_EXCLUSIVE)) and (index := _subgroup(notes, labels)):
        value = labels[_SUBGROUP_KEY] = name_hash(labels.get(_GROUP_KEY, ""), index)
        spec = Fields(replace(pod, body=body)).mapping("spec")
        body["spec"] = alone_in_domain(spec, key, _SUBGROUP_KEY, value)
    return body


def _subgroup(annotations: Fields, labels: dict[str, str]) -> str:
    """If the workers alone fill the subgroups, the leader is an extra member of the first."""
    texts = annotations.text(f"{_PREFIX}size"), annotations.text(_SUBGROUP_SIZE)
    if not all(each.isdecimal() and len(each) < 10 and int(each) for each in texts):
        return ""
    size, per_subgroup = map(int, texts)
    index = int(labels[_WORKER_INDEX])
    if (size - 1) % per_subgroup == 0:
        index = max(0, index - 1)
    return str(index // per_subgroup)
