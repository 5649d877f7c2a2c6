"""What the scheduler has published, for a user who may read only one namespace."""

from collections.abc import Iterable, Iterator, Sequence

from gangline.config import Config
from gangline.documents import Document
from gangline.engine.queries.accelerators import is_gpu
from gangline.engine.queries.holders import Team
from gangline.engine.queries.view import SchedulerView
from gangline.inspection.explanation import Explanation
from gangline.inspection.places import place_of
from gangline.inspection.suspension import SUSPENDED, is_suspended
from gangline.inspection.targets import Target
from gangline.model.groups import GroupKey
from gangline.model.pods import Pod
from gangline.model.quantity import thousandths
from gangline.simulation.simulator import Simulator
from gangline.text import counted

SCHEDULED = ("Scheduled", "all its pods are on nodes")


def published(members: Iterable[Pod]) -> tuple[str, str]:
    """The reason and message that the scheduler last gave these pods."""
    waiting = sorted((pod for pod in members if pod.unbound), key=lambda pod: pod.gated)
    told = next((pod.scheduled for pod in waiting if pod.scheduled), None)
    return (
        (told.reason, told.message) if told else ("Queued", "the scheduler has given no reason yet")
    )


def as_running(bound: int, waiting: int, message: str) -> tuple[str, str]:
    """The reason and message of a gang that has its minimum, although further members wait."""
    return "Running", f"it runs with {counted(bound, 'pod')}, and {waiting} more could: {message}"


def without_pods(target: Target, documents: Sequence[Document]) -> Explanation:
    if target.document(documents) is None:
        raise target.missing(documents)
    return Explanation(str(target), "NoPods", "it has no pod that waits or runs")


def published_only(target: Target, documents: Sequence[Document], config: Config) -> Explanation:
    if is_suspended(target, documents):
        return Explanation(str(target), "Suspended", SUSPENDED)
    simulator = Simulator(config)
    simulator.load(documents, tolerant=True)
    view = simulator.scheduler.view
    if (root := target.root(view)) is None:
        return without_pods(target, documents)
    pods, degraded = target.pods(view), _degraded(view, root)
    if not (waiting := [pod for pod in pods if pod.unbound]):
        return Explanation(str(target), *(("Degraded", degraded) if degraded else SCHEDULED))
    reason, message = published(view.groups.members_under(root))
    queued = next((each for each in view.in_order() if each.key == root), None)
    if queued and queued.optional and len(waiting) < len(pods):
        reason, message = as_running(len(pods) - len(waiting), len(waiting), message)
    return Explanation(
        str(target),
        reason,
        message,
        teams=list(_use_by_queue(view, waiting)),
        place=place_of(view, root, target.namespace),
        notes=list(filter(None, [degraded, view.capped_priority(queued) if queued else ""])),
    )


def _degraded(view: SchedulerView, root: GroupKey) -> str:
    shown = view.groups.shown_on(root)
    condition = shown.status.condition("Degraded") if shown else None
    return condition.message if condition and condition.status == "True" else ""


def _use_by_queue(view: SchedulerView, waiting: Sequence[Pod]) -> Iterator[Team]:
    """From the statuses of the Queues, if those may be read."""
    wanted = {name for pod in waiting for name, _ in pod.shape.requests if is_gpu(name)}
    parents = {queue.spec.parent for queue in view.queues.values()}
    found = []
    for queue in (each for each in view.queues.values() if each.name not in parents):
        for quota in queue.status.get("quotas", ()):
            used, borrowed = str(quota.get("used", 0)), str(quota.get("borrowed", 0))
            if quota.get("resource") in wanted and (amount := thousandths(used)):
                shown = borrowed if thousandths(borrowed) else ""
                found.append((-amount, Team(f"Queue {queue.name}", {quota["name"]: used}, shown)))
    return (team for _, team in sorted(found, key=lambda each: (each[0], each[1].name)))
