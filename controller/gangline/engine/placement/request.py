"""A ready group as placement sees it: a tree of branches, with classes of equal pods as leaves."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from gangline.engine.cache.membership import Roster
from gangline.engine.decisions import Reason, Waiting, Wanted
from gangline.engine.framework.registry import Plugins
from gangline.engine.placement.levels import nested, own_levels
from gangline.engine.placement.partitions import Partition, partition_at
from gangline.model import rules
from gangline.model.pods import Pod, Shape
from gangline.plugin import Domains, Refusal
from gangline.state.cluster import ClusterState
from gangline.state.nodes import NodeTable


@dataclass(slots=True, eq=False)
class Cohort:
    """Waiting members of one group that are interchangeable."""

    index: int
    shape: Shape
    pods: list[Pod]
    stakes: frozenset[str]
    """The stateful plugins that must see each pod. With none, the pods are placed by counting."""
    refusal: Refusal | None = None


@dataclass(slots=True, eq=False)
class Branch:
    """A PodGroup, or a composite with its children. `cohorts` and `running` cover all below it."""

    roster: Roster
    depth: int
    need: int
    """Waiting members that must start; for a composite, children that must be started."""
    children: list["Branch"] = field(default_factory=list)
    cohorts: list[Cohort] = field(default_factory=list)
    quotas: list[tuple[list[Cohort], int]] = field(default_factory=list)
    """Further needs, each among some of the cohorts."""
    running: list[int] = field(default_factory=list)
    required: Partition | None = None
    preferred: list[Partition] = field(default_factory=list)

    @property
    def composite(self) -> bool:
        return self.roster.group.composite

    @property
    def members(self) -> Hashable:
        """The waiting pods by cohort. A search that was begun for others means nothing."""
        return tuple(tuple([pod.uid or pod.key for pod in each.pods]) for each in self.cohorts)

    def stays_within(self, level: Partition) -> bool:
        """Whether its required level keeps it in one domain of this level of an ancestor."""
        return self.required is not None and any(x.name == level.name for x in self.required.levels)

    def walk(self) -> Iterator["Branch"]:
        yield self
        for child in self.children:
            yield from child.walk()


def build_request(roster: Roster, plugins: Plugins, cluster: ClusterState) -> Branch | Waiting:
    root = _Builder(roster, plugins, cluster).branch(roster, 1, [])
    if plugins.lapses:
        stakes = {name for cohort in root.cohorts for name in cohort.stakes}
        if lapse := plugins.lapse_in_placing(roster.group.key.namespace, stakes):
            return Waiting(Reason.ERROR, lapse, Wanted((), 0))
    for branch in root.walk():
        group = branch.roster.group
        if rules.GROUP_TOPOLOGY not in plugins.evaluated and any(
            level.required for level in group.topology
        ):
            return Waiting(Reason.UNSUPPORTED, f"{group} {_unevaluated(rules.GROUP_TOPOLOGY)}")
    return _settle_conflicts(root, cluster.nodes) or root


def _settle_conflicts(root: Branch, nodes: NodeTable) -> Waiting | None:
    """A group that has left its domain gets no more pods. The rest of its tree may go on."""
    first = ""
    for branch in root.walk():
        if branch.required and (conflict := _conflict(branch.required, branch.running, nodes)):
            message = f"running members of {branch.roster.group} {conflict}"
            branch.required = None
            for cohort in branch.cohorts:
                cohort.refusal = cohort.refusal or Refusal(message)
            if branch.cohorts or branch is root:
                first = first or message
    if first and (all(cohort.refusal for cohort in root.cohorts) or not _could_start(root)):
        return Waiting(Reason.TOPOLOGY_CONFLICT, first)
    return None


def _could_start(branch: Branch) -> bool:
    if branch.composite:
        return sum(map(_could_start, branch.children)) >= branch.need
    return sum(len(each.pods) for each in branch.cohorts if not each.refusal) >= branch.need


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
        return f"already span {' and '.join(required.describe(each) for each in domains[:2])}"
    return ""


def _unevaluated(rule: str) -> str:
    return f"uses {rule}, which no enabled plugin evaluates"


class _Builder:
    def __init__(self, root: Roster, plugins: Plugins, cluster: ClusterState) -> None:
        self._plugins = plugins
        self._cluster = cluster
        self._cohorts = 0
        pods = [pod for roster in root.walk() for pod in roster.waiting]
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

    def branch(self, roster: Roster, depth: int, above: list[Domains]) -> Branch:
        composite = roster.group.composite
        branch = Branch(roster, depth, roster.minimum if composite else roster.need)
        own = own_levels(roster.group, self._plugins, self._cluster.nodes)
        levels = nested(own, above)
        if own:
            self._confine(branch, levels, range(len(levels) - len(own), len(levels)))
        branch.running = [self._cluster.placed[pod.key][1] for pod in roster.seated]
        if roster.ready:
            branch.cohorts = self._classes(roster.waiting, by_role=bool(roster.role_needs))
        branch.quotas = [
            ([cohort for cohort in branch.cohorts if cohort.pods[0].role == role], need)
            for role, need in roster.role_needs.items()
        ]
        for child in roster.children:
            branch.children.append(below := self.branch(child, depth + 1, levels))
            branch.cohorts += below.cohorts
            branch.running += below.running
        return branch

    def _confine(self, branch: Branch, levels: list[Domains], own: range) -> None:
        narrowest = max((index for index in own if levels[index].required), default=-1)
        for index in own:
            if index == narrowest:
                branch.required = partition_at(levels[: index + 1], self._cluster.nodes)
            elif index > narrowest:
                branch.preferred.append(partition_at(levels[: index + 1], self._cluster.nodes))

    def _classes(self, pods: list[Pod], by_role: bool) -> list[Cohort]:
        if len(pods) == 1:
            return [self._cohort(list(pods))]
        alike: dict[Hashable, list[Pod]] = {}
        plugin_keys = list(self._keys.values())
        for pod in sorted(pods, key=lambda pod: (pod.rank, pod.name)):
            key = (
                pod.shape,
                pod.rules,
                pod.problem,
                by_role and pod.role,
                *[keys[pod.key] for keys in plugin_keys],
            )
            alike.setdefault(key, []).append(pod)
        return [self._cohort(members) for members in alike.values()]

    def _cohort(self, pods: list[Pod]) -> Cohort:
        pod = pods[0]
        stakes = frozenset(name for name, keys in self._keys.items() if keys[pod.key] is not None)
        cohort = Cohort(self._cohorts, pod.shape, pods, stakes)
        self._cohorts += 1
        if pod.problem:
            cohort.refusal = Refusal(f"pod {pod.name} is invalid: {pod.problem}", unsupported=True)
        elif unevaluated := pod.rules - self._plugins.evaluated:
            reason = f"pod {pod.name} {_unevaluated(' and '.join(sorted(unevaluated)))}"
            cohort.refusal = Refusal(reason, unsupported=True)
        return cohort
