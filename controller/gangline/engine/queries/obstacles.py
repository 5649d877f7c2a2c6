"""What stands in a waiting group's way: rule by rule, who has the room, and why they stay."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from gangline.engine.cache.cache import Cache
from gangline.engine.cache.membership import assemble
from gangline.engine.decisions import Waiting
from gangline.engine.framework.devices import device_amounts, device_counts
from gangline.engine.placement.assignment import Assignment
from gangline.engine.placement.diagnose import rejections
from gangline.engine.placement.evaluator import Evaluator
from gangline.engine.placement.request import PodSet, build_request
from gangline.engine.precedence.order import QueuedGroup
from gangline.engine.precedence.victim_scope import VictimTraits, is_evictable
from gangline.engine.sharing.sharing import Sharing
from gangline.model.groups import GroupKey
from gangline.model.nodes import Node
from gangline.model.pods import Pod
from gangline.model.quantity import written_amount
from gangline.plugin import Bools, Mask, Refusal
from gangline.state.trial import Trial

_MAX_SHAPES = 8


@dataclass
class ShapeReport:
    example: str
    pods: int
    requests: dict[str, str]
    nodes: int
    removed: dict[str, int]
    """How many nodes each rule removed. A node counts against every resource that it lacks."""
    room_for: int
    refusal: str = ""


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
class Obstacles:
    shapes: list[ShapeReport] = field(default_factory=list)
    holders: list[Holder] = field(default_factory=list)
    """The largest come first."""
    preemption: str = ""
    queue: str = ""
    """Its queue, and where it stands there, as a sentence."""
    usable: list[Node] = field(default_factory=list)
    """The nodes that only their load keeps the group from."""
    scarce: str = ""
    """The resource whose use by others costs the group the most room."""


def obstacles(
    queued: QueuedGroup, cache: Cache, evaluator: Evaluator, sharing: Sharing
) -> Obstacles:
    found = Obstacles()
    if isinstance(membership := assemble(queued.key, cache), Waiting):
        return found
    root = build_request(membership, evaluator.plugins, cache.cluster)
    if isinstance(root, Waiting) or not root.pod_sets:
        return found
    nodes = cache.cluster.nodes
    usable = np.zeros(nodes.size, bool)
    shortfalls: Counter[str] = Counter()
    claimed = _Claimed(evaluator)
    with Trial(cache.cluster, evaluator.plugins.unreserve) as trial:
        assignment = Assignment(root, evaluator, trial)
        for pod_set in root.pod_sets[:_MAX_SHAPES]:
            found.shapes.append(_shape_report(assignment, pod_set))
            allowed = _if_empty(assignment, pod_set)
            usable |= allowed
            shortfalls += _lost_slots(assignment, pod_set, allowed)
            shortfalls += claimed.lost_slots(assignment, pod_set, allowed)
    found.usable = list(filter(None, map(nodes.get, np.flatnonzero(usable).tolist())))
    found.scarce = max(shortfalls, key=shortfalls.__getitem__, default="")
    holders = _holders(cache, queued.key, usable, found.scarce, sharing, claimed)
    found.holders = [holder for holder, _ in holders]
    found.preemption = _why_no_preemption(assignment, queued, [traits for _, traits in holders])
    found.queue = _place_in_queue(queued, sharing)
    return found


def _shape_report(assignment: Assignment, pod_set: PodSet) -> ShapeReport:
    fit, present = assignment.fit(pod_set), assignment.nodes.present
    return ShapeReport(
        pod_set.pods[0].name,
        len(pod_set.pods),
        {
            name: written_amount(name, amount)
            for name, amount in pod_set.shape.requests
            if name != "pods"
        },
        int(present.sum()),
        dict(rejections(fit.findings, present).most_common()),
        int(fit.slots[fit.open].sum()),
        next((each.reason for each in fit.findings if isinstance(each, Refusal)), ""),
    )


def _if_empty(assignment: Assignment, pod_set: PodSet) -> Bools:
    nodes = assignment.nodes
    allowed = nodes.present.copy()
    for finding in assignment.evaluator.shape_fit(pod_set.shape).findings:
        if isinstance(finding, Mask):
            allowed &= finding.allowed
    for name, amount in pod_set.shape.requests:
        allowed &= nodes.allocatable(name) >= amount
    return allowed


def _lost_slots(assignment: Assignment, pod_set: PodSet, allowed: Bools) -> Counter[str]:
    """For each resource, how many more of the pods would fit if other pods had none of it."""
    cluster, requests = assignment.evaluator.cluster, pod_set.shape.requests
    if_empty = np.min([cluster.nodes.allocatable(name) // need for name, need in requests], axis=0)
    wanted = np.minimum(if_empty, len(pod_set.pods)) * allowed
    lost = {name: wanted - np.maximum(cluster.free(name), 0) // need for name, need in requests}
    return Counter({name: int(np.maximum(each, 0).sum()) for name, each in lost.items()})


class _Claimed:
    """The devices that pods take through their claims, which their requests do not show."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._calls, self._nodes = evaluator.plugins.claim_devices, evaluator.cluster.nodes
        counts = device_counts(evaluator.plugins.device_counts, evaluator.cluster)
        self._in_use = {each.resource: each.free < each.total for each in counts}

    def amount(self, pods: Sequence[Pod], resource: str) -> float:
        claims = {f"{pod.namespace}/{each.claim}" for pod in pods for each in pod.claims}
        found = (device_amounts(self._calls, each, [resource], self._nodes) for each in claims)
        return sum(each.get(resource, 0) for each in found) if resource in self._in_use else 0

    def lost_slots(self, assignment: Assignment, pod_set: PodSet, allowed: Bools) -> Counter[str]:
        """How many more of the pods could fit on the nodes whose devices others are using."""
        shape, most = pod_set.shape, len(pod_set.pods)
        without = np.minimum(assignment.evaluator.shape_fit(shape).slots, most)
        lost = np.maximum(without - assignment.fit(pod_set).slots, 0) * allowed
        wanted = (x for x in self._in_use if shape.request(x) or self.amount(pod_set.pods[:1], x))
        return Counter({each: int(lost[self._in_use[each]].sum()) for each in wanted})


def _holders(
    cache: Cache, own: GroupKey, usable: Bools, resource: str, sharing: Sharing, claimed: _Claimed
) -> list[tuple[Holder, VictimTraits]]:
    groups = cache.groups
    holding: dict[GroupKey, list[Pod]] = {}
    for pod, row in cache.cluster.placed.values():
        if usable[row] and (pod.shape.request(resource) or claimed.amount([pod], resource)):
            holding.setdefault(groups.root_of(pod), []).append(pod)
    holding.pop(own, None)
    amounts = {
        root: sum(pod.shape.request(resource) for pod in pods) + claimed.amount(pods, resource)
        for root, pods in holding.items()
    }
    holders = []
    for root, amount in sorted(amounts.items(), key=lambda item: (-item[1], item[0])):
        group = groups.get(root)
        members = [cache.pods[str(root)]] if root.lone else list(cache.groups.members_under(root))
        priorities = cache.priorities.as_victims(members)
        priority = min(priorities.get(pod.key, pod.priority) for pod in holding[root])
        kind = "Pod" if root.lone else group.kind.name if group else "PodGroup"
        evictable = all(map(is_evictable, members))
        traits = max(
            (sharing.traits(pod, priority, evictable) for pod in holding[root]),
            key=lambda x: x.borrows,
        )
        holder = Holder(
            f"{kind} {root}",
            len(holding[root]),
            priority,
            {resource: _written(resource, amount)},
            sharing.books.tree.by_id[traits.queue].name if sharing.books else "",
            bool(traits.borrows),
        )
        holders.append((holder, traits))
    return holders


def _written(resource: str, amount: float) -> str:
    return f"{round(amount, 3):g}" if amount % 1 else written_amount(resource, int(amount))


def _why_no_preemption(
    assignment: Assignment, queued: QueuedGroup, holders: list[VictimTraits]
) -> str:
    priority = queued.priority.as_preemptor
    if not holders:
        return "it is not other pods' requests that keep it out"
    if not assignment.evaluator.plugins.preempt:
        return "it is switched off"
    if not queued.priority.may_preempt:
        return "its preemptionPolicy is Never"
    if queued.request and (why := _why_no_reclaim(queued, holders)):
        return why
    if not any(map(queued.scope.covers, holders)):
        if min(each.priority for each in holders) < priority:
            return "it may not evict the pods of a lower priority that hold the room"
        return f"nothing that holds the room has a priority below its own, {priority}"
    if assignment.least(assignment.root) == 0:
        return "members beyond a gang's minimum evict nobody"
    return f"it would not fit even without all that may be evicted below its priority, {priority}"


def _why_no_reclaim(queued: QueuedGroup, holders: list[VictimTraits]) -> str:
    scope = queued.scope
    others = [each for each in holders if each.queue not in (0, queued.traits.queue)]
    if not others or any(map(scope.by_priority.covers, holders)):
        return ""
    if any(each.young and scope.covers(each._replace(young=False)) for each in others):
        return "the borrowers that hold the room have yet to have their queue's minimum runtime"
    if any(map(scope.covers, others)):
        return "it would not fit even without all the borrowers that it may evict"
    if not any(each.borrows for each in others):
        return "what holds the room in other queues is covered by their guarantees"
    return "it does not fit a guarantee, and the other queues borrow no more than their fair share"


def _place_in_queue(queued: QueuedGroup, sharing: Sharing) -> str:
    if not (sharing.books and queued.request and queued.traits.queue):
        return ""
    name = sharing.books.tree.by_id[queued.traits.queue].name
    if not queued.request.largest:
        return f"It is in Queue {name}, and asks for nothing that a Queue lists"
    return f"It is in Queue {name}, " + (
        "and would borrow" if queued.traits.borrows else "whose guarantee would cover it"
    )
