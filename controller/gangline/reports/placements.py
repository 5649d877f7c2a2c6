"""The report of a simulation: who is on which node, who had to leave, and who waits."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct

from gangline.engine.queries.accelerators import accelerators, is_gpu
from gangline.engine.queries.view import SchedulerView
from gangline.inspection.layout import rack_key
from gangline.model.groups import LONE, GroupKey
from gangline.model.nodes import Node
from gangline.model.pods import Pod
from gangline.reports.page import render_page
from gangline.simulation.simulator import Outcome
from gangline.state.groups import Groups
from gangline.text import natural_order

State = Literal["before", "terminating", "new", "evicted", "waiting"]

_STATES: tuple[State, ...] = ("before", "terminating", "new", "evicted", "waiting")
_OTHER_PODS = GroupKey(LONE, "", "Other pods")
_NAMES_KEPT = 3
_REASONS_KEPT = 5


class Wait(Struct):
    reason: str
    message: str
    pods: int


class Gang(Struct):
    """A tree of groups, the lone pods of one controller, or a pod on its own."""

    name: str
    namespace: str
    """Empty for the entry that stands for all the lone pods that do not matter here."""
    kind: str
    pods: dict[State, int]
    gpus: dict[State, float]
    waits: list[Wait]
    queue: str = ""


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
    gpus: int
    millicores: int
    shares: list[Share]
    cordoned: bool = False
    taints: list[str] = []


class Rack(Struct):
    name: str | None
    nodes: list[Host]


class Placements(Struct, rename="camel"):
    rack_key: str | None
    racks: list[Rack]
    gangs: list[Gang]
    queues: Sequence[Sequence[str]]
    """A table, with its header first."""


class _Member(NamedTuple):
    pod: Pod
    state: State
    node: str
    gpus: float


def simulation_page(
    view: SchedulerView,
    before: Mapping[str, Pod],
    outcome: Outcome,
    queues: Sequence[Sequence[str]] = (),
) -> str:
    """`before` has the pods from before the run, since the victims have left the cluster."""
    by_gang: dict[GroupKey, list[_Member]] = defaultdict(list)
    devices = [each for each in view.devices() if is_gpu(each.resource)]
    gpus = sum(each.total for each in accelerators(view.cluster, devices)) + np.zeros(
        view.cluster.nodes.size, int
    )
    for member in _members(before.values(), outcome, view, [each.resource for each in devices]):
        by_gang[_gang_key(member, view.groups)].append(member)

    gangs: list[Gang] = []
    on_node: dict[str, dict[tuple[State, int], list[_Member]]] = defaultdict(dict)
    for key in sorted(by_gang, key=lambda key: (natural_order(str(key)), key)):
        for member in by_gang[key]:
            on_node[member.node].setdefault((member.state, len(gangs)), []).append(member)
        gangs.append(_gang(key, by_gang[key], view.groups, outcome))
        if key.namespace:
            gangs[-1].queue = view.queue_of(view.groups.root_of(by_gang[key][0].pod))

    table = view.cluster.nodes
    label = rack_key(view.groups.all(), table)
    racks: dict[str | None, list[Host]] = defaultdict(list)
    nodes = filter(None, map(table.get, range(table.size)))
    for node in sorted(nodes, key=lambda node: natural_order(node.name)):
        host = _host(node, int(gpus[table.row(node.name)]), on_node[node.name])
        racks[node.labels.get(label) if label else None].append(host)
    names = sorted(racks, key=lambda name: (name is None, natural_order(name or "")))
    placements = Placements(label, [Rack(name, racks[name]) for name in names], gangs, queues)
    return render_page("simulate", placements, ["map.js", "gangs.js"])


def _members(
    pods: Iterable[Pod], outcome: Outcome, view: SchedulerView, devices: Sequence[str]
) -> Iterator[_Member]:
    victims, counted = set(outcome.evictions), set[str]()
    for pod in (each for each in pods if each.phase == "Active"):
        gpus: float = sum(amount for resource, amount in pod.shape.requests if is_gpu(resource))
        for claim in {f"{pod.namespace}/{each.claim}" for each in pod.claims} - counted:
            counted.add(claim)
            gpus += round(sum(view.devices_in(claim, devices).values()), 3)
        if pod.key in victims:
            yield _Member(pod, "evicted", pod.node, gpus)
        elif pod.key in outcome.bindings:
            yield _Member(pod, "new", outcome.bindings[pod.key], gpus)
        elif pod.key in outcome.pending:
            yield _Member(pod, "waiting", "", gpus)
        elif pod.holds_room:
            yield _Member(pod, "terminating" if pod.terminating else "before", pod.node, gpus)


def _gang_key(member: _Member, groups: Groups) -> GroupKey:
    pod = member.pod
    if not (key := groups.key_of(pod)).lone:
        return groups.lineage(key).root
    if member.state in ("before", "terminating") and not member.gpus:
        return _OTHER_PODS
    return GroupKey(LONE, pod.namespace, pod.owner.name, pod.owner.kind) if pod.owner else key


def _gang(key: GroupKey, members: Sequence[_Member], groups: Groups, outcome: Outcome) -> Gang:
    pods = Counter(member.state for member in members)
    gpus = {state: sum(each.gpus for each in members if each.state == state) for state in pods}
    waits = Counter(
        (outcome.reasons[member.pod.key], outcome.pending[member.pod.key])
        for member in members
        if member.state == "waiting"
    )
    if key.lone:
        kind = key.instance or "Pod"
    else:
        kind = group.kind.name if (group := groups.get(key)) else "missing group"
    commonest = [Wait(*why, count) for why, count in waits.most_common(_REASONS_KEPT)]
    return Gang(key.name, key.namespace, kind, dict(pods), gpus, commonest)


def _host(node: Node, gpus: int, members: dict[tuple[State, int], list[_Member]]) -> Host:
    shares = [
        Share(
            gang,
            state,
            pods=len(alike),
            gpus=sum(member.gpus for member in alike),
            millicores=sum(member.pod.shape.request("cpu") for member in alike),
            names=[member.pod.name for member in alike[:_NAMES_KEPT]],
        )
        for (state, gang), alike in members.items()
    ]
    return Host(
        node.name,
        gpus=gpus,
        millicores=node.allocatable.get("cpu", 0),
        shares=sorted(shares, key=lambda share: _STATES.index(share.state)),
        cordoned=node.cordoned,
        taints=[f"{taint}:{taint.effect}" for taint in node.taints],
    )
