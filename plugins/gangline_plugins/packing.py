"""Fills nodes one after another, so that whole nodes stay free. It can spread pods instead."""

from functools import partial
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from gangline.plugin import Cluster, Floats, Nodes, Plugin, Shape, Slope, hook

_Weight = Annotated[float, Meta(ge=0, le=1000)]


class Packing(Plugin):
    class Args(Struct, frozen=True, rename="camel"):
        strategy: Literal["Pack", "Spread"] = "Pack"
        resources: dict[str, _Weight] = {}
        """Weights by resource. CPU and memory default to 1, and extended resources to 4."""

    args: Args

    @hook
    def score_additive(self, shape: Shape, cluster: Cluster) -> Slope:
        nodes = cluster.nodes
        factors, step = nodes.cached((self, shape.requests), partial(self._factors, shape, nodes))
        left = -step
        for resource, factor in factors:
            left += cluster.free(resource) * factor
        return Slope(100 - left, step) if self.args.strategy == "Pack" else Slope(left, -step)

    def _factors(self, shape: Shape, nodes: Nodes) -> tuple[list[tuple[str, Floats]], Floats]:
        """The points that one unit of each resource is worth on each node, and one pod."""
        weights = {"cpu": 1.0, "memory": 1.0}
        weights |= {name: 4.0 for name, _ in shape.requests if "/" in name}
        weights |= {
            name: weight
            for name, weight in self.args.resources.items()
            if name in weights or shape.request(name)
        }
        if not any(shape.request(name) for name in weights):
            # Pods that ask for nothing are still packed or spread, by their number.
            weights["pods"] = 1.0
        total = sum(weights.values()) or 1
        factors = [
            (name, 100 * weight / total / np.maximum(nodes.allocatable(name), 1))
            for name, weight in weights.items()
        ]
        step = np.sum([shape.request(name) * factor for name, factor in factors], axis=0)
        return factors, step
