"""The `gangline.dev` PodGroup and CompositePodGroup, read into the model."""

import math
from functools import partial
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

from gangline.dialects.pod_wire import Positive, Present
from gangline.dialects.wire import Identity, Metadata, Reader, Wire
from gangline.model.groups import Group, GroupKey, GroupStatus, TopologyLevel
from gangline.model.kinds import COMPOSITE_POD_GROUP, POD_GROUP, Kind


class _Gang(Wire):
    min_count: Positive | None = None
    min_group_count: Positive | None = None


class _Policy(Wire):
    basic: Present | None = None
    gang: _Gang | None = None


class _Level(Wire, forbid_unknown_fields=True):
    key: Annotated[str, Meta(min_length=1)]
    mode: Literal["Required", "Preferred"] = "Required"


class _Constraints(Wire, forbid_unknown_fields=True):
    topology: Annotated[tuple[_Level, ...], Meta(max_length=8)] = ()


class _Spec(Wire, forbid_unknown_fields=True):
    """Strict, because a misspelt field here would be a hard rule that is silently ignored."""

    scheduling_policy: _Policy | None = None
    scheduling_constraints: _Constraints = field(default_factory=_Constraints)
    pod_group_template_ref: Present | None = None
    workload_ref: Present | None = None
    parent_composite_pod_group_name: str = ""
    resource_claims: tuple[Present, ...] = ()
    disruption_mode: Literal["Pod", "PodGroup"] = "Pod"
    priority: Annotated[int, Meta(ge=-(2**31), le=1_000_000_000)] | None = None
    priority_class_name: str = ""
    preemption_policy: Literal["PreemptLowerPriority", "Never"] | None = None


class _Group(Wire):
    metadata: Metadata
    spec: _Spec
    status: GroupStatus = GroupStatus()


def _minimum(spec: _Spec, composite: bool) -> int | None:
    policy = spec.scheduling_policy
    if policy is None and spec.pod_group_template_ref:
        return None
    if policy is None or (policy.basic is None) == (policy.gang is None):
        raise ValueError("spec.schedulingPolicy: exactly one of basic and gang must be set")
    if policy.gang is None:
        return None
    minimum = policy.gang.min_group_count if composite else policy.gang.min_count
    if minimum is None:
        name = "minGroupCount" if composite else "minCount"
        raise ValueError(f"spec.schedulingPolicy.gang.{name}: is required")
    return minimum


def _read(kind: Kind, wire: _Group) -> Group:
    metadata, spec = wire.metadata, wire.spec
    composite = kind == COMPOSITE_POD_GROUP
    parent = spec.parent_composite_pod_group_name
    return Group(
        key=GroupKey(kind.resource, metadata.namespace, metadata.name),
        kind=kind,
        uid=metadata.uid,
        created=metadata.created,
        minimum=_minimum(spec, composite),
        composite=composite,
        parent=GroupKey(COMPOSITE_POD_GROUP.resource, metadata.namespace, parent)
        if parent
        else None,
        topology=tuple(
            TopologyLevel(level.key, level.mode == "Required")
            for level in spec.scheduling_constraints.topology
        ),
        priority=spec.priority,
        priority_class=spec.priority_class_name,
        may_preempt=spec.preemption_policy != "Never" if spec.preemption_policy else None,
        evicted_whole=spec.disruption_mode == "PodGroup",
        labels=metadata.labels,
        annotations=metadata.annotations,
        version=metadata.resource_version,
        generation=metadata.generation,
        status=wire.status,
        problem="" if spec.scheduling_policy else "spec.schedulingPolicy is not set",
        unsupported="spec.resourceClaims" if spec.resource_claims else "",
    )


def _stand_in(kind: Kind, identity: Identity, body: dict[str, Any], problem: str) -> Group:
    try:
        status = msgspec.convert(body.get("status", {}), GroupStatus)
    except msgspec.ValidationError:
        status = GroupStatus()
    return Group(
        key=GroupKey(kind.resource, identity.namespace, identity.name),
        kind=kind,
        uid=identity.uid,
        created=math.inf,
        composite=kind == COMPOSITE_POD_GROUP,
        version=identity.resource_version,
        status=status,
        problem=problem,
    )


POD_GROUPS, COMPOSITE_POD_GROUPS = (
    Reader(kind, _Group, partial(_read, kind), partial(_stand_in, kind))
    for kind in (POD_GROUP, COMPOSITE_POD_GROUP)
)
