"""Which nodes reach which devices. Devices with the same reach are counted together."""

from collections.abc import Iterable, Sequence

import numpy as np

from gangline.plugin import Bools, Ints, Nodes
from gangline_plugins.devices.slices import Reach

_NONE: Ints = np.zeros(0, np.int64)


class Reachability:
    def __init__(self, reaches: Sequence[Reach], incomplete: Iterable[Reach], nodes: Nodes) -> None:
        """`reaches` has an entry for each device."""
        self._reaches: dict[Reach, int] = {}
        self._incomplete = set(incomplete)
        self.reach_of: Ints = np.array(
            [self._reaches.setdefault(each, len(self._reaches)) for each in reaches], np.int64
        )
        self.local: Bools = np.array([bool(x.node) for x in self._reaches], bool)[self.reach_of]
        order = np.argsort(self.reach_of, kind="stable")
        self._devices = np.split(order, np.cumsum(np.bincount(self.reach_of))[:-1])
        self.locate(nodes)

    def locate(self, nodes: Nodes) -> None:
        """Work out again what depends on the nodes."""
        self.nodes = nodes
        self.rows = [self._rows_of(reach) for reach in self._reaches]
        """By reach."""
        widths = np.array([len(rows) for rows in self.rows], np.int64)
        self.width: Ints = widths[self.reach_of]
        self._link_rows = np.concatenate([_NONE, *self.rows])
        self._link_reaches = np.repeat(np.arange(len(widths)), widths)
        self._near: dict[int, Ints] = {}
        self.incomplete = np.zeros(nodes.size, bool)
        """The nodes whose devices are not all known."""
        for reach in self._incomplete:
            self.incomplete[self._rows_of(reach)] = True

    def near(self, row: int) -> Ints:
        """The devices that a node reaches."""
        if (near := self._near.get(row)) is None:
            reaches = self._link_reaches[self._link_rows == row].tolist()
            near = np.concatenate([_NONE, *(self._devices[each] for each in reaches)])
            # What all nodes reach would be kept once for each.
            if self.local[near].all():
                self._near[row] = near
        return near

    def by_reach(self, per_device: Bools | Ints) -> Ints:
        sums = np.zeros(len(self.rows), np.int64)
        np.add.at(sums, self.reach_of, per_device.astype(np.int64, copy=False))
        return sums

    def by_node(self, per_reach: Ints) -> Ints:
        sums = np.zeros(self.nodes.size, np.int64)
        np.add.at(sums, self._link_rows, per_reach[self._link_reaches])
        return sums

    def totals(self, per_device: Bools | Ints) -> Ints:
        """For each node, the sum over the devices that it reaches."""
        return self.by_node(self.by_reach(per_device))

    def totals_once(self, per_device: Bools | Ints) -> Ints:
        """The same, but a device that several nodes reach counts only on the first of them."""
        reaches, first = np.unique(self._link_reaches, return_index=True)
        sums = np.zeros(self.nodes.size, np.int64)
        np.add.at(sums, self._link_rows[first], self.by_reach(per_device)[reaches])
        return sums

    def islands(self, links: Iterable[Sequence[int]]) -> Ints:
        """An id for each node. All the nodes of the reaches in one link have the same."""
        ids = np.arange(self.nodes.size)
        for reaches in links:
            if len(joined := ids[np.concatenate([self.rows[each] for each in reaches])]):
                ids[np.isin(ids, joined)] = joined.min()
        return np.unique(ids, return_inverse=True)[1]

    def by_island(self, ids: Ints, per_reach: Ints) -> Ints:
        reaches, first = np.unique(self._link_reaches, return_index=True)
        sums = np.zeros(ids.max(initial=0) + 1, np.int64)
        np.add.at(sums, ids[self._link_rows[first]], per_reach[reaches])
        return sums

    def _rows_of(self, reach: Reach) -> Ints:
        if reach.node:
            row = self.nodes.row(reach.node)
            return _NONE if row is None else np.array([row])
        selector = reach.selector
        return np.flatnonzero(self.nodes.matching(selector) if selector else self.nodes.present)
