"""`minResources`: room for the pods that a group creates only once it has started."""

import numpy as np

from gangline.engine.decisions import Reason, RoomNeeded, Waiting
from gangline.engine.placement.assignment import Assignment
from gangline.plugin import Bools


def lacking_resources(assignment: Assignment) -> Waiting | None:
    """Like the plugins that define it, this adds up what is free and promises no fit.

    It applies only to what exceeds the requests of the members, whose placement is proven.
    """
    membership, cluster = assignment.root.membership, assignment.evaluator.cluster
    if not membership.group.min_resources or membership.placed or membership.succeeded:
        return None
    usable: Bools = cluster.nodes.present & ~cluster.nodes.cordoned
    for resource, wanted in membership.group.min_resources:
        if wanted <= sum(pod.shape.request(resource) for pod in membership.waiting):
            continue
        if np.maximum(cluster.free(resource), 0)[usable].sum(dtype=float) < wanted:
            message = f"the cluster has less {resource} free than spec.minResources asks for"
            return Waiting(Reason.UNSCHEDULABLE, message, RoomNeeded((), 0))
    return None
