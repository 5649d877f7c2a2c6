"""Resources that plugins put on nodes, such as GPUs that a DeviceClass serves.

They count as allocatable, so packing, preemption, holds and queues treat them like any other.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from gangline.engine.framework.calls import PluginError
from gangline.engine.framework.registry import Plugins
from gangline.model.nodes import Node
from gangline.model.pods import Pod
from gangline.model.queues import DEVICE_CLASS_PREFIX
from gangline.plugin import Ints
from gangline.state.nodes import NodeTable
from gangline.telemetry.logs import get_logger

_log = get_logger(__name__)


class ProvidedResources:
    def __init__(self, plugins: Plugins, nodes: NodeTable) -> None:
        self.stale = False
        """Set it when a plugin's answer may have changed."""
        self._plugins = plugins
        self._nodes = nodes
        self._nodes_version = -1
        self._requested: Counter[str] = Counter()
        self._amounts: dict[str, Ints] = {}

    def count(self, pod: Pod, sign: int) -> None:
        """The name that every class answers to is provided only while a pod asks for it."""
        for container in pod.devices.containers:
            for name, _ in container.resources:
                if name.startswith(DEVICE_CLASS_PREFIX):
                    self.stale |= name not in self._requested
                    self._requested[name] += sign
                    if not self._requested[name]:
                        del self._requested[name]

    def applied_to(self, node: Node) -> Node:
        """What a node advertises itself is left as it is."""
        if not (self._amounts or node.provided):
            return node
        own = {
            name: amount for name, amount in node.allocatable.items() if name not in node.provided
        }
        row = self._nodes.row(node.name)
        more = {
            name: int(amounts[row])
            for name, amounts in self._amounts.items()
            if row is not None and row < len(amounts) and amounts[row] > 0 and not own.get(name)
        }
        return replace(node, allocatable=own | more, provided=frozenset(more))

    def changed_nodes(self) -> Iterator[Node]:
        """The caller must put each in the table."""
        nodes = self._nodes
        if not self.stale and self._nodes_version == nodes.version:
            return
        self.stale, self._nodes_version = False, nodes.version
        old, self._amounts = self._amounts, self._ask()
        changed = np.zeros(nodes.size, bool)
        for name in old.keys() | self._amounts.keys():
            amounts = self._amounts.get(name, 0)
            changed |= (nodes.allocatable(name) != amounts) & ~nodes.advertise(name)
        for node in filter(None, map(nodes.get, np.flatnonzero(changed).tolist())):
            yield self.applied_to(node)

    def _ask(self) -> dict[str, Ints]:
        amounts: dict[str, Ints] = {}
        for call in self._plugins.node_resources:
            try:
                given = call.one(dict, self._requested.keys(), self._nodes) or {}
                for each in given.values():
                    call.check_array(each, "i", self._nodes.size)
            except PluginError as error:
                _log.exception("A plugin failed", error=str(error))
            else:
                amounts = {name: np.maximum(each, 0) for name, each in given.items()} | amounts
        return amounts
