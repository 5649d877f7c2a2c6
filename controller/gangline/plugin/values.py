"""The values that hooks take and return. Arrays have one entry per node, unless stated."""

from collections.abc import Awaitable, Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from gangline.model.groups import Group
from gangline.model.kinds import Kind
from gangline.model.pods import Pod

Bools = NDArray[np.bool_]
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]


@dataclass(slots=True)
class Mask:
    """The nodes that a rule allows."""

    allowed: Bools
    reason: str
    """Why the others are out. It completes "6 nodes ...", as in "are cordoned"."""
    evicting_helps: bool = False
    settled: bool = False
    """A promise that placing other members never opens a node that this mask closes.

    It lets the engine prove a gang impossible without a search. Static masks are always settled.
    """


@dataclass(slots=True)
class Demand:
    """Each pod takes `need` of something of which a node has `free` left."""

    name: Hashable
    """Demands with equal names draw on the same supply."""
    need: int
    free: Ints
    reason: str
    """It completes "6 nodes ...", as in "lack cpu"."""
    held_by: Callable[[Sequence[Pod]], Ints] | None = None
    """In `filter`: how much each of these running pods would leave free. It guides preemption."""
    coming: Ints | None = None
    """What is still taken on behalf of pods that are gone. Nobody is evicted to get it sooner."""
    evicting_helps: bool = True
    """In `filter`: False promises that `free` does not depend on the running pods."""


@dataclass(slots=True)
class Refusal:
    """The pod can go nowhere, for a reason that is not about nodes."""

    reason: str
    """A whole clause, as in "PersistentVolumeClaim data does not exist"."""
    evicting_helps: bool = False
    unsupported: bool = False
    """The pod asks for something that cannot be evaluated, so more nodes would not help."""


Finding = Mask | Demand | Refusal


@dataclass(frozen=True, slots=True)
class Counted:
    """A key from `classify` that lets such members be placed by counting, many at once.

    It promises that `filter` gives the whole rule as settled masks and demands, and that placing a
    member lowers only its own node's `free`, by just the `need`. Answers of `filter` and `score`
    are reused for the groups with the same shape and key that follow at once.
    """

    key: Hashable


@dataclass(slots=True)
class Slope:
    """A score that changes by a fixed step with each further pod on the same node."""

    first: Floats
    step: Floats


@dataclass(slots=True)
class Apart:
    """No pod of class `first` shares a domain with another pod of class `second`."""

    domains: Ints
    """Negative where the rule does not apply."""
    first: int
    second: int


@dataclass(slots=True)
class Near:
    """Pods of the classes `members` need company in their domain."""

    domains: Ints
    members: Sequence[int]
    company: Sequence[int]
    """The classes that count as company."""
    satisfied: Bools
    """The nodes whose domain has company already."""
    may_lead: bool
    """Whether the very first pod may go without."""


@dataclass(slots=True)
class Spread:
    """A pod of `members` may not leave its domain more than `max_skew` above the emptiest."""

    domains: Ints
    """Negative for the nodes that do not count."""
    members: Sequence[int]
    counted: Sequence[int]
    """The classes whose pods add to a domain's count."""
    existing: Ints
    """The count of each domain, by its id."""
    max_skew: int
    floor_is_zero: bool


Relation = Apart | Near | Spread


@dataclass(frozen=True, slots=True, eq=False)
class Domains:
    """One level of a topology. Return the same object again and work on it is reused."""

    name: str
    """What a domain is, such as a label key."""
    ids: Ints
    """Each node's domain, or -1 for a node that is in none."""
    names: Sequence[str]
    """Each domain's name, by its id."""
    required: bool = True


@dataclass(slots=True)
class Candidates:
    """The domains that a group could take. Apart from `ids`, arrays have one entry per domain."""

    ids: Ints
    """Each node's domain. Nodes that are in none have the id `len(members)`."""
    members: Ints
    """At most this many of the waiting members fit."""
    headroom: Floats
    """The domain's room as a multiple of what the group asks for."""


@dataclass(slots=True)
class Queued:
    """A group, a tree of groups or a lone pod that is waiting for its turn."""

    group: Group
    priority: int
    created: float
    """When its oldest waiting member was created, or the first before Gangline suspended it."""
    arrival: int
    """Its place in the order in which the scheduler saw the waiting pods."""
    broken: bool = False
    """Some of its members run, but fewer than it needs."""
    optional: bool = False
    """It has its minimum, and only further members wait."""


@dataclass(frozen=True, slots=True)
class HoldBack:
    """Why a group may not be placed yet."""

    reason: str
    """One word for its conditions, such as `OutOfBudget`."""
    message: str
    retry_seconds: float | None = None
    """When to ask again, if time alone can change the answer."""


@dataclass(frozen=True, slots=True)
class Metric:
    """One sample. It is exported as `gangline_plugin_NAME`, with the plugin's name as a label."""

    name: str
    value: float
    description: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    counter: bool = False


@dataclass(frozen=True, slots=True)
class DeviceCount:
    """The whole devices of one kind on each node. One that several nodes reach counts once."""

    resource: str
    total: Ints
    free: Ints
    """Those of which no part is in use."""


@dataclass(frozen=True, slots=True)
class Watch:
    """A kind of API object to follow."""

    kind: Kind
    type: type[Any]
    """A `msgspec.Struct` with the fields that the plugin reads."""
    writes: tuple[str, ...] = ()
    """The subresources that `prepare` patches, with "" for the object. Start-up checks access."""
    cluster_wide: bool = False
    """Whether a namespaced object matters to the pods of other namespaces.

    If so they too wait while `object_changed` fails on it.
    """


@dataclass(frozen=True, slots=True)
class Poller:
    """Outside data to fetch at intervals. Scheduling starts once the first fetch has ended.

    Until a fetch succeeds, the groups that the plugin could refuse wait. After that, a failed fetch
    leaves the last data in force. `fetch` runs on the scheduler's event loop, so it must not block.
    """

    fetch: Callable[[], Awaitable[object]]
    every_seconds: float


@dataclass(frozen=True, slots=True)
class Write:
    """A patch that must be made before any member of the gang is bound."""

    kind: Kind
    namespace: str
    name: str
    patch: dict[str, Any]
    version: str = ""
    """The resourceVersion that the decision rests on. The attempt fails if it has changed."""
    undo: dict[str, Any] | None = None
    """The patch that takes it back if the attempt fails."""
    subresource: str = ""
    strategic: bool = False
    """Whether the patches are strategic merge patches, and not JSON merge patches."""
    undo_if: dict[str, Any] | None = None
    """Fields that the object must have at that moment for `undo` to be safe. None means unset."""
    verb: Literal["patch", "create", "delete"] = "patch"
    """For `create`, `patch` is the object. Start-up does not check the right to these two."""
