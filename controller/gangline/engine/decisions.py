"""What a cycle can decide."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from gangline.model.attempts import Attempt
from gangline.model.groups import Group
from gangline.model.pods import Pod, Shape


class Reason(StrEnum):
    SCHEDULED = "Scheduled"
    UNSCHEDULABLE = "Unschedulable"
    BUDGET_EXHAUSTED = "SearchBudgetExhausted"
    WAITING_FOR_GROUP = "WaitingForPodGroup"
    WAITING_FOR_TEMPLATE = "WaitingForTemplate"
    WAITING_FOR_MEMBERS = "WaitingForMembers"
    PREPARING = "Preparing"
    RELEASED = "Released"
    TOPOLOGY_CONFLICT = "TopologyConflict"
    UNSUPPORTED = "Unsupported"
    INVALID = "Invalid"
    ERROR = "SchedulerError"


class RoomNeeded(NamedTuple):
    """Bounds without which a group cannot start. Checking it is far cheaper than a cycle."""

    shapes: tuple[tuple[Shape, int], ...]
    members: int
    evicts_below: int | None = None


@dataclass(frozen=True, slots=True)
class Waiting:
    reason: Reason
    message: str
    wanted: RoomNeeded | None = None
    """Set if changes to the cluster could help. Otherwise only a change to the group can."""
    wants_company: bool = False
    """Whether the arrival of another pod could help."""
    wants_hold: bool = False
    """Whether it would hold room, if the share of the cluster for holds were not taken."""
    retry_at: float = math.inf
    """When the passing of time alone could change the verdict."""
    nominated: bool = False
    """Whether it has nodes, and waits only for pods to leave them."""


class Placement(NamedTuple):
    pod: Pod
    node: str


@dataclass(slots=True, eq=False)
class Plan:
    """Members that start together. Their room is assumed until the watch shows the outcome."""

    group: Group
    placements: list[Placement]
    """In an order in which every filter accepts them."""
    required: int
    """How many of them it takes to bring the group up to its minimum."""
    stateful: dict[str, frozenset[str]] = field(default_factory=dict)
    """The stateful plugins that have a stake in a pod, by its key."""
    repairs: Attempt | None = None
    """The half-started attempt that it continues."""
    dry_run_first: bool = False
    epoch: int = 0
    """The scheduler's count of outside changes when the plan was last checked."""


@dataclass(slots=True, eq=False)
class Eviction:
    victims: list[Pod]
    plan: Plan | None = None
    """What the victims make room for. None for the rest of an eviction that was interrupted."""
    waiting: Waiting | None = None
    absent: list[Pod] = field(default_factory=list)
    """The victims, and the terminating pods that the plan also counts on to leave."""


@dataclass(slots=True, eq=False)
class Release:
    """Pods of a gang that cannot run, to be deleted for their controllers to make again."""

    group: Group
    reason: str
    pods: list[Pod]
    members: list[Pod] = field(default_factory=list)
    """What the decision rests on. A consistent read must show them to be as they are here."""
    resumed: bool = False


@dataclass(slots=True, eq=False)
class SolveRequest:
    """Slow work on copied arrays. Its result goes to `Scheduler.answer`."""

    solve: Callable[[], Any]


Outcome = Plan | Eviction | Release | SolveRequest | Waiting | None
