"""The sets of nodes to try a group in, best first."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gangline.engine.framework.calls import add_scores
from gangline.engine.placement.assignment import Assignment
from gangline.engine.placement.bounds import Bounds
from gangline.engine.placement.evaluator import GUARANTEED, WhatIf
from gangline.engine.placement.knapsack import fewest_parts, parts_needed
from gangline.engine.placement.partitions import Partition, nest, whole
from gangline.engine.placement.request import GroupRequest
from gangline.plugin import Bools, Candidates, Floats, Ints

# A smallest set of domains is tried with this many alternatives for its last domain.
_ALTERNATIVES = 3


class Region(NamedTuple):
    nodes: Bools | None
    most: int
    """No more members than this fit."""


def required_domains(bounds: Bounds, within: Bools | None) -> Iterator[Region]:
    """Each domain in which the group could start: most members, fewest parts, then best score."""
    request = bounds.request
    partition = request.required or whole(bounds.assignment.nodes)
    within = bounds.assignment.confined(request, within)
    members, _ = bounds.bound(request, partition, within)
    if request.required is None:
        if members[0] > 0:
            yield Region(within, int(members[0]))
        return
    for domain in _ranked(bounds, partition, request.preferred, within, members):
        inside = partition.ids == domain
        yield Region(inside if within is None else inside & within, int(members[domain]))


def widest_domain(bounds: Bounds, within: Bools | None) -> Iterator[Region]:
    """The required domain with the most room to spare, if the group could start in any."""
    if partition := (request := bounds.request).required:
        within = bounds.assignment.confined(request, within)
        members, _ = bounds.bound(request, partition, within)
        if members.any():
            domain = np.lexsort((bounds.capacity(partition, within).headroom, members))[-1]
            yield Region(nodes_in(partition, [domain], within), int(members[domain]))


def narrowest(
    bounds: Bounds, levels: Sequence[Partition], within: Bools | None, target: int
) -> Iterator[Bools | None]:
    """Sets of nodes in as few domains of each level as could hold `target` more members."""
    if not levels:
        yield within
        return
    for domains in _covers(bounds, levels, within, target):
        inside = nodes_in(levels[0], domains, within)
        yield from narrowest(bounds, levels[1:], inside, target)


def nodes_in(level: Partition, domains: list[int], within: Bools | None) -> Bools:
    chosen = np.zeros(level.count + 1, bool)
    chosen[domains] = True
    return chosen[level.ids] if within is None else chosen[level.ids] & within


class Supply(NamedTuple):
    """The domains of a level, as a source of room for so many more members."""

    occupied: list[int]
    """The group is in these domains already, so using them adds no domain."""
    largest: list[int]
    """The others that have any room, largest first."""
    needed: int
    """At least this many of the others are needed."""
    members: Ints


def supply(bounds: Bounds, level: Partition, within: Bools | None, target: int) -> Supply:
    members = bounds.usable(level, within)
    occupied = sorted(set(level.ids[bounds.occupied].tolist()) - {level.count})
    others = members.copy()
    others[occupied] = 0
    largest = np.argsort(-others, kind="stable")[: np.count_nonzero(others)]
    rest = target - int(members[occupied].sum())
    needed = int(np.searchsorted(np.cumsum(others[largest]), rest)) + 1 if rest > 0 else 0
    return Supply(occupied, largest.tolist(), needed, members)


def _covers(
    bounds: Bounds, levels: Sequence[Partition], within: Bools | None, target: int
) -> Iterator[list[int]]:
    level = levels[0]
    occupied, largest, needed, members = supply(bounds, level, within, target)
    if not needed:
        yield occupied
        return
    taken = occupied + largest[: needed - 1]
    rest = target - int(members[taken].sum())
    members[taken] = 0
    # The last domain need only hold what is left, so the best-scored one that does is taken.
    enough = np.where(members >= rest, rest, 0)
    if bounds.request.composite and not taken:
        # Room for all the members is of no use if it is cut up too finely for the children.
        enough *= bounds.bound(bounds.request, level, within)[0] >= rest
    lasts = _ranked(bounds, level, levels[1:], within, enough)[:_ALTERNATIVES]
    covers = [[*taken, last] for last in lasts]
    if covers and needed > 1 and len(levels) > 1:
        yield from _with_fewer_parts(bounds, levels, within, target, covers[0], occupied)
    yield from covers


def _with_fewer_parts(
    bounds: Bounds,
    levels: Sequence[Partition],
    within: Bools | None,
    target: int,
    cover: list[int],
    occupied: list[int],
) -> Iterator[list[int]]:
    """A cover of the same size that takes fewer domains of the next level, if there is one."""
    inner, parents = nest(levels[0], levels[1], bounds.assignment.nodes)
    members = bounds.capacity(inner, within).members
    free = np.isin(np.arange(inner.count), inner.ids[bounds.occupied])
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
    bounds: Bounds,
    partition: Partition,
    inner_levels: Sequence[Partition],
    within: Bools | None,
    members: Ints,
) -> list[int]:
    candidates = np.flatnonzero(members)
    if len(candidates) > 1:
        keys: list[Ints | Floats] = [-members]
        keys += _fewest_spans(bounds, partition, inner_levels, within, members)
        keys.append(-_scores(bounds, partition, within, members))
        candidates = candidates[np.lexsort([key[candidates] for key in reversed(keys)])]
    ranked: list[int] = candidates.tolist()
    return ranked


def _fewest_spans(
    bounds: Bounds,
    outer: Partition,
    levels: Sequence[Partition],
    within: Bools | None,
    target: Ints,
) -> list[Ints]:
    """Per level and outer domain: a lower bound on the domains that the target would span."""
    spans = [bounds.fewest_domains(level, outer, within, target) for level in levels]
    if len(levels) > 1 and not bounds.occupied:
        # If one block can take the group, only the racks of such a block are counted.
        inner, parents = nest(outer, levels[0], bounds.assignment.nodes)
        enough = np.flatnonzero(bounds.capacity(inner, within).members >= target[parents])
        below = _fewest_spans(bounds, inner, levels[1:], within, target[parents])
        ranked = enough[np.lexsort([each[enough] for each in reversed(below)])]
        domains, first = np.unique(parents[ranked], return_index=True)
        for span, each in zip(spans[1:], below, strict=True):
            span[domains] = each[ranked[first]]
    return spans


def _scores(bounds: Bounds, partition: Partition, within: Bools | None, members: Ints) -> Floats:
    evaluator = bounds.assignment.evaluator
    if evaluator.what_if and evaluator.what_if.delayed is not None:
        return _readiness(bounds, partition, within)
    headroom = bounds.capacity(partition, within).headroom
    return domain_scores(bounds.assignment, bounds.request, partition, members, headroom)


def domain_scores(
    assignment: Assignment,
    request: GroupRequest,
    partition: Partition,
    members: Ints,
    headroom: Floats,
) -> Floats:
    """What the `placement_score` plugins make of each domain."""
    evaluator = assignment.evaluator
    preference: Floats = np.zeros(partition.count)
    if covered := next((each.covered for each in request.pod_sets if each.covered), None):
        lent, nodes = covered
        if lent and not evaluator.what_if:
            with evaluator.under(WhatIf(lent)):
                headroom = Bounds(assignment, request).capacity(partition, None).headroom
        if nodes is not None:
            preference = np.where(partition.totals(nodes * 1) > 0, GUARANTEED, 0.0)
    candidates = Candidates(partition.ids.view(), members.copy(), headroom)
    candidates.ids.flags.writeable = False
    arguments = (request.membership.group, candidates, evaluator.cluster)
    return add_scores(preference, evaluator.plugins.placement_score, *arguments)


def _readiness(bounds: Bounds, partition: Partition, within: Bools | None) -> Floats:
    """How near each domain is to having room. Nodes that are almost free count most."""
    total = np.zeros(partition.count)
    for pod_set, fit in bounds.fits.items():
        ready = np.clip(bounds.assignment.evaluator.readiness(pod_set.shape), 0, fit.slots)
        ready = (ready // 1 + (ready % 1) ** 4) * (True if within is None else within)
        total += np.minimum(partition.totals(ready), len(pod_set.pods))
    return total
