"""What one group's cycles hand on to the next."""

import math
from dataclasses import dataclass, field

from gangline.engine.cycle.holds import HoldHistory
from gangline.engine.placement.search.solver import Answer
from gangline.engine.placement.strategy import Search
from gangline.engine.preemption.planner import PosedVictims
from gangline.model.pods import Pod


@dataclass(slots=True)
class EvictionSearch:
    members: object
    digest: bytes
    candidates: PosedVictims | None
    """None once the solver has found that no victims will do."""
    retries: int = 0


@dataclass(slots=True)
class GroupState:
    search: Search | None = None
    eviction: EvictionSearch | None = None
    answer: Answer | None = None
    """The solver's reply to the last cycle's question."""
    underway: bool = False
    awaited: list[Pod] = field(default_factory=list)
    """The pods that its last round of preemption counted on to leave."""
    rounds: int = 0
    next_round_at: float = -math.inf
    holds: HoldHistory = field(default_factory=HoldHistory)
