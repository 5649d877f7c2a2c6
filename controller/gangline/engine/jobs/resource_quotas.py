"""Breaks the tie between gangs that each got a part of a ResourceQuota, and none enough."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from gangline.engine.cache.cache import Cache
from gangline.engine.cache.membership import Membership, membership_of
from gangline.engine.decisions import Suspension
from gangline.model.groups import Group, GroupKey
from gangline.model.pods import Pod
from gangline.model.suspensions import SuspensionMark


class _Split(NamedTuple):
    owner: Group
    membership: Membership
    pods: list[Pod]


def tie_breaks(
    incomplete: Iterable[GroupKey], cache: Cache, may_suspend: Callable[[Group, Cache], bool]
) -> Iterator[Suspension]:
    """In each namespace, the latest gangs give way until the first can have its pods."""
    by_namespace: dict[str, list[_Split]] = {}
    for split in filter(None, (_split(root, cache) for root in incomplete)):
        by_namespace.setdefault(split.owner.key.namespace, []).append(split)
    for splits in by_namespace.values():
        first, *later = sorted(splits, key=_place)
        freed: list[Pod] = []
        losers = []
        for each in reversed(later):
            idle = not any(map(cache.is_placed, each.pods)) and each.owner.uid != first.owner.uid
            if idle and may_suspend(each.owner, cache):
                losers.append(each)
                freed += each.pods
                if not cache.resource_quotas.refusing(first.membership.missing, freed):
                    yield from (Suspension(x.owner, x.pods, first.owner) for x in losers)
                    break


def may_still_need_quota(mark: SuspensionMark, owner: Group, cache: Cache) -> bool:
    """Whether the gang to which `owner` has given way has yet to get its pods, and could."""
    groups, namespace = cache.groups, owner.key.namespace
    first = groups.owners.named(namespace, mark.yields_to)
    if first is None or first.over or first.suspended:
        return False
    pods = [pod for pod in groups.owners.pods_of(first.object_key) if pod.live]
    for group in filter(None, map(groups.get, {groups.root_of(pod) for pod in pods})):
        if missing := membership_of(group, cache.cluster).missing:
            whole = [*pods, *missing]
            return all(x.taken_by(whole) <= x.hard for x in cache.resource_quotas.of(namespace))
    return False


def _split(root: GroupKey, cache: Cache) -> _Split | None:
    if (group := cache.groups.get(root)) is None or group.composite:
        return None
    membership = membership_of(group, cache.cluster)
    if not cache.resource_quotas.refusing(membership.missing[:1]):
        return None
    owner = cache.groups.owners.top_of(membership.waiting[0])
    if owner is None or owner.suspended:
        return None
    pods = [pod for pod in cache.groups.owners.pods_of(owner.object_key) if pod.live]
    return _Split(owner, membership, pods)


def _place(split: _Split) -> tuple[bool, int, float, str]:
    """A gang with members on nodes cannot give way, so it goes first."""
    priority = min(pod.priority for pod in split.pods)
    return not split.membership.placed, -priority, split.owner.created, split.owner.key.name
