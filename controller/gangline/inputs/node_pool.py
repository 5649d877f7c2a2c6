"""Confines an instance to the nodes that match a selector, and forgets the rest of the cluster."""

from collections.abc import Callable
from typing import NamedTuple

from gangline.engine.scheduler import Scheduler
from gangline.model.groups import GroupKey
from gangline.model.kinds import NODE, POD
from gangline.model.nodes import Node
from gangline.model.pods import Pod


class _Elsewhere(NamedTuple):
    """All that is kept of a group's member on another pool's node."""

    groups: tuple[GroupKey, ...]


class NodePool:
    def __init__(self, scheduler: Scheduler) -> None:
        self.reread_pods: Callable[[], None] = lambda: None
        """It is called when a node joins whose pods were dropped, which must be listed again."""
        self._scheduler = scheduler
        self._labels = scheduler.config.node_selector.items()
        self._outside: set[str] = set()
        self._elsewhere: dict[str, _Elsewhere] = {}

    def set_node(self, name: str, node: object) -> None:
        scheduler, was_outside = self._scheduler, name in self._outside
        if isinstance(node, Node) and not self._labels <= node.labels.items():
            self._outside.add(name)
            if (row := scheduler.view.cluster.nodes.row(name)) is not None:
                for pod in list(scheduler.view.cluster.pods_on(row)):
                    self.set_pod(pod.key, pod)
            scheduler.observe(NODE, name, None)
            return
        self._outside.discard(name)
        scheduler.observe(NODE, name, node)
        if node and was_outside:
            self.reread_pods()

    def trim(self, pod: object) -> object:
        """Our own pods are kept wherever they are, since their gangs count on them."""
        if not isinstance(pod, Pod) or pod.node not in self._outside or self._is_ours(pod):
            return pod
        return _Elsewhere(pod.groups) if pod.groups and pod.holds_room else None

    def set_pod(self, key: str, pod: object) -> None:
        pod, before = self.trim(pod), self._elsewhere.pop(key, None)
        if isinstance(pod, _Elsewhere):
            self._elsewhere[key] = pod
        after = self._elsewhere.get(key)
        if before != after:
            self._scheduler.count_elsewhere(before.groups if before else (), -1)
            self._scheduler.count_elsewhere(after.groups if after else (), 1)
        self._scheduler.observe(POD, key, pod if isinstance(pod, Pod) else None)

    def _is_ours(self, pod: Pod) -> bool:
        return bool(pod.groups) and self._scheduler.view.owns(pod)
