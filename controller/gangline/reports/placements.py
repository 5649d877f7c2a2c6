"""The report of a simulation: who is on which node, who had to leave, and who waits."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct

from gangline.engine.queries.view import SchedulerView
from gangline.model.groups import GroupKey
from gangline.model.pods import Pod
from gangline.reports.page import render_page
from gangline.reports.racks import GpuCounter, Member, Rack, State, gang_key, kind_of, lay_out
from gangline.simulation.simulator import Outcome
from gangline.state.groups import Groups
from gangline.text import natural_order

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


class Placements(Struct, rename="camel"):
    rack_key: str | None
    racks: list[Rack]
    gangs: list[Gang]
    queues: Sequence[Sequence[str]]
    """A table, with its header first."""


def simulation_page(
    view: SchedulerView,
    before: Mapping[str, Pod],
    outcome: Outcome,
    queues: Sequence[Sequence[str]] = (),
) -> str:
    """`before` has the pods from before the run, since the victims have left the cluster."""
    by_gang: dict[GroupKey, list[Member]] = defaultdict(list)
    for member in _members(before.values(), outcome, GpuCounter(view)):
        by_gang[gang_key(member, view.groups)].append(member)

    gangs: list[Gang] = []
    keys = sorted(by_gang, key=lambda key: (natural_order(str(key)), key))
    for key in keys:
        gangs.append(_gang(key, by_gang[key], view.groups, outcome))
        if key.namespace:
            gangs[-1].queue = view.queue_of(view.groups.root_of(by_gang[key][0].pod))

    label, racks = lay_out(view, [by_gang[key] for key in keys])
    placements = Placements(label, racks, gangs, queues)
    return render_page("simulate", placements, ["map.css", "map.js", "gangs.js"])


def _members(pods: Iterable[Pod], outcome: Outcome, counter: GpuCounter) -> Iterator[Member]:
    victims = set(outcome.evictions)
    for pod in (each for each in pods if each.phase == "Active"):
        gpus = counter.count(pod)
        if pod.key in victims:
            yield Member(pod, "evicted", pod.node, gpus)
        elif pod.key in outcome.bindings:
            yield Member(pod, "new", outcome.bindings[pod.key], gpus)
        elif pod.key in outcome.pending:
            yield Member(pod, "waiting", "", gpus)
        elif pod.holds_room:
            yield Member(pod, "terminating" if pod.terminating else "before", pod.node, gpus)


def _gang(key: GroupKey, members: Sequence[Member], groups: Groups, outcome: Outcome) -> Gang:
    pods = Counter(member.state for member in members)
    gpus = {state: sum(each.gpus for each in members if each.state == state) for state in pods}
    waits = Counter(
        (outcome.reasons[member.pod.key], outcome.pending[member.pod.key])
        for member in members
        if member.state == "waiting"
    )
    commonest = [Wait(*why, count) for why, count in waits.most_common(_REASONS_KEPT)]
    return Gang(key.name, key.namespace, kind_of(key, groups), dict(pods), gpus, commonest)
