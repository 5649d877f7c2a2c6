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
        # The first taint costs the most, so that any clean node beats every tainted one clearly.
        scores: Floats = 100 / (1 + 2 * np.sum(disliked, axis=0))
        return scores
