"""What kube-controller-manager and operators would make before a scheduler sees the objects."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from gangline.documents import Document
from gangline.documents.fields import Fields, kind_of, updated
from gangline.simulation.control_plane.group_claims import GroupClaims
from gangline.simulation.control_plane.job_sets import make_child_jobs
from gangline.simulation.control_plane.jobs import make_job_pods
from gangline.simulation.control_plane.leader_worker_sets import LeaderWorkerSet, with_rank
from gangline.simulation.control_plane.objects import (
    LEADER_WORKER_SET,
    POD,
    RESOURCE_CLAIM,
    RESOURCE_CLAIM_TEMPLATE,
    STATEFUL_SET,
    VOLUME_CLAIM,
    Identity,
    Objects,
    controller_of,
)
from gangline.simulation.control_plane.owners import Offspring, is_terminating
from gangline.simulation.control_plane.stateful_sets import make_stateful_pods

_ENTRY_ANNOTATION = "resource.kubernetes.io/pod-claim-name"


def run_controllers(objects: Objects) -> list[Document]:
    """The objects, each followed by those that are made for it."""
    given = objects.documents()
    offspring = Offspring(objects)
    make_child_jobs(offspring)
    _run_stateful_sets(offspring)
    made = offspring.by_owner | make_job_pods(objects)
    claims = _Claims(objects)
    documents: list[Document] = []
    for owner in given:
        for document in _with_descendants(owner, made):
            is_pod = kind_of(document) == POD
            documents += claims.for_pod(document) if is_pod else claims.groups.for_group(document)
    return documents


def _run_stateful_sets(offspring: Offspring) -> None:
    objects = offspring.objects
    groups = [LeaderWorkerSet(each, offspring) for each in objects.of_kind(LEADER_WORKER_SET)]
    for group in groups:
        group.make_leader_set()
    first = list(objects.of_kind(STATEFUL_SET))
    for stateful_set in first:
        make_stateful_pods(stateful_set, offspring, with_rank)
    # A set of workers belongs to its leader's pod, which exists only now.
    for group in groups:
        group.make_worker_sets()
    for stateful_set in list(objects.of_kind(STATEFUL_SET))[len(first) :]:
        make_stateful_pods(stateful_set, offspring, with_rank)


def _with_descendants(owner: Document, made: dict[Identity, list[Document]]) -> Iterator[Document]:
    yield owner
    for child in made.get(Identity.of(owner), ()):
        yield from _with_descendants(child, made)


class _Claims:
    """The ephemeral volume controller and the resource claim controller."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        # A dump can catch a claim after it was made but before its pod's status names it.
        self._claim_names: dict[tuple[str, str], str] = {}
        for claim in objects.of_kind(RESOURCE_CLAIM):
            metadata = Fields(claim).mapping("metadata")
            if owner := controller_of(claim):
                entry = metadata.mapping("annotations").text(_ENTRY_ANNOTATION)
                self._claim_names[owner.text("uid"), entry] = metadata.text("name")
        self.groups = GroupClaims(objects, self._claim_names, self._make)

    def for_pod(self, pod: Document) -> list[Document]:
        """The pod, with its resource claims recorded, and the claims that it lacked."""
        finished = Fields(pod).mapping("status").text("phase") in ("Succeeded", "Failed")
        if finished or is_terminating(pod):
            return [pod]
        return self._with_resource_claims(pod) + self._volume_claims(pod)

    def _volume_claims(self, pod: Document) -> list[Document]:
        _, namespace, pod_name = Identity.of(pod)
        claims = []
        for volume in Fields(pod).mapping("spec").mappings("volumes"):
            if not volume.has("ephemeral"):
                continue
            ephemeral = volume.mapping("ephemeral")
            if not ephemeral.has("volumeClaimTemplate"):
                raise ephemeral.error("volumeClaimTemplate", "is required")
            name = f"{pod_name}-{volume.required_text('name')}"
            if self._objects.get(VOLUME_CLAIM, namespace, name) is None:
                body = _from_template(
                    "v1", VOLUME_CLAIM[1], ephemeral.mapping("volumeClaimTemplate")
                )
                claims.append(self._objects.create(pod, name, body))
        return claims

    def _with_resource_claims(self, pod: Document) -> list[Document]:
        spec = Fields(pod).mapping("spec")
        if not (entries := spec.mappings("resourceClaims")):
            return [pod]
        _, namespace, pod_name = Identity.of(pod)
        recorded = Fields(pod).mapping("status").mappings("resourceClaimStatuses")
        statuses = {status.text("name"): status for status in recorded}
        claims, names, shared = [], {}, self.groups.shared_with(pod)
        for entry in entries:
            if not (template_name := entry.text("resourceClaimTemplateName")):
                continue
            entry_name = entry.required_text("name")
            if entry_name in statuses and self._is_settled(statuses[entry_name], spec, namespace):
                continue
            if (entry_name, template_name) in shared:
                if name := shared[entry_name, template_name]:
                    names[entry_name] = name
            elif name := self._claim_names.get((pod.body["metadata"]["uid"], entry_name), ""):
                names[entry_name] = name
            # Without its template the claim is not made, and the pod waits for it.
            elif claim := self._make(pod, entry_name, template_name, f"{pod_name}-{entry_name}"):
                names[entry_name] = Identity.of(claim).name
                claims.append(claim)
        if not names:
            return [pod]
        kept = [status.values for entry_name, status in statuses.items() if entry_name not in names]
        added = [{"name": key, "resourceClaimName": name} for key, name in names.items()]
        return [updated(pod, "status", {"resourceClaimStatuses": kept + added}), *claims]

    def _make(self, owner: Document, entry: str, template_name: str, name: str) -> Document | None:
        namespace = Identity.of(owner).namespace
        if (
            template := self._objects.get(RESOURCE_CLAIM_TEMPLATE, namespace, template_name)
        ) is None:
            return None
        body = _from_template(
            template.body["apiVersion"], RESOURCE_CLAIM[1], Fields(template).mapping("spec")
        )
        body["metadata"]["annotations"][_ENTRY_ANNOTATION] = entry
        return self._objects.create(owner, self._free_name(namespace, name), body)

    def _is_settled(self, status: Fields, pod_spec: Fields, namespace: str) -> bool:
        """Whether a recorded claim stands: none was needed, it exists, or the pod already runs."""
        name = status.text("resourceClaimName")
        return bool(
            not name
            or self._objects.get(RESOURCE_CLAIM, namespace, name)
            or pod_spec.text("nodeName")
        )

    def _free_name(self, namespace: str, wanted: str) -> str:
        names = (f"{wanted}-{retry}" if retry else wanted for retry in count())
        return next(
            name for name in names if not self._objects.get(RESOURCE_CLAIM, namespace, name)
        )


def _from_template(api_version: str, kind: str, template: Fields) -> dict[str, Any]:
    metadata = template.mapping("metadata")
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {key: metadata.texts(key) for key in ("labels", "annotations")},
        "spec": template.mapping("spec").values,
    }
