"""The sets of nodes to try a branch in, best first."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gangline.engine.placement.assignment import Board
from gangline.engine.placement.bounds import Room
from gangline.engine.placement.knapsack import fewest_parts, parts_needed
from gangline.engine.placement.partitions import Partition, nest, whole
from gangline.engine.placement.request import Branch
from gangline.plugin import Bools, Candidates, Floats, Ints

# How many domains are tried in the last place of a smallest set.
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


def widest_domain(room: Room, branch: Branch, within: Bools | None) -> Iterator[Region]:
    """The required domain with the most room to spare, if the branch could start in any."""
    if partition := branch.required:
        within = room.board.confined(branch, within)
        members, _ = room.bound(branch, partition, within)
        if members.any():
            domain = np.lexsort((room.capacity(branch, partition, within).headroom, members))[-1]
            yield Region(nodes_in(partition, [domain], within), int(members[domain]))


def narrowest(
    room: Room, branch: Branch, levels: Sequence[Partition], within: Bools | None, target: int
) -> Iterator[Bools | None]:
    """Sets of nodes in as few domains of each level as could hold `target` more members."""
    if not levels:
        yield within
        return
    for domains in _covers(room, branch, levels, within, target):
        inside = nodes_in(levels[0], domains, within)
        yield from narrowest(room, branch, levels[1:], inside, target)


def nodes_in(level: Partition, domains: list[int], within: Bools | None) -> Bools:
    chosen = np.zeros(level.count + 1, bool)
    chosen[domains] = True
    return chosen[level.ids] if within is None else chosen[level.ids] & within


class Supply(NamedTuple):
    """The domains of a level, as a source of room for so many more members."""

    occupied: list[int]
    """They come free: the branch is in them already."""
    largest: list[int]
    """The others that have any room, largest first."""
    needed: int
    """No fewer of those could do."""
    members: Ints


def supply(
    room: Room, branch: Branch, level: Partition, within: Bools | None, target: int
) -> Supply:
    members = room.usable(branch, level, within)
    occupied = sorted(set(level.ids[room.board.occupied(branch)].tolist()) - {level.count})
    others = members.copy()
    others[occupied] = 0
    largest = np.argsort(-others, kind="stable")[: np.count_nonzero(others)]
    rest = target - int(members[occupied].sum())
    needed = int(np.searchsorted(np.cumsum(others[largest]), rest)) + 1 if rest > 0 else 0
    return Supply(occupied, largest.tolist(), needed, members)


def _covers(
    room: Room, branch: Branch, levels: Sequence[Partition], within: Bools | None, target: int
) -> Iterator[list[int]]:
    level = levels[0]
    occupied, largest, needed, members = supply(room, branch, level, within, target)
    if not needed:
        yield occupied
        return
    taken = occupied + largest[: needed - 1]
    rest = target - int(members[taken].sum())
    members[taken] = 0
    # The last domain need only hold what is left, so the best-scored one that does is taken.
    enough = np.where(members >= rest, rest, 0)
    if branch.composite and not taken:
        # Room for all the members is of no use if it is cut up too finely for the children.
        enough *= room.bound(branch, level, within)[0] >= rest
    lasts = _ranked(room, branch, level, levels[1:], within, enough)[:_ALTERNATIVES]
    covers = [[*taken, last] for last in lasts]
    if covers and needed > 1 and len(levels) > 1:
        yield from _with_fewer_parts(room, branch, levels, within, target, covers[0], occupied)
    yield from covers


def _with_fewer_parts(
    room: Room,
    branch: Branch,
    levels: Sequence[Partition],
    within: Bools | None,
    target: int,
    cover: list[int],
    occupied: list[int],
) -> Iterator[list[int]]:
    """A cover of the same size that takes fewer domains of the next level, if there is one."""
    inner, parents = nest(levels[0], levels[1], room.board.nodes)
    members = room.capacity(branch, inner, within).members
    free = np.isin(np.arange(inner.count), inner.ids[room.board.occupied(branch)])
    target -= int(members[free].sum())
    useful = ~free & (members > 0)
    members, parents = members[useful], parents[useful]
    to_beat = parts_needed(members[np.isin(parents, cover)], target)
    if to_beat == parts_needed(members, target):
        return
    given = np.isin(parents, occupied)
    domains, starts = np.unique(parents[~given], return_index=True)
    wholes, count = np.split(members[~given], starts[1:]), len(cover) - len(occupied)
    if chosen := fewest_parts(members[given], wholes, count, target, to_beat - 1):
        yield occupied + domains[chosen].tolist()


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
        keys += _fewest_spans(room, branch, partition, inner_levels, within, members)
        keys.append(-_scores(room, branch, partition, within, members))
        candidates = candidates[np.lexsort([key[candidates] for key in reversed(keys)])]
    ranked: list[int] = candidates.tolist()
    return ranked


def _fewest_spans(
    room: Room,
    branch: Branch,
    outer: Partition,
    levels: Sequence[Partition],
    within: Bools | None,
    target: Ints,
) -> list[Ints]:
    """Per level and outer domain: a lower bound on the domains that the target would span."""
    spans = [room.fewest_domains(branch, level, outer, within, target) for level in levels]
    if len(levels) > 1 and not room.board.occupied(branch):
        # Where one block will do, only the racks of a block that does are on offer.
        inner, parents = nest(outer, levels[0], room.board.nodes)
        enough = np.flatnonzero(room.capacity(branch, inner, within).members >= target[parents])
        below = _fewest_spans(room, branch, inner, levels[1:], within, target[parents])
        ranked = enough[np.lexsort([each[enough] for each in reversed(below)])]
        domains, first = np.unique(parents[ranked], return_index=True)
        for span, each in zip(spans[1:], below, strict=True):
            span[domains] = each[ranked[first]]
    return spans


def _scores(
    room: Room, branch: Branch, partition: Partition, within: Bools | None, members: Ints
) -> Floats:
    evaluator = room.board.evaluator
    if evaluator.outlook and evaluator.outlook.delayed is not None:
        return _readiness(room, branch, partition, within)
    headroom = room.capacity(branch, partition, within).headroom
    return domain_scores(room.board, branch, partition, members, headroom)


def domain_scores(
    board: Board, branch: Branch, partition: Partition, members: Ints, headroom: Floats
) -> Floats:
    """What the `placement_score` plugins make of each domain."""
    evaluator = board.evaluator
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
