"""A placement problem as plain arrays. They are copies, so they outlast the cycle."""

import hashlib
import pickle
from collections.abc import Hashable, Iterator
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from gangline.engine.placement.assignment import Assignment
from gangline.engine.placement.bounds import Bounds
from gangline.engine.placement.domains import required_domains
from gangline.engine.placement.request import GroupRequest
from gangline.plugin import Apart, Bools, Floats, Ints, Near, Relation, Spread

Quality = tuple[int, ...]
"""Lower is better: minus the members placed, then the domains spanned at each preferred level."""


@dataclass(slots=True)
class Level:
    ids: Ints
    occupied: frozenset[int]
    tier: tuple[int, int]


@dataclass(slots=True)
class Tree:
    pod_sets: list[int]
    need: int
    least: int
    composite: bool
    children: list["Tree"]
    required: Ints | None
    preferred: list[Level]
    role_minimums: list[tuple[list[int], int]]

    def walk(self) -> Iterator["Tree"]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(slots=True)
class Conflicts:
    """All the `Apart` relations over one set of domains."""

    domains: Ints
    between: Bools
    """It has a row and a column for each pod set, and is symmetric."""


@dataclass(slots=True)
class Problem:
    counts: Ints
    """How many pods each pod set has."""
    slots: Ints
    """How many pods fit, with a row for each pod set and a column for each node."""
    need: Ints
    """What one pod takes, with a row for each pod set and a column for each supply."""
    free: Ints
    """It has a row for each supply and a column for each node."""
    tree: Tree
    relations: list[Conflicts | Near | Spread]
    regions: list[tuple[Ints, int]]
    """The rows of each domain that the root could take, best first, and the most that fit there."""
    preference: Floats
    to_beat: Quality | None
    just: int | None = None
    """If set, any placement of at least so many members will do, and fewer are better."""
    has_fallback: bool = False
    """Whether the group can start without the solver, if only in a needlessly large domain."""

    def caps(self) -> Iterator[tuple[Ints, list[int], Ints]]:
        """Domains, pod sets, and how many of their pods each domain can take in all."""
        for each in self.relations:
            if isinstance(each, Spread) and each.floor_is_zero:
                pod_sets = sorted(set(each.members) & set(each.counted))
                yield each.domains, pod_sets, np.maximum(each.max_skew - each.existing, 0)

    def digest(self) -> bytes:
        """A hash of what decides the answer. It leaves out the nodes that no pod can use."""
        candidate = np.zeros(self.slots.shape[1], bool)
        for rows, _ in self.regions:
            candidate[rows] = True
        usable = np.flatnonzero(candidate & self.slots.any(axis=0))
        relevant = (self.counts, usable, self.slots[:, usable], self.need, self.free[:, usable])
        parts = [array.tobytes() for array in relevant]
        parts.append(pickle.dumps((self.tree, self.relations)))
        return hashlib.blake2b(b"".join(parts), digest_size=16).digest()


def pose(
    assignment: Assignment, to_beat: Quality | None, scaled: bool = True
) -> tuple[Problem, dict[Hashable, Ints]]:
    """The assignment must be empty. Also returns what is free of each of the problem's supplies."""
    root = assignment.root
    bounds = Bounds(assignment, root)
    counts = np.array([len(pod_set.pods) for pod_set in root.pod_sets])
    slots = np.minimum([bounds.fits[pod_set].slots for pod_set in root.pod_sets], counts[:, None])
    tree = _tree(assignment, root, slots)

    needs: dict[Hashable, Ints] = {}
    supplies: dict[Hashable, Ints] = {}
    for pod_set in root.pod_sets:
        for demand in bounds.fits[pod_set].demands:
            need = needs.setdefault(demand.name, np.zeros(len(counts), np.int64))
            need[pod_set.index] = demand.need if slots[pod_set.index].any() else 0
            supplies[demand.name] = np.maximum(supplies.get(demand.name, demand.free), demand.free)
    free = np.zeros((len(needs), assignment.nodes.size), np.int64)
    for position, (name, need) in enumerate(needs.items()):
        assignment.evaluator.cluster.time_slice.check()
        free[position] = np.maximum(supplies[name], 0)
        if not scaled:
            continue
        # Counting in the largest unit that divides every need makes more nodes look alike.
        unit = max(1, int(np.gcd.reduce(need)))
        need //= unit
        everything = sum(map(int.__mul__, need.tolist(), counts.tolist()))
        free[position] = np.minimum(free[position] // unit, min(everything, 2**62))

    everywhere = np.arange(assignment.nodes.size)
    problem = Problem(
        counts,
        slots,
        np.array(list(needs.values()), np.int64).reshape(len(needs), len(counts)).T,
        free,
        tree,
        _relations(assignment),
        [
            (everywhere if region.nodes is None else np.flatnonzero(region.nodes), region.most)
            for region in required_domains(bounds, None)
        ],
        assignment.scores(max(root.pod_sets, key=lambda pod_set: len(pod_set.pods))).first,
        to_beat,
    )
    return problem, supplies


def _tree(assignment: Assignment, request: GroupRequest, slots: Ints) -> Tree:
    pod_sets = [pod_set.index for pod_set in request.pod_sets]
    allowed: Bools | None = assignment.confined(request, None)
    if allowed is not None:
        slots[pod_sets] *= allowed
    return Tree(
        pod_sets,
        request.need,
        assignment.least(request),
        request.composite,
        [_tree(assignment, child, slots) for child in request.children],
        request.required.ids if request.required else None,
        [
            Level(
                level.ids, frozenset(level.ids[request.running].tolist()), (request.depth, position)
            )
            for position, level in enumerate(request.preferred)
        ],
        [([pod_set.index for pod_set in among], need) for among, need in request.role_minimums],
    )


def _relations(assignment: Assignment) -> list[Conflicts | Near | Spread]:
    evaluator, pod_sets = assignment.evaluator, assignment.root.pod_sets
    pods = [pod_set.pods[0] for pod_set in pod_sets]
    found: list[Relation] = []
    for call in evaluator.plugins.relate:
        if any(call.plugin in pod_set.stateful for pod_set in pod_sets):
            own: list[Relation] = call.many((Apart, Near, Spread), pods, evaluator.cluster)
            for domains in {id(each.domains): each.domains for each in own}.values():
                call.check_array(domains, "i", assignment.nodes.size)
            found += own
    # There can be an `Apart` for each pair of pod sets, and most share their array of domains.
    by_array: dict[int, Conflicts] = {}
    by_value: dict[bytes, Conflicts] = {}
    for each in found:
        if isinstance(each, Apart):
            if id(each.domains) not in by_array:
                empty = Conflicts(each.domains, np.zeros((len(pods), len(pods)), bool))
                by_array[id(each.domains)] = by_value.setdefault(each.domains.tobytes(), empty)
            between = by_array[id(each.domains)].between
            between[each.first, each.second] = between[each.second, each.first] = True
    return deepcopy([*by_value.values(), *(x for x in found if not isinstance(x, Apart))])
