"""The claims that a group's pods share, as Gangline or the cluster's controller would make them."""

from collections.abc import Callable

from gangline.documents import Document
from gangline.documents.fields import Fields, kind_of, updated
from gangline.simulation.control_plane.objects import (
    JOB,
    POD_GROUP,
    RESOURCE_CLAIM,
    Identity,
    Objects,
    controller_of,
)
from gangline.simulation.control_plane.templates import filled_from_template

_NATIVE_POD_GROUP = ("scheduling.k8s.io", "PodGroup")

Maker = Callable[[Document, str, str, str], Document | None]
"""Makes a claim of an owner, an entry, a template and a name, if the template exists."""


class GroupClaims:
    def __init__(self, objects: Objects, known: dict[tuple[str, str], str], make: Maker) -> None:
        """`known` has the names of the claims that exist, by their owner's uid and their entry."""
        self._objects = objects
        self._made: dict[Identity, list[Document]] = {}
        self._names: dict[Identity, dict[tuple[str, str], str]] = {}
        for kind in (POD_GROUP, _NATIVE_POD_GROUP, JOB):
            for group in list(objects.of_kind(kind)):
                self._provide(group, known, make)

    def for_group(self, group: Document) -> list[Document]:
        """The object, with its claims recorded, and the claims that it lacked."""
        identity = Identity.of(group)
        if identity.kind == _NATIVE_POD_GROUP and (names := self._names.get(identity)):
            made = [{"name": key[0], "resourceClaimName": x} for key, x in names.items() if x]
            group = updated(group, "status", {"resourceClaimStatuses": made})
        return [group, *self._made.get(identity, ())]

    def shared_with(self, pod: Document) -> dict[tuple[str, str], str]:
        """By entry and template, the claims that stand in for the pod's own. Empty if not made."""
        namespace = Identity.of(pod).namespace
        if name := Fields(pod).mapping("spec").mapping("schedulingGroup").text("podGroupName"):
            return self._names.get(Identity(_NATIVE_POD_GROUP, namespace, name), {})
        if (owner := controller_of(pod)) and owner.text("kind") == JOB[1]:
            return self._names.get(Identity(JOB, namespace, owner.text("name")), {})
        return {}

    def _provide(self, group: Document, known: dict[tuple[str, str], str], make: Maker) -> None:
        identity, uid = Identity.of(group), group.body["metadata"]["uid"]
        for entry in self._spec(group).mappings("resourceClaims"):
            if not (template := entry.text("resourceClaimTemplateName")):
                continue
            entry_name = entry.required_text("name")
            wanted = f"{identity.name}-{entry_name}"
            if identity.kind == POD_GROUP:
                name = wanted if self._exists(group, wanted) else ""
            else:
                name = self._recorded(group, entry_name) or known.get((uid, entry_name), "")
            if not name and (claim := make(group, entry_name, template, wanted)):
                self._made.setdefault(identity, []).append(claim)
                name = Identity.of(claim).name
            self._names.setdefault(identity, {})[entry_name, template] = name

    def _spec(self, group: Document) -> Fields:
        if kind_of(group) == POD_GROUP:
            group = filled_from_template(group, self._objects)
        spec = Fields(group).mapping("spec")
        return spec.mapping("scheduling") if kind_of(group) == JOB else spec

    def _recorded(self, group: Document, entry: str) -> str:
        statuses = Fields(group).mapping("status").mappings("resourceClaimStatuses")
        name = next((x.text("resourceClaimName") for x in statuses if x.text("name") == entry), "")
        return name if self._exists(group, name) else ""

    def _exists(self, group: Document, claim: str) -> bool:
        return self._objects.get(RESOURCE_CLAIM, Identity.of(group).namespace, claim) is not None
