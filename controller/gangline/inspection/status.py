"""The queue as it stands, with the reasons that the scheduler has published."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np

from gangline.config import Config
from gangline.documents import Document
from gangline.engine.enqueue import claimant_for
from gangline.engine.roster import Roster, call_roll
from gangline.engine.scheduler import Scheduler
from gangline.model.groups import GroupKey
from gangline.model.pods import Pod
from gangline.simulation.simulator import Simulator

_GPUS = "*gpu"
_ZONE = "topology.kubernetes.io/zone"


@dataclass
class Queued:
    namespace: str
    name: str
    kind: str
    bound: int
    needed: int | None
    """None while its group does not exist."""
    priority: int
    waited_seconds: int | None
    reason: str
    message: str


@dataclass
class FreeGpus:
    domain: str
    resource: str
    free: int
    total: int
    idle_nodes: int


@dataclass
class Status:
    queue: list[Queued]
    free: list[FreeGpus]
    domain_key: str


def status_of(
    documents: Sequence[Document],
    config: Config,
    names: Collection[str],
    namespace: str,
    domain_key: str,
    now: float,
) -> Status:
    """`namespace` is empty for all. With no `domain_key`, that of the groups' topology is used."""
    simulator = Simulator(config, names)
    simulator.load(documents, tolerant=True)
    scheduler = simulator.scheduler
    store = scheduler.store
    found = (
        claimant_for(key, store, scheduler.plugins, scheduler.owns) for key in store.to_requeue
    )
    queue = [
        _queued(scheduler, each.key, each.standing.priority, now - each.since)
        for each in sorted(filter(None, found), key=lambda each: each.order)
        if namespace in ("", each.key.namespace)
    ]
    domain_key = domain_key or _likely_domain_key(scheduler)
    return Status(queue, _free_gpus(scheduler, domain_key), domain_key)


def published(members: Sequence[Pod]) -> tuple[str, str]:
    """The reason and message that the scheduler last gave these pods."""
    waiting = sorted((pod for pod in members if pod.unbound), key=lambda pod: pod.gated)
    told = next((pod.scheduled for pod in waiting if pod.scheduled), None)
    return (told.reason, told.message) if told else ("Queued", "the scheduler has not spoken yet")


def members_of(scheduler: Scheduler, root: GroupKey) -> list[Pod]:
    groups = scheduler.store.groups
    return [pod for key, _ in groups.tree(root) for pod in groups.members(key)]


def _queued(scheduler: Scheduler, key: GroupKey, priority: int, waited: float) -> Queued:
    groups, members = scheduler.store.groups, members_of(scheduler, key)
    group, needed = groups.get(key), None
    if group and not groups.lineage(key).problem:
        needed = _needed(call_roll(group, groups, scheduler.store.cluster))
    return Queued(
        key.namespace,
        key.name,
        group.kind.name if group else "PodGroup",
        sum(bool(pod.node) and pod.live for pod in members),
        needed,
        priority,
        max(0, int(waited)) if math.isfinite(waited) else None,
        *published(members),
    )


def _needed(roster: Roster) -> int:
    if not roster.group.composite:
        return roster.minimum
    return sum(sorted(map(_needed, roster.children))[: roster.minimum])


def _likely_domain_key(scheduler: Scheduler) -> str:
    nodes = scheduler.store.cluster.nodes
    asked = {level.key for group in scheduler.store.groups.all() for level in group.topology}
    carried = {key for row in range(nodes.size) if (node := nodes.get(row)) for key in node.labels}
    racks = {key for key in carried if key.endswith("rack")}
    for keys in (asked & carried, racks, {_ZONE} & carried):
        if shared := sorted(key for key in keys if not nodes.label(key).unique) or sorted(keys):
            return max(shared, key=lambda key: len(nodes.label(key).values))
    return ""


def _free_gpus(scheduler: Scheduler, key: str) -> list[FreeGpus]:
    cluster = scheduler.store.cluster
    nodes = cluster.nodes
    label, rows = nodes.label(key), []
    domains = ["(other)" if key else "(all)", *label.values]
    for resource in sorted(name for name in nodes.resources if fnmatchcase(name, _GPUS)):
        total = nodes.allocatable(resource)
        free = np.maximum(cluster.free(resource), 0) * ~nodes.cordoned
        sums = (
            np.bincount(label.ids + 1, each, len(domains)).astype(int).tolist()
            for each in (free, total, (free == total) & (total > 0))
        )
        for domain, *counts in zip(domains, *sums, strict=True):
            if counts[1]:
                rows.append(FreeGpus(domain, resource, *counts))
    return rows
