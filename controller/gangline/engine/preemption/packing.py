"""Where covered work reclaims: beside other covered work, so that whole nodes stay reclaimable."""

import numpy as np

from gangline.engine.placement.assignment import Assignment
from gangline.plugin import Bools

_TIERS = 3


def packing_tiers(assignment: Assignment, usable: Bools) -> list[Bools]:
    """The nodes that would be fullest without the borrowers, and then ever more."""
    root, cluster = assignment.root, assignment.evaluator.cluster
    pod_set = max(root.pod_sets, key=lambda each: len(each.pods))
    if pod_set.covered is None:
        return []
    resource = next((name for name, _ in pod_set.shape.requests if "/" in name), "cpu")
    room = cluster.free(resource) + pod_set.covered.lent.get(resource, 0)
    shared: Bools = room < cluster.nodes.allocatable(resource)
    tiers = []
    if level := root.required:
        tiers = [shared, np.append(level.totals(shared * 1) > 0, False)[level.ids]]
    elif (shared & usable).any():
        rooms = np.unique(room[shared & usable])
        tiers = [shared & (room <= most) for most in rooms[:-1][: _TIERS - 1]] + [shared]
    return [
        tier for tier in tiers if 0 < np.count_nonzero(tier & usable) < np.count_nonzero(usable)
    ]
