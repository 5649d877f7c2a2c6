"""Who has the resource that a waiting group lacks: by team, and by workload."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gangline.engine.cache.cache import Cache
from gangline.engine.framework.devices import device_amounts, device_counts
from gangline.engine.placement.evaluator import Evaluator
from gangline.engine.precedence.victim_scope import VictimTraits, is_evictable
from gangline.engine.sharing.sharing import Sharing
from gangline.model.groups import GroupKey
from gangline.model.pods import Pod
from gangline.model.quantity import written_amount
from gangline.plugin import Bools

_NAMED_WORKLOADS = 3


@dataclass
class Holder:
    name: str
    pods: int
    priority: int
    holds: dict[str, str]
    queue: str = ""
    borrowing: bool = False
    """Whether any of it is beyond its queue's guarantee."""


@dataclass
class Team:
    """A Queue, or the work of one namespace that is in none."""

    name: str
    holds: dict[str, str]
    borrowed: str = ""
    workloads: int = 0
    largest: list[Holder] = field(default_factory=list)


class Holding(NamedTuple):
    holder: Holder
    traits: VictimTraits
    team: str
    amount: float
    borrowed: float


class Amounts:
    """What pods take of a resource, by their requests and through their claims."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._calls, self._nodes = evaluator.plugins.claim_devices, evaluator.cluster.nodes
        counts = device_counts(evaluator.plugins.device_counts, evaluator.cluster)
        self.devices_in_use = {each.resource: each.free < each.total for each in counts}

    def of(self, pods: Sequence[Pod], resource: str) -> float:
        requested = sum(pod.shape.request(resource) for pod in pods)
        if resource not in self.devices_in_use:
            return requested
        claims = {f"{pod.namespace}/{each.claim}" for pod in pods for each in pod.claims}
        found = (device_amounts(self._calls, each, [resource], self._nodes) for each in claims)
        return requested + sum(each.get(resource, 0) for each in found)


def holdings(
    cache: Cache, own: GroupKey, usable: Bools, resource: str, sharing: Sharing, amounts: Amounts
) -> list[Holding]:
    """The workloads that have the resource on these nodes, the largest first."""
    by_root: dict[GroupKey, list[Pod]] = {}
    for pod, row in cache.cluster.placed.values():
        if usable[row] and amounts.of([pod], resource):
            by_root.setdefault(cache.groups.root_of(pod), []).append(pod)
    by_root.pop(own, None)
    workloads: dict[tuple[str, int], list[tuple[Pod, VictimTraits]]] = {}
    for root, pods in by_root.items():
        members = pods if root.lone else list(cache.groups.members_under(root))
        priorities = cache.priorities.as_victims(members)
        priority = min(priorities.get(pod.key, pod.priority) for pod in pods)
        evictable = all(map(is_evictable, members))
        traits = [sharing.traits(pod, priority, evictable) for pod in pods]
        key = workload_name(root, cache), traits[0].queue
        workloads.setdefault(key, []).extend(zip(pods, traits, strict=True))
    found = []
    for (name, queue_id), entries in workloads.items():
        pods = [pod for pod, _ in entries]
        weakest = max((each for _, each in entries), key=lambda x: (x.borrows, -x.priority))
        queue = sharing.books.tree.by_id[queue_id].name if sharing.books else ""
        amount = amounts.of(pods, resource)
        borrowed = amounts.of([pod for pod, x in entries if queue and x.borrows], resource)
        holds = {resource: _written(resource, amount)}
        holder = Holder(name, len(pods), weakest.priority, holds, queue, bool(weakest.borrows))
        team = f"Queue {queue}" if queue else f"namespace {pods[0].namespace}"
        found.append(Holding(holder, weakest, team, amount, borrowed))
    return sorted(found, key=lambda each: (-each.amount, each.holder.name))


def teams_of(found: Sequence[Holding], resource: str) -> list[Team]:
    by_team: dict[str, list[Holding]] = {}
    for each in found:
        by_team.setdefault(each.team, []).append(each)
    totals = {name: sum(x.amount for x in parts) for name, parts in by_team.items()}
    teams = []
    for name in sorted(totals, key=lambda name: (-totals[name], name)):
        parts = by_team[name]
        borrowed = sum(each.borrowed for each in parts)
        teams.append(
            Team(
                name,
                {resource: _written(resource, totals[name])},
                _written(resource, borrowed) if borrowed else "",
                len(parts),
                [each.holder for each in parts[:_NAMED_WORKLOADS]],
            )
        )
    return teams


def workload_name(root: GroupKey, cache: Cache) -> str:
    """A lone pod goes by its controller, which is what its owner has submitted."""
    if not root.lone:
        group = cache.groups.get(root)
        return f"{group.kind.name if group else 'PodGroup'} {root}"
    pod = cache.pods.get(str(root))
    if pod and pod.owner and pod.owner.kind != "Node":
        return f"{pod.owner.kind} {root.namespace}/{pod.owner.name}"
    return f"Pod {root}" if root.name else f"a workload in namespace {root.namespace}"


def _written(resource: str, amount: float) -> str:
    return f"{round(amount, 3):g}" if amount % 1 else written_amount(resource, int(amount))
