"""The last things that a cycle tries for a group without room: moving others, or moving it."""

import numpy as np

from gangline.engine.cycle.setting import CycleContext
from gangline.engine.decisions import Placement
from gangline.engine.moves.consolidation import (
    Consolidation,
    consolidate,
    enough_in_all,
    moving_scope,
)
from gangline.engine.moves.destinations import find_destinations
from gangline.engine.placement.assignment import Assignment
from gangline.engine.precedence.order import QueuedGroup
from gangline.engine.precedence.victim_scope import VictimScope
from gangline.engine.preemption.planner import Preemptor
from gangline.engine.preemption.victims import options_for
from gangline.model.pods import Pod
from gangline.plugin import Bools


def scope_for_moves(context: CycleContext, queued: QueuedGroup) -> VictimScope:
    return moving_scope(queued, not context.evaluator.plugins.blind_to_reclaim)


def could_consolidate(context: CycleContext, queued: QueuedGroup) -> bool:
    """Whether it is worth a try, once the group has waited long enough."""
    if not context.config.moves.consolidate or queued.optional or context.cache.many_nodes_failed:
        return False
    return bool(context.running.table["traits"]["movable"].any())


def consolidation_for(
    context: CycleContext,
    assignment: Assignment,
    queued: QueuedGroup,
    avoided: list[Pod],
    now: float,
) -> Consolidation | None:
    running, scope = context.running, scope_for_moves(context, queued)
    leaving = running.leaving(now, context.config.priorities.victim_patience_seconds)
    if not enough_in_all(assignment, running, leaving):
        return None
    movable = running.within(scope)
    cooling = context.replacements.cooling_down(running.pods_in(movable), now)
    # A victim of several pods needs the consent of all.
    partly = running.pods_in(running.table["present"] & ~movable & _shares_a_unit(context, movable))
    preemptor = Preemptor(assignment, running, scope, leaving, now, [*avoided, *cooling, *partly])
    return consolidate(preemptor, context.cache)


def relocation_for(
    context: CycleContext, assignment: Assignment, queued: QueuedGroup, now: float
) -> list[Placement]:
    """Where a gang that cannot be mended in its own domain could run whole."""
    cache, running, root = context.cache, context.running, assignment.root
    if not any(each.required and each.running for each in root.walk()):
        return []
    placed = [pod for each in root.membership.walk() for pod in each.placed]
    waiting = [pod for each in root.membership.walk() for pod in each.waiting]
    if not all(pod.node for pod in placed):
        return []
    scope, group = scope_for_moves(context, queued), root.membership.group
    shown = running.slots_of(placed)
    options = options_for(group, running, shown, scope, context.evaluator, now)
    if options and not options.affords(placed):
        return []
    with assignment.without(placed):
        found, left_out = find_destinations(
            placed + waiting, queued.key, cache, context.evaluator, assignment.trial
        )
    assignment.classify_again()
    return [] if left_out else found


def _shares_a_unit(context: CycleContext, chosen: Bools) -> Bools:
    units = context.running.table["unit"]
    return np.isin(units, units[chosen])
