"""What Gangline would do with the pods that wait for another scheduler."""

from collections.abc import Collection

from msgspec import Struct

from gangline.dashboard.mirror import Mirror
from gangline.dashboard.naming import gang_id, gang_of
from gangline.engine.decisions import Plan
from gangline.inspection.simulations import Simulations


class Start(Struct):
    pods: int = 0
    nodes: dict[str, int] = {}
    """How many of them would go to each node."""
    evictions: int = 0
    """How many pods would first have to leave, for it or from its nodes."""


def would_start(mirror: Mirror, forbidden: Collection[str], now: float) -> dict[str, Start]:
    """By the id of each gang. They all fit together, in the order of the queue."""
    view = mirror.scheduler.view
    if not any(pod.unbound and view.owns(pod) for pod in view.pods.values()):
        return {}
    simulations = Simulations(mirror.config, mirror.names, tolerant=True)
    simulator = simulations.loaded(mirror.documents(forbidden))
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
                key = gang_id(gang_of(pod, view.groups))
                start = starts.setdefault(key, Start())
                start.pods += 1
                start.nodes[node] = start.nodes.get(node, 0) + 1
                gone = needed_gone.setdefault(key, set())
                gone.update(victims.get(node, ()), victims.get(change.group.key, ()))
                start.evictions = len(gone)
    return starts
