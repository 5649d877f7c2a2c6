"""Node selectors, required and preferred node affinity, and the features that nodes declare."""

from collections.abc import Iterator

import numpy as np

from gangline.plugin import Bools, Floats, Mask, Nodes, NodeSelector, Plugin, Shape, hook, rules


class NodeAffinity(Plugin):
    evaluates = (rules.NODE_AFFINITY, rules.NODE_FEATURES)
    weight = 4

    @hook
    def filter_static(self, shape: Shape, nodes: Nodes) -> Iterator[Mask]:
        if shape.node_labels:
            yield Mask(nodes.labelled(shape.node_labels), "do not match the node selector")
        if shape.node_affinity:
            yield Mask(nodes.matching(shape.node_affinity), "do not match the node affinity")
        for feature in shape.node_features:
            yield Mask(_declaring(feature, nodes), f"do not declare the feature {feature}")

    @hook
    def score_static(self, shape: Shape, nodes: Nodes) -> Floats | None:
        if not shape.node_preferences:
            return None
        liked = np.zeros(nodes.size)
        for each in shape.node_preferences:
            liked += each.weight * nodes.matching(NodeSelector((each.preference,)))
        best = float(liked[nodes.selected_by(shape)].max(initial=0))
        return np.minimum(liked * (100 / best), 100) if best > 0 else None


def _declaring(feature: str, nodes: Nodes) -> Bools:
    def compute() -> Bools:
        listed = map(nodes.get, range(nodes.size))
        return np.array([each is not None and feature in each.features for each in listed], bool)

    return nodes.cached(("declaring", feature), compute)
