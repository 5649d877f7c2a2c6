"""Puts a history's jobs in the Queues that they name. A history has no namespaces."""

from collections.abc import Sequence

from msgspec.structs import replace

from gangline.engine.scheduler import Scheduler
from gangline.errors import InputError
from gangline.model.kinds import QUEUE
from gangline.model.queues import TeamQueue
from gangline.simulation.replay.history import Job
from gangline.simulation.replay.objects import NAMESPACE
from gangline.text import printable, suggestion


def open_queues(scheduler: Scheduler, jobs: Sequence[Job]) -> list[tuple[Job, str]]:
    """Each job, with its queue spelt as the Queue is, and a namespace that this Queue lists.

    With no Queue at all, the column only labels the jobs.
    """
    queues = dict(scheduler.view.queues)
    if not queues:
        return [(job, NAMESPACE) for job in jobs]
    parents = {each.spec.parent for each in queues.values()}
    names = {"": ""}
    for written in dict.fromkeys(job.queue for job in jobs if job.queue):
        # The name of an object is in lower case, and that of a team in a spreadsheet may not be.
        alike = (name for name in queues if name.casefold() == written.casefold())
        if (name := written if written in queues else next(alike, None)) is None:
            hint = suggestion(written.casefold(), queues)
            raise InputError(f"queue: --cluster has no Queue {printable(written)!r}. {hint}")
        if name in parents:
            raise InputError(f"queue: Queue {name} has children, so it takes no jobs itself")
        names[written] = name
    for name, queue in queues.items():
        spec = replace(queue.spec, namespaces=queue.spec.namespaces | {_namespace(name)})
        # Its history is on another clock.
        fresh = TeamQueue(name, f"{queue.uid}-replayed", queue.spec if name in parents else spec)
        scheduler.observe(QUEUE, name, fresh)
    return [(job._replace(queue=names[job.queue]), _namespace(names[job.queue])) for job in jobs]


def _namespace(queue: str) -> str:
    return f"{NAMESPACE}-{queue}" if queue else NAMESPACE
