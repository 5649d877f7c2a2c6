"""What is particular to an eviction whose victims are in queues."""

from collections.abc import Sequence

from gangline.engine.cycle.setting import CycleContext
from gangline.engine.decisions import LostWork
from gangline.engine.precedence.victim_scope import VictimScope
from gangline.engine.preemption.problem import overdrawn
from gangline.engine.preemption.victims import VictimTable
from gangline.engine.sharing.sharing import Sharing
from gangline.model.pods import Pod


def reclaimed_among(
    victims: Sequence[Pod], scope: VictimScope, context: CycleContext
) -> frozenset[str]:
    """The keys of those that the group could not evict by its priority."""
    if not scope.crosses_queues:
        return frozenset()
    running = context.running
    beyond = running.slots_of(victims) & ~running.within(scope.by_priority)
    return frozenset([pod.key for pod in running.pods_in(beyond)])


def is_due(victims: Sequence[Pod], scope: VictimScope, context: CycleContext) -> bool:
    """Judges the final victims by the final placement's scope. The search went by an estimate."""
    running = context.running
    chosen = running.slots_of(victims)
    if (chosen & ~running.within(scope)).any():
        return False
    table = VictimTable(running, chosen, scope, context.sharing.now)
    budgets = table.share_budgets()
    return not (budgets and overdrawn(budgets, table.size > 0).any())


def lingering(
    pods: Sequence[Pod], scope: VictimScope, context: CycleContext, now: float
) -> list[Pod]:
    """Those of the terminating pods that borrow, and would outstay the longest delay."""
    books, deadline = context.sharing.books, now + context.config.sharing.max_reclaim_delay_seconds
    late = [pod for pod in pods if pod.terminating and pod.leaves_at > deadline + 1]
    if not (books and late and scope.reclaims) or context.config.sharing.reclaim != "Enforce":
        return []
    found = []
    for pod in late:
        entry = books.ledger.charged[pod.key]
        queue, path = entry.account.queue, entry.account.path
        bit = scope.reclaims[min(queue.id, len(scope.reclaims) - 1)]
        if bit and not (
            queue.spec.problem or books.ledger.is_critical(pod.namespace, entry.priority)
        ):
            account = path[bit.bit_length() - 1]
            terms = account.coverage.terms(entry.charge)
            if terms is None or any(
                account.used[x] > account.queue.guarantees[x] for x, _ in terms
            ):
                found.append(pod)
    return found


def losses_of(victims: Sequence[Pod], sharing: Sharing, now: float) -> dict[str, LostWork]:
    losses = {}
    for pod in victims:
        if sharing.books and (entry := sharing.books.ledger.charged.get(pod.key)):
            ran = max(0, now - max(entry.pod.started, entry.placed_at))
            seconds = {resource: ran * amount / 1000 for resource, amount in entry.accelerators}
            losses[pod.key] = LostWork(entry.account.queue.id, seconds)
    return losses
