"""Keeps pods off cordoned nodes."""

from gangline.plugin import Mask, Nodes, Plugin, Shape, Taint, hook, rules

_CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")


class Cordons(Plugin):
    evaluates = (rules.CORDONS,)

    @hook
    def filter_static(self, shape: Shape, nodes: Nodes) -> Mask | None:
        if _CORDON.tolerated_by(shape.tolerations):
            return None
        return Mask(~nodes.cordoned, "are cordoned")
