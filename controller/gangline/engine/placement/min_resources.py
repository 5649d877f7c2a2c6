"""`minResources`: room for the pods that a group creates only once it has started."""

import numpy as np

from gangline.engine.decisions import Reason, RoomNeeded, Waiting
from gangline.engine.placement.assignment import Assignment
from gangline.plugin import Bools


def lacking_resources(assignment: Assignment) -> Waiting | None:
    if resource := next(iter(deficits(assignment)), ""):
        message = f"the cluster has less {resource} free than spec.minResources asks for"
        return Waiting(Reason.UNSCHEDULABLE, message, RoomNeeded((), 0))
    return None


def deficits(assignment: Assignment) -> dict[str, float]:
    """Adds up what is free, as Volcano and the coscheduling plugin do, and promises no fit.

    It checks only the resources of which the group asks for more than its members request.
    """
    membership, cluster = assignment.root.membership, assignment.evaluator.cluster
    if not membership.group.min_resources or membership.placed or membership.succeeded:
        return {}
    usable, lacking = counted_nodes(assignment), {}
    for resource, wanted in membership.group.min_resources:
        if wanted <= sum(pod.shape.request(resource) for pod in membership.waiting):
            continue
        if (free := np.maximum(cluster.free(resource), 0)[usable].sum(dtype=float)) < wanted:
            lacking[resource] = wanted - free
    return lacking


def counted_nodes(assignment: Assignment) -> Bools:
    return assignment.nodes.present & ~assignment.nodes.cordoned
