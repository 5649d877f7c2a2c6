"""What a search may still spend. It counts solver nodes, and the clock is only a safeguard."""

import math
import time

from gangline.config import SearchConfig
from gangline.engine.placement.search.milp import Program, Solution, Status, Terms

# What starting the solver costs, in nodes.
START_COST = 10


class Budget:
    def __init__(self, config: SearchConfig, deadline: float | None = None) -> None:
        self.config = config
        self.nodes = config.solver_nodes
        self.deadline = deadline or time.monotonic() + config.timeout_seconds
        self._stopped = self._timed_out = False

    @property
    def cut_short(self) -> bool:
        return self._stopped or not self.has_left()

    @property
    def timed_out(self) -> bool:
        return self._timed_out or time.monotonic() >= self.deadline

    def has_left(self, share: float = 0) -> bool:
        in_time = self.deadline - time.monotonic() > self.config.timeout_seconds * share
        return in_time and self.nodes > self.config.solver_nodes * share

    def stop(self) -> None:
        """A part of the search was left out."""
        self._stopped = True

    def cut_to(self, share: float) -> None:
        self.nodes = min(self.nodes, math.ceil(self.config.solver_nodes * share))
        self.deadline = min(self.deadline, time.monotonic() + self.config.timeout_seconds * share)

    def minimise(
        self, program: Program, aim: Terms, nodes: int, share: float = 1, gap: float = 0
    ) -> Solution:
        """It spends at most so many nodes, and that share of the whole time."""
        seconds = min(self.deadline - time.monotonic(), self.config.timeout_seconds * share)
        began = time.monotonic()
        solution = program.minimise(aim, min(self.nodes, nodes), seconds, gap)
        self.nodes -= solution.nodes + START_COST
        if solution.status is Status.STOPPED:
            self._stopped = True
            self._timed_out |= time.monotonic() - began >= seconds
        return solution
