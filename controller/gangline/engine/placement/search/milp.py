"""A mixed-integer program, built row by row and solved by HiGHS."""

from collections.abc import Iterable, Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from gangline.plugin import Ints

_TERMS_PER_VARIABLE = 8
_SMALL_PROGRAM = 100_000

Terms = Mapping[int, float]
"""Coefficients by variable."""


class Status(Enum):
    OPTIMAL = auto()
    INFEASIBLE = auto()
    STOPPED = auto()


class Solution(NamedTuple):
    status: Status
    values: Ints | None
    nodes: int


def total(variables: Iterable[int], coefficient: float = 1) -> dict[int, float]:
    return dict.fromkeys(variables, coefficient)


class TooLarge(Exception):
    pass


class Program:
    """Every variable is an integer."""

    def __init__(self, variables: int) -> None:
        """It raises `TooLarge` once it is larger than so many variables should make it."""
        self._most_terms = max(_TERMS_PER_VARIABLE * variables, _SMALL_PROGRAM)
        self._lower: list[float] = []
        self.upper: list[float] = []
        self._row_bounds: list[tuple[float, float]] = []
        self._starts: list[int] = []
        self._columns: list[int] = []
        self._coefficients: list[float] = []

    def variable(self, upper: float = 1, lower: float = 0) -> int:
        self._lower.append(lower)
        self.upper.append(upper)
        return len(self.upper) - 1

    def row(self, terms: Terms, *, at_least: float = -np.inf, at_most: float = np.inf) -> None:
        self._row_bounds.append((at_least, at_most))
        self._starts.append(len(self._columns))
        self._columns += terms.keys()
        self._coefficients += terms.values()
        if len(self._columns) > self._most_terms:
            raise TooLarge

    def only_if(self, variables: list[int], switch: int, most: float = np.inf) -> None:
        """The variables are all zero unless the switch is on."""
        most = min(most, sum(self.upper[each] for each in variables))
        self.row({**total(variables), switch: -most}, at_most=0)

    def minimise(
        self, objective: Terms, max_nodes: int, seconds: float, gap: float = 0
    ) -> Solution:
        # It is imported late, because most runs never search.
        import highspy

        highs: Any = highspy.Highs()  # type: ignore[no-untyped-call]
        for option, value in {
            "output_flag": False,
            "threads": 1,
            "mip_max_nodes": max(1, max_nodes),
            "time_limit": max(0.001, seconds),
            "mip_rel_gap": float(gap),
            "mip_feasibility_tolerance": 1e-8,
        }.items():
            highs.setOptionValue(option, value)
        size = len(self.upper)
        everything = np.arange(size, dtype=np.int32)
        costs = np.zeros(size)
        costs[list(objective)] = list(objective.values())
        highs.addVars(size, np.array(self._lower, float), np.array(self.upper, float))
        highs.changeColsIntegrality(size, everything, np.ones(size, np.uint8))
        highs.changeColsCost(size, everything, costs)
        lower, upper = np.array(self._row_bounds, float).reshape(-1, 2).T.copy()
        starts, columns = np.array(self._starts, np.int32), np.array(self._columns, np.int32)
        coefficients = np.array(self._coefficients, float)
        added = highs.addRows(
            len(starts), lower, upper, len(columns), starts, columns, coefficients
        )
        if added == highspy.HighsStatus.kError:
            # HiGHS refuses huge coefficients, and would go on to solve the program without rows.
            return Solution(Status.STOPPED, None, 0)
        highs.run()

        info = highs.getInfo()
        status = {
            highspy.HighsModelStatus.kOptimal: Status.OPTIMAL,
            highspy.HighsModelStatus.kInfeasible: Status.INFEASIBLE,
        }.get(highs.getModelStatus(), Status.STOPPED)
        values = None
        if info.primal_solution_status == highspy.SolutionStatus.kSolutionStatusFeasible:
            values = np.rint(highs.getSolution().col_value).astype(np.int64)
        return Solution(status, values, max(0, int(info.mip_node_count)))
