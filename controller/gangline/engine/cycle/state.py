"""What one group's cycles hand on to the next."""

from dataclasses import dataclass, field

from gangline.engine.cycle.holds import HoldHistory
from gangline.engine.decisions import Answer
from gangline.engine.placement.strategy import Search
from gangline.engine.preemption.rounds import Rounds


@dataclass(slots=True)
class GroupState:
    search: Search | None = None
    preemption: Rounds = field(default_factory=Rounds)
    holds: HoldHistory = field(default_factory=HoldHistory)
    answer: Answer | None = None
    """The solver's reply to the last cycle's `SolveRequest`."""
