"""What Gangline would do with the pods that wait for another scheduler."""

from collections.abc import Collection

from msgspec import Struct

from gangline.dashboard.evictions import gang_id
from gangline.dashboard.mirror import Mirror
from gangline.documents import Document
from gangline.engine.decisions import Plan
from gangline.inspection.simulations import Simulations
from gangline.model.kinds import RESOURCE_CLAIM, RESOURCE_SLICE
from gangline.reports.racks import Member, gang_key


class Start(Struct):
    pods: int = 0
    nodes: dict[str, int] = {}
    """How many of them would go to each node."""
    evictions: int = 0
    """How many pods would first have to leave, for it or from its nodes."""


def trusted_documents(mirror: Mirror, forbidden: Collection[str]) -> list[Document]:
    """Without the claims, every device would seem free."""
    blind = RESOURCE_CLAIM.resource in forbidden
    return [x for x in mirror.documents() if not (blind and x.body["kind"] == RESOURCE_SLICE.name)]


def would_start(mirror: Mirror, forbidden: Collection[str], now: float) -> dict[str, Start]:
    """By the id of each gang. They all fit together, in the order of the queue."""
    view = mirror.scheduler.view
    if not any(pod.unbound and view.owns(pod) for pod in view.pods.values()):
        return {}
    simulations = Simulations(mirror.config, mirror.names, tolerant=True)
    simulator = simulations.loaded(trusted_documents(mirror, forbidden))
    starts: dict[str, Start] = {}
    victims: dict[object, set[str]] = {}
    needed_gone: dict[str, set[str]] = {}
    while changes := simulator.drain(now, every_group=True):
        for change in changes:
            if not isinstance(change, Plan):
                for pod in change.victims:
                    for cause in (pod.node, change.plan and change.plan.group.key):
                        victims.setdefault(cause, set()).add(pod.key)
                continue
            for pod, node in change.placements:
                key = gang_id(gang_key(Member(pod, "waiting", "", 0), view.groups))
                start = starts.setdefault(key, Start())
                start.pods += 1
                start.nodes[node] = start.nodes.get(node, 0) + 1
                gone = needed_gone.setdefault(key, set())
                gone.update(victims.get(node, ()), victims.get(change.group.key, ()))
                start.evictions = len(gone)
    return starts
