"""Checks an assumed plan against what has changed since it was made."""

from itertools import groupby

from gangline.engine.board import Board
from gangline.engine.fit import Evaluator
from gangline.engine.outcomes import Plan, Waiting
from gangline.engine.request import build_request
from gangline.engine.roster import assemble
from gangline.engine.store import Store
from gangline.state.trial import Trial


def objection_to(plan: Plan, store: Store, evaluator: Evaluator) -> str:
    """Lift the plan's pods, and put them back through every filter. Reservations stay as is."""
    cluster = store.cluster
    for pod, _ in plan.placements:
        current = store.pods.get(pod.key)
        if current is None or current.uid != pod.uid or pod.key not in store.assumed:
            return f"pod {pod.name} is no longer waiting"
    group = store.groups.get(plan.group.key)
    if group is None or group.uid != plan.group.uid:
        return f"{plan.group} is gone"
    seats = [cluster.placed[pod.key] for pod, _ in plan.placements]

    with Trial(cluster, lambda _: None) as trial:
        trial.remove([pod for pod, _ in seats])
        roster = assemble(plan.group.key, store.groups, cluster)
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
