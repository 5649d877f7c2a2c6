"""Which nodes can reach a piece of storage."""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct

from gangline.plugin import Bools, Ints, Nodes, NodeSelector, NodeTerm, Requirement, Selector

_ZONE, _REGION = "topology.kubernetes.io/zone", "topology.kubernetes.io/region"
# Each label that places a volume, and the one that stands in for it on a node that lacks it.
_ZONE_LABELS = {
    _ZONE: _ZONE,
    _REGION: _REGION,
    "failure-domain.beta.kubernetes.io/zone": _ZONE,
    "failure-domain.beta.kubernetes.io/region": _REGION,
}
_NO_ROWS: Ints = np.zeros(0, np.int64)


class Reach(Struct, frozen=True, cache_hash=True):
    affinity: NodeSelector | None = None
    zones: Selector = ()


EVERYWHERE = Reach()


def any_of(*selectors: Selector) -> Reach:
    return Reach(NodeSelector(tuple(NodeTerm(selector) for selector in selectors)))


def zones_in(labels: Mapping[str, str]) -> Selector:
    """A label may list several zones. As upstream, one with an empty entry is passed over."""
    listed = {key: labels[key].split("__") for key in _ZONE_LABELS if key in labels}
    return tuple(Requirement(key, "In", tuple(each)) for key, each in listed.items() if all(each))


class Locator:
    """Finds the nodes of a reach. It is good until a node changes."""

    def __init__(self, nodes: Nodes) -> None:
        self.nodes = nodes
        self._rows: dict[Reach, Ints] = {}
        self._rows_by_label: dict[str, dict[str, Ints]] = {}

    def mask(self, reach: Reach) -> Bools:
        if reach == EVERYWHERE:
            return self.nodes.present
        mask = np.zeros(self.nodes.size, bool)
        mask[self.rows(reach)] = True
        return mask

    def only(self, node: str) -> Bools:
        mask = np.zeros(self.nodes.size, bool)
        if (row := self.nodes.row(node)) is not None:
            mask[row] = True
        return mask

    def rows(self, reach: Reach) -> Ints:
        if (rows := self._rows.get(reach)) is None:
            rows = self._selected(reach.affinity)
            for zone in reach.zones:
                rows = rows[self._in_zone(zone)[rows]]
            self._rows[reach] = rows
        return rows

    def _selected(self, affinity: NodeSelector | None) -> Ints:
        match affinity:
            case None:
                return np.flatnonzero(self.nodes.present)
            # Every local volume has a selector of its own, so these must not cost a pass each.
            case NodeSelector([NodeTerm([Requirement(key, "In", [value])], [])]):
                return self._by_value(key).get(value, _NO_ROWS)
        return np.flatnonzero(self.nodes.matching(affinity))

    def _by_value(self, key: str) -> dict[str, Ints]:
        if key not in self._rows_by_label:
            label = self.nodes.label(key)
            order = np.argsort(label.ids, kind="stable")
            starts = np.searchsorted(label.ids[order], np.arange(len(label.values) + 1)).tolist()
            self._rows_by_label[key] = {
                value: order[starts[index] : starts[index + 1]]
                for index, value in enumerate(label.values)
            }
        return self._rows_by_label[key]

    def _in_zone(self, zone: Requirement) -> Bools:
        nodes = self.nodes
        stand_in = Requirement(_ZONE_LABELS[zone.key], "In", zone.values)
        by_stand_in = ~nodes.label(zone.key).present & nodes.labelled((stand_in,))
        # A node with none of the labels is taken to be in a cluster of one zone.
        unzoned = nodes.labelled(tuple(Requirement(key, "DoesNotExist") for key in _ZONE_LABELS))
        return nodes.labelled((zone,)) | by_stand_in | unzoned
