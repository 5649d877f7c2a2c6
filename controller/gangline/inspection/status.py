"""The queue as it stands, with the reasons that the scheduler has published."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from gangline.config import Config
from gangline.documents import Document
from gangline.engine.queries.accelerators import accelerators, out_of_service
from gangline.engine.queries.view import QueuedGroup, SchedulerView
from gangline.errors import InputError
from gangline.inspection.forecast import Forecast
from gangline.inspection.layout import label_carriers, rack_key
from gangline.inspection.places import in_turn, lines_of
from gangline.inspection.published import as_running, published
from gangline.model.groups import GroupKey
from gangline.model.kinds import JOB
from gangline.simulation.simulator import Simulator
from gangline.state.owners import job_key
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
    place: int = 0
    """Among those of its Queue, from 1."""
    starts_in_seconds: int | None = None
    """An estimate, if one was asked for and can be made."""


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
    *,
    estimate: bool = False,
) -> Status:
    """`namespace` is empty for all. With no `domain_key`, that of the groups' topology is used."""
    simulator = Simulator(config, names)
    simulator.load(documents, tolerant=True)
    view = simulator.scheduler.view
    simulator.scheduler.advance(now)
    rows = {key: x for key, x in _by_root(view, now).items() if namespace in ("", key.namespace)}
    labels = label_carriers(view.cluster.nodes)
    if domain_key and labels and domain_key not in labels:
        hint = suggestion(domain_key, labels)
        raise InputError(f"--domain: no node has the label {domain_key!r}. {hint}")
    domain_key = domain_key or rack_key(view.groups.all(), view.cluster.nodes) or ""
    status = Status(list(rows.values()), _free_gpus(view, domain_key), domain_key)
    if estimate:
        forecast = Forecast(simulator, documents, now)
        forecast.run(rows)
        for key in rows.keys() & forecast.starts.keys():
            rows[key].starts_in_seconds = round(forecast.starts[key] - now)
    return status


def _by_root(view: SchedulerView, now: float) -> dict[GroupKey, Queued]:
    waiting = in_turn(view)
    rows = {each.key: _queued(view, each, now) for each in waiting}
    for queue, line in lines_of(view, waiting).items():
        for place, key in enumerate(line, 1):
            rows[key].team_queue, rows[key].place = queue, place
    return rows


def _queued(view: SchedulerView, queued: QueuedGroup, now: float) -> Queued:
    groups, key, waited = view.groups, queued.key, now - queued.since
    members, group = groups.members_under(key), groups.get(key)
    kind, name = group.kind.name if group else "PodGroup", key.name
    job = job_key(next(iter(members))) if key.lone else None
    if job and sum(pod.live for pod in groups.owners.pods_of(job)) == 1:
        kind, name = JOB.name, job.name
    bound = sum(bool(pod.node) and pod.live for pod in members)
    reason, message = published(members)
    if queued.optional:
        reason, message = as_running(bound, sum(pod.unbound for pod in members), message)
    return Queued(
        key.namespace,
        name,
        kind,
        "" if key.dialect == JOB.resource else key.instance,
        bound,
        view.fewest_pods(key),
        queued.priority.as_preemptor,
        max(0, int(waited)) if math.isfinite(waited) else None,
        reason,
        message,
    )


def _free_gpus(view: SchedulerView, key: str) -> list[FreeGpus]:
    cluster = view.cluster
    nodes = cluster.nodes
    label, rows = nodes.label(key), []
    domains = ["(other)" if key else "(all)", *label.values]
    for found in accelerators(cluster, view.devices()):
        resource, total, free = found.resource, found.total, found.free * ~out_of_service(nodes)
        sums = (
            np.bincount(label.ids + 1, each, len(domains)).astype(int).tolist()
            for each in (free, total, (free == total) & (total > 0))
        )
        for domain, *counts in zip(domains, *sums, strict=True):
            if counts[1]:
                rows.append(FreeGpus(domain, resource, *counts))
    return rows
