"""Claims, volumes and classes, reduced to what decides a placement."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

from gangline.plugin import Requirement, Selector, selects
from gangline_plugins._wire import Metadata
from gangline_plugins.volumes import wire
from gangline_plugins.volumes.reach import EVERYWHERE, Reach, any_of, zones_in

SELECTED_NODE = "volume.kubernetes.io/selected-node"
_BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
_LEGACY_CLASS = "volume.beta.kubernetes.io/storage-class"
_NO_PROVISIONER = "kubernetes.io/no-provisioner"

# In-tree disks count against the CSI drivers that took them over: field, provisioner, driver.
_MIGRATED = (
    ("aws_elastic_block_store", "kubernetes.io/aws-ebs", "ebs.csi.aws.com"),
    ("azure_disk", "kubernetes.io/azure-disk", "disk.csi.azure.com"),
    ("cinder", "kubernetes.io/cinder", "cinder.csi.openstack.org"),
    ("gce_persistent_disk", "kubernetes.io/gce-pd", "pd.csi.storage.gke.io"),
    ("portworx_volume", "kubernetes.io/portworx-volume", "pxd.portworx.com"),
)
_DRIVERS = {provisioner: driver for _, provisioner, driver in _MIGRATED}


class Disk(NamedTuple):
    """What takes one of a node's attachments, however many pods use it."""

    driver: str
    handle: str


class Traits(NamedTuple):
    storage_class: str
    volume_mode: str
    attributes_class: str
    access_modes: frozenset[str]

    @classmethod
    def read(cls, metadata: Metadata, spec: wire.Spec) -> Self:
        return cls(
            metadata.annotations.get(_LEGACY_CLASS, spec.storage_class_name),
            spec.volume_mode,
            spec.volume_attributes_class_name,
            spec.access_modes,
        )

    def same_kind_as(self, other: "Traits") -> bool:
        return (
            self.storage_class == other.storage_class
            and self.volume_mode == other.volume_mode
            and self.attributes_class == other.attributes_class
        )

    def cover(self, wanted: "Traits") -> bool:
        return self.same_kind_as(wanted) and self.access_modes >= wanted.access_modes


class Request(NamedTuple):
    """What a claim asks of a volume."""

    size: int
    traits: Traits
    selector: Selector

    def implies(self, other: "Request") -> bool:
        """Whether every volume that suits this request also suits the other."""
        return (
            self.size >= other.size
            and self.traits.cover(other.traits)
            and set(self.selector) >= set(other.selector)
        )


@dataclass(frozen=True, slots=True)
class Claim:
    namespace: str
    name: str
    uid: str
    request: Request
    volume: str
    bound: bool
    lost: bool
    deleting: bool
    selected_node: str
    controller_uid: str | None
    version: str = field(compare=False)

    @classmethod
    def read(cls, claim: wire.Claim) -> Self:
        metadata, spec, phase = claim.metadata, claim.spec, claim.status.phase
        # Only a manifest that no server has seen has no phase. It is taken at its word.
        completed = _BIND_COMPLETED in metadata.annotations or phase in ("", "Bound")
        return cls(
            metadata.namespace,
            metadata.name,
            metadata.uid,
            Request(
                wire.in_bytes(spec.resources.requests.storage),
                Traits.read(metadata, spec),
                spec.selector.requirements if spec.selector else (),
            ),
            spec.volume_name,
            bound=bool(spec.volume_name) and completed,
            lost=phase == "Lost",
            deleting=metadata.deleting,
            selected_node=metadata.annotations.get(SELECTED_NODE, ""),
            controller_uid=metadata.controller_uid,
            version=metadata.resource_version,
        )

    def __str__(self) -> str:
        return f"PersistentVolumeClaim {self.name}"

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def one_pod_only(self) -> bool:
        return "ReadWriteOncePod" in self.request.traits.access_modes

    @property
    def spans_nodes(self) -> bool:
        return not self.request.traits.access_modes.isdisjoint(("ReadWriteMany", "ReadOnlyMany"))


@dataclass(frozen=True, slots=True)
class Volume:
    name: str
    size: int
    traits: Traits
    labels: dict[str, str]
    reach: Reach
    disk: Disk | None
    claim: str
    """The key of the claim that it is bound to, or set aside for."""
    claim_uid: str
    available: bool
    """Whether any claim may take it."""
    deleting: bool
    version: str = field(compare=False)

    @classmethod
    def read(cls, volume: wire.Volume) -> Self:
        metadata, spec, reference = volume.metadata, volume.spec, volume.spec.claim_ref
        unclaimed = volume.status.phase in ("", "Available") and not reference
        return cls(
            metadata.name,
            wire.in_bytes(spec.capacity.storage),
            Traits.read(metadata, spec),
            metadata.labels,
            Reach(spec.node_affinity.required, zones_in(metadata.labels)),
            _disk(spec),
            claim=f"{reference.namespace}/{reference.name}" if reference else "",
            claim_uid=reference.uid if reference else "",
            available=unclaimed and not metadata.deleting,
            deleting=metadata.deleting,
            version=metadata.resource_version,
        )

    def open_to(self, request: Request) -> bool:
        return (
            self.available
            and self.size >= request.size
            and self.traits.cover(request.traits)
            and selects(request.selector, self.labels)
        )

    def set_aside_for(self, claim: Claim) -> bool:
        """Naming the claim overrides its selector and access modes, as upstream."""
        return (
            self.claim == claim.key
            and self.claim_uid in ("", claim.uid)
            and self.size >= claim.request.size
            and self.traits.same_kind_as(claim.request.traits)
            and not self.deleting
        )


class StorageClass(NamedTuple):
    provisioner: str
    """Empty if volumes are only ever made by an administrator."""
    waits_for_pod: bool
    reach: Reach

    @classmethod
    def read(cls, given: wire.StorageClass) -> Self:
        terms = [
            tuple(Requirement(each.key, "In", each.values) for each in term.match_label_expressions)
            for term in given.allowed_topologies
        ]
        return cls(
            "" if given.provisioner == _NO_PROVISIONER else given.provisioner,
            given.volume_binding_mode == "WaitForFirstConsumer",
            any_of(*terms) if terms else EVERYWHERE,
        )

    @property
    def driver(self) -> str:
        return _DRIVERS.get(self.provisioner, self.provisioner)


def _disk(spec: wire.VolumeSpec) -> Disk | None:
    if spec.csi:
        return Disk(spec.csi.driver, spec.csi.volume_handle)
    for source, _, driver in _MIGRATED:
        if disk := getattr(spec, source):
            return Disk(driver, disk.volume_id or disk.disk_uri or disk.pd_name)
    return None
