"""Keeps pods off nodes whose taints they do not tolerate."""

from collections.abc import Iterator

import numpy as np

from gangline.plugin import Floats, Mask, Nodes, Plugin, Shape, hook, rules

# A cluster can have a taint per node, and a message has room for a few.
_NAMED_TAINTS = 4


class Taints(Plugin):
    evaluates = (rules.TAINTS,)
    weight = 6

    @hook
    def filter_static(self, shape: Shape, nodes: Nodes) -> Iterator[Mask]:
        blocking = [
            taint
            for taint in nodes.taints
            if taint.effect != "PreferNoSchedule" and not taint.tolerated_by(shape.tolerations)
        ]
        for taint in blocking[:_NAMED_TAINTS]:
            # A taint's value often names the tenant that the node is kept for.
            yield Mask(~nodes.taints[taint], f"have the untolerated taint {taint.key}")
        if len(blocking) > _NAMED_TAINTS:
            yield Mask(nodes.tolerated_by(shape), "have other untolerated taints")

    @hook
    def score_static(self, shape: Shape, nodes: Nodes) -> Floats | None:
        disliked = [
            tainted
            for taint, tainted in nodes.taints.items()
            if taint.effect == "PreferNoSchedule" and not taint.tolerated_by(shape.tolerations)
        ]
        if not disliked:
            return None
        counts = np.sum(disliked, axis=0)
        usable = nodes.selected_by(shape) & nodes.tolerated_by(shape)
        extra = np.maximum(counts - counts[usable].min(initial=len(disliked)), 0)
        # The first extra taint costs the most, so that the cleanest nodes beat the others clearly.
        scores: Floats = 100 / (1 + 2 * extra)
        return scores
