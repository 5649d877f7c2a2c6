"""Nodes, their taints, and the tolerations that answer them."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

NOMINATED_TAINT = "gangline.dev/nominated"
"""It keeps other schedulers off a node that is being cleared. Its value says whose it is."""
_UNREACHABLE = "node.kubernetes.io/unreachable"
_NOT_READY = "node.kubernetes.io/not-ready"
NOT_READY_TAINTS = (_NOT_READY, _UNREACHABLE)


class Taint(Struct, frozen=True, order=True):
    key: str
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
    value: str = ""

    def __str__(self) -> str:
        return f"{self.key}={self.value}" if self.value else self.key

    def tolerated_by(self, tolerations: Iterable["Toleration"]) -> bool:
        return any(toleration.tolerates(self) for toleration in tolerations)


class Toleration(Struct, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        if self.operator in ("", "Equal"):
            return self.value == taint.value
        return self.operator == "Exists"


class Node(Struct, frozen=True, gc=False):
    name: str
    labels: dict[str, str]
    annotations: dict[str, str]
    allocatable: dict[str, int]
    """CPU in millicores, everything else in whole units."""
    taints: tuple[Taint, ...] = ()
    cordoned: bool = False
    features: tuple[str, ...] = ()
    """What its kubelet declares that it can do."""
    provided: frozenset[str] = frozenset()
    """The resources in `allocatable` that a plugin has put there."""

    @property
    def unreachable(self) -> bool:
        """Whether the node lifecycle controller has given up on it, or is about to."""
        return any(
            each.key == _UNREACHABLE or (each.key, each.effect) == (_NOT_READY, "NoExecute")
            for each in self.taints
        )


def nominated_taint(scheduler_name: str) -> Taint:
    # A taint's value is a label value, which is shorter than a scheduler's name can be.
    value = scheduler_name[:63].rstrip(".-")
    return Taint(key=NOMINATED_TAINT, value=value, effect="NoSchedule")
