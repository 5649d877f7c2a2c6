"""The queue as it stands, with the reasons that the scheduler has published."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from gangline.config import Config
from gangline.documents import Document
from gangline.engine.cache.membership import Membership, membership_of
from gangline.engine.scheduler import Scheduler
from gangline.engine.scheduling_queue.enqueue import queued_group_for
from gangline.errors import InputError
from gangline.inspection.layout import is_gpu, label_carriers, rack_key
from gangline.inspection.published import published
from gangline.model.groups import GroupKey
from gangline.model.kinds import JOB
from gangline.simulation.simulator import Simulator
from gangline.text import suggestion


@dataclass
class Queued:
    namespace: str
    name: str
    kind: str
    replica: str
    """Which one it is, where one object defines many alike groups."""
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
    cache = scheduler.cache
    found = (queued_group_for(key, cache, scheduler.plugins) for key in scheduler._changed)
    queue = [
        _queued(scheduler, each.key, each.priority.as_preemptor, now - each.since)
        for each in sorted(filter(None, found), key=lambda each: each.order)
        if namespace in ("", each.key.namespace)
    ]
    labels = label_carriers(cache.cluster.nodes)
    if domain_key and labels and domain_key not in labels:
        hint = suggestion(domain_key, labels)
        raise InputError(f"--domain: no node has the label {domain_key!r}. {hint}")
    domain_key = domain_key or rack_key(cache.groups.all(), cache.cluster.nodes) or ""
    return Status(queue, _free_gpus(scheduler, domain_key), domain_key)


def _queued(scheduler: Scheduler, key: GroupKey, priority: int, waited: float) -> Queued:
    groups = scheduler.cache.groups
    members = groups.members_under(key)
    group, needed = groups.get(key), None
    if group and not groups.lineage(key).problem:
        needed = _needed(membership_of(group, groups, scheduler.cache.cluster))
    return Queued(
        key.namespace,
        key.name,
        group.kind.name if group else "PodGroup",
        "" if key.dialect == JOB.resource else key.instance,
        sum(bool(pod.node) and pod.live for pod in members),
        needed,
        priority,
        max(0, int(waited)) if math.isfinite(waited) else None,
        *published(members),
    )


def _needed(membership: Membership) -> int:
    if not membership.group.composite:
        return membership.minimum
    return sum(sorted(map(_needed, membership.children))[: membership.minimum])


def _free_gpus(scheduler: Scheduler, key: str) -> list[FreeGpus]:
    cluster = scheduler.cache.cluster
    nodes = cluster.nodes
    label, rows = nodes.label(key), []
    domains = ["(other)" if key else "(all)", *label.values]
    for resource in sorted(filter(is_gpu, nodes.resources)):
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
