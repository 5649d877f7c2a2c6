"""What `explain` has found out. Its JSON form is public."""

from dataclasses import dataclass, field

from gangline.engine.queries.holders import Holder, Team
from gangline.engine.queries.obstacles import ShapeReport


@dataclass
class Place:
    """Among the groups that wait in its Queue, or in no Queue."""

    position: int
    of: int
    among: str
    """Such as "in Queue vision"."""
    ahead: list[str]
    """The nearest of those that are ahead."""


@dataclass
class Start:
    seconds: int | None
    """From now. None if there is no estimate."""
    message: str


@dataclass
class KeptRoom:
    holder: str
    nodes: list[str]
    message: str


@dataclass
class NodeTrouble:
    node: str
    state: str
    """One of "unreachable", "not ready", "cordoned" and "gone"."""
    members: list[str]
    message: str


@dataclass
class Explanation:
    subject: str
    reason: str
    message: str
    published: str = ""
    """What the scheduler last said, if that is something else."""
    shapes: list[ShapeReport] = field(default_factory=list)
    holders: list[Holder] = field(default_factory=list)
    more_holders: int = 0
    """How many smaller holders are left out."""
    preemption: str = ""
    suggestions: list[str] = field(default_factory=list)
    queue: str = ""
    teams: list[Team] = field(default_factory=list)
    kept: list[KeptRoom] = field(default_factory=list)
    nodes: list[NodeTrouble] = field(default_factory=list)
    outlook: list[str] = field(default_factory=list)
    """What will happen next to a gang that has lost members."""
    place: Place | None = None
    start: Start | None = None
    notes: list[str] = field(default_factory=list)
