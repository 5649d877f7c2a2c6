"""Nodes, namespaces and priority classes, read into the model."""

from msgspec import field

from gangline.dialects.requests import amounts
from gangline.dialects.wire import Metadata, Reader, Wire
from gangline.model.kinds import NAMESPACE, NODE, PRIORITY_CLASS
from gangline.model.nodes import Node, Taint
from gangline.model.priority import PriorityClass
from gangline.model.quantity import MAX_AMOUNT, Quantity, in_units


class _NodeSpec(Wire):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class _NodeStatus(Wire):
    allocatable: dict[str, Quantity] = {}
    declared_features: tuple[str, ...] = ()


class _Node(Wire):
    metadata: Metadata
    spec: _NodeSpec = field(default_factory=_NodeSpec)
    status: _NodeStatus = field(default_factory=_NodeStatus)


class _Namespace(Wire):
    metadata: Metadata


class _PriorityClass(Wire):
    metadata: Metadata
    value: int = 0
    preemption_policy: str = ""


def _node(wire: _Node) -> Node:
    allocatable = amounts(wire.status.allocatable, "status.allocatable")
    return Node(
        wire.metadata.name,
        wire.metadata.labels,
        wire.metadata.annotations,
        {name: min(in_units(name, amount), MAX_AMOUNT) for name, amount in allocatable.items()},
        wire.spec.taints,
        wire.spec.unschedulable,
        wire.status.declared_features,
    )


def _priority_class(wire: _PriorityClass) -> PriorityClass:
    return PriorityClass(wire.value, wire.preemption_policy != "Never")


NODES = Reader(NODE, _Node, _node)
NAMESPACES = Reader(NAMESPACE, _Namespace, lambda wire: wire.metadata.labels)
PRIORITY_CLASSES = Reader(PRIORITY_CLASS, _PriorityClass, _priority_class)
