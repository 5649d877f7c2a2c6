"""The volume claims and resource claims that controllers would make for pods and their groups."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from gangline.documents import Document
from gangline.documents.fields import Fields, kind_of, updated
from gangline.simulation.control_plane.objects import (
    JOB,
    POD,
    POD_GROUP,
    RESOURCE_CLAIM,
    RESOURCE_CLAIM_TEMPLATE,
    VOLUME_CLAIM,
    Identity,
    Objects,
    controller_of,
)
from gangline.simulation.control_plane.owners import (
    ENDED_PHASES,
    claim_from,
    is_terminating,
    phase_of,
)
from gangline.simulation.control_plane.templates import filled_from_template

_NATIVE_POD_GROUP = ("scheduling.k8s.io", "PodGroup")
_ENTRY_ANNOTATION = "resource.kubernetes.io/pod-claim-name"

_SharedClaims = dict[tuple[str, str], str]
"""The names of a group's claims, by entry and template. A name is empty if no claim was made."""


class Claims:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._made: defaultdict[Identity, list[Document]] = defaultdict(list)
        self._shared: defaultdict[Identity, _SharedClaims] = defaultdict(dict)
        # A dump can catch a claim after it was made but before its owner's status names it.
        self._by_owner_and_entry: dict[tuple[str, str], str] = {}
        for claim in objects.of_kind(RESOURCE_CLAIM):
            metadata = Fields(claim).mapping("metadata")
            if owner := controller_of(claim):
                entry = metadata.mapping("annotations").text(_ENTRY_ANNOTATION)
                self._by_owner_and_entry[owner.text("uid"), entry] = metadata.text("name")
        # Groups go first, because a pod may come before its group in the input.
        for kind in (POD_GROUP, _NATIVE_POD_GROUP, JOB):
            for group in objects.of_kind(kind):
                self._make_shared_claims(group)

    def with_claims(self, document: Document) -> list[Document]:
        """The object with its claims recorded in its status, and then the claims that it lacked."""
        identity = Identity.of(document)
        if identity.kind == POD and _is_live(document):
            document = self._with_resource_claims(document)
            self._make_volume_claims(document)
        elif identity.kind == _NATIVE_POD_GROUP and (shared := self._shared.get(identity)):
            names = [(entry, name) for (entry, _), name in shared.items() if name]
            document = _with_statuses(document, [], names)
        return [document, *self._made.get(identity, ())]

    def _make_shared_claims(self, group: Document) -> None:
        identity = Identity.of(group)
        for entry, template in _templated_entries(self._rules_of(group)):
            if identity.kind == POD_GROUP:
                # Gangline makes these claims itself, and always under this name.
                name = self._existing(group, f"{identity.name}-{entry}")
            else:
                name = self._recorded(group, entry) or self._owned(group, entry)
            self._shared[identity][entry, template] = name or self._make(group, entry, template)

    def _rules_of(self, group: Document) -> Fields:
        if kind_of(group) == POD_GROUP:
            group = filled_from_template(group, self._objects)
        spec = Fields(group).mapping("spec")
        return spec.mapping("scheduling") if kind_of(group) == JOB else spec

    def _shared_with(self, pod: Document) -> _SharedClaims:
        """The claims of the pod's group, which take the place of the pod's own."""
        namespace = Identity.of(pod).namespace
        if name := Fields(pod).mapping("spec").mapping("schedulingGroup").text("podGroupName"):
            return self._shared[Identity(_NATIVE_POD_GROUP, namespace, name)]
        if (owner := controller_of(pod)) and owner.text("kind") == JOB[1]:
            return self._shared[Identity(JOB, namespace, owner.text("name"))]
        return {}

    def _with_resource_claims(self, pod: Document) -> Document:
        spec = Fields(pod).mapping("spec")
        if not spec.mappings("resourceClaims"):
            return pod
        statuses = {status.text("name"): status for status in _statuses(pod)}
        names, shared = {}, self._shared_with(pod)
        for entry, template in _templated_entries(spec):
            if entry in statuses and self._is_settled(pod, statuses[entry]):
                continue
            name = shared.get((entry, template))
            if name is None:
                name = self._owned(pod, entry) or self._make(pod, entry, template)
            if name:
                names[entry] = name
        kept = [status for entry, status in statuses.items() if entry not in names]
        return _with_statuses(pod, kept, names.items()) if names else pod

    def _is_settled(self, pod: Document, status: Fields) -> bool:
        """Whether a recorded claim stands: none was needed, it exists, or the pod already runs."""
        name = status.text("resourceClaimName")
        spec = Fields(pod).mapping("spec")
        return bool(not name or self._existing(pod, name) or spec.text("nodeName"))

    def _recorded(self, group: Document, entry: str) -> str:
        names = (x.text("resourceClaimName") for x in _statuses(group) if x.text("name") == entry)
        return self._existing(group, next(names, ""))

    def _owned(self, owner: Document, entry: str) -> str:
        return self._by_owner_and_entry.get((owner.body["metadata"]["uid"], entry), "")

    def _existing(self, owner: Document, name: str) -> str:
        """The name, if the owner's namespace has such a resource claim."""
        return name if self._objects.get(RESOURCE_CLAIM, Identity.of(owner).namespace, name) else ""

    def _make(self, owner: Document, entry: str, template_name: str) -> str:
        """The new claim's name. Without its template no claim is made, and the pods wait for it."""
        _, namespace, owner_name = identity = Identity.of(owner)
        template = self._objects.get(RESOURCE_CLAIM_TEMPLATE, namespace, template_name)
        if template is None:
            return ""
        version, spec = template.body["apiVersion"], Fields(template).mapping("spec")
        body = claim_from(spec, version, RESOURCE_CLAIM, {})
        body["metadata"]["annotations"][_ENTRY_ANNOTATION] = entry
        name = self._objects.free_name(RESOURCE_CLAIM, namespace, f"{owner_name}-{entry}")
        self._made[identity].append(self._objects.create(owner, name, body))
        return name

    def _make_volume_claims(self, pod: Document) -> None:
        _, namespace, pod_name = identity = Identity.of(pod)
        for volume in Fields(pod).mapping("spec").mappings("volumes"):
            if not volume.has("ephemeral"):
                continue
            ephemeral = volume.mapping("ephemeral")
            if not ephemeral.has("volumeClaimTemplate"):
                raise ephemeral.error("volumeClaimTemplate", "is required")
            name = f"{pod_name}-{volume.required_text('name')}"
            if self._objects.get(VOLUME_CLAIM, namespace, name) is None:
                template = ephemeral.mapping("volumeClaimTemplate")
                body = claim_from(template, "v1", VOLUME_CLAIM, {})
                self._made[identity].append(self._objects.create(pod, name, body))


def _is_live(pod: Document) -> bool:
    return phase_of(pod) not in ENDED_PHASES and not is_terminating(pod)


def _templated_entries(spec: Fields) -> Iterator[tuple[str, str]]:
    """The name and the template of each entry in `resourceClaims` that has a template."""
    for entry in spec.mappings("resourceClaims"):
        if template := entry.text("resourceClaimTemplateName"):
            yield entry.required_text("name"), template


def _statuses(owner: Document) -> list[Fields]:
    return Fields(owner).mapping("status").mappings("resourceClaimStatuses")


def _with_statuses(
    owner: Document, kept: list[Fields], names: Iterable[tuple[str, str]]
) -> Document:
    statuses = [status.values for status in kept]
    statuses += [{"name": entry, "resourceClaimName": name} for entry, name in names]
    return updated(owner, "status", {"resourceClaimStatuses": statuses})
