"""Checks a plan against what has changed since it was made."""

from collections.abc import Sequence
from itertools import groupby

from gangline.engine.cache.cache import Store
from gangline.engine.cache.membership import assemble
from gangline.engine.decisions import Plan, Waiting
from gangline.engine.placement.assignment import Board
from gangline.engine.placement.evaluator import Evaluator
from gangline.engine.placement.request import build_request
from gangline.model.pods import Pod
from gangline.state.trial import Trial


def objection_to(plan: Plan, absent: Sequence[Pod], store: Store, evaluator: Evaluator) -> str:
    """Put the plan's pods through every filter again, as if the `absent` pods had left."""
    cluster, seats = store.cluster, []
    for pod, node in plan.placements:
        current = store.pods.get(pod.key)
        if current is None or current.uid != pod.uid or not current.unbound:
            return f"pod {pod.name} is no longer waiting"
        if (row := cluster.nodes.row(node)) is None:
            return f"node {node} is gone"
        seats.append((current, row))
    group = store.groups.get(plan.group.key)
    if group is None or group.uid != plan.group.uid:
        return f"{plan.group} is gone"

    # Reservations stay as they are.
    with Trial(cluster, lambda _: None) as trial:
        lifted = (*(pod for pod, _ in seats), *absent)
        trial.remove([pod for pod in lifted if store.is_placed(pod)])
        roster = assemble(plan.group.key, store)
        if isinstance(roster, Waiting):
            return roster.message
        root = build_request(roster, evaluator.plugins, cluster)
        if isinstance(root, Waiting):
            return root.message
        board = Board(root, evaluator, trial, reserving=False)
        cohorts = {pod.key: cohort for cohort in root.cohorts for pod in cohort.pods}
        for cohort, run in groupby(seats, key=lambda seat: cohorts.get(seat[0].key)):
            pods, rows = zip(*run, strict=True)
            if cohort is None:
                return f"pod {pods[0].name} has left {plan.group}"
            if not board.try_place(cohort, rows, pods):
                return f"the node chosen for pod {pods[0].name} or its like no longer fits"
        if not (board.whole(root) and board.keeps_domains()):
            return f"the plan no longer meets the minimum or the topology of {plan.group}"
    return ""
