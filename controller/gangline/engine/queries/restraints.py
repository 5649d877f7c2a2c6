"""Why a waiting group evicts nobody, and what its priority and its queue give it."""

from gangline.engine.cache.cache import Cache
from gangline.engine.placement.assignment import Assignment
from gangline.engine.precedence.order import QueuedGroup
from gangline.engine.precedence.victim_scope import VictimTraits
from gangline.engine.sharing.sharing import Sharing


def why_no_preemption(
    assignment: Assignment, queued: QueuedGroup, holders: list[VictimTraits]
) -> str:
    priority = queued.priority.as_preemptor
    if not holders:
        return "it is not other pods' requests that keep it out"
    if not assignment.evaluator.plugins.preempt:
        return "it is switched off"
    if not queued.priority.may_preempt:
        return "its preemptionPolicy is Never"
    if queued.request and (why := _why_no_reclaim(queued, holders)):
        return why
    if not any(map(queued.scope.covers, holders)):
        if min(each.priority for each in holders) < priority:
            return "it may not evict the pods of a lower priority that hold the room"
        return f"nothing that holds the room has a priority below its own, {priority}"
    if assignment.least(assignment.root) == 0:
        return "members beyond a gang's minimum evict nobody"
    return f"it would not fit even without all that may be evicted below its priority, {priority}"


def _why_no_reclaim(queued: QueuedGroup, holders: list[VictimTraits]) -> str:
    scope = queued.scope
    others = [each for each in holders if each.queue not in (0, queued.traits.queue)]
    if not others or any(map(scope.by_priority.covers, holders)):
        return ""
    if any(each.young and scope.covers(each._replace(young=False)) for each in others):
        return "the borrowers that hold the room have yet to have their queue's minimum runtime"
    if any(map(scope.covers, others)):
        return "it would not fit even without all the borrowers that it may evict"
    if not any(each.borrows for each in others):
        return "what holds the room in other queues is covered by their guarantees"
    return "it does not fit a guarantee, and the other queues borrow no more than their fair share"


def standing_in_queue(queued: QueuedGroup, sharing: Sharing) -> str:
    if not (sharing.books and queued.request and queued.traits.queue):
        return ""
    name = sharing.books.tree.by_id[queued.traits.queue].name
    if not queued.request.largest:
        return f"It is in Queue {name}, and asks for nothing that a Queue lists"
    return f"It is in Queue {name}, " + (
        "and would borrow" if queued.traits.borrows else "whose guarantee would cover it"
    )


def capped_priority(queued: QueuedGroup, cache: Cache) -> str:
    group, competing = cache.groups.get(queued.key), queued.priority.as_preemptor
    stated = cache.priorities.stated(group) if group else None
    if stated is None or stated <= competing:
        return ""
    return (
        f"Its priority of {stated} is capped at {competing}, that of its lowest pod. "
        "Give all its pods a priorityClassName that is as high"
    )
