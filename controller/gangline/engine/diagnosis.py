"""Why a group does not fit, as data. `messages` puts it into words."""

from collections import Counter
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from gangline.model.groups import Group

Labels = tuple[tuple[str, str], ...]


class Rejections(NamedTuple):
    """The rules that keep a pod from the nodes that it could otherwise use."""

    nodes: Counter[str] | None
    """How many nodes each rule rejects, by the rule's reason. None if there are no nodes."""
    pod: str = ""
    """Which member it is, if the members differ."""


class Refused(NamedTuple):
    """A pod may go nowhere, whatever the nodes are like."""

    reason: str
    pod: str = ""


class MissingLabels(NamedTuple):
    """No node is in any domain of a required level."""

    keys: list[str]
    in_parent_domain: bool


class OtherDomain(NamedTuple):
    """A child's running members are outside the domain that its parent would take."""

    level: str


class MissingMembers(NamedTuple):
    shortage: str


class Shortfall(NamedTuple):
    """How far a group gets in the domain where it gets furthest."""

    group: Group
    fitting: int
    """How many of its members fit, or for a composite how many of its children."""
    minimum: int
    domain: Labels
    joining: bool
    """Whether the group runs already, and only further members wait."""
    child: Group | None
    """For a composite, the child that the cause is about."""
    cause: "Cause | None"


Cause = Shortfall | Rejections | Refused | MissingLabels | OtherDomain | MissingMembers


class Diagnosis(NamedTuple):
    cause: Cause
    exhausted: bool = False
    """Whether the search ran out of budget, so that a placement may exist after all."""
    reserved_nodes: int = 0
    """On how many nodes room is reserved for other groups."""

    def closest_domains(self) -> Iterator[tuple[str, str]]:
        """The labels of the domains in which the group, and its child at fault, get furthest."""
        cause: Cause | None = self.cause
        while isinstance(cause, Shortfall):
            yield from cause.domain
            cause = cause.cause


class Loss(Enum):
    ROOM_TAKEN = auto()
    VICTIM_STAYED = auto()
    ATTEMPT_FAILED = auto()
    OTHER = auto()


class Setback(NamedTuple):
    """Why a group has evicted pods and then not started."""

    loss: Loss
    detail: str = ""
    """The other scheduler that took the room, or how the attempt failed."""
    pause_seconds: float = 0
    """For how long it evicts no more."""
