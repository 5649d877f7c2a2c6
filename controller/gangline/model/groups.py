"""Groups of pods, and groups of groups."""

import math
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from msgspec import Struct, field

from gangline.model.attempts import FailureBudget
from gangline.model.device_claims import DeviceClaim, MadeClaim
from gangline.model.kinds import Kind
from gangline.model.suspensions import SuspensionMark

LONE = "pod"
DECLARED = "pods"
"""The dialect of the groups that only their pods declare."""
TOPOLOGY = "gangline.dev/topology"


class GroupKey(NamedTuple):
    dialect: str
    """The API resource that defines the group, or `pod` for a pod on its own."""
    namespace: str
    name: str
    instance: str = ""
    """A Job's uid, or which replica of a repeated group this is."""

    @property
    def lone(self) -> bool:
        return self.dialect == LONE

    @property
    def definition(self) -> "GroupKey":
        """The key of the group that this one is a replica of."""
        return self._replace(instance="") if self.instance else self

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
    claims: tuple[MadeClaim, ...] = field(name="resourceClaimStatuses", default=())
    # As the coscheduling plugin and Volcano have it.
    phase: str = ""
    running: int = 0
    succeeded: int = 0
    failed: int = 0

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
    priority_admitted: bool = False
    """Whether the API server has set its priority from a class, so that it can be trusted."""
    may_preempt: bool | None = None
    evicted_whole: bool = False
    states_disruption_mode: bool = False
    """Whether its spec gives the mode, so that the cluster's default does not apply."""
    release_after: float = math.inf
    """The cluster's default for how long it may run below its minimum."""
    foreign_queue: str = ""
    """The queue that its spec names for Volcano or KAI."""
    roles: tuple[tuple[str, int], ...] = ()
    """Further minimums, each for the members that have one role."""
    min_resources: tuple[tuple[str, int], ...] = ()
    """What the cluster must have free for it to start, counting pods that it creates only later."""
    finished: int = 0
    """Members that its controller knows to be done, though their pods may be gone."""
    surplus: tuple[tuple[str, int], ...] = ()
    """For the Jobs of each role, how many pods finish before fewer run at once."""
    size: int = 0
    """For a LeaderWorkerSet's replica, the size at which it has this minimum."""
    first_pod_leads: bool = False
    """Whether its controller makes the other members only once the first has a node."""
    follower: Any = None
    """A `Pod` made from those other members' template, if the first has a template of its own."""
    leader: Any = None
    """With a `follower`, a `Pod` made from the first member's template."""
    made_by: GroupKey | None = None
    """The workload or pod that owns it, if a controller has made it."""
    awaits: str = ""
    """Names that owner, for as long as the owner's rules have not been seen."""
    claims: tuple[DeviceClaim, ...] = ()
    """The device claims that its pods share."""
    makes_claims: bool = False
    """Whether Gangline makes the claims that have a template. Pods must then use their names."""
    consumes_claims: bool = False
    """Whether the claims are reserved for the group, and not for each pod."""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    version: str = ""
    generation: int = 0
    status: GroupStatus = GroupStatus()
    problem: str = ""
    """Why it cannot be scheduled as it is written."""
    unsupported: str = ""
    """A hard rule of the group that cannot be evaluated."""
    ignored: tuple[str, ...] = ()
    """Its other fields that are not honoured."""
    unfilled: dict[str, Any] | None = None
    """Its spec as written, while that is still to be filled in from a template."""
    deleting: bool = False
    finalizers: tuple[str, ...] = ()
    # For the groups that Jobs and sets imply.
    dissolved: bool = False
    """Its pods go one by one."""
    named: tuple[GroupKey, ...] = ()
    """The groups that its pod template names, if it is dissolved for that reason."""
    scheduler: str = ""
    over: bool = False
    """Whether its Job or set has ended, or is being deleted."""
    failure_budget: FailureBudget | None = None
    suspended: bool = False
    suspendable: bool = False
    """Whether Gangline may set its `spec.suspend`, as no other controller manages that."""
    suspension: SuspensionMark | None = None
    queued_since: float = math.inf
    job_set: GroupKey | None = None
    """For a Job, the `object_key` of the JobSet that controls it."""
    mirror: GroupKey | None = None
    """The PodGroup that shows it."""
    made_for: GroupKey | None = None
    """On such a PodGroup, the group that it shows."""

    @property
    def object_key(self) -> GroupKey:
        """The key of the API object, which can define several groups."""
        return self.key._replace(name=self.key.name.partition("/")[0], instance=self.uid)

    @property
    def fails_by_one_pod(self) -> bool:
        """Whether it is a Job that the eviction of a single pod would end."""
        budget = self.failure_budget
        return bool(budget and (budget.total < 1 or (budget.per_index < 1 and not self.dissolved)))

    @property
    def degraded_since(self) -> float:
        condition = self.status.condition("Degraded")
        if condition and condition.status == "True" and condition.last_transition_time:
            # The API server accepts spellings of a time that Python does not.
            with suppress(ValueError):
                return datetime.fromisoformat(condition.last_transition_time).timestamp()
        return math.inf

    def __str__(self) -> str:
        kind = "group" if self.key.dialect == DECLARED else self.kind.name
        return f"{kind} {self.key.name}"


class GroupReport(NamedTuple):
    """What a group's status should say. `members` counts the pods that have not ended."""

    group: Group
    condition: Condition
    bound: int
    members: int
    held: Held | None = None
    running: int = 0
    succeeded: int = 0
    failed: int = 0
    leaving: bool = False
    """Whether any member is terminating."""
    degraded: Condition | None = None


class StatefulSet(NamedTuple):
    ordered: bool
    """Whether it creates a pod only once the one before it is ready."""
    gangs: tuple[Group, ...]
