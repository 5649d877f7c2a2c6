"""The read-only views of the cluster that hooks are given.

A node is a row: an index into every array. It keeps its row for as long as it exists or has pods.
Arrays change in place as pods come and go, so copy what must outlive the hook.
"""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from gangline.model.groups import Group, GroupKey
from gangline.model.nodes import Node, Taint
from gangline.model.pods import Pod, Shape
from gangline.model.selectors import Labels, NodeSelector, PodSelector, Selector
from gangline.plugin.values import Bools, Floats, Ints

T = TypeVar("T")


class Label(NamedTuple):
    """One label key, across all nodes."""

    ids: Ints
    """Each node's index into `values`, or -1 if it lacks the label."""
    values: Sequence[str]
    present: Bools
    unique: bool
    """Whether no two nodes share a value, as with host names."""

    def totals(self, per_node: Ints) -> Ints:
        """For each node, the sum over the nodes that share its value. 0 if it lacks the label."""
        if self.unique:
            return per_node * self.present
        sums = np.bincount(self.ids + 1, per_node, len(self.values) + 1).astype(np.int64)
        sums[0] = 0
        return sums[self.ids + 1]


class Nodes(Protocol):
    @property
    def size(self) -> int:
        """The length of every array. Rows without a node are never chosen."""

    @property
    def present(self) -> Bools: ...

    @property
    def cordoned(self) -> Bools: ...

    @property
    def taints(self) -> Mapping[Taint, Bools]:
        """Every taint in the cluster, with the nodes that have it."""

    @property
    def resources(self) -> Collection[str]:
        """The names of the resources that nodes offer."""

    def get(self, row: int) -> Node | None: ...

    def row(self, name: str) -> int | None: ...

    def by_name(self, values: Mapping[str, float], default: float = 0) -> Floats:
        """An array of values that are given by node name. Unknown names are passed over."""

    def allocatable(self, resource: str) -> Ints: ...

    def advertise(self, resource: str) -> Bools:
        """The nodes that have some by their own status, and not through `node_resources`."""

    def label(self, key: str) -> Label: ...

    def labelled(self, selector: Selector) -> Bools: ...

    def matching(self, selector: NodeSelector) -> Bools: ...

    def selected_by(self, shape: Shape) -> Bools:
        """The nodes that pass the shape's node selector and required node affinity."""

    def tolerated_by(self, shape: Shape) -> Bools:
        """The nodes with no NoSchedule or NoExecute taint that the shape does not tolerate."""

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Keep a result that depends on the nodes alone until one of them changes."""


class Cluster(Protocol):
    """The nodes with their pods: every scheduler's, and those of the plan being tried."""

    @property
    def nodes(self) -> Nodes: ...

    def free(self, resource: str) -> Ints:
        """Allocatable less requested. It is negative on an overfull node."""

    def pods_on(self, row: int) -> Collection[Pod]: ...

    def count(self, selectors: tuple[PodSelector, ...], *, terminating: bool = True) -> Ints:
        """How many pods on each node match all the selectors. The result is kept up to date."""

    def pods(self, selector: PodSelector) -> Sequence[Pod]:
        """The pods on nodes that match, apart from terminating ones."""

    def namespace_labels(self, namespace: str) -> Labels: ...

    def pod(self, key: str) -> Pod | None:
        """Any pod by NAMESPACE/NAME, as the watch last showed it. Trials do not change this."""

    def group_of(self, pod: Pod) -> Group | None:
        """None for a lone pod, or if the group does not exist."""

    def members(self, group: GroupKey) -> Collection[Pod]:
        """A group's pods, bound or not, as the watch last showed them."""
