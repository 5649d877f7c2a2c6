"""Checks a plan against what has changed since it was made."""

from collections.abc import Callable, Sequence
from itertools import groupby

from gangline.engine.cache.cache import Cache
from gangline.engine.cache.membership import assemble
from gangline.engine.decisions import Plan, Waiting
from gangline.engine.events import (
    AssumedPodChanged,
    ClusterChanged,
    Event,
    GroupChanged,
    PodsPlaced,
)
from gangline.engine.framework.calls import PluginError
from gangline.engine.messages import message_for
from gangline.engine.placement.assignment import Assignment
from gangline.engine.placement.evaluator import Evaluator
from gangline.engine.placement.request import build_request
from gangline.model.groups import GroupKey
from gangline.model.pods import Pod, Shape
from gangline.state.trial import Trial

_Seats = list[tuple[Pod, int]]
_Check = Callable[[Plan, _Seats, Sequence[Pod], Cache, Evaluator], str]


class PlanValidator:
    """It checks an assumed plan only if something has happened that could spoil it."""

    def __init__(self, cache: Cache, evaluator: Evaluator) -> None:
        self._cache = cache
        self._evaluator = evaluator
        self._valid: set[GroupKey] = set()
        cache.events.subscribe(
            self._note, ClusterChanged, PodsPlaced, GroupChanged, AssumedPodChanged
        )

    def trust(self, plan: Plan) -> None:
        self._valid.add(plan.group.key)

    def forget(self, plan: Plan) -> None:
        self._valid.discard(plan.group.key)

    def objection_to(self, plan: Plan, absent: Sequence[Pod]) -> str:
        """Why the plan would not hold once the `absent` pods have left, or the empty string."""
        if plan.group.key in self._valid and not absent:
            return ""
        objection = self._ask(_plain_objection if plan.heavy else _objection_to, plan, absent)
        if not (objection or absent or plan.heavy):
            self.trust(plan)
        return objection

    def objection_in_full(self, plan: Plan, absent: Sequence[Pod]) -> str:
        """`objection_to` leaves out the stateful rules of a heavy plan, and this does not."""
        return self._ask(_objection_to, plan, absent)

    def _ask(self, check: _Check, plan: Plan, absent: Sequence[Pod]) -> str:
        try:
            seats = _seats(plan, self._cache)
            if isinstance(seats, str):
                return seats
            return check(plan, seats, absent, self._cache, self._evaluator)
        except PluginError as error:
            return str(error)

    def _note(self, event: Event) -> None:
        if isinstance(event, GroupChanged):
            self._valid.discard(event.root)
        # Our own plans were made in the knowledge of those before them.
        elif not (isinstance(event, PodsPlaced) and event.by_plan):
            self._valid.clear()


def _seats(plan: Plan, cache: Cache) -> _Seats | str:
    """The plan's pods and rows as they are now, or what is gone."""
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
    return seats


def _plain_objection(
    plan: Plan, seats: _Seats, absent: Sequence[Pod], cache: Cache, evaluator: Evaluator
) -> str:
    """Asks only the filters that answer for a whole shape at once."""
    membership = assemble(plan.group.key, cache)
    if isinstance(membership, Waiting):
        return message_for(membership)
    by_shape: dict[Shape, _Seats] = {}
    for seat in seats:
        by_shape.setdefault(seat[0].shape, []).append(seat)
    for shape, alike in by_shape.items():
        rows = [row for _, row in alike]
        # Without `absent` pods the plan is assumed, and what is free has been lowered by it.
        overfull = not absent and any((x.free[rows] < 0).any() for x in evaluator.demands(shape))
        if overfull or not evaluator.allowed(shape)[rows].all():
            return f"the node chosen for pod {alike[0][0].name} or its like no longer fits"
    if not (absent or membership.started):
        return f"the plan no longer meets the minimum of {plan.group}"
    return ""


def _objection_to(
    plan: Plan, seats: _Seats, absent: Sequence[Pod], cache: Cache, evaluator: Evaluator
) -> str:
    """Put the plan's pods through every filter again, as if the `absent` pods had left."""
    cluster = cache.cluster

    # What plugins have set aside for the pods stays as it is.
    with Trial(cluster, lambda _: None) as trial:
        removed = (*(pod for pod, _ in seats), *absent)
        trial.remove([pod for pod in removed if cache.is_placed(pod)])
        membership = assemble(plan.group.key, cache)
        if isinstance(membership, Waiting):
            return message_for(membership)
        root = build_request(membership, evaluator.plugins, cluster)
        if isinstance(root, Waiting):
            return message_for(root)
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
