"""The parts of a tree that hold nodes, and run below their minimum."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from gangline.engine.cache.cache import Cache
from gangline.engine.cache.membership import Membership, membership_of
from gangline.model.groups import Group, GroupKey
from gangline.model.pods import Pod
from gangline.state.groups import MAX_DEPTH


@dataclass(slots=True)
class Part:
    """A tree below its minimum, or such a child of a tree that has its minimum without it."""

    group: Group
    minimums: dict[GroupKey, int]
    """The minimum of the group and of each group below it."""
    members: dict[str, Pod]
    fewest: int
    """The fewest pods with which it could start."""

    def among(self, pods: Iterable[Pod]) -> list[Pod]:
        return [pod for pod in pods if pod.key in self.members]

    def worth(self, groups_of_pods: Iterable[GroupKey]) -> int:
        """Counts the pods that help it to start. One group's extra pods are no use to another."""
        return sum(min(count, self.minimums[key]) for key, count in Counter(groups_of_pods).items())


def short_parts(root: Group, cache: Cache) -> list[Part]:
    groups = cache.groups
    if groups.lineage(root.key) != (root.key, ""):
        return []
    if any(depth > MAX_DEPTH for _, depth in groups.tree(root.key)):
        return []
    membership = membership_of(root, cache.cluster)
    for each in membership.walk():
        each.placed = [
            pod
            for pod in each.placed
            if not (is_stranded(pod, cache) or pod.node in cache.unreachable)
        ]
    return [_part(each, cache) for each in _short(membership, cache)]


def is_stranded(pod: Pod, cache: Cache) -> bool:
    """Whether its node went before it ran."""
    nodes = cache.cluster.nodes
    row = nodes.row(pod.node) if pod.live and not pod.running else None
    return row is not None and nodes.get(row) is None


def _short(membership: Membership, cache: Cache) -> Iterator[Membership]:
    if membership.started:
        for child in membership.children:
            yield from _short(child, cache)
    elif any(each.placed for each in membership.walk()) or _is_cut_off(membership, cache):
        yield membership


def _is_cut_off(membership: Membership, cache: Cache) -> bool:
    """Whether it has members only on unreachable nodes, and cannot start anew without them."""
    members = cache.groups.members_under(membership.group.key) if cache.unreachable else ()
    lost = [pod for pod in members if pod.holds_room and pod.node in cache.unreachable]
    return any(pod.live or not membership.ready for pod in lost)


def _part(membership: Membership, cache: Cache) -> Part:
    minimums = {each.group.key: each.minimum for each in membership.walk()}
    members = {pod.key: pod for key in minimums for pod in cache.groups.members(key)}
    return Part(membership.group, minimums, members, membership.fewest)
