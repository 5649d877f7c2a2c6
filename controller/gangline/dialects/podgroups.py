"""PodGroups and their composites, ours and those of `scheduling.k8s.io`, read into the model."""

import math
import re
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from functools import partial
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, field
from msgspec.structs import replace

from gangline.dialects.group_claims import ClaimEntry, made_by_cluster, made_by_gangline
from gangline.dialects.links import owner_key
from gangline.dialects.pod_wire import Positive, Present
from gangline.dialects.wire import Identity, Metadata, Reader, Wire, without_nulls
from gangline.model.groups import LONE, Group, GroupKey, GroupStatus, TopologyLevel
from gangline.model.kinds import (
    COMPOSITE_POD_GROUP,
    JOB_SET,
    LEADER_WORKER_SET,
    POD,
    POD_GROUP,
    Kind,
)
from gangline.model.selectors import LABEL_KEY
from gangline.text import printable

W = TypeVar("W")

FINALIZER = "gangline.dev/podgroup-protection"
MADE_FOR = "gangline.dev/made-for"
"""This annotation says which Job or JobSet Gangline made a PodGroup for."""

_NATIVE = "scheduling.k8s.io"
_SETS = {kind.name: kind for kind in (JOB_SET, LEADER_WORKER_SET)}
_RULE = re.compile("polic|constrain|topolog|affinit|require|selector", re.IGNORECASE)


class Gang(Wire):
    min_count: Positive | None = None
    min_group_count: Positive | None = None


class Policy(Wire):
    basic: Present | None = None
    gang: Gang | None = None

    def __post_init__(self) -> None:
        if (self.basic is None) == (self.gang is None):
            raise ValueError("Exactly one of basic and gang must be set")


class _Level(Wire, forbid_unknown_fields=True):
    key: Annotated[str, Meta(min_length=1)]
    mode: Literal["Required", "Preferred"] = "Required"

    def __post_init__(self) -> None:
        if not re.fullmatch(LABEL_KEY, self.key):
            raise ValueError(f"key {self.key!r} is not a label key, such as example.com/rack")


class Constraints(Wire, forbid_unknown_fields=True):
    topology: Annotated[tuple[_Level, ...], Meta(max_length=8)] = ()

    def __post_init__(self) -> None:
        if len({level.key for level in self.topology}) < len(self.topology):
            raise ValueError("topology may list each key only once")

    @property
    def levels(self) -> tuple[TopologyLevel, ...]:
        return tuple(TopologyLevel(level.key, level.mode == "Required") for level in self.topology)


class Disruption(Wire, forbid_unknown_fields=True):
    """The spelling of Kubernetes 1.37."""

    single: Present | None = None
    all: Present | None = None


class _TemplateName(Wire):
    workload_name: str = ""
    pod_group_template_name: str = ""


class _TemplateRef(Wire):
    workload: _TemplateName = field(default_factory=_TemplateName)


class _Spec(Wire, forbid_unknown_fields=True):
    """Unknown fields are refused, because a misspelt or new one could be a hard rule."""

    scheduling_policy: Policy | None = None
    scheduling_constraints: Constraints = field(default_factory=Constraints)
    pod_group_template_ref: _TemplateRef | None = None
    workload_ref: Present | None = None
    parent_composite_pod_group_name: str = ""
    resource_claims: tuple[ClaimEntry, ...] = ()
    disruption_mode: Literal["Pod", "PodGroup"] | Disruption = "Pod"
    priority: Annotated[int, Meta(ge=-(2**31), le=1_000_000_000)] | None = None
    priority_class_name: str = ""
    preemption_policy: Literal["PreemptLowerPriority", "Never"] | None = None


class _Group(Wire):
    metadata: Metadata
    spec: _Spec
    status: GroupStatus = GroupStatus()


class _NativeGroup(Wire):
    metadata: Metadata
    spec: dict[str, Any]
    status: GroupStatus = GroupStatus()


class _Template(Wire):
    name: str
    policy: Policy


class _WorkloadSpec(Wire):
    pod_groups: tuple[_Template, ...]


class _Workload(Wire):
    metadata: Metadata
    spec: _WorkloadSpec


def bare_group(kind: Kind, metadata: Metadata, part: str = "", instance: str = "") -> Group:
    """What every dialect's group takes from the metadata. One object can define several parts."""
    name = f"{metadata.name}/{part}" if part else metadata.name
    return Group(
        key=GroupKey(kind.resource, metadata.namespace, name, instance),
        kind=kind,
        uid=metadata.uid,
        created=metadata.created,
        labels=metadata.labels,
        annotations=metadata.annotations,
        version=metadata.resource_version,
        generation=metadata.generation,
    )


def group_reader(
    kind: Kind, wire_type: type[W], read: Callable[[Kind, W], Group | tuple[Group, ...]]
) -> Reader[W]:
    return Reader(kind, wire_type, partial(read, kind), partial(_stand_in, kind))


def written_constraints(levels: Iterable[TopologyLevel]) -> dict[str, Any]:
    topology = [{"key": x.key, "mode": "Required" if x.required else "Preferred"} for x in levels]
    return {"topology": topology}


def _minimum_of(policy: Policy, where: str, composite: bool = False) -> int | None:
    if policy.gang is None:
        return None
    minimum = policy.gang.min_group_count if composite else policy.gang.min_count
    if minimum is None:
        raise ValueError(
            f"{where}.gang.{'minGroupCount' if composite else 'minCount'}: is required"
        )
    return minimum


def _read(kind: Kind, wire: _Group) -> Group:
    metadata, spec = wire.metadata, wire.spec
    composite, native = kind.name == COMPOSITE_POD_GROUP.name, kind.group == _NATIVE
    policy, mode, parent = spec.scheduling_policy, spec.disruption_mode, None
    unfilled = None
    if policy is None:
        if native or spec.pod_group_template_ref is None:
            raise ValueError("spec.schedulingPolicy: exactly one of basic and gang must be set")
        unset: tuple[object, ...] = (None, "", (), [], {"topology": ()}, {"topology": []})
        unfilled = {
            key: each for key, each in msgspec.to_builtins(spec).items() if each not in unset
        }
    if name := spec.parent_composite_pod_group_name:
        parent = GroupKey(f"{COMPOSITE_POD_GROUP.plural}.{kind.group}", metadata.namespace, name)
    return replace(
        bare_group(kind, metadata),
        minimum=_minimum_of(policy, "spec.schedulingPolicy", composite) if policy else None,
        composite=composite,
        parent=parent,
        topology=spec.scheduling_constraints.levels,
        priority=spec.priority,
        priority_class=spec.priority_class_name,
        priority_admitted=native,
        may_preempt=spec.preemption_policy != "Never" if spec.preemption_policy else None,
        evicted_whole=mode.all is not None if isinstance(mode, Disruption) else mode == "PodGroup",
        # The API server fills in `Pod`, so that cannot be told from a choice.
        states_disruption_mode=True,
        deleting=not native and metadata.deletion_timestamp is not None,
        finalizers=metadata.finalizers,
        unfilled=unfilled,
        made_for=None if native else _made_for(metadata),
        status=wire.status,
        claims=made_by_cluster(spec.resource_claims, wire.status.claims)
        if native
        else made_by_gangline(spec.resource_claims, metadata.name),
        makes_claims=not native,
        consumes_claims=native,
    )


def _read_native(kind: Kind, wire: _NativeGroup) -> Group:
    """A newer server fills in unknown fields. Only a rule among them stops the group."""
    spec = without_nulls(wire.spec)
    known = [each.encode_name for each in msgspec.structs.fields(_Spec)]
    # A near miss is kept, and so is refused as the typing mistake that it is.
    new = [key for key in spec if key not in known and not get_close_matches(key, known, 1, 0.9)]
    kept = {"metadata": {}, "spec": {key: value for key, value in spec.items() if key not in new}}
    group = _read(kind, _Group(wire.metadata, msgspec.convert(kept, _Group).spec, wire.status))
    gang = spec["schedulingPolicy"].get("gang", {})
    rules = [f"spec.{key}" for key in new if _RULE.search(key) and spec[key]]
    rules += [
        f"spec.schedulingPolicy.gang.{x}" for x in gang if x not in ("minCount", "minGroupCount")
    ]
    return replace(
        group,
        made_by=made_by(wire.metadata),
        unsupported=printable(rules[0]) if rules else "",
        ignored=tuple(printable(f"spec.{key}") for key in new if not rules),
    )


def made_by(metadata: Metadata) -> GroupKey | None:
    """LeaderWorkerSet makes a replica's group for its leader's pod, and KAI for the top owner."""
    for owner in metadata.owner_references:
        if owner.kind == POD.name:
            return GroupKey(LONE, metadata.namespace, owner.name, owner.uid)
        if kind := _SETS.get(owner.kind):
            return GroupKey(kind.resource, metadata.namespace, owner.name)
        if key := owner_key(owner, metadata.namespace):
            return key
    return None


def _made_for(metadata: Metadata) -> GroupKey | None:
    dialect, *rest = metadata.annotations.get(MADE_FOR, "").split(" ")
    return GroupKey(dialect, metadata.namespace, *rest) if len(rest) in (1, 2) else None


def _read_workload(kind: Kind, wire: _Workload) -> tuple[Group, ...]:
    """Kubernetes 1.35 has no PodGroup kind. Each replica key makes a group of a template."""
    return tuple(
        replace(
            bare_group(kind, wire.metadata, template.name),
            minimum=_minimum_of(template.policy, f"spec.podGroups[{index}].policy"),
        )
        for index, template in enumerate(wire.spec.pod_groups)
    )


def _stand_in(kind: Kind, identity: Identity, body: dict[str, Any], problem: str) -> Group:
    try:
        status = msgspec.convert(body.get("status", {}), GroupStatus)
    except msgspec.ValidationError:
        status = GroupStatus()
    metadata = body.get("metadata", {})
    finalizers = metadata.get("finalizers")
    return Group(
        key=GroupKey(kind.resource, identity.namespace, identity.name),
        kind=kind,
        uid=identity.uid,
        created=math.inf,
        composite=kind.name == COMPOSITE_POD_GROUP.name,
        version=identity.resource_version,
        deleting="deletionTimestamp" in metadata,
        finalizers=tuple(finalizers) if isinstance(finalizers, list) else (),
        status=status,
        problem=problem,
    )


POD_GROUPS = group_reader(POD_GROUP, _Group, _read)
COMPOSITE_POD_GROUPS = group_reader(COMPOSITE_POD_GROUP, _Group, _read)

# Versions of one resource are listed best first. Only one is read at a time.
NATIVE_READERS: tuple[Reader[Any], ...] = (
    *(
        group_reader(
            POD_GROUP._replace(api_version=f"{_NATIVE}/{version}"), _NativeGroup, _read_native
        )
        for version in ("v1beta1", "v1alpha3", "v1alpha2")
    ),
    *(
        group_reader(
            COMPOSITE_POD_GROUP._replace(api_version=f"{_NATIVE}/{version}"),
            _NativeGroup,
            _read_native,
        )
        for version in ("v1beta1", "v1alpha3")
    ),
    group_reader(Kind(f"{_NATIVE}/v1alpha1", "Workload", "workloads"), _Workload, _read_workload),
)
