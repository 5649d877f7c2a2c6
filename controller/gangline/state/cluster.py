"""Nodes and the pods that take room on them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from itertools import count, groupby

import numpy as np

from gangline.model.groups import Group, GroupKey
from gangline.model.nodes import Node
from gangline.model.pods import Pod, Shape
from gangline.model.selectors import Labels, PodSelector
from gangline.plugin import Ints
from gangline.state.columns import HUGE, Columns
from gangline.state.groups import GroupIndex
from gangline.state.nodes import NodeTable
from gangline.state.pod_index import PodIndex
from gangline.state.time_slice import TimeSlice

Listener = Callable[[Sequence[Pod], Sequence[int], int], None]

# Below this many pods, scalar updates beat a numpy call.
_BATCH = 6


class ClusterState:
    """It counts every scheduler's pods, and our own binds that the watch has not shown yet."""

    def __init__(self, listener: Listener) -> None:
        self.nodes = NodeTable()
        self.groups = GroupIndex()
        self.seen: dict[str, Pod] = {}
        """Every pod, as the watch last showed it."""
        self.placed: dict[str, tuple[Pod, int]] = {}
        self.version = 0
        """Equal versions mean equal states, so it is the key of every cache over this one."""
        self._versions = count(1)
        self._listener = listener
        self.observer: Listener | None = None
        """It follows the trial of one cycle."""
        self._free = Columns()
        self._pods_on: list[dict[str, Pod]] = []
        self._namespaces: dict[str, Labels] = {}
        self.time_slice = TimeSlice()
        self._index = PodIndex(self.placed, self.namespace_labels, self.time_slice)

    def free(self, resource: str) -> Ints:
        return self._free.view(resource)

    def pods_on(self, row: int) -> Collection[Pod]:
        return self._pods_on[row].values()

    def count(self, selectors: tuple[PodSelector, ...], *, terminating: bool = True) -> Ints:
        return self._index.tally((selectors, terminating)).array(self.nodes.size)

    def pods(self, selector: PodSelector) -> list[Pod]:
        found = self._index.find(((selector,), False))
        return sorted([pod for pod, _ in found], key=lambda pod: pod.key)

    def namespace_labels(self, namespace: str) -> Labels:
        return self._namespaces.get(namespace) or {"kubernetes.io/metadata.name": namespace}

    def pod(self, key: str) -> Pod | None:
        return self.seen.get(key)

    def group_of(self, pod: Pod) -> Group | None:
        return None if (key := self.groups.key_of(pod)).lone else self.groups.get(key)

    def members(self, group: GroupKey) -> Collection[Pod]:
        return self.groups.members(group)

    def touch(self) -> None:
        self.version = next(self._versions)

    def set_namespace(self, name: str, labels: Labels | None) -> None:
        if labels is None:
            self._namespaces.pop(name, None)
        else:
            self._namespaces[name] = {**labels, "kubernetes.io/metadata.name": name}
        self._index.forget_counts()
        self.touch()

    def set_node(self, name: str, node: Node | None) -> bool:
        """Returns whether anything changed. Heartbeats change nothing."""
        known = self.nodes.row(name)
        old = None if known is None else self.nodes.get(known)
        if node == old:
            return False
        row = self.row_for(name)
        for sign, each in ((-1, old), (1, node)):
            for resource, amount in each.allocatable.items() if each else ():
                self._free.add(resource, row, sign * amount)
        self.nodes.set(row, node)
        self.release_if_unused(row)
        self.touch()
        return True

    def row_for(self, name: str) -> int:
        row = self.nodes.claim_row(name)
        if row == len(self._pods_on):
            self._pods_on.append({})
            self._free.resize(row + 1)
        return row

    def release_if_unused(self, row: int) -> None:
        if self.nodes.get(row) is None and not self._pods_on[row]:
            self.nodes.release_row(row)
        self._free.drop_unused()

    def add(self, pods: Sequence[Pod], rows: Sequence[int]) -> None:
        for pod, row in zip(pods, rows, strict=True):
            self.placed[pod.key] = (pod, row)
            self._pods_on[row][pod.key] = pod
        self._moved(pods, rows, 1)

    def remove(self, pods: Sequence[Pod], rows: Sequence[int]) -> None:
        for pod, row in zip(pods, rows, strict=True):
            del self.placed[pod.key], self._pods_on[row][pod.key]
        self._moved(pods, rows, -1)

    def close(self, rows: Sequence[int], sign: int) -> None:
        """With a `sign` of 1, these nodes have no room for any pod. With -1, that is undone."""
        self._free.writable("pods")[list(rows)] -= sign * HUGE
        self.touch()

    def refresh(self, pod: Pod, row: int) -> None:
        """Keep a newer copy of a pod whose needs are the same."""
        self.placed[pod.key] = (pod, row)
        self._pods_on[row][pod.key] = pod

    def _moved(self, pods: Sequence[Pod], rows: Sequence[int], sign: int) -> None:
        rows_of: dict[Shape, list[int]] = defaultdict(list)
        start = 0
        for shape, alike in groupby([pod.shape for pod in pods]):
            end = start + len(list(alike))
            rows_of[shape].extend(rows[start:end])
            start = end
        for shape, taken in rows_of.items():
            batch = np.array(taken) if len(taken) >= _BATCH else None
            for resource, amount in shape.requests:
                free = self._free.writable(resource)
                if amount > HUGE:
                    for row in taken:
                        self._free.add(resource, row, -sign * amount)
                elif batch is not None:
                    np.subtract.at(free, batch, sign * amount)
                else:
                    for row in taken:
                        free[row] -= sign * amount
        if self._index.active:
            for pod, row in zip(pods, rows, strict=True):
                self._index.moved(pod, row, sign)
        self.touch()
        self._listener(pods, rows, sign)
        if self.observer:
            self.observer(pods, rows, sign)
