"""The storage API's objects as they are written, with only the fields that scheduling reads."""

import math

from msgspec import field

from gangline.plugin import Kind, LabelSelector, NodeSelector, Quantity, Watch, parse_quantity
from gangline_plugins._wire import Metadata, Wire

_STORAGE = "storage.k8s.io/v1"
CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
VOLUME = Kind("v1", "PersistentVolume", "persistentvolumes", namespaced=False)
CLASS = Kind(_STORAGE, "StorageClass", "storageclasses", namespaced=False)
CSI_NODE = Kind(_STORAGE, "CSINode", "csinodes", namespaced=False)
DRIVER = Kind(_STORAGE, "CSIDriver", "csidrivers", namespaced=False)
CAPACITY = Kind(_STORAGE, "CSIStorageCapacity", "csistoragecapacities")
ATTACHMENT = Kind(_STORAGE, "VolumeAttachment", "volumeattachments", namespaced=False)


def in_bytes(quantity: Quantity) -> int:
    return max(0, min(math.ceil(parse_quantity(quantity)), 2**63 - 1))


class _Reference(Wire, frozen=True):
    namespace: str = ""
    name: str = ""
    uid: str = ""


class _Status(Wire, frozen=True):
    phase: str = ""


class _Amounts(Wire, frozen=True):
    storage: Quantity = 0

    def __post_init__(self) -> None:
        # A bad quantity makes the object unreadable, instead of failing a hook later.
        in_bytes(self.storage)


class _Resources(Wire, frozen=True):
    requests: _Amounts = _Amounts()


class Spec(Wire, frozen=True):
    """What claims and volumes have in common."""

    access_modes: frozenset[str] = frozenset()
    volume_mode: str = "Filesystem"
    storage_class_name: str = ""
    volume_attributes_class_name: str = ""


class _ClaimSpec(Spec, frozen=True):
    resources: _Resources = _Resources()
    selector: LabelSelector | None = None
    volume_name: str = ""


class Claim(Wire, frozen=True):
    metadata: Metadata
    spec: _ClaimSpec = _ClaimSpec()
    status: _Status = _Status()


class _Affinity(Wire, frozen=True):
    required: NodeSelector | None = None


class _Csi(Wire, frozen=True):
    driver: str = ""
    volume_handle: str = ""


class _InTreeDisk(Wire, frozen=True):
    volume_id: str = field(default="", name="volumeID")
    disk_uri: str = field(default="", name="diskURI")
    pd_name: str = ""


class VolumeSpec(Spec, frozen=True):
    capacity: _Amounts = _Amounts()
    claim_ref: _Reference | None = None
    node_affinity: _Affinity = _Affinity()
    csi: _Csi | None = None
    aws_elastic_block_store: _InTreeDisk | None = None
    azure_disk: _InTreeDisk | None = None
    cinder: _InTreeDisk | None = None
    gce_persistent_disk: _InTreeDisk | None = None
    portworx_volume: _InTreeDisk | None = None


class Volume(Wire, frozen=True):
    metadata: Metadata
    spec: VolumeSpec = VolumeSpec()
    status: _Status = _Status()


class _TopologyLabel(Wire, frozen=True):
    key: str
    values: tuple[str, ...] = ()


class _Topology(Wire, frozen=True):
    match_label_expressions: tuple[_TopologyLabel, ...] = ()


class StorageClass(Wire, frozen=True):
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[_Topology, ...] = ()


class _Allocatable(Wire, frozen=True):
    count: int | None = None

    def __post_init__(self) -> None:
        if not 0 <= (self.count or 0) < 2**31:
            raise ValueError(f"count {self.count} is out of range")


class _NodeDriver(Wire, frozen=True):
    name: str
    allocatable: _Allocatable = _Allocatable()


class _CsiNodeSpec(Wire, frozen=True):
    drivers: tuple[_NodeDriver, ...] = ()


class CsiNode(Wire, frozen=True):
    spec: _CsiNodeSpec = _CsiNodeSpec()


class _DriverSpec(Wire, frozen=True):
    storage_capacity: bool = False
    prevent_pod_scheduling_if_missing: bool = False


class Driver(Wire, frozen=True):
    spec: _DriverSpec = _DriverSpec()


class Capacity(Wire, frozen=True):
    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: Quantity = 0
    maximum_volume_size: Quantity | None = None

    def __post_init__(self) -> None:
        in_bytes(self.largest)

    @property
    def largest(self) -> Quantity:
        return self.capacity if self.maximum_volume_size is None else self.maximum_volume_size


class _AttachmentSource(Wire, frozen=True):
    persistent_volume_name: str = ""


class AttachmentSpec(Wire, frozen=True):
    node_name: str = ""
    source: _AttachmentSource = _AttachmentSource()


class Attachment(Wire, frozen=True):
    spec: AttachmentSpec = AttachmentSpec()


WATCHES = (
    Watch(CLAIM, Claim, writes=("",)),
    Watch(VOLUME, Volume, writes=("",)),
    Watch(CLASS, StorageClass),
    Watch(CSI_NODE, CsiNode),
    Watch(DRIVER, Driver),
    Watch(CAPACITY, Capacity),
    Watch(ATTACHMENT, Attachment),
)
