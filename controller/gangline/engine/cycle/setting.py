"""The cluster as one group must see it: with the room taken that is reserved against it."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from gangline.config import Config
from gangline.engine.cache.cache import Cache
from gangline.engine.cache.membership import Membership
from gangline.engine.cache.reservations import Reservation
from gangline.engine.framework.calls import PluginError
from gangline.engine.moves.replacements import Replacements
from gangline.engine.placement.assignment import Assignment
from gangline.engine.placement.evaluator import Evaluator
from gangline.engine.placement.strategy import Placer
from gangline.engine.precedence.minimums import WaitingMinimums
from gangline.engine.precedence.order import QueuedGroup
from gangline.engine.precedence.searches import SearchesInFlight
from gangline.engine.preemption.running import RunningPods
from gangline.engine.preemption.victims import ProspectiveVictims, policy_for
from gangline.engine.sharing.sharing import Sharing
from gangline.model.pods import Pod
from gangline.state.trial import Trial
from gangline.telemetry.tracing import Tracer


class CycleContext(NamedTuple):
    """What all cycles share."""

    cache: Cache
    evaluator: Evaluator
    running: RunningPods
    sharing: Sharing
    placer: Placer
    searches: SearchesInFlight
    minimums: WaitingMinimums
    replacements: Replacements
    config: Config
    tracer: Tracer


def take_reserved_room(
    context: CycleContext, membership: Membership, queued: QueuedGroup, trial: Trial, now: float
) -> int:
    """Returns on how many nodes room is reserved for others."""
    reservations = context.cache.reservations
    if not (reservations.holds or reservations.nominations):
        return 0
    binding = reservations_against(context, membership, queued, trial, now)
    return context.cache.fill_seats(trial, binding)


def reservations_against(
    context: CycleContext, membership: Membership, queued: QueuedGroup, trial: Trial, now: float
) -> list[Reservation]:
    reservations = context.cache.reservations
    binding = reservations.against(queued, now)
    for hold in reservations.holds.values():
        if hold.counts_on_evicting(queued, now):
            context.cache.cluster.time_slice.check()
            waiting = [pod for each in membership.walk() for pod in each.waiting]
            binding += [] if _could_evict(context, hold, waiting, queued, trial) else [hold]
    return binding


def holds_by_itself(assignment: Assignment) -> bool:
    """Take the reservations out of the trial. Their pods may never come, so no plan needs them."""
    moves = assignment.undo()
    assignment.trial.rollback(0)
    if not (holds := assignment.try_redo(moves)):
        assignment.undo()
    return holds


def _could_evict(
    context: CycleContext, hold: Reservation, pods: Sequence[Pod], owner: QueuedGroup, trial: Trial
) -> bool:
    """Whether the holder is sure to be allowed to evict these pods, if they start on its nodes."""
    cache = context.cache
    holder = cache.groups.get(hold.owner.key)
    node = next(iter(hold.seats.values()))
    row = cache.cluster.nodes.row(node)
    if holder is None or row is None or not pods:
        return False
    # Plugins look for the pods that a budget covers among those on nodes.
    before = trial.checkpoint()
    trial.add(pods, [row] * len(pods))
    victims = ProspectiveVictims(
        [replace(pod, node=node) for pod in pods], owner.traits, hold.scope
    )
    try:
        policy = policy_for(holder, victims, context.evaluator)
    except PluginError:
        # The holder's own cycles report a failing policy. This group only loses its backfill.
        policy = None
    trial.rollback(before)
    if policy is None or (policy.limits and len(policy.limits.victims)):
        return False
    return policy.eligible is None or bool(policy.eligible.all())
