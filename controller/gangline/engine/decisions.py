"""What a cycle can decide."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum, auto
from typing import NamedTuple, Self

from gangline.engine.diagnosis import Diagnosis, Setback
from gangline.engine.events import Event
from gangline.engine.precedence.victim_scope import NOBODY, VictimScope
from gangline.model.attempts import Attempt
from gangline.model.groups import Group
from gangline.model.pods import Pod, Shape
from gangline.plugin import Bools


class Reason(StrEnum):
    SCHEDULED = "Scheduled"
    UNSCHEDULABLE = "Unschedulable"
    BUDGET_EXHAUSTED = "SearchBudgetExhausted"
    WAITING_FOR_GROUP = "WaitingForPodGroup"
    WAITING_FOR_TEMPLATE = "WaitingForTemplate"
    WAITING_FOR_MEMBERS = "WaitingForMembers"
    WAITING_FOR_QUEUE = "WaitingForQueue"
    OVER_QUOTA = "OverQuota"
    HELD_BACK = "HeldBackByPlugin"
    PREPARING = "Preparing"
    RELEASED = "Released"
    TOPOLOGY_CONFLICT = "TopologyConflict"
    UNSUPPORTED = "Unsupported"
    INVALID = "Invalid"
    ERROR = "SchedulerError"


MAX_HINTED_SHAPES = 16


class RoomNeeded(NamedTuple):
    """The room without which a group cannot start. Checking for it is far cheaper than a cycle."""

    shapes: tuple[tuple[Shape, int], ...]
    """With more than `MAX_HINTED_SHAPES`, only the scarcest, as if the others would all fit."""
    members: int
    scope: VictimScope = NOBODY
    """The pods whose room counts as free, because the group would evict them."""
    levels: tuple[str, ...] = ()
    """The group's topology keys, down to the one in one of whose domains all that room must be."""
    countable: bool = False
    """Whether this is all that it needs, so that groups with an equal need fare alike."""


@dataclass(frozen=True, slots=True)
class Waiting:
    reason: Reason
    why: Diagnosis | str
    """It is a diagnosis whenever placement was tried. `message_for` gives either as text."""
    needed: RoomNeeded | None = None
    """It is set if freed room could help."""
    wakes_on: tuple[type[Event], ...] = ()
    """The other events that could help. A change to the group itself always wakes it."""
    retry_at: float = math.inf
    """When the passing of time alone could change the verdict."""
    nominated: bool = False
    """Whether it has nodes, and waits only for pods to leave them."""
    restraint: str = ""
    """Why it evicts nothing, although it has found victims."""
    setback: Setback | None = None
    refused: bool = False
    """Whether it fits only by what the API server has refused, and so waits for other room."""

    admitted: frozenset[str] | None = None
    """If only some of its pods would fit its queue's limits, their keys."""
    own_reason: str = ""
    """The reason that a plugin has given for holding it back."""

    @property
    def shown_reason(self) -> str:
        return self.own_reason or self.reason.value

    @property
    def failed(self) -> bool:
        """Whether it backs off from an error, which no event would end."""
        return self.reason is Reason.ERROR and not self.refused

    def until(self, time: float) -> Self:
        return replace(self, retry_at=min(self.retry_at, time))

    def or_until(self, event: type[Event]) -> Self:
        return replace(self, wakes_on=(*self.wakes_on, event))


class Placement(NamedTuple):
    pod: Pod
    node: str


@dataclass(slots=True, eq=False)
class Plan:
    """Members that start together. Their room is assumed until the watch shows the outcome."""

    group: Group
    placements: list[Placement]
    """They are in an order in which every filter accepts them."""
    required: int
    """How many of them it takes to bring the group up to its minimum."""
    stateful: dict[str, frozenset[str]] = field(default_factory=dict)
    """For each pod, by its key, the stateful plugins that must see it."""
    repairs: Attempt | None = None
    """The half-started attempt that it continues."""
    dry_run_first: bool = False
    leaves_members: bool = False
    """Whether other members go on waiting."""
    heavy: bool = False
    """Whether it was made off the loop, where it must also be checked if that is done in full."""
    followers: list[Placement] = field(default_factory=list)
    """Stand-ins for the members that are made only once this plan's pod has started."""


class LostWork(NamedTuple):
    queue: int
    seconds: dict[str, float]
    """By accelerator resource."""


@dataclass(slots=True, eq=False)
class Eviction:
    victims: list[Pod]
    plan: Plan | None = None
    """What the victims make room for. None for the rest of an eviction that was interrupted."""
    waiting: Waiting | None = None
    absent: list[Pod] = field(default_factory=list)
    """The victims, and the terminating pods that the plan also counts on to leave."""
    prepares: bool = False
    """Whether nobody is evicted yet, because the plan's pre-bind writes must take effect first."""
    annotations: dict[str, str] = field(default_factory=dict)
    """What the nominated pods must tell a successor."""
    leader: Pod | None = None
    """Their first pod, if it is bound. It gets those too, since its replacement inherits them."""
    reclaimed: frozenset[str] = frozenset()
    """The keys of the victims that go for a guarantee or a fair share. Their grace is capped."""
    hurried: list[Pod] = field(default_factory=list)
    """Borrowers that are terminating already, and whose grace period is to be cut short."""
    losses: dict[str, LostWork] = field(default_factory=dict)
    """By a victim's key."""
    destinations: list[Placement] = field(default_factory=list)
    """If the victims are moved, where the replacement of each is to go."""


@dataclass(slots=True, eq=False)
class Release:
    """Pods of a gang that cannot run, to be deleted for their controllers to make again."""

    group: Group
    reason: str
    pods: list[Pod]
    members: list[Pod] = field(default_factory=list)
    """The decision rests on these pods, so a consistent read must show them unchanged."""
    resumed: bool = False
    missing_nodes: frozenset[str] = frozenset()
    """The nodes that went before members could run on them. They must not exist either."""
    loss: str = ""
    """What deleting the pods would lose. They may then go only by a suspension."""
    destinations: list[Placement] = field(default_factory=list)
    """If the gang is moved, where the replacement of each member is to go."""


class Suspension(NamedTuple):
    """A Job or a JobSet whose controller is to take its pods away, and count no failure."""

    owner: Group
    pods: list[Pod]
    yields_to: Group | None = None
    """The one that needs its part of a ResourceQuota, if that is why."""


class Resumption(NamedTuple):
    """Our mark comes off an owner. With `renew` it stays, for the owner's present generation."""

    owner: Group
    resume: bool
    renew: bool = False


@dataclass(slots=True)
class Answer:
    rows: list[list[int]] | None = None
    """A node for each pod that is placed, by pod set. The filters have yet to confirm it."""
    complete: bool = True
    """Whether everything was searched. Only then does an answer without rows prove anything."""
    out_of_work: bool = False
    """Whether only the budget that counts work cut it short, so that asking again is of no use."""
    evicted: Bools | None = None
    """For an eviction problem, the victims."""
    cycle: bytes = b""
    """For a whole cycle, what it has decided, pickled."""


@dataclass(slots=True, eq=False)
class SolveRequest:
    """Slow work, which changes nothing. Its result goes to `Scheduler.answer`."""

    solve: Callable[[], Answer]
    whole_cycle: bool = False
    """Whether it is a cycle that outlasted its slice. It reads the engine, between two steps."""


class Pause(Enum):
    """A cycle that reached no verdict, and needs nothing from outside the engine to go on."""

    SLICE_OVER = auto()
    """Its backtracking gives way to the other groups that are ready."""
    CONFIRMING = auto()
    """A part of a plan that was made off the loop has been assumed, and more is to follow."""
    AWAITING_TURN = auto()
    """An equal preemptor is looking for victims."""
    YIELDED = auto()
    """It would take room that an earlier group, whose retry was put off, must be offered first."""
    LAST_RESORT = auto()
    """It cannot do without the nodes or victims that the API server has refused."""


Outcome = Plan | Eviction | Release | SolveRequest | Waiting | Pause
