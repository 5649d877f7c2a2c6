"""All that the page shows of the cluster at one moment."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

import numpy as np
from msgspec import Struct

from gangline.dashboard.evictions import Eviction, recent
from gangline.dashboard.gangs import Gang, describe, members_by_gang
from gangline.dashboard.mirror import Mirror
from gangline.dashboard.naming import gang_of
from gangline.dashboard.queues import QueueRow, measured_queues, published_queues
from gangline.dialects.catalogue import READERS
from gangline.engine.queries.accelerators import STATES
from gangline.engine.queries.view import SchedulerView
from gangline.model.kinds import EVENT, NODE, QUEUE, RESOURCE_CLAIM
from gangline.reports.racks import Host, Rack, lay_out
from gangline.text import counted, some_of

_SPARE = ("nominated", "held", "stranded", "unavailable")
_SCHEDULERS_NAMED = 3
# The other kinds only decide where a pod may go.
_SHOWN_KINDS = {QUEUE.resource, *(x.kind.resource for x in READERS if x.kind.namespaced)}


class Frame(Struct, rename="camel"):
    rack_key: str | None
    racks: list[Rack]
    gangs: list[Gang]
    gpus: dict[str, int] | None
    """How many are in each state, as the metrics count them. None if that cannot be known."""
    queues: list[QueueRow]
    evictions: list[Eviction] | None
    """None if Events may not be read."""
    notes: list[str]
    """What the page cannot show, and why."""


def frame_of(mirror: Mirror, forbidden: Collection[str], now: float) -> Frame:
    """It changes the engine's reservations, so call it on a copy that is then thrown away."""
    scheduler, view = mirror.scheduler, mirror.scheduler.view
    scheduler.advance(now)
    scheduler.adopt_nominations()
    if any(group.status.held for group in view.groups.all()):
        scheduler.adopt_holds()
    by_gang = members_by_gang(view)
    rack_key, racks = lay_out(view, by_gang.values())
    hosts = [host for rack in racks for host in rack.nodes]
    # Without the claims, every device of DRA would seem free.
    devices_unknown = RESOURCE_CLAIM.resource in forbidden and view.devices()
    gpus = None
    if mirror.access.whole and not devices_unknown:
        gpus = _account(view, hosts)
    else:
        _mark_unknown(hosts)
    gangs = describe(view, by_gang, forbidden)
    return Frame(
        rack_key,
        racks,
        gangs,
        gpus,
        measured_queues(view, now) if mirror.access.whole else published_queues(view),
        None if EVENT.resource in forbidden else _evictions(mirror),
        list(_notes(mirror, forbidden, gangs)),
    )


def _account(view: SchedulerView, hosts: Sequence[Host]) -> dict[str, int]:
    """Returns the cluster's GPUs by state, and fills in each host's `spare` and `dead`."""
    uses, nodes = view.accelerators(), view.cluster.nodes
    nothing = np.zeros(nodes.size, int)
    by_state = {x: sum((getattr(each, x) for each in uses), nothing) for x in ("total", *STATES)}
    by_row = {nodes.row(host.name): host for host in hosts}
    for state in _SPARE:
        for row in np.flatnonzero(by_state[state]).tolist():
            host = by_row[row]
            shown = "dead" if state == "unavailable" and host.dead else state
            host.spare[shown] = int(by_state[state][row])
    for host in hosts:
        # Its pods are still bound to it, but it is gone.
        host.dead |= host.unseen
    totals = {state: int(each.sum()) for state, each in by_state.items()}
    return totals | {"dead": int(sum(host.gpus for host in hosts if host.dead))}


def _mark_unknown(hosts: Sequence[Host]) -> None:
    for host in hosts:
        if (rest := int(host.gpus - sum(share.gpus for share in host.shares))) > 0:
            host.spare["unknown"] = rest


def _evictions(mirror: Mirror) -> list[Eviction]:
    if not mirror.evicted:
        return []
    view, gangs = mirror.scheduler.view, {}
    for each in mirror.evicted.values():
        pod = view.pods.get(f"{each.namespace}/{each.name}")
        if pod and pod.uid == each.uid:
            gangs[each.uid] = gang_of(pod, view.groups)
        elif each.uid in mirror.departed:
            gangs[each.uid] = mirror.departed[each.uid]
    names = {pod.uid: f"pod {pod.key}" for pod in view.pods.values()}
    names |= {group.uid: f"{group.kind.name} {group.key}" for group in view.groups.all()}
    return recent(mirror.evicted.values(), gangs, names)


def _notes(mirror: Mirror, forbidden: Collection[str], gangs: Sequence[Gang]) -> Iterator[str]:
    access, view = mirror.access, mirror.scheduler.view
    if not access.whole:
        limit = f"read only the pods of namespace {access.namespace}"
        yield (
            f"You may {limit if access.namespace else 'not read nodes'}, so what is free and what "
            "would fit are not known. Reasons are those that the scheduler has published."
        )
    unread = set(forbidden) - {NODE.resource, EVENT.resource}
    if rest := sorted(unread if access.whole else unread & _SHOWN_KINDS):
        effect = "Explanations leave them out" if access.whole else "The page leaves them out"
        yield f"You may not list and watch {some_of(rest, 8)}. {effect}."
    if unnamed := sum(
        max(0, gang.held_nodes - len(gang.held)) for gang in gangs if not gang.nominated
    ):
        yield f"Room is held on {counted(unnamed, 'more node')}, which no status names."
    others = Counter(x.scheduler for x in view.pods.values() if x.unbound and not view.owns(x))
    for name, count in others.most_common(_SCHEDULERS_NAMED):
        yield (
            f"Not listed: {counted(count, 'pod')} waiting for the scheduler {name}. "
            f"Add --scheduler-name {name} to see what Gangline would do."
        )
