"""The CSI drivers that keep their pods off the nodes on which they are not installed."""

import numpy as np

from gangline.plugin import Bools, Nodes
from gangline_plugins._tables import swap
from gangline_plugins.volumes import wire


class RequiredDrivers:
    def __init__(self) -> None:
        self._required: dict[str, bool] = {}
        self._on_node: dict[str, frozenset[str]] = {}
        self._version = 0

    def __contains__(self, driver: str) -> bool:
        return driver in self._required

    def set_driver(self, name: str, driver: wire.Driver | None) -> bool:
        """This and `set_csi_node` return whether a placement could depend on the change."""
        required = True if driver and driver.spec.prevent_pod_scheduling_if_missing else None
        return swap(self._required, name, required) != required

    def set_csi_node(self, name: str, node: wire.CsiNode | None) -> bool:
        drivers = frozenset(each.name for each in node.spec.drivers) if node else None
        changed = swap(self._on_node, name, drivers) != drivers
        self._version += changed
        return changed and bool(self._required)

    def installed(self, driver: str, nodes: Nodes) -> Bools:
        def compute() -> Bools:
            having = {name: 1.0 for name, each in self._on_node.items() if driver in each}
            return np.asarray(nodes.by_name(having) > 0)

        return nodes.cached((self, driver, self._version), compute)
