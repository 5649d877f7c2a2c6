"""What has been chosen for unbound claims, and the writes that make it so."""

from collections.abc import Callable
from dataclasses import dataclass

from gangline.plugin import Write
from gangline_plugins.volumes import wire
from gangline_plugins.volumes.catalogue import Catalogue
from gangline_plugins.volumes.objects import SELECTED_NODE, Claim, Volume

# With this, the volume controller frees the volume if the claim ends up with another.
_BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"


@dataclass(slots=True)
class Choice:
    """An existing volume, or else the node to provision one for."""

    claim_uid: str
    volume: str
    node: str
    holders: int = 0
    written_over: str | None = None
    """The version that our write replaces. Any later one must show the choice."""


class Choices:
    def __init__(self, catalogue: Catalogue, set_reserved: Callable[[str, bool], None]) -> None:
        self._catalogue = catalogue
        self._set_reserved = set_reserved
        self._by_claim: dict[str, Choice] = {}
        self._by_pod: dict[str, list[str]] = {}

    def get(self, claim: Claim) -> Choice | None:
        return self._by_claim.get(claim.key)

    def hold(self, pod: str, claim: Claim, volume: Volume | None, node: str) -> None:
        """The first pod to use a claim chooses, and the choice stands until the last lets go."""
        if (choice := self.get(claim)) is None:
            choice = Choice(claim.uid, volume.name if volume else "", "" if volume else node)
            self._by_claim[claim.key] = choice
            if volume:
                self._set_reserved(volume.name, True)
        choice.holders += 1
        self._by_pod.setdefault(pod, []).append(claim.key)

    def release(self, pod: str) -> None:
        for key in self._by_pod.pop(pod, ()):
            choice = self._by_claim[key]
            choice.holders -= 1
            if not choice.holders:
                del self._by_claim[key]
                if choice.volume:
                    self._set_reserved(choice.volume, False)

    def spoilt(self, claim: Claim, choice: Choice) -> str:
        """Why the choice will never take effect, as the end of a sentence about the claim."""
        if claim.uid != choice.claim_uid:
            return "was replaced"
        if choice.volume:
            volume = self._catalogue.volumes.get(choice.volume)
            stands = volume and (
                volume.set_aside_for(claim)
                or (volume.open_to(claim.request) and choice.written_over in (None, volume.version))
            )
            return "" if stands else "lost the volume that was chosen for it"
        if claim.volume or claim.selected_node == choice.node:
            return ""
        if claim.selected_node:
            return "is being provisioned for another node"
        # A provisioner that gives up takes the annotation off.
        unwritten = choice.written_over in (None, claim.version)
        return "" if unwritten else f"could not be provisioned for node {choice.node}"

    def write(self, claim: Claim) -> Write | None:
        """None if the API shows the choice already."""
        choice = self._by_claim[claim.key]
        if choice.volume:
            volume = self._catalogue.volumes[choice.volume]
            choice.written_over = volume.version
            return None if claim.volume or volume.claim_uid else _give_volume(volume, claim)
        choice.written_over = claim.version
        return None if claim.volume or claim.selected_node else _select_node(claim, choice.node)


def _give_volume(volume: Volume, claim: Claim) -> Write:
    reference = {
        "apiVersion": wire.CLAIM.api_version,
        "kind": wire.CLAIM.name,
        "namespace": claim.namespace,
        "name": claim.name,
        "uid": claim.uid,
    }
    spec = {"spec": {"claimRef": reference}}
    if volume.claim:
        # Someone else set it aside, so that is not ours to take back.
        return Write(wire.VOLUME, "", volume.name, spec, volume.version)
    return Write(
        wire.VOLUME,
        "",
        volume.name,
        {"metadata": {"annotations": {_BOUND_BY_CONTROLLER: "yes"}}} | spec,
        volume.version,
        undo={
            "metadata": {"annotations": {_BOUND_BY_CONTROLLER: None}},
            "spec": {"claimRef": None},
        },
        # The controller marks the volume Bound before it touches the claim.
        undo_if={"spec": {"claimRef": {"uid": claim.uid}}, "status": {"phase": "Available"}},
    )


def _select_node(claim: Claim, node: str) -> Write:
    selected = {"metadata": {"annotations": {SELECTED_NODE: node}}}
    return Write(
        wire.CLAIM,
        claim.namespace,
        claim.name,
        selected,
        claim.version,
        undo={"metadata": {"annotations": {SELECTED_NODE: None}}},
        undo_if=selected | {"spec": {"volumeName": None}},
    )
