"""What one group's cycles hand on to the next."""

import math
from dataclasses import dataclass, field

from gangline.engine.cycle.holds import HoldHistory
from gangline.engine.decisions import Answer
from gangline.engine.placement.strategy import Search
from gangline.engine.preemption.payoff import Payoff
from gangline.engine.preemption.rounds import Rounds
from gangline.engine.sharing.reclaim import Restraint


@dataclass(slots=True)
class GroupState:
    search: Search | None = None
    preemption: Rounds = field(default_factory=Rounds)
    payoff: Payoff = field(default_factory=Payoff)
    holds: HoldHistory = field(default_factory=HoldHistory)
    answer: Answer | None = None
    """The solver's reply to the last cycle's `SolveRequest`."""
    restraint: Restraint | None = None
    """It is set once reclaim has been given up, until its next verdict. Priority may still do."""
    last_resort: bool = False
    """Whether it may use refused nodes and victims, until its next verdict."""
    last_resort_at: float = -math.inf
    refusal: str = ""
    """How its last attempt failed, if the API server refused it."""
