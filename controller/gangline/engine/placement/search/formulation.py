"""A placement problem, written as a mixed-integer program over pod sets and bins of nodes."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from gangline.engine.placement.search.bins import Bin, Binning
from gangline.engine.placement.search.milp import Program, total
from gangline.engine.placement.search.problem import Conflicts, Problem, Tree
from gangline.plugin import Bools, Ints, Near, Spread

# Rows are scaled to about this size, where HiGHS's tolerances are far below one pod.
ROW_SCALE = 1e5


class Formulation:
    def __init__(self, problem: Problem, binning: Binning, most_variables: int) -> None:
        self.program = Program(most_variables)
        self.spans: dict[tuple[int, int], list[int]] = {}
        """Per tier, a switch for each preferred domain that no running member is in."""
        self._problem = problem
        self._binning = binning
        # Per pod set: how many of its pods go to a bin, by the bin's index.
        self._placed: list[dict[int, int]] = [{} for _ in problem.counts]
        self._loads: dict[int, list[int]] = {}
        for index, each in enumerate(binning.bins):
            self._add_bin(index, each)
        self._add_tree(problem.tree, self.program.variable(lower=1))
        for relation in problem.relations:
            if isinstance(relation, Conflicts):
                self._add_conflicts(relation)
            elif isinstance(relation, Near):
                self._add_near(relation)
            else:
                self._add_spread(relation)

    def members(self, pod_sets: Iterable[int]) -> list[int]:
        return [variable for pod_set in pod_sets for variable in self._placed[pod_set].values()]

    def by_domain(self, pod_sets: Iterable[int], ids: Ints) -> dict[int, list[int]]:
        grouped: dict[int, list[int]] = {}
        for pod_set in pod_sets:
            for index, variable in self._placed[pod_set].items():
                if (domain := int(ids[self._binning.bins[index].rows[0]])) >= 0:
                    grouped.setdefault(domain, []).append(variable)
        return grouped

    def rows_of(self, values: Ints) -> list[list[int]]:
        """The solution as a node for each pod, by pod set."""
        rows: list[list[int]] = [[] for _ in self._placed]
        for index, each in enumerate(self._binning.bins):
            seats: dict[int, list[int]] = {}
            if each.patterns is not None:
                loads = np.repeat(each.patterns, values[self._loads[index]], axis=0)
                nodes = each.rows[: len(loads)]
                seats = {size: np.repeat(nodes, n).tolist() for size, n in enumerate(loads.T)}
            for pod_set, placed in enumerate(self._placed):
                count = int(values[placed[index]]) if index in placed else 0
                free = seats.get(int(self._binning.size_of[pod_set]), [int(each.rows[0])] * count)
                rows[pod_set] += free[:count]
                del free[:count]
        return rows

    def _add_bin(self, index: int, each: Bin) -> None:
        problem, program, row = self._problem, self.program, each.rows[0]
        here = {}
        for pod_set in np.flatnonzero(problem.slots[:, row]).tolist():
            most = min(problem.counts[pod_set], problem.slots[pod_set, each.rows].sum())
            here[pod_set] = self._placed[pod_set][index] = program.variable(most)
        if each.patterns is None:
            self._add_node(row, here)
            return
        loads = self._loads[index] = [program.variable(len(each.rows)) for _ in each.patterns]
        program.row(total(loads), at_most=len(each.rows))
        for size, seats in enumerate(each.patterns.T.tolist()):
            if pods := [x for pod_set, x in here.items() if self._binning.size_of[pod_set] == size]:
                offered = {load: -count for load, count in zip(loads, seats, strict=True) if count}
                program.row({**total(pods), **offered}, at_most=0)

    def _add_node(self, row: int, here: dict[int, int]) -> None:
        """`here` has the variable of each pod set that may use the node."""
        problem, program = self._problem, self.program
        for need, free in zip(problem.need.T, problem.free[:, row].tolist(), strict=True):
            if sum(int(need[c]) * int(program.upper[x]) for c, x in here.items()) > free:
                scale = min(1, ROW_SCALE / max(free, 1))
                terms = {x: need[pod_set] * scale for pod_set, x in here.items() if need[pod_set]}
                program.row(terms, at_most=free * scale)

    def _add_tree(self, tree: Tree, started: int) -> None:
        program, counts = self.program, self._problem.counts
        size = int(counts[tree.pod_sets].sum())
        if tree.composite:
            children = [program.variable() for _ in tree.children]
            for child, switch in zip(tree.children, children, strict=True):
                program.only_if([switch], started)
                self._add_tree(child, switch)
            program.row({**total(children), started: -tree.need}, at_least=0)
        else:
            for pod_set in tree.pod_sets:
                program.only_if(self.members([pod_set]), started, counts[pod_set])
            for pod_sets, need in ((tree.pod_sets, tree.need), *tree.role_minimums):
                program.row({**total(self.members(pod_sets)), started: -need}, at_least=0)
        # The root's required domain is the region itself.
        if tree.required is not None and tree is not self._problem.tree:
            chosen = []
            for variables in self.by_domain(tree.pod_sets, tree.required).values():
                chosen.append(switch := program.variable())
                program.only_if(variables, switch, size)
                program.row({**total(variables), switch: -tree.least}, at_least=0)
            program.row({**total(chosen), started: -1}, at_most=0)
        for level in tree.preferred:
            switches = self.spans.setdefault(level.tier, [])
            for domain, variables in self.by_domain(tree.pod_sets, level.ids).items():
                if domain not in level.occupied:
                    switches.append(program.variable())
                    program.only_if(variables, switches[-1], size)

    def _add_conflicts(self, conflicts: Conflicts) -> None:
        program, counts, between = self.program, self._problem.counts, conflicts.between
        # For each pod set and domain, variables that add up to 1 if it has pods there.
        present: dict[int, dict[int, list[int]]] = {}
        for pod_set in np.flatnonzero(between.any(axis=0)).tolist():
            present[pod_set] = self.by_domain([pod_set], conflicts.domains)
            for variables in present[pod_set].values() if counts[pod_set] > 1 else ():
                if between[pod_set, pod_set]:
                    program.row(total(variables), at_most=1)
                else:
                    program.only_if(variables, switch := program.variable(), counts[pod_set])
                    variables[:] = [switch]
        for clique in _cliques(between):
            rivals: dict[int, list[list[int]]] = {}
            for pod_set in clique:
                for domain, variables in present[pod_set].items():
                    rivals.setdefault(domain, []).append(variables)
            for each in rivals.values():
                if len(each) > 1:
                    program.row(total(chain.from_iterable(each)), at_most=1)

    def _add_near(self, near: Near) -> None:
        # The first member in a domain needs another pod there, unless it is the one that leads.
        program = self.program
        size = self._problem.counts[list(near.members)].sum()
        lonely = np.where(near.satisfied, -1, near.domains)
        company = self.by_domain(sorted(set(near.company) - set(near.members)), lonely)
        leads = []
        for domain, members in self.by_domain(near.members, lonely).items():
            leads.append(program.variable(int(near.may_lead)))
            used = program.variable()
            program.only_if(members, used, int(size))
            program.row({**total([*company.get(domain, ()), leads[-1]]), used: -1}, at_least=0)
        program.row(total(leads), at_most=1)

    def _add_spread(self, spread: Spread) -> None:
        # Skew is checked against the final minimum, which no earlier minimum can have exceeded.
        program, existing = self.program, spread.existing
        counted = self.by_domain(spread.counted, spread.domains)
        size = int(self._problem.counts.sum())
        highest = int(existing.max(initial=0)) + size
        fixed = set(spread.domains[spread.domains >= 0].tolist()) - counted.keys()
        floor = program.variable(
            0 if spread.floor_is_zero else min((existing[d] for d in fixed), default=highest)
        )
        for domain, variables in counted.items():
            program.row({floor: 1, **total(variables, -1)}, at_most=existing[domain])
        own = self.by_domain(sorted(set(spread.members) & set(spread.counted)), spread.domains)
        for domain, members in self.by_domain(spread.members, spread.domains).items():
            terms = {**total(own.get(domain, ())), floor: -1}
            slack = spread.max_skew - existing[domain]
            if slack < 0:
                # A domain that is over the skew already is fine for as long as it gets no member.
                used = program.variable()
                program.only_if(members, used, size)
                terms[used], slack = -slack, 0
            program.row(terms, at_most=slack)


def _cliques(between: Bools) -> Iterator[list[int]]:
    """Sets of pod sets that all conflict, with every conflict in one. Each takes a single row."""
    between = between & ~np.eye(len(between), dtype=bool)
    uncovered = between.copy()
    for first in range(len(between)):
        while uncovered[first].any():
            clique, candidates = [first], uncovered[first].copy()
            while candidates.any():
                clique.append(int(candidates.argmax()))
                candidates &= between[clique[-1]]
            uncovered[np.ix_(clique, clique)] = False
            yield clique
