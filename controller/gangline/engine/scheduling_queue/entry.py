"""One group's place and state in the scheduling queue."""

import math
from dataclasses import dataclass, field
from enum import Enum, auto

from gangline.engine.cycle.proposal import Proposal
from gangline.engine.cycle.state import GroupState
from gangline.engine.decisions import Answer, Reason, Waiting
from gangline.engine.precedence.order import QueuedGroup
from gangline.model.groups import GroupKey

_NO_PLACE = (Reason.UNSCHEDULABLE, Reason.BUDGET_EXHAUSTED, Reason.UNSUPPORTED, Reason.OVER_QUOTA)


class State(Enum):
    READY = auto()
    """It gets a cycle once those ahead of it have had theirs."""
    BUSY = auto()
    """It is in a cycle or a search, or its binds or evictions are being sent."""
    PARKED = auto()
    """It waits for an event that could help it, or for the sweep."""
    BACKING_OFF = auto()
    """It has been woken, and only has to wait for a time."""


@dataclass(slots=True)
class OffLoop:
    """A cycle that is being run on a copy of the engine."""

    answer: Answer | None = None
    group_changed: bool = False


@dataclass(slots=True, eq=False)
class Entry:
    key: GroupKey
    queued: QueuedGroup
    state: State = State.READY
    waiting: Waiting | None = None
    """The verdict of its last cycle."""
    cycles: GroupState = field(default_factory=GroupState)
    searching: bool = False
    """Whether its last cycle began or went on with a search, and so reached no verdict."""
    off_loop: OffLoop | None = None
    proposal: Proposal | None = None
    """The plan that such a cycle has made, while it is being confirmed."""
    binding: bool = False
    """Whether it is busy with an attempt, so that its other members must wait for their cycle."""
    missed_room: bool = False
    """Whether room came free during that search."""
    changed: bool = True
    """Whether it is owed a cycle even if there is plainly no room, as its verdict may be stale."""
    was_changed: bool = False
    """The same when it was last popped, in case it is put back without a cycle."""
    failures: int = 0
    keeps_turn: bool = False
    """Whether later groups must leave it its room while it backs off from a failed attempt."""
    refused: bool = False
    """Whether the API server has refused a node or a victim of its present attempt."""
    learned: bool = False
    """Whether that attempt has shown something new, so that the next will differ."""
    failed_despite_room: bool = False
    search_began: float = math.inf
    deferred_since: float = math.inf
    yielded_at: float = math.inf
    yielding_before: float = math.inf
    """The queue's total time of yielding when this group was woken."""
    offered: set[int] = field(default_factory=set)
    """The rows of the nodes that it has let earlier groups try first."""
    not_before: float = -math.inf
    judged_at: float = 0
    sweep_at: float = math.inf
    ticket: int = 0
    """Heap items with another ticket are void."""

    @property
    def stuck(self) -> bool:
        """Whether it found no place, and no deadline depends on its next try."""
        pressed = self.queued.urgent or self.queued.broken
        waiting = self.waiting
        return bool(waiting and waiting.reason in _NO_PLACE and not (waiting.nominated or pressed))
