"""The gangs that the page lists: where each stands, and what it waits for."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import count

from msgspec import Struct

from gangline.dashboard.naming import gang_id, gang_of, shown_message, shown_name
from gangline.engine.queries.view import SchedulerView
from gangline.inspection.places import in_turn
from gangline.inspection.published import as_running, published
from gangline.model.groups import GroupKey
from gangline.reports.racks import GpuCounter, Member, State, gang_key, kind_of

_NOMINEES_KEPT = 512


class Gang(Struct, omit_defaults=True, rename="camel"):
    """A tree of groups, the lone pods of one controller, or a pod on its own."""

    id: str
    name: str
    namespace: str
    """Empty for the entry that stands for all the lone pods without GPUs."""
    kind: str
    pods: dict[State, int]
    gpus: dict[State, float]
    queue: str = ""
    minimum: int = 0
    on_dead_nodes: int = 0
    # The rest is for a gang that waits.
    place: int = 0
    priority: int = 0
    since: float | None = None
    reason: str = ""
    message: str = ""
    nominated: list[str] = []
    held: list[str] = []
    """Its status names only the first of the nodes that are held for it."""
    held_nodes: int = 0


def members_by_gang(view: SchedulerView) -> dict[GroupKey, list[Member]]:
    found: dict[GroupKey, list[Member]] = defaultdict(list)
    for member in _members(view):
        found[gang_key(member, view.groups)].append(member)
    return found


def _members(view: SchedulerView) -> Iterator[Member]:
    counter, short = GpuCounter(view), {pod.key for pod in view.below_minimum()}
    # Pods on nodes come first, so that a shared claim counts where it is.
    for pod in (each for each in view.pods.values() if each.holds_room):
        state: State = "short" if pod.key in short else "running"
        yield Member(pod, "terminating" if pod.terminating else state, pod.node, counter.count(pod))
    for pod in (each for each in view.pods.values() if each.unbound and view.owns(each)):
        yield Member(pod, "waiting", "", counter.count(pod))


def describe(
    view: SchedulerView, by_gang: Mapping[GroupKey, Sequence[Member]], forbidden: Collection[str]
) -> list[Gang]:
    """In the order of `by_gang`. `forbidden` has the resources that may not be read."""
    gangs = {key: _gang(view, key, members) for key, members in by_gang.items()}
    for key, gang in gangs.items():
        if key.dialect in forbidden:
            # It may well exist, so it is not called missing.
            gang.kind = "group"
    places = count(1)
    for queued in in_turn(view):
        pod = next(x for x in view.groups.members_under(queued.key) if x.unbound and view.owns(x))
        gang = gangs[gang_of(pod, view.groups)]
        if not gang.place:
            gang.place, gang.priority = next(places), queued.priority.as_preemptor
            gang.since = queued.since if math.isfinite(queued.since) else None
            if queued.optional:
                pods = gang.pods.get("running", 0), gang.pods["waiting"]
                gang.reason, gang.message = as_running(*pods, gang.message)
            shown = view.groups.shown_on(queued.key)
            if shown and (held := shown.status.held):
                gang.held, gang.held_nodes = list(held.node_names), held.nodes
    return list(gangs.values())


def _gang(view: SchedulerView, key: GroupKey, members: Sequence[Member]) -> Gang:
    gang = Gang(
        gang_id(key),
        shown_name(key.name),
        key.namespace,
        shown_name(kind_of(key, view.groups)),
        {},
        {},
    )
    for _, state, node, gpus in members:
        gang.pods[state] = gang.pods.get(state, 0) + 1
        gang.gpus[state] = gang.gpus.get(state, 0) + gpus
        gang.on_dead_nodes += node in view.unreachable
    if key.namespace:
        gang.queue = view.queue_of(view.groups.root_of(members[0].pod))
    if not key.lone:
        gang.minimum = view.fewest_pods(key) or 0
    if "waiting" in gang.pods:
        waiting = [each.pod for each in members if each.state == "waiting"]
        gang.reason, message = published(waiting)
        gang.message = shown_message(message)
        gang.nominated = sorted({pod.nominated_node for pod in waiting} - {""})[:_NOMINEES_KEPT]
    return gang
