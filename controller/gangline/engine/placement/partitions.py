"""Topology levels, intersected into partitions of the nodes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from gangline.engine.diagnosis import Labels
from gangline.plugin import Domains, Floats, Ints
from gangline.state.nodes import NodeTable


@dataclass(frozen=True, slots=True, eq=False)
class Partition:
    ids: Ints
    """Each node's domain. Nodes that are in none have the id `count`."""
    count: int
    levels: tuple[Domains, ...] = ()

    def totals(self, per_node: Ints | Floats) -> Floats:
        return np.bincount(self.ids, per_node, self.count + 1)[:-1].astype(float, copy=False)

    @property
    def name(self) -> str:
        return self.levels[-1].name

    def labels(self, domain: int) -> Labels:
        row = int(np.argmax(self.ids == domain))
        named = (level for level in self.levels if level.ids[row] >= 0)
        return tuple(dict.fromkeys((each.name, each.names[each.ids[row]]) for each in named))


def whole(nodes: NodeTable) -> Partition:
    return nodes.cached(whole, lambda: Partition(np.zeros(nodes.size, np.int64), 1))


def partition_at(levels: Sequence[Domains], nodes: NodeTable) -> Partition:
    """The domains of the last level. Racks of one name in two blocks are two domains."""
    return nodes.cached((partition_at, *levels), partial(_partition_at, tuple(levels), nodes))


def nest(outer: Partition, inner: Partition, nodes: NodeTable) -> tuple[Partition, Ints]:
    """The domains of `inner` cut along those of `outer`, and the outer domain of each."""

    def compute() -> tuple[Partition, Ints]:
        inside = (outer.ids < outer.count) & (inner.ids < inner.count)
        codes, ids = _number(np.where(inside, outer.ids * inner.count + inner.ids, -1))
        return Partition(ids, len(codes)), codes // max(inner.count, 1)

    return nodes.cached((nest, outer, inner), compute)


def _partition_at(levels: tuple[Domains, ...], nodes: NodeTable) -> Partition:
    inside = nodes.present.copy()
    ids = np.zeros(nodes.size, np.int64)
    for level in levels:
        own, span = level.ids + 1, len(level.names) + 1
        if level.required:
            inside &= level.ids >= 0
        elif level is levels[-1]:
            # Nothing is known about the links of an unlabelled node, so it is a domain of its own.
            own, span = np.where(level.ids >= 0, own, span + nodes.name_order), span + nodes.size
        codes, ids = _number(np.where(inside, ids * span + own, -1))
    return Partition(ids, len(codes), levels)


def _number(codes: Ints) -> tuple[Ints, Ints]:
    """The distinct codes that are not negative, and each entry's index among them."""
    distinct = np.unique(codes[codes >= 0])
    return distinct, np.where(codes >= 0, np.searchsorted(distinct, codes), len(distinct))
