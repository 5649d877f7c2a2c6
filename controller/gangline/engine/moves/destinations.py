"""Finds nodes for pods that do not exist yet, by placing a stand-in for each."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace

from gangline.engine.cache.cache import Cache
from gangline.engine.cache.membership import membership_of
from gangline.engine.decisions import Placement, Waiting
from gangline.engine.placement.assignment import Assignment
from gangline.engine.placement.evaluator import Evaluator
from gangline.engine.placement.greedy import place_greedily
from gangline.engine.placement.request import build_request
from gangline.model.groups import Group, GroupKey
from gangline.model.kinds import POD
from gangline.model.pods import Pod
from gangline.state.trial import Trial


class Destinations(NamedTuple):
    found: list[Placement]
    left_out: Pod | None = None
    """The first pod for which there is none."""


def stand_in_key(pod: Pod) -> str:
    # No real pod's name has this character, and a StatefulSet's replacement keeps the name.
    return f"{pod.key}#"


def stand_in(pod: Pod) -> Pod:
    return replace(pod, key=stand_in_key(pod), uid="", node="", running=False, terminating=False)


def find_destinations(
    pods: Sequence[Pod], own: GroupKey, cache: Cache, evaluator: Evaluator, trial: Trial
) -> Destinations:
    """The pods must be off their nodes in the trial. No room is used that another has reserved."""
    reservations, before = cache.reservations, trial.checkpoint()
    everyone = chain(reservations.holds.values(), reservations.nominations.values())
    cache.fill_seats(trial, [each for each in everyone if each.owner.key != own])
    by_root: dict[GroupKey, list[Pod]] = {}
    for pod in sorted(pods, key=_largest_first):
        by_root.setdefault(cache.groups.root_of(pod), []).append(pod)
    found: list[Placement] = []
    try:
        # A move that was called off keeps its destination for a while, and one pod gets no second.
        if seated := next((x for x in pods if stand_in_key(x) in cache.cluster.placed), None):
            return Destinations([], seated)
        for root, members in by_root.items():
            if len(placed := _place(root, members, cache, evaluator, trial)) < len(members):
                return Destinations(found, members[0])
            found += placed
        return Destinations(found)
    finally:
        trial.rollback(before)


def _largest_first(pod: Pod) -> tuple[int, int, str]:
    extended = sum(amount for name, amount in pod.shape.requests if "/" in name)
    return -extended, -pod.shape.request("cpu"), pod.key


def _place(
    root: GroupKey, pods: Iterable[Pod], cache: Cache, evaluator: Evaluator, trial: Trial
) -> list[Placement]:
    groups, originals = cache.groups, {stand_in_key(pod): pod for pod in pods}
    lone = Group(key=root, kind=POD, uid="", created=0, minimum=1)
    if (group := lone if root.lone else groups.get(root)) is None or groups.lineage(root).problem:
        return []
    membership = membership_of(group, cache.cluster)
    for each in membership.walk():
        own = (pod for pod in originals.values() if groups.key_of(pod) == each.group.key)
        each.waiting, each.to_follow = list(map(stand_in, own)), 0
    if isinstance(request := build_request(membership, evaluator.plugins, cache.cluster), Waiting):
        return []
    assignment = Assignment(request, evaluator, trial, reserving=False)
    if request.pod_sets:
        place_greedily(assignment)
    return [
        Placement(originals[x.key], node) for x, node in assignment.placements(assignment.moves)
    ]
