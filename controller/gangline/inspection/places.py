"""Where each waiting group stands among those that it competes with directly."""

from collections.abc import Iterator, Sequence

from gangline.engine.queries.view import QueuedGroup, SchedulerView
from gangline.inspection.explanation import Place
from gangline.model.groups import GroupKey

_NAMED_AHEAD = 3


def lines_of(view: SchedulerView, waiting: Sequence[QueuedGroup]) -> dict[str, list[GroupKey]]:
    """The groups of each Queue in order, by its name. Queues take turns by their shares."""
    lines: dict[str, list[GroupKey]] = {}
    for each in sorted(waiting, key=lambda each: each.order):
        lines.setdefault(view.queue_of(each.key), []).append(each.key)
    return lines


def in_turn(view: SchedulerView) -> list[QueuedGroup]:
    """Queues take their turns by rank, and each turn goes to the next in that queue's own line."""
    waiting = {each.key: each for each in view.in_order()}
    turns: dict[GroupKey, Iterator[GroupKey]] = {}
    for line in lines_of(view, list(waiting.values())).values():
        turns |= dict.fromkeys(line, iter(line))
    return [waiting[next(turns[key])] for key in waiting]


def place_of(view: SchedulerView, root: GroupKey, namespace: str = "") -> Place | None:
    """`namespace` is set if only that one could be read."""
    queue = "" if namespace else view.queue_of(root)
    lines = lines_of(view, view.in_order())
    line = lines.get(queue, [])
    if namespace:
        keys = (key for each in lines.values() for key in each if key.namespace == namespace)
        line = [key for key in keys if _schedulers(view, key) == _schedulers(view, root)]
    if root not in line:
        return None
    among = "outside the Queues" if view.queues else "in the cluster"
    if queue or namespace:
        among = f"in Queue {queue}" if queue else f"in namespace {namespace}"
    at = line.index(root)
    ahead = [view.workload_name(key) for key in line[max(0, at - _NAMED_AHEAD) : at]]
    return Place(at + 1, len(line), among, ahead)


def _schedulers(view: SchedulerView, root: GroupKey) -> set[str]:
    return {pod.scheduler for pod in view.groups.members_under(root) if pod.unbound}
