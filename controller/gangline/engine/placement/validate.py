"""Checks a plan against what has changed since it was made."""

from collections.abc import Sequence
from itertools import groupby

from gangline.engine.cache.cache import Cache
from gangline.engine.cache.membership import assemble
from gangline.engine.decisions import Plan, Waiting
from gangline.engine.placement.assignment import Assignment
from gangline.engine.placement.evaluator import Evaluator
from gangline.engine.placement.request import build_request
from gangline.model.pods import Pod
from gangline.state.trial import Trial


def objection_to(plan: Plan, absent: Sequence[Pod], cache: Cache, evaluator: Evaluator) -> str:
    """Put the plan's pods through every filter again, as if the `absent` pods had left."""
    cluster, seats = cache.cluster, []
    for pod, node in plan.placements:
        current = cache.pods.get(pod.key)
        if current is None or current.uid != pod.uid or not current.unbound:
            return f"pod {pod.name} is no longer waiting"
        if (row := cluster.nodes.row(node)) is None:
            return f"node {node} is gone"
        seats.append((current, row))
    group = cache.groups.get(plan.group.key)
    if group is None or group.uid != plan.group.uid:
        return f"{plan.group} is gone"

    # Reservations stay as they are.
    with Trial(cluster, lambda _: None) as trial:
        removed = (*(pod for pod, _ in seats), *absent)
        trial.remove([pod for pod in removed if cache.is_placed(pod)])
        membership = assemble(plan.group.key, cache)
        if isinstance(membership, Waiting):
            return membership.message
        root = build_request(membership, evaluator.plugins, cluster)
        if isinstance(root, Waiting):
            return root.message
        assignment = Assignment(root, evaluator, trial, reserving=False)
        pod_sets = {pod.key: pod_set for pod_set in root.pod_sets for pod in pod_set.pods}
        for pod_set, run in groupby(seats, key=lambda seat: pod_sets.get(seat[0].key)):
            pods, rows = zip(*run, strict=True)
            if pod_set is None:
                return f"pod {pods[0].name} has left {plan.group}"
            if not assignment.try_place(pod_set, rows, pods):
                return f"the node chosen for pod {pods[0].name} or its like no longer fits"
        if not (assignment.whole(root) and assignment.keeps_domains()):
            return f"the plan no longer meets the minimum or the topology of {plan.group}"
    return ""
