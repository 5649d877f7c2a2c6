"""Groups equivalent nodes into bins, so that the solver's work does not grow with the cluster."""

from dataclasses import dataclass

import numpy as np

from gangline.engine.placement.search.problem import Problem
from gangline.plugin import Ints, Near, Spread

# Past these sizes, listing the ways to fill a node costs more than it saves.
_MAX_GRID = 50_000
_MAX_GRID_CELLS = 500_000
_MAX_SIZES = 128
_MAX_TABLE = 8_000_000
_MAX_PATTERNS = 20_000


@dataclass(slots=True)
class Bin:
    rows: Ints
    """The best nodes come first."""
    patterns: Ints | None
    """The fullest ways to load one of its nodes, as counts by size. None for a single node."""


@dataclass(slots=True)
class Binning:
    bins: list[Bin]
    size_of: Ints
    """An id for each pod set's size. Those that take the same of every supply share one."""


def bin_nodes(problem: Problem, rows: Ints) -> Binning:
    rows = rows[problem.slots[:, rows].any(axis=0)]
    rows = rows[np.argsort(-problem.preference[rows], kind="stable")]
    sizes, size_of = np.unique(problem.need, axis=0, return_inverse=True)
    size_of = size_of.ravel()
    if not len(rows):
        return Binning([], size_of)
    place, alone = _places(problem, rows)
    members = int(problem.counts.sum())

    supplies, supply_class = np.unique(problem.free[:, rows].T, axis=0, return_inverse=True)
    supply_class = supply_class.ravel()
    caps = np.bincount(size_of, problem.counts * problem.slots[:, rows].any(axis=1))
    loads = None
    if one_each := _is_one_per_domain(problem, rows):
        # Any node with a slot will do for a single pod, so one of each class is enough.
        supply_class = np.zeros_like(supply_class)
    elif len(sizes) <= _MAX_SIZES:
        loads = _Loads.of(sizes, caps.astype(np.int64), supplies)
    if loads:
        supply_class = loads.classes[supply_class]
    keys = np.column_stack([supply_class, place, (problem.slots[:, rows] > 0).T])
    _, first, classes = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    # No plan uses more nodes of a class than there are members.
    by_class = np.split(np.argsort(classes.ravel(), kind="stable"), np.cumsum(np.bincount(classes)))
    bins: list[Bin] = []
    listed = 0
    for index in np.argsort(first):
        positions = by_class[index][: 1 if one_each and not alone[first[index]] else members]
        patterns = None
        if loads and not alone[positions[0]] and listed < _MAX_PATTERNS:
            patterns = loads.fullest(int(supply_class[positions[0]]))
            listed += len(patterns)
        if patterns is not None:
            bins.append(Bin(rows[positions], patterns))
        else:
            bins += [Bin(rows[[position]], None) for position in positions]
    return Binning(bins, size_of)


def _is_one_per_domain(problem: Problem, rows: Ints) -> bool:
    return any(
        len(pod_sets) == len(problem.counts) and room.max() <= 1 and domains[rows].min() >= 0
        for domains, pod_sets, room in problem.caps()
    )


def _places(problem: Problem, rows: Ints) -> tuple[Ints, Ints]:
    """What tells nodes apart beyond their supplies, and which are the only node of some domain.

    Such nodes are still alike if their domains are, but each needs variables of its own.
    """
    levels: list[tuple[Ints, Ints]] = []
    nothing = np.zeros(len(rows), np.int64)
    for tree in problem.tree.walk():
        if tree.required is not None and tree is not problem.tree:
            levels.append((tree.required[rows], nothing))
        for level in tree.preferred:
            levels.append((level.ids[rows], np.isin(level.ids[rows], list(level.occupied)) * 1))
    for relation in problem.relations:
        domains, detail = relation.domains[rows], nothing
        if isinstance(relation, Near):
            detail = relation.satisfied[rows] * 1
        elif isinstance(relation, Spread):
            detail = np.append(relation.existing, 0)[domains]
        levels.append((domains, detail))

    columns, alone = [nothing], nothing.copy()
    for domains, detail in levels:
        _, inverse, counts = np.unique(domains, return_inverse=True, return_counts=True)
        single = (counts[inverse] == 1) & (domains >= 0)
        columns.append(np.where(single, -2 - detail, domains))
        alone |= single
    return np.column_stack(columns), alone


@dataclass(slots=True)
class _Loads:
    """Every way to load a node: a grid over all sizes but one, and how many of that one fit."""

    grid: Ints
    last: int
    table: Ints
    """How many of the last size fit, by supply class and grid point, or -1 if that fails."""
    classes: Ints
    above: Ints
    """For each size and point, the point with one more of that size, or -1."""

    @staticmethod
    def of(sizes: Ints, caps: Ints, supplies: Ints) -> "_Loads | None":
        largest = supplies.max(axis=0)
        caps = np.minimum(caps, _how_many(largest[None, :], sizes, caps))
        last = int(caps.argmax())
        grid = np.zeros((1, len(sizes)), np.int64)
        for size in range(len(sizes)):
            if size == last:
                continue
            options = 1 + _how_many(largest - grid @ sizes, sizes[size], caps[size])
            if options.sum() > min(
                _MAX_GRID, _MAX_GRID_CELLS // len(sizes), _MAX_TABLE // len(supplies)
            ):
                return None
            grid = np.repeat(grid, options, axis=0)
            grid[:, size] = np.arange(len(grid)) - np.repeat(np.cumsum(options) - options, options)

        table = np.full((len(supplies), len(grid)), caps[last])
        for supply, used, need in zip(supplies.T, (grid @ sizes).T, sizes[last], strict=True):
            left = supply[:, None] - used
            np.minimum(table, left // need if need else np.where(left < 0, -1, table), out=table)
        np.maximum(table, -1, out=table)
        seen: dict[bytes, int] = {}
        classes = np.array([seen.setdefault(row.tobytes(), i) for i, row in enumerate(table)])

        index = {point.tobytes(): position for position, point in enumerate(grid)}
        steps = np.delete(np.eye(len(sizes), dtype=np.int64), last, axis=0)
        above = [[index.get(point.tobytes(), -1) for point in grid + step] for step in steps]
        return _Loads(grid, last, table, classes, np.array(above, np.int64).reshape(-1, len(grid)))

    def fullest(self, supply_class: int) -> Ints:
        """The loads to which no pod can be added."""
        fits = self.table[supply_class]
        full = (fits >= 0) & (np.append(fits, -1)[self.above] < fits).all(axis=0)
        patterns: Ints = self.grid[full]
        patterns[:, self.last] = fits[full]
        return patterns


def _how_many(free: Ints, need: Ints, cap: Ints) -> Ints:
    """How often `need` goes into `free`, along the last axis, up to `cap`."""
    times = np.where(need > 0, free // np.maximum(need, 1), np.iinfo(np.int64).max)
    result: Ints = np.minimum(times.min(axis=-1), cap)
    return result
