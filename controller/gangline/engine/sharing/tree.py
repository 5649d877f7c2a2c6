"""The Queues as a tree, and the faults in their specs."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from gangline.engine.precedence.victim_scope import MAX_QUEUE_DEPTH
from gangline.model.queues import QueueSpec, QuotaKey, TeamQueue, written_quota


@dataclass(slots=True, eq=False)
class QueueNode:
    id: int
    """It stays the same while the process lives. Work in no queue has the id 0."""
    name: str
    spec: QueueSpec
    path: tuple["QueueNode", ...] = ()
    """Its ancestors from the top, and then itself."""
    children: list["QueueNode"] = field(default_factory=list)
    guarantees: dict[int, int] = field(default_factory=dict)
    """By the id of each quota key that it lists."""
    limits: dict[int, int] = field(default_factory=dict)
    fault: tuple[str, str] | None = None
    """The reason and the message for which its work cannot start."""

    @property
    def depth(self) -> int:
        return len(self.path) - 1

    @property
    def min_runtime(self) -> float:
        return max([each.spec.min_runtime for each in self.path])

    def walk(self) -> Iterator["QueueNode"]:
        yield self
        for child in self.children:
            yield from child.walk()


class QueueTree:
    def __init__(self, queues: Mapping[str, TeamQueue], earlier: "QueueTree | None" = None) -> None:
        """Ids are taken over from the `earlier` tree, since waiting groups still carry them."""
        self.ids: dict[str, int] = earlier.ids if earlier else {"": 0}
        self.key_ids: dict[QuotaKey, int] = earlier.key_ids if earlier else {}
        self.keys: dict[int, QuotaKey] = {}
        """Every quota key that some Queue lists, by its id."""
        self.by_name = {name: self._node(name, queues[name].spec) for name in sorted(queues)}
        self.unqueued = self._node("", QueueSpec())
        self.unqueued.path = (self.unqueued,)
        self.top: list[QueueNode] = []
        for node in self.by_name.values():
            node.path, node.fault = self._path_to(node)
            (node.path[-2].children if node.depth else self.top).append(node)
        self.by_id = {node.id: node for node in (self.unqueued, *self.by_name.values())}
        self.guaranteed = {
            key for x in self.by_name.values() for key, amount in x.guarantees.items() if amount
        }

    def siblings(self, node: QueueNode) -> list[QueueNode]:
        return [x for x in (node.path[-2].children if node.depth else self.top) if x is not node]

    def faults(self, node: QueueNode, capacity: Mapping[int, int]) -> Iterator[tuple[str, str]]:
        if node.fault:
            yield node.fault
        if node.children and (listed := node.spec.namespaces - _listed_below(node)):
            names = ", ".join(sorted(listed))
            yield "NamespaceOnParent", f"only a queue without children takes work: {names}"
        together: Counter[int] = Counter()
        for each in (node, *self.siblings(node)):
            together.update(each.guarantees)
        for key, guarantee in node.guarantees.items():
            if guarantee > node.limits.get(key, guarantee):
                yield "GuaranteeOverLimit", f"its guarantee of {self.keys[key]} is over its limit"
            room = self._parents_guarantee(node, key) if node.depth else capacity[key]
            if guarantee and together[key] > room:
                yield self._overcommitted(node, self.keys[key], together[key], room)
        if not node.children and any(node.guarantees.values()):
            own = {self.keys[key].resource for key, amount in node.guarantees.items() if amount}
            others = {self.keys[key].resource for key in self.guaranteed} - own
            if lacking := " or ".join(sorted(name for name in others if "/" not in name)):
                message = f"it has no guarantee of {lacking}, as others do, so such work borrows"
                yield "GuaranteeMissing", message

    def _parents_guarantee(self, node: QueueNode, key: int) -> int:
        """A parent may state it for the same nodes, for more of them, or model by model."""
        own, stated = self.keys[key], node.path[-2].guarantees
        alike = {
            self.keys[x]: amount
            for x, amount in stated.items()
            if self.keys[x].resource == own.resource
        }
        wider = [amount for x, amount in alike.items() if x == own or own.is_narrower_than(x)]
        narrower = (amount for x, amount in alike.items() if x.is_narrower_than(own))
        return min(wider) if wider else sum(narrower)

    @staticmethod
    def _overcommitted(node: QueueNode, key: QuotaKey, total: int, room: int) -> tuple[str, str]:
        amounts = [written_quota(key.resource, each) for each in (total, room)]
        whose = f"its parent {node.spec.parent} guarantees" if node.depth else "the cluster has"
        return (
            "GuaranteeOverParent" if node.depth else "GuaranteeOverCluster",
            f"it and its siblings are guaranteed {amounts[0]} {key}, and {whose} {amounts[1]}",
        )

    def _node(self, name: str, spec: QueueSpec) -> QueueNode:
        node = QueueNode(self.ids.setdefault(name, len(self.ids)), name, spec)
        for quota in spec.quotas:
            key = self.key_ids.setdefault(quota.key, len(self.key_ids))
            self.keys[key], node.guarantees[key] = quota.key, quota.guarantee
            if quota.limit is not None:
                node.limits[key] = quota.limit
        return node

    def _path_to(self, node: QueueNode) -> tuple[tuple[QueueNode, ...], tuple[str, str] | None]:
        """A queue whose place in the tree is not known stands alone at the top."""
        path = [node]
        while True:
            top, fault = path[-1], None
            parent = self.by_name.get(top.spec.parent)
            if top.spec.problem:
                fault = "Unreadable", f"Queue {top.name} cannot be read: {top.spec.problem}"
            elif not top.spec.parent:
                return tuple(reversed(path)), None
            elif parent is None:
                fault = "ParentMissing", f"there is no parent Queue {top.spec.parent}"
            elif parent in path:
                names = ", ".join(sorted(each.name for each in path[path.index(parent) :]))
                fault = "ParentCycle", f"its parents form a cycle: {names}"
            elif len(path) == MAX_QUEUE_DEPTH:
                fault = "TooDeep", f"its tree is over {MAX_QUEUE_DEPTH} deep"
            else:
                path.append(parent)
            if fault:
                return (node,), fault


def _listed_below(node: QueueNode) -> set[str]:
    return {name for each in node.walk() if not each.children for name in each.spec.namespaces}
