"""The plugin contract.

A plugin is a subclass of `Plugin`, named in the `gangline` entry-point group, whose methods are
marked `@hook` and named like those of `Hooks`. A method takes only the arguments that it needs.

Hooks are synchronous, do no I/O, and give the same answer for the same input. Returning None
means "nothing to say". One that raises fails the group being scheduled, and is never a pass.
Scores run from 0 to 100; the engine multiplies them by the plugin's weight and adds them up.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import Any, ClassVar, TypeVar

import pluggy
from msgspec import Struct

from gangline.model.groups import Group
from gangline.model.kinds import Kind
from gangline.model.pods import Pod, Shape
from gangline.plugin.preemption import EvictionPolicy, Victims
from gangline.plugin.values import (
    Candidates,
    Demand,
    DeviceCount,
    Domains,
    Finding,
    Floats,
    HoldBack,
    Ints,
    Mask,
    Metric,
    Poller,
    Queued,
    Refusal,
    Relation,
    Slope,
    Watch,
    Write,
)
from gangline.plugin.views import Cluster, Nodes

PROJECT = "gangline"

_Method = TypeVar("_Method", bound=Callable[..., object])

_implementation = pluggy.HookimplMarker(PROJECT)
_spec = pluggy.HookspecMarker(PROJECT)


def hook(method: _Method, /) -> _Method:
    """Marks a method as a hook. It has none of pluggy's options: configuration sets the order."""
    return _implementation(method)


class _NoArgs(Struct, frozen=True):
    pass


class Plugin:
    Args: ClassVar[type[Struct]] = _NoArgs
    """The type of its `args` in the configuration file."""
    weight: ClassVar[float] = 1
    """The weight of its scores, unless the configuration gives one."""
    evaluates: ClassVar[Sequence[str]] = ()
    """The hard rules that it enforces, from `rules`."""
    prepares_before_evicting: ClassVar[bool] = False
    """Whether `reserve` and `prepare` work while the victims still run. If so, nothing is evicted
    for a pod until `awaiting` returns None for it."""

    sees_reclaim: ClassVar[bool] = False
    """Whether `victim_cost` and `preempt` can be shown other queues' borrowers of any priority.
    While a plugin with `preempt` has not set it, reclaim keeps to lower priorities."""

    def __init__(self, args: Any) -> None:
        self.args = args


class Hooks:
    # The queue

    @_spec
    def queue_key(self, queued: Queued) -> tuple[float, ...] | None:
        """A key by which waiting groups are sorted, lowest first. The first answer is used.

        It is asked again when the group changes, and after `object_changed` or `polled` of the same
        plugin.
        """

    @_spec
    def order_changed(self) -> bool | None:
        """Whether `queue_key` must be asked again for all groups. It is asked before each cycle."""

    @_spec
    def admit(self, group: Group, pods: Sequence[Pod], cluster: Cluster) -> HoldBack | None:
        """Why these waiting pods may not be placed yet. They then evict nobody and hold no room.

        It is asked again when the group changes, when room frees, and after `object_changed` or
        `polled`.
        """

    # Devices. A resource here is an extended one, or deviceclass.resource.kubernetes.io/CLASS.

    @_spec
    def node_resources(self, requested: Collection[str], nodes: Nodes) -> dict[str, Ints] | None:
        """Resources that count as allocatable on the nodes that do not advertise them.

        `requested` has the names of the second form that pods ask for. It is asked between cycles,
        after `object_changed` and when nodes change.
        """

    @_spec
    def claim_devices(
        self, claim: str, resources: Collection[str], nodes: Nodes
    ) -> dict[str, float] | None:
        """How much of these resources the claim NAMESPACE/NAME has, or needs at least."""

    @_spec
    def request_devices(
        self, resource: str, resources: Collection[str], nodes: Nodes
    ) -> dict[str, float] | None:
        """How much of these resources a request for one unit of `resource` stands for."""

    @_spec
    def class_devices(self, name: str, cluster: Cluster) -> Ints | None:
        """How many devices of a class each node has. One that several reach counts once."""

    @_spec
    def device_counts(self, cluster: Cluster) -> Iterable[DeviceCount] | None:
        """The devices to show in `gangline status` and in reports."""

    # Static rules depend on the shape and the nodes. Answers are kept until a node changes.

    @_spec
    def filter_static(self, shape: Shape, nodes: Nodes) -> Mask | Iterable[Mask] | None:
        """The nodes that pods of this shape may use."""

    @_spec
    def score_static(self, shape: Shape, nodes: Nodes) -> Floats | None:
        """How much pods of this shape like each node."""

    # Additive rules count things per node. One answer serves every member of a shape.

    @_spec
    def filter_additive(self, shape: Shape, cluster: Cluster) -> Demand | Iterable[Demand] | None:
        """What each pod of this shape takes. Placing one must lower `free` by just its `need`."""

    @_spec
    def score_additive(self, shape: Shape, cluster: Cluster) -> Slope | None:
        """How much the next pod of this shape likes each node, and how that changes per pod.

        One answer also serves the groups of that shape that follow at once. A score that one pod
        changes on other nodes than its own belongs in `score`.
        """

    # Stateful rules may depend on anything. They run again for each member that is placed.

    @_spec
    def classify(self, pods: Sequence[Pod], cluster: Cluster) -> Sequence[Hashable | None] | None:
        """A key for each waiting member, at the start of a cycle.

        Members with equal keys are interchangeable to this plugin. None means that the plugin has
        no stake in that member, and its stateful hooks are skipped for it. Without this hook they
        run for every pod, and no two members are taken to be alike, which makes searches longer.
        A key in `Counted` spares the calls for each member.
        """

    @_spec
    def filter(self, pod: Pod, cluster: Cluster) -> Finding | Iterable[Finding] | None:
        """Where this pod may go, given the members that are placed so far.

        A `Demand` here must hold for every valid placement. It helps the search, and need not be
        the whole rule.
        """

    @_spec
    def score(self, pod: Pod, cluster: Cluster) -> Floats | None:
        """How much this pod likes each node, given the members that are placed so far."""

    @_spec
    def relate(self, pods: Sequence[Pod], cluster: Cluster) -> Iterable[Relation] | None:
        """What every valid placement obeys, so that the solver need not guess.

        `pods` has one pod of each class of interchangeable members. Relations name the classes by
        their index in it.
        """

    # Topology

    @_spec
    def placement_generate(self, group: Group, nodes: Nodes) -> Domains | Iterable[Domains] | None:
        """The levels that confine this group, widest first.

        Each level is intersected with those before it: the group's own, other plugins' and those
        of the group's ancestors.
        """

    @_spec
    def placement_score(
        self, group: Group, candidates: Candidates, cluster: Cluster
    ) -> Floats | None:
        """A score per domain. It decides among those that take the most members in fewest parts."""

    # Preemption. With no `preempt` hook, nothing is ever evicted.

    @_spec
    def victim_cost(self, victims: Victims, cluster: Cluster) -> Floats | None:
        """What evicting each victim costs. Costs are not negative, and are weighted and added."""

    @_spec
    def preempt(
        self, group: Group, victims: Victims, costs: Floats, cluster: Cluster
    ) -> EvictionPolicy | None:
        """Which victims this group may have, and what makes one choice better than another.

        The engine searches for the best choice together with a placement, and evicts only once
        every filter has confirmed it. The first answer is used.
        """

    # Reservations: choices beyond the node, such as which volume a claim gets

    @_spec
    def reserve(self, pod: Pod, row: int, cluster: Cluster) -> None:
        """Set aside what the pod needs on a node that `filter` has just allowed."""

    @_spec
    def unreserve(self, pod: Pod) -> None:
        """Forget that: the trial was undone, the attempt failed, or the pod is bound or gone."""

    @_spec
    def prepare(self, pod: Pod, now: float, cluster: Cluster) -> Iterable[Write] | None:
        """The writes that make the pod's reservation real. Those to one object keep their order."""

    @_spec
    def awaiting(self, pod: Pod, cluster: Cluster) -> str | Refusal | None:
        """What is not ready yet, after the writes, or a `Refusal` if it never will be.

        No member is bound until this is None for all. It is asked again when `object_changed` ran.
        """

    @_spec
    def tidy(self, cluster: Cluster, parked: Callable[[Pod], bool]) -> Iterable[list[Write]] | None:
        """Writes that give back what failed attempts, or an earlier leader, have left behind.

        It is asked between cycles, up to ten times a second. Each list is written in order, until
        one fails. `parked` is true for a pod of ours that has had its turn and still waits.
        """

    # State. These run between cycles, except that `pods_moved` also follows trials.
    # When one raises, what it was about is held back: a pod's node, an object's namespace, or else
    # every group that the plugin could refuse.

    @_spec
    def pods_moved(self, pods: Sequence[Pod], rows: Sequence[int], sign: int) -> None:
        """Pods came to nodes (`sign` is 1) or left them (-1). A changed pod leaves and comes."""

    @_spec
    def watches(self) -> Iterable[Watch] | None:
        """The kinds of object to follow. All are read before the first cycle."""

    @_spec
    def object_changed(self, kind: Kind, key: str, value: Any) -> bool | None:
        """A watched object is now `value`, or None if it is gone. `key` is [NAMESPACE/]NAME.

        Cached answers are dropped and waiting groups are woken, unless this returns False.
        """

    @_spec
    def metrics(self) -> Iterable[Metric] | None:
        """Samples for the scheduler's `/metrics`. It is asked at each scrape."""

    @_spec
    def poller(self) -> Poller | None:
        """A source of outside data. Offline commands fetch it once, before the first cycle."""

    @_spec
    def polled(self, data: Any) -> bool | None:
        """The poller fetched `data`. The result means the same as that of `object_changed`."""
