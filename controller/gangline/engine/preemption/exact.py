"""The cheapest victims on a few nodes, by mixed-integer programming."""

from collections.abc import Callable

import numpy as np

from gangline.engine.placement.search.bins import Bin, Binning
from gangline.engine.placement.search.budget import Budget
from gangline.engine.placement.search.formulation import ROW_SCALE, Formulation
from gangline.engine.placement.search.milp import TooLarge, total
from gangline.engine.preemption.problem import Choice, Cost, EvictionProblem, draws
from gangline.plugin import Aim, Bools, Highest, Ints, Overruns, Total

# An aim that only breaks ties need not be met to the last second of running time.
_TIE_BREAK_GAP = 0.02
# No single aim may use up the budget of those after it.
_NODES_PER_AIM = 1000


def cheapest(
    problem: EvictionProblem, rows: Ints, members: int, to_beat: Cost | None, budget: Budget
) -> Choice | None:
    """Meets the aims one after another. It gives up as soon as it cannot match `to_beat`."""
    try:
        return _cheapest(problem, rows, members, to_beat, budget)
    except TooLarge:
        budget.stop()
        return None


def _cheapest(
    problem: EvictionProblem, rows: Ints, members: int, to_beat: Cost | None, budget: Budget
) -> Choice | None:
    model = _EvictionModel(problem, rows, budget.config.solver_variables)
    program = model.program
    program.row(total(model.members(range(len(problem.placement.counts)))), at_least=members)
    if problem.policy.limits:
        program.row(model.objective(problem.policy.limits)[0], at_most=0)
    values = None
    for index, aim in enumerate(problem.policy.aims):
        terms, to_units = model.objective(aim)
        if to_beat is not None:
            bound = to_units(to_beat[index])
            program.row(terms, at_most=bound)
            if bound <= 0 and index + 1 < len(to_beat):
                continue
        if not terms and values is not None:
            continue
        gap = _TIE_BREAK_GAP if isinstance(aim, Total) and aim.values.dtype.kind == "f" else 0
        if (found := budget.minimise(program, terms, _NODES_PER_AIM, gap=gap).values) is None:
            break
        values = found
        reached = sum(values[variable] * factor for variable, factor in terms.items())
        program.row(terms, at_most=reached + 1e-6)
        if to_beat is not None and reached < to_units(to_beat[index]) - 1e-3:
            to_beat = None
    if not problem.policy.aims:
        values = budget.minimise(program, {}, _NODES_PER_AIM).values
    if values is None:
        return None
    evicted = model.evicted(values)
    return Choice(evicted, model.rows_of(values), problem.cost(evicted))


class _EvictionModel(Formulation):
    def __init__(self, problem: EvictionProblem, rows: Ints, most_variables: int) -> None:
        self._evictions = problem
        self._switches: dict[int, int] = {}
        self._pods = np.flatnonzero(np.isin(problem.row, rows))
        placement = problem.placement
        bins = [Bin(np.array([row]), None) for row in rows if placement.slots[:, row].any()]
        super().__init__(placement, Binning(bins, np.arange(len(placement.counts))), most_variables)

    def evicted(self, values: Ints) -> Bools:
        evicted = np.zeros(self._evictions.victims, bool)
        evicted[list(self._switches)] = values[list(self._switches.values())] > 0
        return evicted

    def objective(self, aim: Aim) -> tuple[dict[int, float], Callable[[float], float]]:
        """Returns the aim's terms, and a function that converts a cost to their units."""
        victims = list(self._switches)
        if isinstance(aim, Total):
            scale = (
                1
                if aim.values.dtype.kind != "f"
                else 1000 / (aim.values[victims].max(initial=0) or 1)
            )
            terms = {x: aim.values[v] * scale for v, x in self._switches.items() if aim.values[v]}
            return terms, lambda cost: cost * scale + 1e-6 * (cost > 0)
        if isinstance(aim, Highest):
            return self._highest(aim)
        return self._overruns(aim), float

    def _highest(self, aim: Highest) -> tuple[dict[int, float], Callable[[float], float]]:
        by_value: dict[int, list[int]] = {}
        for victim, switch in self._switches.items():
            by_value.setdefault(int(aim.values[victim]), []).append(switch)
        values = sorted(by_value)
        # Each value but the lowest has a switch, which is on if that or a higher one is evicted.
        reached = [self.program.variable() for _ in values[1:]]
        for position, value in enumerate(values[1:]):
            self.program.only_if(
                by_value[value] + reached[position + 1 : position + 2], reached[position]
            )
        return total(reached), lambda cost: float(np.searchsorted(values, cost, side="right") - 1)

    def _overruns(self, aim: Overruns) -> dict[int, float]:
        drawing: dict[int, dict[int, float]] = {}
        present = np.isin(aim.victims, list(self._switches))
        columns = (each[present].tolist() for each in (aim.victims, aim.budgets, draws(aim)))
        for victim, budget, amount in zip(*columns, strict=True):
            terms = drawing.setdefault(budget, {})
            terms[self._switches[victim]] = terms.get(self._switches[victim], 0) + amount
        broken = []
        for budget, terms in drawing.items():
            allowed = max(0, int(aim.allowed[budget]))
            if (excess := sum(terms.values()) - allowed) > 0:
                broken.append(switch := self.program.variable())
                self.program.row({**terms, switch: -excess}, at_most=allowed)
                for victim in terms if not allowed else ():
                    self.program.only_if([victim], switch)
        return total(broken)

    def _add_node(self, row: int, here: dict[int, int]) -> None:
        problem, program = self._evictions, self.program
        pods = self._pods[problem.row[self._pods] == row]
        for supply, free in enumerate(problem.free[:, row].tolist()):
            needs = {x: int(n) for c, x in here.items() if (n := problem.placement.need[c, supply])}
            most = sum(need * int(program.upper[x]) for x, need in needs.items())
            if not needs or most <= free:
                continue
            terms: dict[int, float] = dict(needs)
            for pod in pods[problem.takes[pods, supply] > 0]:
                victim = int(problem.victim[pod])
                if victim not in self._switches:
                    self._switches[victim] = program.variable()
                switch = self._switches[victim]
                terms[switch] = max(terms.get(switch, 0) - problem.takes[pod, supply], free - most)
            # With nothing placed, the row must hold even on a node that is overfull.
            # With a member placed, at least its shortfall must be freed, which tightens the bound.
            used = program.variable()
            program.only_if(list(needs), used)
            scale = min(1, ROW_SCALE / most)
            program.row({x: c * scale for x, c in (terms | {used: -free}).items() if c}, at_most=0)
