"""Groups of pods, and groups of groups."""

from typing import NamedTuple

from msgspec import Struct

from gangline.model.kinds import Kind

LONE = "pod"


class GroupKey(NamedTuple):
    dialect: str
    """The API resource that defines the group, or `pod` for a pod on its own."""
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class Condition(Struct, frozen=True, rename="camel", gc=False):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: str | None = None
    observed_generation: int | None = None


class TopologyLevel(Struct, frozen=True):
    key: str
    required: bool = True


class Held(Struct, frozen=True, rename="camel", gc=False):
    """The room that is kept for a waiting group."""

    reason: str = ""
    nodes: int = 0
    node_names: tuple[str, ...] = ()


class GroupStatus(Struct, frozen=True, gc=False):
    conditions: tuple[Condition, ...] = ()
    bound: int | None = None
    members: int | None = None
    held: Held | None = None

    def condition(self, type_: str) -> Condition | None:
        return next((each for each in self.conditions if each.type == type_), None)


class Group(Struct, frozen=True, kw_only=True, gc=False):
    key: GroupKey
    kind: Kind
    """The kind that it came in, and that its status is written in."""
    uid: str
    created: float
    minimum: int | None = None
    """How many members (for a composite, child groups) start together. None is the basic policy."""
    composite: bool = False
    parent: GroupKey | None = None
    topology: tuple[TopologyLevel, ...] = ()
    priority: int | None = None
    priority_class: str = ""
    may_preempt: bool | None = None
    evicted_whole: bool = False
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    version: str = ""
    generation: int = 0
    status: GroupStatus = GroupStatus()
    problem: str = ""
    """Why it cannot be scheduled as it is written."""
    unsupported: str = ""
    """A hard rule of the group that cannot be evaluated."""

    def __str__(self) -> str:
        return f"{self.kind.name} {self.key.name}"
