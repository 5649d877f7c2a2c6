"""The data of the map that the reports and the dashboard draw: who is on which node and rack."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np
from msgspec import Struct

from gangline.engine.queries.accelerators import accelerators, is_gpu
from gangline.engine.queries.view import SchedulerView
from gangline.inspection.layout import rack_key
from gangline.model.groups import LONE, GroupKey
from gangline.model.nodes import Node
from gangline.model.pods import Pod, Shape
from gangline.state.groups import Groups
from gangline.text import natural_order

State = Literal["before", "running", "short", "terminating", "new", "evicted", "waiting"]
"""A pod is `short` if its gang holds nodes and is below its minimum."""

OTHER_PODS = GroupKey(LONE, "", "Other pods")

_STATES: tuple[State, ...] = get_args(State)
_NAMES_KEPT = 3


class Member(NamedTuple):
    pod: Pod
    state: State
    node: str
    gpus: float


class Share(Struct):
    """The pods of one gang, in one state, on one node."""

    gang: int
    state: State
    pods: int
    gpus: float
    millicores: int
    names: list[str]


class Host(Struct, omit_defaults=True):
    name: str
    gpus: float
    millicores: int
    shares: list[Share]
    cordoned: bool = False
    dead: bool = False
    unseen: bool = False
    """Only its pods name it, so its size is what they take."""
    taints: list[str] = []
    spare: dict[str, int] = {}
    """The GPUs that no pod has and that are not simply idle, by why."""


class Rack(Struct):
    name: str | None
    nodes: list[Host]


class GpuCounter:
    """A claim that pods share counts for the first of them."""

    def __init__(self, view: SchedulerView) -> None:
        self._view = view
        self._devices = [each.resource for each in view.devices() if is_gpu(each.resource)]
        self._by_shape: dict[Shape, int] = {}
        self._counted: set[str] = set()

    def count(self, pod: Pod) -> float:
        if (shape := pod.shape) not in self._by_shape:
            self._by_shape[shape] = sum(amount for name, amount in shape.requests if is_gpu(name))
        gpus: float = self._by_shape[shape]
        for claim in {f"{pod.namespace}/{each.claim}" for each in pod.claims} - self._counted:
            self._counted.add(claim)
            gpus += round(sum(self._view.devices_in(claim, self._devices).values()), 3)
        return gpus


def gang_key(member: Member, groups: Groups) -> GroupKey:
    """That of a tree of groups, of the lone pods of one controller, or of a pod on its own."""
    pod = member.pod
    if not (key := groups.key_of(pod)).lone:
        return groups.lineage(key).root
    if member.state in ("before", "running", "terminating") and not member.gpus:
        return OTHER_PODS
    return GroupKey(LONE, pod.namespace, pod.owner.name, pod.owner.kind) if pod.owner else key


def kind_of(key: GroupKey, groups: Groups) -> str:
    if key.lone:
        return key.instance or "Pod"
    return group.kind.name if (group := groups.get(key)) else "missing group"


def lay_out(
    view: SchedulerView, gangs: Iterable[Sequence[Member]]
) -> tuple[str | None, list[Rack]]:
    """The label that makes a rack, and the racks. A share names its gang by position in `gangs`."""
    on_node: dict[str, dict[tuple[State, int], list[Member]]] = defaultdict(dict)
    for index, members in enumerate(gangs):
        for member in members:
            on_node[member.node].setdefault((member.state, index), []).append(member)
    on_node.pop("", None)

    table = view.cluster.nodes
    devices = [each for each in view.devices() if is_gpu(each.resource)]
    totals = (each.total for each in accelerators(view.cluster, devices))
    gpus = sum(totals, np.zeros(table.size, int)).tolist()
    label = rack_key(view.groups.all(), table)
    racks: dict[str | None, list[Host]] = defaultdict(list)
    for row in range(table.size):
        if node := table.get(row):
            host = _host(node, gpus[row], _shares(on_node.pop(node.name, {})))
            racks[node.labels.get(label) if label else None].append(host)
    for name, rest in on_node.items():
        racks[None].append(_unseen(name, _shares(rest)))
    names = sorted(racks, key=lambda name: (name is None, natural_order(name or "")))
    return label, [Rack(x, sorted(racks[x], key=lambda y: natural_order(y.name))) for x in names]


def _shares(members: Mapping[tuple[State, int], list[Member]]) -> list[Share]:
    shares = [
        Share(
            gang,
            state,
            pods=len(alike),
            gpus=sum([member.gpus for member in alike]),
            millicores=sum([member.pod.shape.request("cpu") for member in alike]),
            names=[member.pod.name for member in alike[:_NAMES_KEPT]],
        )
        for (state, gang), alike in members.items()
    ]
    return sorted(shares, key=lambda share: _STATES.index(share.state))


def _host(node: Node, gpus: int, shares: list[Share]) -> Host:
    return Host(
        node.name,
        gpus=gpus,
        millicores=node.allocatable.get("cpu", 0),
        shares=shares,
        cordoned=node.cordoned,
        dead=node.unreachable,
        taints=[f"{taint}:{taint.effect}" for taint in node.taints],
    )


def _unseen(name: str, shares: list[Share]) -> Host:
    gpus, millicores = sum(x.gpus for x in shares), sum(x.millicores for x in shares)
    return Host(name, gpus, millicores, shares, unseen=True)
