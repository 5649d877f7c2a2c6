"""Asks every rule again just before victims are deleted, since the decision may be seconds old."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby

from gangline.engine.cache.cache import Cache
from gangline.engine.cache.membership import assemble
from gangline.engine.cycle.moving import scope_for_moves
from gangline.engine.cycle.quota import Quota
from gangline.engine.cycle.setting import CycleContext, take_reserved_room
from gangline.engine.decisions import Eviction, Placement, Plan, Waiting
from gangline.engine.moves.destinations import stand_in
from gangline.engine.placement.assignment import Assignment, Move
from gangline.engine.placement.request import build_request
from gangline.engine.precedence.order import QueuedGroup
from gangline.engine.precedence.victim_scope import NOBODY
from gangline.engine.preemption.adjust import reprieved
from gangline.engine.preemption.planner import PreemptionPlan, Preemptor
from gangline.engine.preemption.victims import options_for
from gangline.model.pods import Pod
from gangline.state.trial import Trial


def objection_to_evicting(
    context: CycleContext,
    preemptor: QueuedGroup | None,
    plan: Plan | None,
    victims: Sequence[Pod],
    now: float,
    destinations: Sequence[Placement] = (),
) -> str:
    """Why these pods may not be evicted now. Without a preemptor, only limits are asked about."""
    cache, running = context.cache, context.running
    if not (victims := _still_live(victims, cache)):
        return ""
    if objection := context.evaluator.plugins.objection_to_evicting(victims):
        return objection
    root = preemptor.key if preemptor else cache.groups.root_of(victims[0])
    if (group := cache.groups.get(root)) is None:
        return "its group is gone"
    with _as_undecided(victims, cache):
        scope, chosen = NOBODY, running.slots_of(victims)
        if preemptor and plan:
            scope = context.sharing.as_placed(preemptor, plan.placements).scope
            if destinations:
                scope = scope_for_moves(context, preemptor)
                if objection := _objection_to_moving(context, plan, victims, destinations, now):
                    return objection
            chosen = running.victims(scope, root)
        options = options_for(group, running, chosen, scope, context.evaluator, now)
        if preemptor is None:
            return "" if options is None or options.affords(victims) else "a budget is used up"
        grown = (chosen & running.with_their_units(victims)).sum() > len(victims)
        allowed = options and options.allows(victims) and preemptor.priority.may_preempt
        return "" if allowed and not grown else "a victim may no longer be evicted"


def _objection_to_moving(
    context: CycleContext,
    plan: Plan,
    movers: Sequence[Pod],
    destinations: Sequence[Placement],
    now: float,
) -> str:
    cache, running = context.cache, context.running
    if cache.many_nodes_failed:
        return "too many nodes are unreachable"
    patience = context.config.priorities.victim_patience_seconds
    leaving = running.pods_in(running.leaving(now, patience) | running.slots_of(movers))
    coming = [*plan.placements, *plan.followers, *destinations]
    with Trial(cache.cluster, lambda _: None) as trial:
        trial.remove(leaving)
        for pod, node in coming:
            row = cache.cluster.nodes.row(node)
            if row is None or not context.evaluator.allowed(pod.shape)[row]:
                return f"node {node} is no longer of use"
            if any(x.free[row] < x.need for x in context.evaluator.demands(pod.shape)):
                return f"the room on node {node} has been taken"
            trial.add([stand_in(pod)], [row])
    return ""


def could_spare_one(
    context: CycleContext, eviction: Eviction, queued: QueuedGroup, now: float
) -> bool:
    """Whether room has come free that makes a victim needless. The plan must still be valid."""
    cache, running, evaluator = context.cache, context.running, context.evaluator
    victims, membership = _still_live(eviction.victims, cache), assemble(queued.key, cache)
    if not (victims and eviction.plan) or isinstance(membership, Waiting):
        return False
    if eviction.destinations or eviction.plan.followers:
        return False
    with _as_undecided(victims, cache), Trial(cache.cluster, evaluator.plugins.unreserve) as trial:
        queued = context.sharing.current(queued)
        take_reserved_room(context, membership, queued, trial, now)
        cache.refusals.close_nodes(queued.key, cache.cluster, trial)
        if isinstance(root := build_request(membership, evaluator.plugins, cache.cluster), Waiting):
            return False
        pod_sets = {pod.key: pod_set for pod_set in root.pod_sets for pod in pod_set.pods}
        moves = []
        for pod_set, run in groupby(eviction.plan.placements, lambda x: pod_sets[x.pod.key]):
            pods, nodes = zip(*run, strict=True)
            moves.append(Move(pod_set, pods, [cache.cluster.row_for(node) for node in nodes]))
        leaving = running.leaving(now, context.config.priorities.victim_patience_seconds)
        assignment = Assignment(root, evaluator, trial)
        preemptor = Preemptor(assignment, running, queued.scope, leaving, now)
        plan = PreemptionPlan(moves, victims, running.pods_in(leaving))
        with Quota(context.sharing, assignment, queued) as quota:
            quota.keep_to_guarantee()
            return len(reprieved(preemptor, plan).victims) < len(victims)


def still_leaving(eviction: Eviction, cache: Cache) -> list[Pod]:
    """The pods that it counts on to leave, less the victims that another eviction has spared."""
    live = {pod.uid for pod in _still_live(eviction.absent, cache)}
    staying = live.difference(cache.evicting, (pod.uid for pod in eviction.victims))
    return [pod for pod in eviction.absent if pod.uid not in staying]


def _still_live(victims: Sequence[Pod], cache: Cache) -> list[Pod]:
    latest = ((pod, cache.pods.get(pod.key)) for pod in victims)
    return [now for then, now in latest if now and now.uid == then.uid and now.live]


@contextmanager
def _as_undecided(victims: Sequence[Pod], cache: Cache) -> Iterator[None]:
    """The victims count as leaving already, and would be held against their own eviction."""
    marks = [(pod, cache.evicting.get(pod.uid)) for pod in victims]
    for pod, _ in marks:
        cache.set_evicting(pod, None)
    try:
        yield
    finally:
        for pod, until in marks:
            cache.set_evicting(pod, until)
