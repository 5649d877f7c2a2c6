"""The parts of a tree that hold nodes, and run below their minimum."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from gangline.engine.cache.cache import Store
from gangline.engine.cache.membership import Roster, call_roll
from gangline.model.groups import Group, GroupKey
from gangline.model.pods import Pod
from gangline.state.groups import MAX_DEPTH


@dataclass(slots=True)
class Part:
    """A whole tree, or a child of one that has its minimum without that child."""

    group: Group
    minimums: dict[GroupKey, int]
    """Of the group and all below it."""
    members: dict[str, Pod]
    fewest: int
    """The fewest pods with which it could start."""

    def among(self, pods: Iterable[Pod]) -> list[Pod]:
        return [pod for pod in pods if pod.key in self.members]

    def worth(self, groups_of_pods: Iterable[GroupKey]) -> int:
        """How many of some pods help it to start. One group's extras are no use to another."""
        return sum(min(count, self.minimums[key]) for key, count in Counter(groups_of_pods).items())


def short_parts(root: Group, store: Store) -> list[Part]:
    groups = store.groups
    if groups.lineage(root.key) != (root.key, ""):
        return []
    if any(depth > MAX_DEPTH for _, depth in groups.tree(root.key)):
        return []
    roster = call_roll(root, groups, store.cluster)
    for each in roster.walk():
        each.seated = [pod for pod in each.seated if not is_stranded(pod, store)]
    return [_part(each, store) for each in _short(roster)]


def is_stranded(pod: Pod, store: Store) -> bool:
    """Whether its node went before it ran."""
    nodes = store.cluster.nodes
    row = nodes.row(pod.node) if pod.live and not pod.running else None
    return row is not None and nodes.get(row) is None


def _short(roster: Roster) -> Iterator[Roster]:
    if roster.started:
        for child in roster.children:
            yield from _short(child)
    elif any(each.seated for each in roster.walk()):
        yield roster


def _part(roster: Roster, store: Store) -> Part:
    minimums = {each.group.key: each.minimum for each in roster.walk()}
    members = {pod.key: pod for key in minimums for pod in store.groups.members(key)}
    return Part(roster.group, minimums, members, _fewest(roster))


def _fewest(roster: Roster) -> int:
    if roster.group.composite:
        return sum(sorted(map(_fewest, roster.children))[: roster.minimum])
    return roster.minimum
