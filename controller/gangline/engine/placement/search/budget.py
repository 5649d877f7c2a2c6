"""What a search may still spend. It counts solver nodes, and the clock is only a safeguard."""

import math
import time

from gangline.config import SearchConfig
from gangline.engine.placement.search.milp import Program, Solution, Terms

# What starting the solver costs, in nodes.
START_COST = 10


class Budget:
    def __init__(self, config: SearchConfig, deadline: float | None = None) -> None:
        self.config = config
        self.nodes = config.solver_nodes
        self.deadline = deadline or time.monotonic() + config.timeout_seconds

    def has_left(self, share: float = 0) -> bool:
        in_time = self.deadline - time.monotonic() > self.config.timeout_seconds * share
        return in_time and self.nodes > self.config.solver_nodes * share

    def cut_to(self, share: float) -> None:
        self.nodes = min(self.nodes, math.ceil(self.config.solver_nodes * share))
        self.deadline = min(self.deadline, time.monotonic() + self.config.timeout_seconds * share)

    def minimise(
        self, program: Program, aim: Terms, nodes: int, share: float = 1, gap: float = 0
    ) -> Solution:
        """It spends at most so many nodes, and that share of the whole time."""
        seconds = min(self.deadline - time.monotonic(), self.config.timeout_seconds * share)
        solution = program.minimise(aim, min(self.nodes, nodes), seconds, gap)
        self.nodes -= solution.nodes + START_COST
        return solution
