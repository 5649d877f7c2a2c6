"""A ready group as placement sees it: a tree of groups, with pod sets as its leaves."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gangline.engine.cache.membership import Membership
from gangline.engine.decisions import Reason, RoomNeeded, Waiting
from gangline.engine.framework.registry import Plugins
from gangline.engine.messages import domain_name
from gangline.engine.placement.levels import nested, own_levels
from gangline.engine.placement.partitions import Partition, partition_at
from gangline.engine.precedence.members import importance, is_head, tier
from gangline.model import rules
from gangline.model.pods import Pod, Shape
from gangline.plugin import Bools, Counted, Domains, Finding, Ints, Mask, Refusal
from gangline.state.cluster import ClusterState
from gangline.state.nodes import NodeTable


class Covered(NamedTuple):
    """Work that a guarantee covers is packed as if the borrowers were not there."""

    lent: Mapping[Hashable, Ints]
    """What the borrowers have of each resource."""
    nodes: Bools | None
    """Where the guarantee holds, unless that is everywhere."""


@dataclass(slots=True, eq=False)
class PodSet:
    """Waiting members of one group that are interchangeable."""

    index: int
    shape: Shape
    pods: list[Pod]
    stateful: frozenset[str]
    """The stateful plugins that must see each pod."""
    counted: Mapping[str, Counted]
    """The keys of those that let its pods be placed by counting all the same."""
    refusal: Refusal | None = None
    within: Mask | None = None
    """The nodes on which its queue's guarantee lets it reclaim."""
    limits: Callable[[Pod], Sequence[Finding]] | None = None
    """What its queue's limits leave for the next pod, if they could be exceeded."""
    covered: Covered | None = None

    @property
    def dependent(self) -> bool:
        """Whether its pods change the room for each other, and so are placed one at a time."""
        return len(self.stateful) > len(self.counted)


@dataclass(slots=True, eq=False)
class GroupRequest:
    """A PodGroup, or a composite with its children. `pod_sets` and `running` cover all below it."""

    membership: Membership
    depth: int
    need: int
    """Waiting members that must start; for a composite, children that must be started."""
    children: list["GroupRequest"] = field(default_factory=list)
    pod_sets: list[PodSet] = field(default_factory=list)
    role_minimums: list[tuple[list[PodSet], int]] = field(default_factory=list)
    """The minimum of each role, with the pod sets that have that role."""
    heads: list[PodSet] = field(default_factory=list)
    """An elastic gang does not start without them. They are among the `role_minimums`."""
    running: list[int] = field(default_factory=list)
    required: Partition | None = None
    preferred: list[Partition] = field(default_factory=list)

    @property
    def composite(self) -> bool:
        return self.membership.group.composite

    @property
    def elastic(self) -> bool:
        """Whether it could start without some of its waiting members."""
        return self.composite or self.need < len(self.membership.waiting)

    @property
    def members(self) -> Hashable:
        """Identifies the waiting pods, so that a search that was begun for others is dropped."""
        return tuple(tuple([pod.uid or pod.key for pod in each.pods]) for each in self.pod_sets)

    def stays_within(self, level: Partition) -> bool:
        """Whether its required level keeps it in one domain of this level of an ancestor."""
        return self.required is not None and any(x.name == level.name for x in self.required.levels)

    def walk(self) -> Iterator["GroupRequest"]:
        yield self
        for child in self.children:
            yield from child.walk()


def build_request(
    membership: Membership, plugins: Plugins, cluster: ClusterState
) -> GroupRequest | Waiting:
    root = _Builder(membership, plugins, cluster).request(membership, 1, [])
    if plugins.quarantine:
        stateful = {name for pod_set in root.pod_sets for name in pod_set.stateful}
        if objection := plugins.objection_to_placing(membership.group.key.namespace, stateful):
            return Waiting(Reason.ERROR, objection, RoomNeeded((), 0))
    for request in root.walk():
        group = request.membership.group
        if rules.GROUP_TOPOLOGY not in plugins.evaluated and any(
            level.required for level in group.topology
        ):
            return Waiting(Reason.UNSUPPORTED, f"{group} {_unevaluated(rules.GROUP_TOPOLOGY)}")
    return _settle_conflicts(root, cluster.nodes) or root


def _settle_conflicts(root: GroupRequest, nodes: NodeTable) -> Waiting | None:
    """A group that runs outside one required domain gets no more pods. Its siblings may go on."""
    first = ""
    for request in root.walk():
        if request.required and (conflict := _conflict(request.required, request.running, nodes)):
            message = f"running members of {request.membership.group} {conflict}"
            request.required = None
            for pod_set in request.pod_sets:
                pod_set.refusal = pod_set.refusal or Refusal(message)
            if request.pod_sets or request is root:
                first = first or message
    if first and (all(pod_set.refusal for pod_set in root.pod_sets) or not _could_start(root)):
        return Waiting(Reason.TOPOLOGY_CONFLICT, first)
    return None


def _could_start(request: GroupRequest) -> bool:
    if request.composite:
        return sum(map(_could_start, request.children)) >= request.need
    return sum(len(each.pods) for each in request.pod_sets if not each.refusal) >= request.need


def _conflict(required: Partition, running: list[int], nodes: NodeTable) -> str:
    if not running:
        return ""
    domains = sorted(set(required.ids[running].tolist()))
    if required.count in domains:
        outside = (row for row in running if required.ids[row] == required.count)
        row = min(outside, key=nodes.name_order.__getitem__)
        why = f"is in no {required.name}" if nodes.get(row) else "does not exist"
        return f"are on node {nodes.names[row]}, which {why}"
    if len(domains) > 1:
        first, second = (domain_name(required.labels(each)) for each in domains[:2])
        return f"already span {first} and {second}"
    return ""


def _require_heads(request: GroupRequest) -> None:
    """Workers are of no use without their head, unless enough of them have a higher priority."""
    if len(request.pod_sets) < 2 or not 0 < request.need < len(request.membership.waiting):
        return
    room = request.need if request.membership.group.minimum else 0
    for pod_set in request.pod_sets:
        if room > 0 and is_head(pod_set.pods[0]):
            request.heads.append(pod_set)
            request.role_minimums.append(([pod_set], min(room, len(pod_set.pods))))
        room -= len(pod_set.pods)


def _unevaluated(rule: str) -> str:
    return f"uses {rule}, which no enabled plugin evaluates"


class _Builder:
    def __init__(self, root: Membership, plugins: Plugins, cluster: ClusterState) -> None:
        self._plugins = plugins
        self._cluster = cluster
        self._pod_sets = 0
        pods = [pod for membership in root.walk() for pod in membership.waiting]
        self._keys: dict[str, dict[str, Hashable]] = {
            name: {pod.key: pod.key for pod in pods} for name in sorted(plugins.unclassified)
        }
        for call in plugins.classify:
            if (keys := call(pods, cluster)) is None:
                continue
            if not isinstance(keys, Sequence) or len(keys) != len(pods):
                raise call.error("did not return one key per pod")
            try:
                hash(tuple(keys))
            except TypeError:
                raise call.error("returned a key that is not hashable") from None
            self._keys[call.plugin] = {pod.key: key for pod, key in zip(pods, keys, strict=True)}

    def request(self, membership: Membership, depth: int, above: list[Domains]) -> GroupRequest:
        composite = membership.group.composite
        request = GroupRequest(
            membership, depth, membership.minimum if composite else membership.need
        )
        own = own_levels(membership.group, self._plugins, self._cluster.nodes)
        levels = nested(own, above)
        if own:
            self._confine(request, levels, range(len(levels) - len(own), len(levels)))
        request.running = [self._cluster.placed[pod.key][1] for pod in membership.placed]
        if membership.ready:
            request.pod_sets = self._classes(membership)
        request.role_minimums = [
            ([pod_set for pod_set in request.pod_sets if pod_set.pods[0].role == role], need)
            for role, need in membership.role_needs.items()
        ]
        if not request.role_minimums:
            _require_heads(request)
        for child in membership.children:
            request.children.append(below := self.request(child, depth + 1, levels))
            request.pod_sets += below.pod_sets
            request.running += below.running
        return request

    def _confine(self, request: GroupRequest, levels: list[Domains], own: range) -> None:
        narrowest = max((index for index in own if levels[index].required), default=-1)
        for index in own:
            if index == narrowest:
                request.required = partition_at(levels[: index + 1], self._cluster.nodes)
            elif index > narrowest:
                request.preferred.append(partition_at(levels[: index + 1], self._cluster.nodes))

    def _classes(self, membership: Membership) -> list[PodSet]:
        pods, by_role = membership.waiting, bool(membership.role_needs)
        if len(pods) == 1:
            return [self._pod_set(list(pods))]
        alike: dict[Hashable, list[Pod]] = {}
        plugin_keys = list(self._keys.values())
        elastic = membership.group.minimum is not None and len(pods) > membership.need
        for pod in sorted(pods, key=importance if elastic else lambda pod: (pod.rank, pod.name)):
            key = (
                pod.shape,
                pod.rules,
                pod.problem,
                by_role and pod.role,
                elastic and tier(pod),
                *[keys[pod.key] for keys in plugin_keys],
            )
            alike.setdefault(key, []).append(pod)
        return [self._pod_set(members) for members in alike.values()]

    def _pod_set(self, pods: list[Pod]) -> PodSet:
        pod = pods[0]
        own = {
            name: keys[pod.key] for name, keys in self._keys.items() if keys[pod.key] is not None
        }
        counted = {name: key for name, key in own.items() if isinstance(key, Counted)}
        pod_set = PodSet(self._pod_sets, pod.shape, pods, frozenset(own), counted)
        self._pod_sets += 1
        if pod.problem:
            pod_set.refusal = Refusal(f"pod {pod.name} is invalid: {pod.problem}", unsupported=True)
        elif unevaluated := pod.rules - self._plugins.evaluated:
            reason = f"pod {pod.name} {_unevaluated(' and '.join(sorted(unevaluated)))}"
            pod_set.refusal = Refusal(reason, unsupported=True)
        return pod_set
