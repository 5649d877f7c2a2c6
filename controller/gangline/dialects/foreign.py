"""The PodGroups of the coscheduling plugin and of Volcano, read into the model."""

from typing import Annotated

from msgspec import Meta, field
from msgspec.structs import replace

from gangline.dialects.gang_annotations import with_annotated_topology
from gangline.dialects.podgroups import bare_group, group_reader, made_by
from gangline.dialects.requests import amounts
from gangline.dialects.wire import Metadata, Wire
from gangline.model.groups import Group, GroupStatus
from gangline.model.kinds import Kind
from gangline.model.quantity import Quantity, in_units

_Count = Annotated[int, Meta(ge=0, lt=2**31)]
_KOORDINATOR_RULES = (
    "gang.scheduling.koordinator.sh/groups",
    "gang.scheduling.koordinator.sh/network-topology-spec",
)


class _NetworkTopology(Wire):
    mode: str = "hard"


class _SubGroup(Wire):
    network_topology: _NetworkTopology | None = None


class _Spec(Wire):
    min_member: _Count = 0
    min_resources: dict[str, Quantity] = {}
    schedule_timeout_seconds: int = 0
    # The rest is Volcano's.
    min_task_member: dict[str, _Count] = {}
    priority_class_name: str = ""
    queue: str = ""
    network_topology: _NetworkTopology | None = None
    sub_group_policy: tuple[_SubGroup, ...] = ()


class _Group(Wire):
    metadata: Metadata
    spec: _Spec = field(default_factory=_Spec)
    status: GroupStatus = GroupStatus()


def _read(kind: Kind, wire: _Group) -> Group:
    spec = wire.spec
    topologies = {
        "spec.networkTopology": [spec.network_topology],
        "spec.subGroupPolicy[].networkTopology": [
            x.network_topology for x in spec.sub_group_policy
        ],
    }
    hard = [name for name, each in topologies.items() if any(x and x.mode != "soft" for x in each)]
    roles = {role: count for role, count in spec.min_task_member.items() if count}
    # Volcano then ignores the roles too: its Jobs list each task's full size even if fewer will do.
    outweighed = 0 < spec.min_member < sum(roles.values())
    ignored = {
        "spec.minTaskMember, which adds up to more than spec.minMember": outweighed,
        "spec.scheduleTimeoutSeconds": spec.schedule_timeout_seconds,
        "spec.networkTopology": spec.network_topology and not hard,
        "spec.subGroupPolicy": spec.sub_group_policy and not hard,
    }
    marks = [f"the annotation {x}" for x in _KOORDINATOR_RULES if wire.metadata.annotations.get(x)]
    return replace(
        with_annotated_topology(bare_group(kind, wire.metadata)),
        minimum=spec.min_member or (1 if roles else None),
        roles=() if outweighed else tuple(sorted(roles.items())),
        min_resources=tuple(
            (name, in_units(name, amount))
            for name, amount in sorted(amounts(spec.min_resources, "spec.minResources").items())
            # Volcano's own controller adds the names that a ResourceQuota goes by.
            if amount and not name.startswith(("requests.", "limits.", "count/"))
        ),
        made_by=made_by(wire.metadata),
        foreign_queue=spec.queue,
        priority_class=spec.priority_class_name,
        deleting=wire.metadata.deletion_timestamp is not None,
        status=wire.status,
        unsupported=f"a hard {hard[0]}" if hard else min(marks, default=""),
        ignored=tuple(name for name, present in ignored.items() if present),
    )


FOREIGN_READERS = tuple(
    group_reader(Kind(version, "PodGroup", "podgroups"), _Group, _read)
    for version in ("scheduling.x-k8s.io/v1alpha1", "scheduling.volcano.sh/v1beta1")
)
