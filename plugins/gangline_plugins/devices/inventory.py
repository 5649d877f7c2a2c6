"""The devices as arrays: which nodes reach each, and how many of a set are free on each node.

A device is a number, good until the catalogue changes.
"""

from collections.abc import Container, Iterable
from dataclasses import dataclass

import msgspec
import numpy as np

from gangline.plugin import Bools, Ints, Nodes
from gangline_plugins.devices.catalogue import Catalogue, Reach
from gangline_plugins.devices.wire import DeviceId

_NO_ROWS: Ints = np.zeros(0, np.int64)


@dataclass(slots=True, eq=False)
class Supply:
    """A set of devices. One that several nodes reach is counted on each of them."""

    members: Bools
    free: Ints

    def covers(self, other: "Supply") -> bool:
        return self is other or not (other.members & ~self.members).any()


class Inventory:
    def __init__(self, catalogue: Catalogue, held: Container[DeviceId], nodes: Nodes) -> None:
        pools = list(catalogue.pools())
        self.devices = [device for pool in pools for device in pool.devices]
        self.numbers = {device.id: number for number, device in enumerate(self.devices)}
        self.free = np.array([device.id not in held for device in self.devices], bool)
        self.local = np.array([bool(device.reach.node) for device in self.devices], bool)
        self.supplies: dict[bytes, Supply] = {}
        self._in_flux = {reach for pool in pools for reach in pool.in_flux}
        self._reaches: dict[Reach, int] = {}
        self._reach_of = np.array(
            [self._reaches.setdefault(each.reach, len(self._reaches)) for each in self.devices],
            np.int64,
        )
        order = np.argsort(self._reach_of, kind="stable")
        self._by_reach = np.split(order, np.cumsum(np.bincount(self._reach_of))[:-1])
        self._attributes: dict[str, Ints] = {}
        self.locate(nodes)

    def locate(self, nodes: Nodes) -> None:
        """Work out again what depends on the nodes."""
        self.nodes = nodes
        self._rows = [self._rows_of(reach) for reach in self._reaches]
        widths = np.array([len(rows) for rows in self._rows], np.int64)
        self.width: Ints = widths[self._reach_of]
        self._link_rows = np.concatenate([_NO_ROWS, *self._rows])
        self._link_reaches = np.repeat(np.arange(len(widths)), widths)
        self.in_flux = np.zeros(nodes.size, bool)
        """The nodes whose devices are not all known."""
        for reach in self._in_flux:
            self.in_flux[self._rows_of(reach)] = True
        for supply in self.supplies.values():
            supply.free = self.totals(supply.members & self.free)

    def supply(self, members: Bools) -> Supply:
        """The same object for the same devices, kept up to date from now on."""
        if (supply := self.supplies.get(key := np.packbits(members).tobytes())) is None:
            supply = self.supplies[key] = Supply(members, self.totals(members & self.free))
        return supply

    def set_free(self, device: DeviceId, free: bool) -> None:
        if (number := self.numbers.get(device)) is None:
            return
        self.free[number] = free
        rows = self.rows(number)
        for supply in self.supplies.values():
            if supply.members[number]:
                supply.free[rows] += 1 if free else -1

    def count(self, devices: Iterable[DeviceId], supply: Supply) -> int:
        numbers = map(self.numbers.get, devices)
        return sum([bool(supply.members[each]) for each in numbers if each is not None])

    def rows(self, number: int) -> Ints:
        rows: Ints = self._rows[self._reach_of[number]]
        return rows

    def near(self, row: int) -> Ints:
        """The devices that a node reaches."""
        reaches = self._link_reaches[self._link_rows == row].tolist()
        return np.concatenate([_NO_ROWS, *(self._by_reach[each] for each in reaches)])

    def totals(self, per_device: Bools | Ints) -> Ints:
        """For each node, the sum over the devices that it reaches."""
        per_reach = np.zeros(len(self._rows), np.int64)
        np.add.at(per_reach, self._reach_of, per_device.astype(np.int64, copy=False))
        per_node = np.zeros(self.nodes.size, np.int64)
        np.add.at(per_node, self._link_rows, per_reach[self._link_reaches])
        return per_node

    def attribute(self, name: str) -> Ints:
        """For each device an id of its value, or -1 if it has none."""
        if name not in self._attributes:
            ids: dict[bytes, int] = {}
            values = (device.attribute(name) for device in self.devices)
            self._attributes[name] = np.array(
                [ids.setdefault(msgspec.json.encode(x), len(ids)) if x else -1 for x in values],
                np.int64,
            )
        return self._attributes[name]

    def matched_sets(self, supply: Supply, attribute: str, size: int) -> Ints:
        """Per node: how many sets of free devices with one value a supply of local ones yields."""
        values = self.attribute(attribute)
        usable = np.flatnonzero(supply.members & self.free & (values >= 0))
        kinds = self._reach_of[usable] * len(values) + values[usable]
        _, first, counts = np.unique(kinds, return_index=True, return_counts=True)
        sets = np.zeros(len(values), np.int64)
        sets[usable[first]] = counts // size
        return self.totals(sets)

    def islands(self, members: Bools) -> tuple[Ints, Ints]:
        """Parts of the cluster that share none of these devices: each node's, and their free."""
        ids = np.arange(self.nodes.size)
        for reach in np.unique(self._reach_of[members & (self.width > 1)]).tolist():
            joined = ids[self._rows[reach]]
            ids[np.isin(ids, joined)] = joined.min()
        ids = np.unique(ids, return_inverse=True)[1]
        island_of = np.zeros(len(self._rows), np.int64)
        island_of[self._link_reaches] = ids[self._link_rows]
        usable = members & self.free & (self.width > 0)
        return ids, np.bincount(island_of[self._reach_of[usable]], minlength=ids.max(initial=0) + 1)

    def _rows_of(self, reach: Reach) -> Ints:
        if reach.node:
            row = self.nodes.row(reach.node)
            return _NO_ROWS if row is None else np.array([row])
        selector = reach.selector
        return np.flatnonzero(self.nodes.matching(selector) if selector else self.nodes.present)
