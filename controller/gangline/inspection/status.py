"""The queue as it stands, with the reasons that the scheduler has published."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from gangline.config import Config
from gangline.documents import Document
from gangline.engine.queries.accelerators import accelerators
from gangline.engine.queries.view import SchedulerView
from gangline.errors import InputError
from gangline.inspection.layout import label_carriers, rack_key
from gangline.model.groups import GroupKey
from gangline.model.kinds import JOB
from gangline.model.pods import Pod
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
    team_queue: str = ""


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
    view = simulator.scheduler.view
    simulator.scheduler.advance(now)
    shown = (each for each in view.in_order() if namespace in ("", each.key.namespace))
    queue = [_queued(view, x.key, x.priority.as_preemptor, now - x.since) for x in shown]
    labels = label_carriers(view.cluster.nodes)
    if domain_key and labels and domain_key not in labels:
        hint = suggestion(domain_key, labels)
        raise InputError(f"--domain: no node has the label {domain_key!r}. {hint}")
    domain_key = domain_key or rack_key(view.groups.all(), view.cluster.nodes) or ""
    return Status(queue, _free_gpus(view, domain_key), domain_key)


def published(members: Iterable[Pod]) -> tuple[str, str]:
    """The reason and message that the scheduler last gave these pods."""
    waiting = sorted((pod for pod in members if pod.unbound), key=lambda pod: pod.gated)
    told = next((pod.scheduled for pod in waiting if pod.scheduled), None)
    return (told.reason, told.message) if told else ("Queued", "the scheduler has not spoken yet")


def _queued(view: SchedulerView, key: GroupKey, priority: int, waited: float) -> Queued:
    groups = view.groups
    members = groups.members_under(key)
    group = groups.get(key)
    return Queued(
        key.namespace,
        key.name,
        group.kind.name if group else "PodGroup",
        "" if key.dialect == JOB.resource else key.instance,
        sum(bool(pod.node) and pod.live for pod in members),
        view.fewest_pods(key),
        priority,
        max(0, int(waited)) if math.isfinite(waited) else None,
        *published(members),
        team_queue=view.queue_of(key),
    )


def _free_gpus(view: SchedulerView, key: str) -> list[FreeGpus]:
    cluster = view.cluster
    nodes = cluster.nodes
    label, rows = nodes.label(key), []
    domains = ["(other)" if key else "(all)", *label.values]
    for found in accelerators(cluster, view.devices()):
        resource, total, free = found.resource, found.total, found.free * ~nodes.cordoned
        sums = (
            np.bincount(label.ids + 1, each, len(domains)).astype(int).tolist()
            for each in (free, total, (free == total) & (total > 0))
        )
        for domain, *counts in zip(domains, *sums, strict=True):
            if counts[1]:
                rows.append(FreeGpus(domain, resource, *counts))
    return rows
