"""v1 Pods, read into the model."""

import math
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from typing import Any

import msgspec
from cachetools import LRUCache

from gangline.dialects import pod_wire
from gangline.dialects.attempts import read_attempt
from gangline.dialects.group_claims import made_by_cluster
from gangline.dialects.links import declared_minimum, group_links, other_links, stated_links
from gangline.dialects.marks import unhonoured
from gangline.dialects.peers import peer_rules
from gangline.dialects.pod_wire import NodeAffinity, PodSpec, PodStatus, PodWire
from gangline.dialects.requests import container_devices, pod_requests
from gangline.dialects.wire import Identity, Metadata, Reader, seconds
from gangline.model import rules
from gangline.model.attempts import ATTEMPT, DEGRADED, HALF_STARTED, ReleaseMark
from gangline.model.device_claims import PodDevices
from gangline.model.groups import DECLARED, Condition
from gangline.model.kinds import POD
from gangline.model.pods import DEFAULT_SCHEDULER, HostPort, Owner, PeerRules, Pod, Shape, Volume
from gangline.model.quantity import MAX_AMOUNT
from gangline.model.selectors import equal_to
from gangline.text import printable

_MIRROR = "kubernetes.io/config.mirror"
_REJECTIONS = ("OutOf", "UnexpectedAdmissionError", "NodeAffinity", "NodePorts", "TopologyAffinity")
_NODE_OWNERS = ("DaemonSet", "Node")

_shapes: LRUCache[bytes, tuple[Shape, PodDevices]] = LRUCache(2048)
_encode = msgspec.json.Encoder().encode

_INLINE_DISKS = [
    (each.name, each.encode_name)
    for each in msgspec.structs.fields(pod_wire.Volume)
    if each.name not in ("name", "persistent_volume_claim", "ephemeral")
]


def _read(wire: PodWire) -> Pod:
    metadata, spec, status = wire.metadata, wire.spec, wire.status
    shape, devices = _cached_shape(spec, status)
    if extended := status.extended_resource_claim_status:
        devices = msgspec.structs.replace(devices, extended_claim=extended.resource_claim_name)
    peers = _shared(peer_rules(spec, metadata))
    volumes = tuple(_volumes(spec, metadata.name)) if spec.volumes else ()
    entries = spec.resource_claims
    claims = made_by_cluster(entries, status.resource_claim_statuses) if entries else ()
    owner = next((each for each in metadata.owner_references if each.controller), None)
    attempt = metadata.annotations.pop(ATTEMPT, "")
    stated, links = stated_links(spec, metadata), group_links(spec, metadata)
    others = other_links(spec, metadata) if stated else ()
    last = (links + others)[-1:]
    minimum, problem = _declared(metadata) if last and last[0].dialect == DECLARED else (0, "")
    hard_rules = _rules(shape, peers, frozenset(each.source for each in volumes), bool(claims))
    marks = unhonoured(metadata, bool(stated))
    return Pod(
        key=metadata.key,
        namespace=_one_copy(metadata.namespace),
        name=metadata.name,
        uid=metadata.uid,
        version=metadata.resource_version,
        created=metadata.created,
        labels=metadata.labels,
        annotations=metadata.annotations,
        shape=shape,
        owner=Owner(_one_copy(owner.kind), owner.name, owner.uid) if owner else None,
        scheduler=_one_copy(spec.scheduler_name or DEFAULT_SCHEDULER),
        node=_one_copy(spec.node_name),
        nominated_node="" if spec.node_name else status.nominated_node_name,
        phase=_phase(status.phase),
        running=status.phase == "Running",
        ready=bool(spec.node_name) and _ready(status),
        terminating=metadata.deletion_timestamp is not None,
        gated=bool(spec.scheduling_gates),
        priority=spec.priority,
        may_preempt=spec.preemption_policy != "Never",
        groups=links,
        other_links=others,
        declared_minimum=minimum,
        problem="" if spec.node_name else problem,
        role=metadata.annotations.get("volcano.sh/task-spec")
        or metadata.labels.get("kai.scheduler/subgroup-name", ""),
        peers=peers,
        volumes=volumes,
        claims=claims,
        devices=devices,
        rules=hard_rules | marks if marks else hard_rules,
        bound_at=_bound_at(status) if spec.node_name else math.inf,
        started=seconds(status.start_time) if status.start_time else metadata.created,
        time_limit=(spec.active_deadline_seconds or math.inf)
        + spec.termination_grace_period_seconds,
        grace_seconds=spec.termination_grace_period_seconds,
        leaves_at=seconds(metadata.deletion_timestamp),
        preempted_at=_preempted_at(status),
        attempt=read_attempt(attempt) if attempt and spec.node_name else None,
        rejected=status.phase == "Failed" and _rejected(status),
        released=_release_mark(status),
        part_of_node=_MIRROR in metadata.annotations or bool(owner and owner.kind in _NODE_OWNERS),
        scheduled=None if spec.node_name else status.condition("PodScheduled"),
    )


def _declared(metadata: Metadata) -> tuple[int, str]:
    try:
        return declared_minimum(metadata), ""
    except ValueError as error:
        return 1, printable(str(error))


@lru_cache(maxsize=16_384)
def _one_copy(text: str) -> str:
    """`sys.intern` would leak: Python 3.12 never frees its strings, and nodes come and go."""
    return text


def _ready(status: PodStatus) -> bool:
    condition = status.condition("Ready")
    return condition.status == "True" if condition else status.phase in ("", "Running")


def _bound_at(status: PodStatus) -> float:
    scheduled = status.condition("PodScheduled")
    return _since(scheduled) if scheduled and scheduled.status == "True" else math.inf


def _since(condition: Condition, unknown: float = math.inf) -> float:
    time = condition.last_transition_time
    return seconds(datetime.fromisoformat(time)) if time else unknown


def _preempted_at(status: PodStatus) -> float:
    mark = status.condition("DisruptionTarget")
    if mark is None or (mark.status, mark.reason) != ("True", "PreemptionByScheduler"):
        return math.inf
    return _since(mark)


def _release_mark(status: PodStatus) -> ReleaseMark | None:
    mark = status.condition("DisruptionTarget")
    if mark is None or mark.status != "True" or mark.reason not in (HALF_STARTED, DEGRADED):
        return None
    return ReleaseMark(mark.reason, _since(mark, unknown=0))


def _rejected(status: PodStatus) -> bool:
    return status.reason.startswith(_REJECTIONS) or status.message.startswith("Pod was rejected")


def _phase(phase: str) -> Any:
    return _one_copy(phase) if phase in ("Succeeded", "Failed") else "Active"


def _cached_shape(spec: PodSpec, status: PodStatus) -> tuple[Shape, PodDevices]:
    """Most pods repeat a few specs, and encoding one is far cheaper than adding it up."""
    costs = status.node_allocatable_resource_claim_statuses
    key = _encode(
        (
            (spec.containers, spec.init_containers, spec.overhead, spec.resources),
            (spec.host_network, spec.host_users, spec.node_selector, spec.tolerations),
            spec.affinity and spec.affinity.node_affinity,
            (status.container_statuses, status.init_container_statuses),
            (status.resources, status.allocated_resources),
            status.resize_refused,
            costs and (costs, bool(spec.node_name)),
        )
    )
    try:
        return _shapes[key]
    except KeyError:
        found = _shapes[key] = (
            _shape(spec, status),
            PodDevices(container_devices(spec), "", bool(costs)),
        )
        return found


def _shape(spec: PodSpec, status: PodStatus) -> Shape:
    affinity = (spec.affinity and spec.affinity.node_affinity) or NodeAffinity()
    return Shape(
        requests=pod_requests(spec, status),
        node_labels=equal_to(spec.node_selector or {}),
        node_affinity=affinity.required,
        node_preferences=affinity.preferred,
        tolerations=spec.tolerations,
        host_ports=tuple(sorted(set(_host_ports(spec)))),
        node_features=_node_features(spec),
    )


def _node_features(spec: PodSpec) -> tuple[str, ...]:
    containers = (*spec.containers, *spec.init_containers)
    actions = {rule.action for each in containers for rule in each.restart_policy_rules}
    needed = {
        "RestartAllContainersOnContainerExits": "RestartAllContainers" in actions,
        "UserNamespacesHostNetworkSupport": spec.host_network and not spec.host_users,
        "VolumeBindMountOptions": any(
            mount.bind_mount_options for each in containers for mount in each.volume_mounts
        ),
    }
    return tuple(name for name, present in needed.items() if present)


@lru_cache(maxsize=1024)
def _shared(peers: PeerRules) -> PeerRules:
    """Lets all the members of a gang share one copy."""
    return peers


def _host_ports(spec: PodSpec) -> Iterator[HostPort]:
    sidecars = (container for container in spec.init_containers if container.sidecar)
    for container in (*spec.containers, *sidecars):
        for port in container.ports:
            if number := port.host_port or (port.container_port if spec.host_network else 0):
                address = "" if port.host_ip == "0.0.0.0" else port.host_ip
                yield HostPort(port.protocol or "TCP", number, address)


def _volumes(spec: PodSpec, pod_name: str) -> Iterator[Volume]:
    for volume in spec.volumes:
        if volume.persistent_volume_claim:
            yield Volume("persistentVolumeClaim", volume.persistent_volume_claim.claim_name)
        elif volume.ephemeral:
            yield Volume("ephemeral", f"{pod_name}-{volume.name}")
        else:
            yield from (Volume(source) for name, source in _INLINE_DISKS if getattr(volume, name))


@lru_cache(maxsize=1024)
def _rules(shape: Shape, peers: PeerRules, sources: frozenset[str], claims: bool) -> frozenset[str]:
    claimed = {"persistentVolumeClaim", "ephemeral"}
    used = {
        rules.NODE_AFFINITY: shape.node_labels or shape.node_affinity,
        rules.NODE_FEATURES: shape.node_features,
        rules.HOST_PORTS: shape.host_ports,
        rules.POD_AFFINITY: peers.affinity or peers.anti_affinity,
        rules.TOPOLOGY_SPREAD: any(rule.required for rule in peers.spread),
        rules.VOLUME_CLAIMS: sources & claimed,
        rules.RESOURCE_CLAIMS: claims,
        **{f"spec.volumes[].{source}": True for source in sources - claimed},
    }
    return frozenset(rule for rule, present in used.items() if present)


def _stand_in(identity: Identity, body: dict[str, Any], problem: str) -> Pod:
    """A pod that is never placed, and that fills its node: we cannot tell what it leaves free."""
    spec = body.get("spec")
    spec = spec if isinstance(spec, dict) else {}
    status = body.get("status")
    return Pod(
        key=identity.key,
        namespace=identity.namespace,
        name=identity.name,
        uid=identity.uid,
        version=identity.resource_version,
        created=math.inf,
        labels={},
        annotations={},
        shape=Shape((("pods", MAX_AMOUNT >> 16),)),
        scheduler=str(spec.get("schedulerName", "")),
        node=str(spec.get("nodeName", "")),
        phase=_phase(str(status.get("phase")) if isinstance(status, dict) else ""),
        part_of_node=True,
        problem=problem,
    )


PODS = Reader(POD, PodWire, _read, _stand_in)


def decode_pod(raw: bytes) -> Pod:
    """For the server's reply to a request about one pod."""
    pod = PODS.read(raw).value
    assert isinstance(pod, Pod)
    return pod
