"""The sets of nodes to try a branch in, best first."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from gangline.engine.partitions import Partition, whole
from gangline.engine.request import Branch
from gangline.engine.room import Room
from gangline.plugin import Bools, Candidates, Floats, Ints

# How many ways of keeping to the preferred levels are tried, before they are given up.
_NARROW_TRIES = 8
_ALTERNATIVES = 3


class Region(NamedTuple):
    nodes: Bools | None
    most: int
    """No more members than this fit."""


def required_domains(room: Room, branch: Branch, within: Bools | None) -> Iterator[Region]:
    """Each domain in which the branch could start: most members, fewest parts, then best score."""
    partition = branch.required or whole(room.board.nodes)
    within = room.board.confined(branch, within)
    members, _ = room.bound(branch, partition, within)
    if branch.required is None:
        if members[0] > 0:
            yield Region(within, int(members[0]))
        return
    for domain in _ranked(room, branch, partition, branch.preferred, within, members):
        inside = partition.ids == domain
        yield Region(inside if within is None else inside & within, int(members[domain]))


def regions(room: Room, branch: Branch, within: Bools | None, cap: int) -> Iterator[Region]:
    """Within each required domain, the narrowest sets that could hold up to `cap` members."""
    for domain in required_domains(room, branch, within):
        most = min(domain.most, cap)
        if branch.preferred:
            narrow = _narrowed(room, branch, branch.preferred, domain.nodes, most)
            yield from (Region(nodes, most) for nodes in islice(narrow, _NARROW_TRIES))
        yield Region(domain.nodes, most)


def _narrowed(
    room: Room, branch: Branch, levels: Sequence[Partition], within: Bools | None, target: int
) -> Iterator[Bools | None]:
    if not levels:
        yield within
        return
    level = levels[0]
    for domains in _covers(room, branch, levels, within, target):
        chosen = np.zeros(level.count + 1, bool)
        chosen[domains] = True
        inside = chosen[level.ids] if within is None else chosen[level.ids] & within
        yield from islice(_narrowed(room, branch, levels[1:], inside, target), _ALTERNATIVES)


def _covers(
    room: Room, branch: Branch, levels: Sequence[Partition], within: Bools | None, target: int
) -> Iterator[list[int]]:
    """Sets of domains that could hold the target, smallest first. Occupied domains come free."""
    level = levels[0]
    members = room.capacity(branch, level, within).members
    occupied = sorted(set(level.ids[room.board.occupied(branch)].tolist()) - {level.count})
    rest = target - int(members[occupied].sum())
    members[occupied] = 0
    largest: list[int] = np.argsort(-members, kind="stable")[: np.count_nonzero(members)].tolist()
    count = 0
    if rest <= 0:
        yield occupied
    else:
        count = int(np.searchsorted(np.cumsum(members[largest]), rest)) + 1
        head = largest[: count - 1]
        rest -= int(members[head].sum())
        members[head] = 0
        # The last domain need only hold what is left, so the best-scored one that does is taken.
        enough = np.where(members >= rest, rest, 0)
        for last in _ranked(room, branch, level, levels[1:], within, enough)[:_ALTERNATIVES]:
            yield [*occupied, *head, last]
    while count < len(largest):
        count += 1 + count // 2
        yield occupied + largest[:count]


def _ranked(
    room: Room,
    branch: Branch,
    partition: Partition,
    inner_levels: Sequence[Partition],
    within: Bools | None,
    members: Ints,
) -> list[int]:
    candidates = np.flatnonzero(members)
    if len(candidates) > 1:
        keys: list[Ints | Floats] = [-members]
        keys += [room.fewest_domains(branch, x, partition, within, members) for x in inner_levels]
        keys.append(-_scores(room, branch, partition, within, members))
        candidates = candidates[np.lexsort([key[candidates] for key in reversed(keys)])]
    ranked: list[int] = candidates.tolist()
    return ranked


def _scores(
    room: Room, branch: Branch, partition: Partition, within: Bools | None, members: Ints
) -> Floats:
    evaluator = room.board.evaluator
    if evaluator.outlook and evaluator.outlook.delayed is not None:
        return _readiness(room, branch, partition, within)
    headroom = room.capacity(branch, partition, within).headroom
    candidates = Candidates(partition.ids.view(), members.copy(), headroom)
    candidates.ids.flags.writeable = False
    total = np.zeros(partition.count)
    for call in evaluator.plugins.placement_score:
        if (scores := call(branch.roster.group, candidates, evaluator.cluster)) is not None:
            call.check_scores(scores, partition.count)
            total += call.weight * scores
    return total


def _readiness(room: Room, branch: Branch, partition: Partition, within: Bools | None) -> Floats:
    """How near each domain is to having room. Nodes that are almost free count most."""
    total = np.zeros(partition.count)
    for cohort in filter(room.fits.__contains__, branch.cohorts):
        ready = np.clip(room.board.evaluator.readiness(cohort.shape), 0, room.fits[cohort].slots)
        ready = (ready // 1 + (ready % 1) ** 4) * (True if within is None else within)
        total += np.minimum(
            np.bincount(partition.ids, ready, partition.count + 1)[:-1], len(cohort.pods)
        )
    return total
