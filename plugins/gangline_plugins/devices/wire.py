"""The objects of `resource.k8s.io` as they are written, with only the fields that are read."""

from datetime import datetime
from typing import Any

from msgspec import Raw, field

from gangline.plugin import Kind, NodeSelector, Quantity, Toleration, Watch
from gangline_plugins._wire import Metadata, Wire

_GROUP = "resource.k8s.io"
CLAIM = Kind(f"{_GROUP}/v1", "ResourceClaim", "resourceclaims")
CLASS = Kind(f"{_GROUP}/v1", "DeviceClass", "deviceclasses", namespaced=False)
SLICE = Kind(f"{_GROUP}/v1", "ResourceSlice", "resourceslices", namespaced=False)
POD = Kind("v1", "Pod", "pods")
TAINT_RULES = tuple(
    Kind(f"{_GROUP}/{version}", "DeviceTaintRule", "devicetaintrules", namespaced=False)
    for version in ("v1", "v1beta2", "v1alpha3")
)

DeviceId = tuple[str, str, str]
"""Driver, pool and name."""


class _Cel(Wire, frozen=True):
    expression: str = ""


class Selector(Wire, frozen=True):
    cel: _Cel = _Cel()


class Config(Wire, frozen=True):
    requests: tuple[str, ...] = ()
    opaque: dict[str, Any] | None = None


class ClassSpec(Wire, frozen=True):
    selectors: tuple[Selector, ...] = ()
    config: tuple[Config, ...] = ()
    extended_resource_name: str = ""


class _Created(Wire, frozen=True):
    creation_timestamp: datetime | None = None


class DeviceClass(Wire, frozen=True):
    metadata: _Created = _Created()
    spec: ClassSpec = ClassSpec()


class Taint(Wire, frozen=True):
    key: str = ""
    value: str = ""
    effect: str = ""


class DeviceToleration(Toleration, frozen=True, rename="camel", omit_defaults=True):
    """It is copied into the allocation as it was written, so an explicit `Equal` is kept."""

    operator: str = ""
    toleration_seconds: int | None = None


class Located(Wire, frozen=True):
    node_name: str = ""
    node_selector: NodeSelector | None = None
    all_nodes: bool = False


class Counter(Wire, frozen=True):
    value: Quantity


class CounterSet(Wire, frozen=True):
    name: str = ""
    counters: dict[str, Counter] = {}


class Consumption(Wire, frozen=True, forbid_unknown_fields=True):
    counter_set: str
    counters: dict[str, Counter] = {}
    compatibility_groups: tuple[str, ...] = ()


class Range(Wire, frozen=True, forbid_unknown_fields=True):
    min: Quantity = 0
    max: Quantity | None = None
    step: Quantity | None = None


class Policy(Wire, frozen=True, forbid_unknown_fields=True):
    default: Quantity | None = None
    valid_values: tuple[Quantity, ...] | None = None
    valid_range: Range | None = None


class Capacity(Wire, frozen=True):
    value: Quantity
    request_policy: Policy | None = None


class NodeMapping(Wire, frozen=True, forbid_unknown_fields=True):
    capacity_key: str = ""
    capacity_multiplier: Quantity = 1
    device_multiplier: Quantity = 1


class _Overhead(Wire, frozen=True, forbid_unknown_fields=True):
    per_pod: Quantity = 0
    per_container: Quantity = 0


class NodeResource(Wire, frozen=True, forbid_unknown_fields=True):
    mapping: NodeMapping | None = None
    overhead: _Overhead = _Overhead()


class NodeResourceMapping(Wire, frozen=True, forbid_unknown_fields=True):
    """The form of Kubernetes 1.36."""

    capacity_key: str = ""
    allocation_multiplier: Quantity = 1


class Device(Located, frozen=True):
    """Its raw fields repeat in thousands of devices, and one that is wrong spoils no other."""

    name: str = ""
    attributes: dict[str, dict[str, Any]] = {}
    capacity: Raw = Raw()
    taints: tuple[Taint, ...] = ()
    binds_to_node: bool = False
    allow_multiple_allocations: bool = False
    consumes_counters: Raw = Raw()
    binding_conditions: tuple[str, ...] = ()
    binding_failure_conditions: tuple[str, ...] = ()
    node_allocatable_resources: Raw = Raw()
    node_allocatable_resource_mappings: Raw = Raw()


class Pool(Wire, frozen=True):
    name: str = ""
    generation: int = 0
    resource_slice_count: int = 1


class SliceSpec(Located, frozen=True):
    driver: str = ""
    pool: Pool = Pool()
    per_device_node_selection: bool = False
    devices: tuple[Device, ...] = ()
    shared_counters: tuple[CounterSet, ...] = ()
    skip_node_operations: tuple[str, ...] = ()


class Slice(Wire, frozen=True):
    spec: SliceSpec


class _Tainted(Wire, frozen=True):
    driver: str | None = None
    pool: str | None = None
    device: str | None = None
    device_class_name: str | None = None
    selectors: tuple[Selector, ...] = ()


class TaintRuleSpec(Wire, frozen=True):
    device_selector: _Tainted | None = None
    taint: Taint = Taint()


class TaintRule(Wire, frozen=True):
    spec: TaintRuleSpec


class _Needs(Wire, frozen=True):
    requests: dict[str, Quantity] = {}

    def __hash__(self) -> int:
        return hash(frozenset(self.requests.items()))


class Ask(Wire, frozen=True):
    """A request's `exactly`, or one entry of its `firstAvailable`."""

    name: str = ""
    device_class_name: str = ""
    selectors: tuple[Selector, ...] = ()
    allocation_mode: str = "ExactCount"
    count: int = 1
    admin_access: bool = False
    tolerations: tuple[DeviceToleration, ...] = ()
    capacity: _Needs | None = None
    derived_attributes: tuple[Wire, ...] = ()


class Request(Wire, frozen=True):
    name: str
    exactly: Ask | None = None
    first_available: tuple[Ask, ...] = ()


class Constraint(Wire, frozen=True):
    requests: tuple[str, ...] = ()
    match_attribute: str = ""
    distinct_attribute: str = ""


class _Devices(Wire, frozen=True):
    requests: tuple[Request, ...] = ()
    constraints: tuple[Constraint, ...] = ()
    config: tuple[Config, ...] = ()


class _ClaimSpec(Wire, frozen=True):
    devices: _Devices = _Devices()


class Result(Wire, frozen=True):
    request: str = ""
    driver: str = ""
    pool: str = ""
    device: str = ""
    admin_access: bool = False
    share_id: str | None = field(name="shareID", default=None)
    consumed_capacity: dict[str, Quantity] | None = None
    binding_conditions: tuple[str, ...] = ()
    binding_failure_conditions: tuple[str, ...] = ()


class _Results(Wire, frozen=True):
    results: tuple[Result, ...] = ()


class Allocation(Wire, frozen=True):
    devices: _Results = _Results()
    node_selector: NodeSelector | None = None


class Consumer(Wire, frozen=True):
    api_group: str = ""
    resource: str = ""
    name: str = ""
    uid: str = ""

    @property
    def is_pod(self) -> bool:
        return not self.api_group and self.resource == "pods"


class _Condition(Wire, frozen=True):
    type: str = ""
    status: str = ""


class DeviceStatus(Wire, frozen=True):
    driver: str = ""
    pool: str = ""
    device: str = ""
    share_id: str | None = field(name="shareID", default=None)
    conditions: tuple[_Condition, ...] | None = None


class _ClaimStatus(Wire, frozen=True):
    allocation: Allocation | None = None
    devices: tuple[DeviceStatus, ...] = ()
    reserved_for: tuple[Consumer, ...] = ()


class Claim(Wire, frozen=True):
    metadata: Metadata
    spec: _ClaimSpec = _ClaimSpec()
    status: _ClaimStatus = _ClaimStatus()


WATCHES = (
    # From Kubernetes 1.36, allocating also takes the right to `binding`, which is never called.
    Watch(CLAIM, Claim, writes=("", "status", "binding"), cluster_wide=True),
    Watch(CLASS, DeviceClass),
    Watch(SLICE, Slice),
    *(Watch(kind, TaintRule) for kind in TAINT_RULES),
)
