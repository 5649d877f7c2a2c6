"""The nodes as a table: a row per node, and arrays that are derived on first use."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from cachetools import FIFOCache

from gangline.model.nodes import Node, Taint
from gangline.model.pods import Shape
from gangline.model.selectors import NodeSelector, NodeTerm, Requirement, Selector
from gangline.plugin import Bools, Floats, Ints, Label
from gangline.state.columns import Columns
from gangline.text import natural_order

T = TypeVar("T")


class NodeTable:
    def __init__(self) -> None:
        self.names: list[str] = []
        self.version = 0
        self._nodes: list[Node | None] = []
        self._rows: dict[str, int] = {}
        self._spare_rows: list[int] = []
        self._allocatable = Columns()
        self._labels: FIFOCache[str, Label] = FIFOCache(128)
        self._label_keys: Counter[str] = Counter()
        self._name_order: Ints | None = None
        self._cache: FIFOCache[Hashable, Any] = FIFOCache(1024)

    def claim_row(self, name: str) -> int:
        """The row for a name. A pod can be seen before its node, so the row may have no node."""
        if (row := self._rows.get(name)) is not None:
            return row
        if self._spare_rows:
            row = self._spare_rows.pop()
            self.names[row] = name
        else:
            row = len(self.names)
            self.names.append(name)
            self._nodes.append(None)
            self._allocatable.resize(row + 1)
            self._labels.clear()
        self._rows[name], self._name_order = row, None
        self._changed()
        return row

    def release_row(self, row: int) -> None:
        del self._rows[self.names[row]]
        self._spare_rows.append(row)

    def set(self, row: int, node: Node | None) -> None:
        old, self._nodes[row] = self._nodes[row], node
        for resource in old.allocatable if old else ():
            self._allocatable.writable(resource)[row] = 0
        for resource, amount in node.allocatable.items() if node else ():
            self._allocatable.writable(resource)[row] = amount
        self._allocatable.drop_unused()
        self._label_keys.update(node.labels.keys() if node else ())
        for key in old.labels if old else ():
            self._label_keys[key] -= 1
            if not self._label_keys[key]:
                del self._label_keys[key]
        if self._labels:
            before, after = (each.labels.items() if each else set() for each in (old, node))
            for key, _ in before ^ after:
                self._labels.pop(key, None)
        self._changed()

    def _changed(self) -> None:
        self.version += 1
        self._cache.clear()

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        try:
            value: T = self._cache[key]
        except KeyError:
            value = compute()
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
            self._cache[key] = value
        return value

    @property
    def size(self) -> int:
        return len(self._nodes)

    @property
    def present(self) -> Bools:
        return self.cached("present", lambda: self._where(lambda node: True))

    @property
    def cordoned(self) -> Bools:
        return self.cached("cordoned", lambda: self._where(lambda node: node.cordoned))

    @property
    def taints(self) -> Mapping[Taint, Bools]:
        return self.cached("taints", self._taints)

    @property
    def resources(self) -> Collection[str]:
        return self._allocatable.names

    @property
    def name_order(self) -> Ints:
        """Each row's place by name. Ties are broken by it, since rows depend on history."""
        if self._name_order is None:
            keys = list(map(natural_order, self.names))
            self._name_order = np.argsort(sorted(range(self.size), key=keys.__getitem__))
            self._name_order.flags.writeable = False
        return self._name_order

    def get(self, row: int) -> Node | None:
        return self._nodes[row]

    def row(self, name: str) -> int | None:
        return self._rows.get(name)

    def by_name(self, values: Mapping[str, float], default: float = 0) -> Floats:
        return np.array([values.get(name, default) for name in self.names], np.float64)

    def allocatable(self, resource: str) -> Ints:
        return self._allocatable.view(resource)

    def advertise(self, resource: str) -> Bools:
        def compute() -> Bools:
            provided = self._where(lambda node: resource in node.provided)
            return (self.allocatable(resource) > 0) & ~provided

        return self.cached(("advertise", resource), compute)

    def label(self, key: str) -> Label:
        if (label := self._labels.get(key)) is None:
            if key not in self._label_keys:
                # A tenant can name any number of keys that no node has.
                return self.cached("no label", lambda: _encode([None] * self.size))
            values = [node.labels.get(key) if node else None for node in self._nodes]
            label = self._labels[key] = _encode(values)
        return label

    def labelled(self, selector: Selector) -> Bools:
        return self.matching(NodeSelector((NodeTerm(selector),))) if selector else self.present

    def matching(self, selector: NodeSelector) -> Bools:
        return self.cached(selector, lambda: self._matching(selector))

    def selected_by(self, shape: Shape) -> Bools:
        labelled = self.labelled(shape.node_labels)
        return labelled & self.matching(shape.node_affinity) if shape.node_affinity else labelled

    def tolerated_by(self, shape: Shape) -> Bools:
        def compute() -> Bools:
            tolerated = self.present.copy()
            for taint, tainted in self.taints.items():
                if taint.effect != "PreferNoSchedule" and not taint.tolerated_by(shape.tolerations):
                    tolerated &= ~tainted
            return tolerated

        return self.cached(("tolerated", shape.tolerations), compute)

    def _where(self, test: Callable[[Node], bool]) -> Bools:
        return np.array([node is not None and test(node) for node in self._nodes], bool)

    def _taints(self) -> dict[Taint, Bools]:
        tainted: dict[Taint, Bools] = {}
        for row, node in enumerate(self._nodes):
            for taint in node.taints if node else ():
                if taint not in tainted:
                    tainted[taint] = np.zeros(self.size, bool)
                tainted[taint][row] = True
        for mask in tainted.values():
            mask.flags.writeable = False
        return dict(sorted(tainted.items(), key=lambda item: item[0]))

    def _matching(self, selector: NodeSelector) -> Bools:
        matched = np.zeros(self.size, bool)
        for term in selector.node_selector_terms:
            tests = [self._by_label(each) for each in term.match_expressions]
            tests += [self._by_name(each) for each in term.match_fields]
            if tests:
                matched |= np.logical_and.reduce(tests)
        return matched & self.present

    def _by_label(self, requirement: Requirement) -> Bools:
        label = self.label(requirement.key)
        # The last entry is for the id -1.
        accepted = np.zeros(len(label.values) + 1, bool)
        if requirement.operator in ("In", "NotIn"):
            ids: dict[str, int] = self.cached(
                ("ids", requirement.key), lambda: {v: i for i, v in enumerate(label.values)}
            )
            accepted[[ids[value] for value in requirement.values if value in ids]] = True
            accepted ^= requirement.operator == "NotIn"
        else:
            accepted[:] = [requirement.accepts(value) for value in (*label.values, None)]
        return accepted[label.ids]

    def _by_name(self, requirement: Requirement) -> Bools:
        named = np.zeros(self.size, bool)
        if requirement.key != "metadata.name" or requirement.operator not in ("In", "NotIn"):
            return named
        named[[self._rows[name] for name in requirement.values if name in self._rows]] = True
        return named if requirement.operator == "In" else ~named


def _encode(per_node: Sequence[str | None]) -> Label:
    values = sorted({value for value in per_node if value is not None}, key=natural_order)
    index: dict[str | None, int] = {value: position for position, value in enumerate(values)}
    ids = np.array([index.get(value, -1) for value in per_node], np.int64)
    present = ids >= 0
    ids.flags.writeable = present.flags.writeable = False
    return Label(ids, values, present, unique=len(values) == np.count_nonzero(present))
