"""The parts of a v1 Pod that scheduling reads."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, field

from gangline.dialects.wire import Metadata, Wire
from gangline.model.groups import Condition
from gangline.model.nodes import Toleration
from gangline.model.pods import NodePreference
from gangline.model.quantity import Quantity
from gangline.model.selectors import LabelSelector, NodeSelector

Int32 = Annotated[int, Meta(ge=-(2**31), lt=2**31)]
Positive = Annotated[int, Meta(ge=1, lt=2**31)]


class Named(Wire):
    name: str = ""


class Resources(Wire):
    requests: dict[str, Quantity] = {}
    limits: dict[str, Quantity] = {}
    claims: tuple[Named, ...] = ()


class Port(Wire):
    container_port: int = 0
    host_port: int = 0
    protocol: str = ""
    host_ip: str = field(default="", name="hostIP")


class RestartRule(Wire):
    action: str = ""


class Mount(Wire):
    bind_mount_options: tuple[str, ...] = ()


class Container(Wire):
    name: str = ""
    resources: Resources = field(default_factory=Resources)
    ports: tuple[Port, ...] = ()
    restart_policy: str = ""
    restart_policy_rules: tuple[RestartRule, ...] = ()
    volume_mounts: tuple[Mount, ...] = ()

    @property
    def sidecar(self) -> bool:
        return self.restart_policy == "Always"


class NodeAffinity(Wire):
    required: NodeSelector | None = field(
        default=None, name="requiredDuringSchedulingIgnoredDuringExecution"
    )
    preferred: tuple[NodePreference, ...] = field(
        default=(), name="preferredDuringSchedulingIgnoredDuringExecution"
    )


class PodTerm(Wire):
    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class WeightedPodTerm(Wire):
    weight: Int32
    pod_affinity_term: PodTerm


class PodAffinity(Wire):
    required: tuple[PodTerm, ...] = field(
        default=(), name="requiredDuringSchedulingIgnoredDuringExecution"
    )
    preferred: tuple[WeightedPodTerm, ...] = field(
        default=(), name="preferredDuringSchedulingIgnoredDuringExecution"
    )


class Affinity(Wire):
    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None


class SpreadConstraint(Wire):
    max_skew: Positive
    topology_key: str
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"] = "DoNotSchedule"
    label_selector: LabelSelector | None = None
    min_domains: Positive = 1
    node_affinity_policy: Literal["Honor", "Ignore"] = "Honor"
    node_taints_policy: Literal["Honor", "Ignore"] = "Ignore"
    match_label_keys: tuple[str, ...] = ()


class Present(Wire):
    """A field whose content is not read."""


class ClaimSource(Wire):
    claim_name: str


class Volume(Wire):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Present | None = None
    # Disks named in the pod itself, which have exclusivity rules or attach limits of their own.
    aws_elastic_block_store: Present | None = None
    azure_disk: Present | None = None
    cinder: Present | None = None
    gce_persistent_disk: Present | None = None
    iscsi: Present | None = None
    portworx_volume: Present | None = None
    rbd: Present | None = None
    vsphere_volume: Present | None = None


class ResourceClaim(Wire):
    name: str
    resource_claim_name: str | None = None
    resource_claim_template_name: str = ""


class SchedulingGroup(Wire):
    pod_group_name: str = ""


class WorkloadReference(Wire):
    name: str
    pod_group: str
    pod_group_replica_key: str = ""


class PodLinks(Wire, kw_only=True):
    """Who schedules a pod, and with which others. It is all that is read of a pod template."""

    scheduler_name: str = ""
    scheduling_group: SchedulingGroup | None = None
    workload_ref: WorkloadReference | None = None


class PodSpec(PodLinks):
    containers: Annotated[tuple[Container, ...], Meta(min_length=1)]
    init_containers: tuple[Container, ...] = ()
    overhead: dict[str, Quantity] | None = None
    resources: Resources | None = None
    host_network: bool = False
    host_users: bool = True
    node_selector: dict[str, str] | None = None
    affinity: Affinity | None = None
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    volumes: tuple[Volume, ...] = ()
    resource_claims: tuple[ResourceClaim, ...] = ()
    node_name: str = ""
    priority: Int32 = 0
    preemption_policy: Literal["PreemptLowerPriority", "Never"] = "PreemptLowerPriority"
    scheduling_gates: tuple[Present, ...] = ()
    active_deadline_seconds: int | None = None
    termination_grace_period_seconds: int = 30


class ContainerStatus(Wire):
    name: str = ""
    resources: Resources | None = None
    allocated_resources: dict[str, Quantity] | None = None


class ExtendedClaim(Wire):
    resource_claim_name: str = ""


class DeviceCost(Named):
    quantity: Quantity = 0
    per_pod: Quantity = 0
    per_container: Quantity = 0


class ClaimCosts(Wire):
    containers: tuple[str, ...] = ()
    resources: dict[str, Quantity] | None = None
    """The form of Kubernetes 1.36."""
    mapping: tuple[DeviceCost, ...] = ()
    overhead: tuple[DeviceCost, ...] = ()


class PodStatus(Wire):
    phase: str = ""
    reason: str = ""
    message: str = ""
    nominated_node_name: str = ""
    start_time: datetime | None = None
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    resources: Resources | None = None
    allocated_resources: dict[str, Quantity] | None = None
    resource_claim_statuses: tuple[ResourceClaim, ...] = ()
    extended_resource_claim_status: ExtendedClaim | None = None
    node_allocatable_resource_claim_statuses: tuple[ClaimCosts, ...] = ()
    resize: str = ""

    def condition(self, type_: str) -> Condition | None:
        for each in self.conditions:
            if each.type == type_:
                return each
        return None

    @property
    def resize_refused(self) -> bool:
        pending = self.condition("PodResizePending")
        return self.resize == "Infeasible" or (
            pending is not None and pending.reason == "Infeasible"
        )


class PodWire(Wire):
    metadata: Metadata
    spec: PodSpec
    status: PodStatus = field(default_factory=PodStatus)
