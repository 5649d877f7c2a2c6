"""A placement problem as plain arrays. They are copies, so that a thread can work on them."""

import hashlib
import pickle
from collections.abc import Hashable, Iterator
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from gangline.engine.placement.assignment import Board
from gangline.engine.placement.bounds import Room
from gangline.engine.placement.domains import required_domains
from gangline.engine.placement.request import Branch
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
    cohorts: list[int]
    need: int
    least: int
    composite: bool
    children: list["Tree"]
    required: Ints | None
    preferred: list[Level]
    quotas: list[tuple[list[int], int]]

    def walk(self) -> Iterator["Tree"]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(slots=True)
class Problem:
    counts: Ints
    """Per cohort."""
    slots: Ints
    """Cohorts by nodes."""
    need: Ints
    """Cohorts by supplies."""
    free: Ints
    """Supplies by nodes."""
    tree: Tree
    relations: list[Relation]
    regions: list[tuple[Ints, int]]
    """The rows of each domain that the root could take, best first, and the most that fit there."""
    preference: Floats
    to_beat: Quality | None
    just: int | None = None
    """If set, any placement of at least so many members will do, and fewer are better."""
    has_fallback: bool = False
    """Whether the group can start without the solver, if only in a needlessly large domain."""

    def digest(self) -> bytes:
        """Equal for problems with the same answer, whatever happened on nodes that none can use."""
        candidate = np.zeros(self.slots.shape[1], bool)
        for rows, _ in self.regions:
            candidate[rows] = True
        usable = np.flatnonzero(candidate & self.slots.any(axis=0))
        relevant = (self.counts, usable, self.slots[:, usable], self.need, self.free[:, usable])
        parts = [array.tobytes() for array in relevant]
        parts.append(pickle.dumps((self.tree, self.relations)))
        return hashlib.blake2b(b"".join(parts), digest_size=16).digest()


def pose(
    board: Board, to_beat: Quality | None, scaled: bool = True
) -> tuple[Problem, dict[Hashable, Ints]]:
    """The board must be empty. Also returns what is free of each of the problem's supplies."""
    root = board.root
    room = Room(board, root)
    counts = np.array([len(cohort.pods) for cohort in root.cohorts])
    slots = np.minimum([room.fits[cohort].slots for cohort in root.cohorts], counts[:, None])
    tree = _tree(board, root, slots)

    needs: dict[Hashable, Ints] = {}
    supplies: dict[Hashable, Ints] = {}
    for cohort in root.cohorts:
        for demand in room.fits[cohort].demands:
            need = needs.setdefault(demand.name, np.zeros(len(counts), np.int64))
            need[cohort.index] = demand.need if slots[cohort.index].any() else 0
            supplies[demand.name] = np.maximum(supplies.get(demand.name, demand.free), demand.free)
    free = np.zeros((len(needs), board.nodes.size), np.int64)
    for position, (name, need) in enumerate(needs.items()):
        free[position] = np.maximum(supplies[name], 0)
        if not scaled:
            continue
        # In the largest unit that divides every need, more nodes turn out to be alike.
        unit = max(1, int(np.gcd.reduce(need)))
        need //= unit
        everything = sum(map(int.__mul__, need.tolist(), counts.tolist()))
        free[position] = np.minimum(free[position] // unit, min(everything, 2**62))

    everywhere = np.arange(board.nodes.size)
    problem = Problem(
        counts,
        slots,
        np.array(list(needs.values()), np.int64).reshape(len(needs), len(counts)).T,
        free,
        tree,
        _relations(board),
        [
            (everywhere if region.nodes is None else np.flatnonzero(region.nodes), region.most)
            for region in required_domains(room, root, None)
        ],
        board.scores(max(root.cohorts, key=lambda cohort: len(cohort.pods))).first,
        to_beat,
    )
    return problem, supplies


def _tree(board: Board, branch: Branch, slots: Ints) -> Tree:
    cohorts = [cohort.index for cohort in branch.cohorts]
    allowed: Bools | None = board.confined(branch, None)
    if allowed is not None:
        slots[cohorts] *= allowed
    return Tree(
        cohorts,
        branch.need,
        board.least(branch),
        branch.composite,
        [_tree(board, child, slots) for child in branch.children],
        branch.required.ids if branch.required else None,
        [
            Level(
                level.ids, frozenset(level.ids[branch.running].tolist()), (branch.depth, position)
            )
            for position, level in enumerate(branch.preferred)
        ],
        [([cohort.index for cohort in among], need) for among, need in branch.quotas],
    )


def _relations(board: Board) -> list[Relation]:
    evaluator, cohorts = board.evaluator, board.root.cohorts
    relations: list[Relation] = []
    for call in evaluator.plugins.relate:
        if any(call.plugin in cohort.stakes for cohort in cohorts):
            pods = [cohort.pods[0] for cohort in cohorts]
            found: list[Relation] = call.many((Apart, Near, Spread), pods, evaluator.cluster)
            for relation in found:
                call.check_array(relation.domains, "i", board.nodes.size)
            relations += deepcopy(found)
    return relations
