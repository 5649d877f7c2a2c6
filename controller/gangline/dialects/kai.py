"""KAI's PodGroups, read into the model. Their status is KAI's own to write."""

from typing import Annotated

from msgspec import Meta, field
from msgspec.structs import replace

from gangline.dialects.podgroups import bare_group, group_reader, made_by
from gangline.dialects.wire import Metadata, Wire
from gangline.model.groups import Group, TopologyLevel
from gangline.model.kinds import Kind

_Count = Annotated[int, Meta(ge=0, lt=2**31)]


class _Topology(Wire):
    """Each level is the key of a node label."""

    required_topology_level: str = ""
    preferred_topology_level: str = ""


class _SubGroup(Wire):
    name: str = ""
    min_member: _Count = 0
    min_sub_group: int | None = None
    parent: str = ""
    topology_constraint: _Topology = field(default_factory=_Topology)


class _Spec(Wire):
    min_member: _Count = 0
    min_sub_group: int | None = None
    queue: str = ""
    priority_class_name: str = ""
    topology_constraint: _Topology = field(default_factory=_Topology)
    sub_groups: tuple[_SubGroup, ...] = ()


class _Group(Wire):
    metadata: Metadata
    spec: _Spec = field(default_factory=_Spec)


def _read(kind: Kind, wire: _Group) -> Group:
    spec, topology = wire.spec, wire.spec.topology_constraint
    levels = {topology.required_topology_level: True}
    levels.setdefault(topology.preferred_topology_level, False)
    parts = [each.topology_constraint for each in spec.sub_groups]
    unsupported = {
        "spec.minSubGroup": any(x.min_sub_group is not None for x in spec.sub_groups)
        or spec.min_sub_group is not None,
        "a required topology in spec.subGroups": any(x.required_topology_level for x in parts),
    }
    parts_prefer = any(each.preferred_topology_level for each in parts)
    parents = {each.parent for each in spec.sub_groups}
    leaves = (each for each in spec.sub_groups if each.name not in parents)
    roles = sorted((each.name, each.min_member) for each in leaves if each.min_member)
    return replace(
        bare_group(kind, wire.metadata),
        minimum=max(1, spec.min_member),
        roles=tuple(roles),
        topology=tuple(TopologyLevel(key, required) for key, required in levels.items() if key),
        foreign_queue=spec.queue,
        priority_class=spec.priority_class_name,
        deleting=wire.metadata.deletion_timestamp is not None,
        made_by=made_by(wire.metadata),
        unsupported=next((name for name, present in unsupported.items() if present), ""),
        ignored=("a preferred topology in spec.subGroups",) if parts_prefer else (),
    )


KAI_POD_GROUPS = group_reader(
    Kind("scheduling.run.ai/v2alpha2", "PodGroup", "podgroups"), _Group, _read
)
