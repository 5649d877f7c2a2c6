"""Keeps accelerators usable. One is stranded once the CPU or memory of its node is used up."""

from fnmatch import fnmatchcase

import numpy as np
from msgspec import Struct

from gangline.plugin import Floats, Nodes, Plugin, Shape, hook


class SpareAccelerators(Plugin):
    # Above packing, and together with it below the preferences that a pod states itself.
    weight = 2

    class Args(Struct, frozen=True, rename="camel"):
        resources: tuple[str, ...] = (
            "*gpu*",
            "*/mig-*",
            "*/tpu*",
            "*/neuron*",
            "*/gaudi",
            "*/Ascend*",
        )
        """Patterns for the names of accelerator resources."""

    args: Args

    @hook
    def score_static(self, shape: Shape, nodes: Nodes) -> Floats | None:
        accelerators = nodes.cached(self, lambda: self._accelerators(nodes))
        if not accelerators:
            return None
        share = np.maximum(_share(shape, nodes, "cpu"), _share(shape, nodes, "memory"))
        if used := [name for name in accelerators if shape.request(name)]:
            # How many times more than its due the pod takes, for the accelerators that it uses.
            greed = share / np.maximum.reduce([_share(shape, nodes, name) for name in used])
            scores: Floats = 100 / np.maximum(greed, 1)
            return scores
        equipment = np.sum([nodes.allocatable(name) for name in accelerators], axis=0, dtype=float)
        # A node without any wins by more than packing can make up.
        return np.where(equipment > 0, 50 / np.maximum(share * equipment, 1), 100.0)

    def _accelerators(self, nodes: Nodes) -> list[str]:
        return [
            name
            for name in nodes.resources
            if any(fnmatchcase(name, pattern) for pattern in self.args.resources)
        ]


def _share(shape: Shape, nodes: Nodes, resource: str) -> Floats:
    return shape.request(resource) / np.maximum(nodes.allocatable(resource), 1)
