"""Splits a tree's running pods into the units that are covered, or borrow, as one."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gangline.engine.cache.membership import Membership, membership_of
from gangline.engine.precedence.members import tier
from gangline.engine.precedence.quota_request import Charge
from gangline.model.groups import GroupKey
from gangline.model.pods import Pod
from gangline.state.cluster import ClusterState


@dataclass(slots=True, eq=False)
class Unit:
    root: GroupKey
    order: tuple[object, ...]
    """Lower ones are covered first. No two are equal."""
    charge: Charge
    pieces: frozenset[Charge]
    """The charges of the smallest parts of it that can be evicted."""
    lent: tuple[tuple[str, int, int], ...]
    """The resource, row and amount of each request of its pods."""
    must_be_covered: bool
    essential: bool
    """Whether it is the minimum of a gang, or a group that goes whole."""
    priority: int
    age: tuple[bool, float]
    young_until: float = -math.inf
    young: bool = False
    borrows: int = 0
    """It has a bit for each depth of its queue's path at which it is not covered."""


@dataclass(slots=True)
class Part:
    pods: list[Pod]
    essential: bool = False
    optional: bool = False


def parts_of(root: GroupKey, pods: Sequence[Pod], cluster: ClusterState) -> list[Part]:
    """`pods` are the tree's running members that are not leaving."""
    group = None if root.lone or len(pods) == 1 else cluster.groups.get(root)
    if group is None or cluster.groups.lineage(root).problem:
        return [Part([pod], essential=not root.lone) for pod in pods]
    if not group.composite and len(pods) <= (group.minimum or 0):
        return [Part(list(pods), essential=True)]
    running = {pod.key: pod for pod in pods}
    parts = list(_parts(membership_of(group, cluster), running))
    # These are in a tree that is too deep to be read.
    return parts + [Part([pod]) for pod in running.values()]


def _parts(membership: Membership, running: dict[str, Pod]) -> Iterator[Part]:
    """It takes the pods that it has used out of `running`. Its first part is the minimum."""
    group = membership.group
    if group.evicted_whole:
        members = (pod for each in membership.walk() for pod in each.placed)
        if pods := [running.pop(pod.key) for pod in members if pod.key in running]:
            yield Part(pods, essential=True)
        return
    if group.composite:
        below = [parts for each in membership.children if (parts := list(_parts(each, running)))]
    else:
        pods = [running.pop(pod.key) for pod in membership.placed if pod.key in running]
        pods.sort(key=lambda pod: (*tier(pod), *age_of([pod]), pod.rank, pod.name))
        below = [[Part([pod])] for pod in pods]
    if group.minimum is None:
        yield from (part for parts in below for part in parts)
        return
    if needed := [pod for parts in below[: group.minimum] for pod in parts.pop(0).pods]:
        yield Part(needed, essential=True)
    yield from (Part(part.pods, optional=True) for parts in below for part in parts)


def age_of(pods: Sequence[Pod]) -> tuple[bool, float]:
    """Older sorts first, by the time of the bind, which follows the order of placement.

    Kubelets start pods in any order, so their times would scatter covered work over the nodes.
    Without that time, pods that do not run yet are the youngest, however long they waited.
    """
    return min(
        [(False, x.bound_at) if x.bound_at < math.inf else (not x.running, x.started) for x in pods]
    )
