"""What a pod is charged on a node. Nodes that match the same quota keys are of one class."""

from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np
from cachetools import LRUCache

from gangline.engine.framework.calls import HookCall, PluginError
from gangline.engine.framework.devices import device_amounts
from gangline.engine.framework.registry import Plugins
from gangline.engine.precedence.quota_request import Cell, Charge
from gangline.engine.sharing.tree import QueueTree
from gangline.model.pods import Pod, Shape
from gangline.model.queues import DEVICE_CLASS_PREFIX, in_thousandths
from gangline.model.selectors import equal_to
from gangline.plugin import Ints
from gangline.state.cluster import ClusterState
from gangline.telemetry.logs import get_logger

Amounts = tuple[tuple[str, int], ...]
"""By resource."""

_CACHED = 4096
_log = get_logger(__name__)


def added(charges: Iterable[tuple[Charge, int]]) -> Charge:
    """The sum of so many of each charge."""
    total: dict[Cell, int] = {}
    for charge, count in charges:
        for cell, amount in charge:
            total[cell] = total.get(cell, 0) + count * amount
    return tuple(sorted(total.items()))


def by_key(charge: Charge) -> dict[int, int]:
    total: dict[int, int] = {}
    for cell, amount in charge:
        for key in cell:
            total[key] = total.get(key, 0) + amount
    return total


class Charges:
    def __init__(self, tree: QueueTree, cluster: ClusterState, plugins: Plugins) -> None:
        self.classes: Ints = np.zeros(0, np.int64)
        """Each node's class."""
        self.capacity: dict[int, int] = {}
        """What the cluster has, by quota key."""
        self.resources = {key.resource for key in tree.keys.values()}
        self.counts_devices = any("/" in each for each in self.resources)
        self._keys = tree.keys
        self._cluster = cluster
        self._plugins = plugins
        self._class_ids: dict[tuple[int, ...], int] = {}
        self._cells: list[dict[str, Cell]] = []
        self._charges: dict[tuple[Amounts, int], Charge] = {}
        self._amounts: LRUCache[Shape, Amounts] = LRUCache(_CACHED)
        self._units: LRUCache[str, dict[str, float]] = LRUCache(_CACHED)
        self.follow_nodes()

    def units_have_changed(self) -> bool:
        """Whether a request for some extended resource now stands for other devices."""
        return any(self._unit_of(name) != known for name, known in self._units.items())

    def follow_nodes(self) -> Ints:
        """Returns the rows whose class has changed."""
        nodes, keys = self._cluster.nodes, self._keys
        # A node that is gone has no labels, and its pods still count where no selector is set.
        masks = {
            id_: nodes.labelled(equal_to(dict(key.node_labels))) | (not key.node_labels)
            for id_, key in keys.items()
        }
        totals = {name: self._capacity_of(name) for name in self.resources}
        self.capacity = {
            id_: in_thousandths(
                key.resource, int(totals[key.resource][masks[id_]].sum(dtype=float))
            )
            for id_, key in keys.items()
        }
        # Each selector splits the classes that there are so far.
        ids = np.zeros(nodes.size, np.int64)
        for id_ in {key.node_labels: id_ for id_, key in keys.items() if key.node_labels}.values():
            ids = np.unique(2 * ids + masks[id_], return_inverse=True)[1]
        firsts = np.unique(ids, return_index=True)[1]
        found = [self._class(tuple(x for x in keys if masks[x][row])) for row in firsts]
        old, self.classes = self.classes, np.array(found, np.int64)[ids]
        return np.flatnonzero(old != self.classes[: len(old)])

    def classes_for(self, shape: Shape) -> tuple[int, ...]:
        """Those that have a node on which the shape could ever run, or else all."""
        if len(self._cells) == 1:
            return (0,)
        nodes = self._cluster.nodes

        def compute() -> tuple[int, ...]:
            usable = nodes.selected_by(shape) & nodes.tolerated_by(shape)
            for name, amount in shape.requests:
                usable &= nodes.allocatable(name) >= amount
            return tuple(np.unique(self.classes[usable if usable.any() else ~usable]).tolist())

        return nodes.cached((self, shape), compute) or (self._class(self._unselective()),)

    def class_of(self, node: str) -> int:
        row = self._cluster.nodes.row(node)
        known = row is not None and row < len(self.classes)
        return int(self.classes[row]) if known else self._class(self._unselective())

    def amounts(self, pod: Pod, claims: Collection[str] = ()) -> Amounts:
        """What it asks for of the resources that Queues list, with the devices of these claims."""
        if (amounts := self._amounts.get(pod.shape)) is None:
            amounts = self._amounts[pod.shape] = self._requested(pod.shape)
        if not claims:
            return amounts
        total = Counter(dict(amounts))
        for claim in claims:
            total.update(self.devices_in(claim))
        return tuple(sorted(total.items()))

    def devices_in(self, claim: str) -> dict[str, int]:
        return self._listed(self._ask(self._plugins.claim_devices, claim))

    def claims_of(self, pod: Pod) -> list[str]:
        """The keys of the ResourceClaims that it uses, if any Queue counts devices."""
        if not (pod.claims and self.counts_devices):
            return []
        group = self._cluster.group_of(pod)
        common = [x for x in (group.claims if group else ()) if any(map(x.matches, pod.claims))]
        return sorted({f"{pod.namespace}/{x.claim}" for x in (*pod.claims, *common) if x.claim})

    def charge(self, amounts: Amounts, node_class: int) -> Charge:
        if (charge := self._charges.get((amounts, node_class))) is None:
            if len(self._charges) > _CACHED:
                self._charges.clear()
            cells = self._cells[node_class]
            charge = tuple(sorted((cells[x], amount) for x, amount in amounts if x in cells))
            self._charges[amounts, node_class] = charge
        return charge

    def _unselective(self) -> tuple[int, ...]:
        return tuple(id_ for id_, key in self._keys.items() if not key.node_labels)

    def _class(self, matched: tuple[int, ...]) -> int:
        if matched not in self._class_ids:
            self._class_ids[matched] = len(self._cells)
            cells: dict[str, Cell] = {}
            for id_ in matched:
                resource = self._keys[id_].resource
                cells[resource] = (*cells.get(resource, ()), id_)
            self._cells.append(cells)
        return self._class_ids[matched]

    def _capacity_of(self, resource: str) -> Ints:
        nodes, name = self._cluster.nodes, resource.removeprefix(DEVICE_CLASS_PREFIX)
        for call in self._plugins.class_devices if name != resource else ():
            try:
                if (counts := call(name, self._cluster)) is not None:
                    call.check_array(counts, "i", nodes.size)
                    return np.asarray(counts)
            except PluginError as error:
                _log.exception("A plugin failed", error=str(error))
        return nodes.allocatable(resource)

    def _requested(self, shape: Shape) -> Amounts:
        total: Counter[str] = Counter()
        for name, need in shape.requests:
            if self.counts_devices and "/" in name and name not in self._units:
                self._units[name] = self._unit_of(name)
            if unit := self._units.get(name):
                total.update(self._listed({x: need * each for x, each in unit.items()}))
            elif name in self.resources:
                total[name] += in_thousandths(name, need)
        return tuple(sorted((+total).items()))

    def _unit_of(self, resource: str) -> dict[str, float]:
        return self._ask(self._plugins.request_devices, resource)

    def _listed(self, counts: dict[str, float]) -> dict[str, int]:
        """Rounded down, so that the parts of one device never add up to more than one."""
        return {x: max(1, int(1000 * n + 1e-6)) for x, n in counts.items() if x in self.resources}

    def _ask(self, calls: list[HookCall], about: str) -> dict[str, float]:
        return device_amounts(calls, about, self.resources, self._cluster.nodes)
