"""How far each of a pod's claims has come, or why the pod cannot use it."""

from enum import Enum, auto
from typing import NamedTuple

from gangline.plugin import Pod, Refusal
from gangline_plugins.volumes.catalogue import Catalogue
from gangline_plugins.volumes.choices import Choices
from gangline_plugins.volumes.objects import Claim, Disk, Volume


class Stage(Enum):
    OPEN = auto()
    """Any suitable volume will do, or a new one."""
    DIRECTED = auto()
    """The API names its volume or its node, and the binding is still to come."""
    CHOSEN = auto()
    """A placed pod holds a reservation for it."""
    BOUND = auto()


class Need(NamedTuple):
    claim: Claim
    stage: Stage
    disk: Disk | None
    volume: Volume | None = None
    node: str = ""
    """The node that a volume is to be provisioned for."""


def claims_of(pod: Pod) -> dict[str, bool]:
    """The key of each claim, and whether it is an ephemeral volume's."""
    claims: dict[str, bool] = {}
    for volume in pod.volumes:
        if volume.source in ("persistentVolumeClaim", "ephemeral"):
            key = f"{pod.namespace}/{volume.claim}"
            claims[key] = claims.get(key) or volume.source == "ephemeral"
    return claims


def needs_of(pod: Pod, catalogue: Catalogue, choices: Choices) -> list[Need] | Refusal:
    """Smallest first, which is the order in which kube-scheduler gives claims their volumes."""
    needs = []
    for key, ephemeral in claims_of(pod).items():
        need: Need | str
        if (claim := catalogue.claims.get(key)) is None:
            need = "has not been created yet" if ephemeral else "does not exist"
        elif ephemeral and claim.controller_uid != pod.uid:
            need = f"was not created for pod {pod.name}"
        else:
            need = _need(claim, catalogue, choices)
        if isinstance(need, str):
            return Refusal(f"PersistentVolumeClaim {key.partition('/')[2]} {need}")
        needs.append(need)
    return sorted(needs, key=lambda need: need.claim.request.size)


def _need(claim: Claim, catalogue: Catalogue, choices: Choices) -> Need | str:
    if claim.deleting:
        return "is being deleted"
    if claim.lost:
        return f"has lost its volume {claim.volume}"
    disk = catalogue.disk_of(claim)
    if claim.bound and (volume := catalogue.volumes.get(claim.volume)):
        return Need(claim, Stage.BOUND, disk, volume)
    # A binding takes several writes, which two watches show in any order. The choice bridges that.
    if choice := choices.get(claim):
        volume = catalogue.volumes.get(choice.volume)
        return choices.spoilt(claim, choice) or Need(claim, Stage.CHOSEN, disk, volume, choice.node)
    if claim.bound:
        return f"is bound to volume {claim.volume}, which does not exist"
    storage_class, class_name = catalogue.class_of(claim), claim.request.traits.storage_class
    if class_name and not (storage_class or claim.volume):
        return f"is not bound, and its StorageClass {class_name} does not exist"
    if claim.volume or not (storage_class and storage_class.waits_for_pod):
        return "is not bound yet"
    if claim.selected_node:
        return Need(claim, Stage.DIRECTED, disk, node=claim.selected_node)
    if volume := catalogue.set_aside_for(claim):
        return Need(claim, Stage.DIRECTED, disk, volume)
    return Need(claim, Stage.OPEN, disk)
