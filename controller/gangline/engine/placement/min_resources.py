"""`minResources`: room for the pods that a group creates only once it has started."""

import numpy as np

from gangline.engine.decisions import Reason, Waiting, Wanted
from gangline.engine.placement.assignment import Board
from gangline.plugin import Bools


def lacking_resources(board: Board) -> Waiting | None:
    """Like the plugins that define it, this adds up what is free and promises no fit.

    It applies only to what exceeds the requests of the members, whose placement is proven.
    """
    roster, cluster = board.root.roster, board.evaluator.cluster
    if not roster.group.min_resources or roster.seated or roster.succeeded:
        return None
    usable: Bools = cluster.nodes.present & ~cluster.nodes.cordoned
    for resource, wanted in roster.group.min_resources:
        if wanted <= sum(pod.shape.request(resource) for pod in roster.waiting):
            continue
        if np.maximum(cluster.free(resource), 0)[usable].sum(dtype=float) < wanted:
            message = f"the cluster has less {resource} free than spec.minResources asks for"
            return Waiting(Reason.UNSCHEDULABLE, message, Wanted((), 0))
    return None
