"""Keeps pods that use no accelerator off the nodes that have some, where there is a choice."""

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
        if not accelerators or any(shape.request(name) for name in accelerators):
            return None
        equipped = np.any([nodes.allocatable(name) > 0 for name in accelerators], axis=0)
        return np.where(equipped, 0.0, 100.0)

    def _accelerators(self, nodes: Nodes) -> list[str]:
        return [
            name
            for name in nodes.resources
            if any(fnmatchcase(name, pattern) for pattern in self.args.resources)
        ]
