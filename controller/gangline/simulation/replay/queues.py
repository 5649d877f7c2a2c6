"""Puts a history's jobs in the Queues that they name. A history has no namespaces."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from gangline.documents.fields import loosely
from gangline.engine.scheduler import Scheduler
from gangline.errors import InputError
from gangline.model.kinds import QUEUE
from gangline.model.queues import TeamQueue
from gangline.simulation.replay.job import Job, Remarks
from gangline.simulation.replay.objects import GPU, NAMESPACE
from gangline.text import counted, printable, some_of, suggestion


def open_queues(
    scheduler: Scheduler, jobs: Sequence[Job], remarks: Remarks
) -> list[tuple[Job, str]]:
    """Each job, with its team in `queue`, spelt as the Queue is, and a namespace of that Queue.

    With no Queue at all, the team only labels the jobs.
    """
    queues = dict(scheduler.view.queues)
    strict = {job.queue for job in jobs}
    usual = _usual_spellings(job.team for job in jobs if job.team)
    jobs = [job._replace(queue=usual[job.team]) if job.team else job for job in jobs]
    if not queues:
        # The `queue` column names Queues exactly, so its spellings are not merged.
        spellings = _usual_spellings(job.queue for job in jobs if job.queue)
        if pairs := [f"{odd!r} and {name!r}" for odd, name in spellings.items() if odd != name]:
            remarks.notes.append(f"Spelt alike, but counted as two teams: {some_of(pairs)}.")
        return [(job, NAMESPACE) for job in jobs]
    parents = {each.spec.parent for each in queues.values()}
    names, unmatched = {}, []
    for written in dict.fromkeys(job.queue for job in jobs if job.queue):
        if (name := _queue_called(written, queues)) in parents and name:
            raise InputError(f"queue: Queue {name} has children, so it takes no jobs itself")
        if name:
            names[written] = name
        elif written in strict:
            hint = suggestion(written.casefold(), queues)
            raise InputError(f"queue: --cluster has no Queue {printable(written)!r}. {hint}")
        else:
            unmatched.append(written)
    if unmatched:
        remarks.notes.append(
            f"The jobs of {counted(len(unmatched), 'team')} are in no Queue, so no guarantee "
            f"can take their GPUs back: {printable(some_of(unmatched))}."
        )
    for name, queue in queues.items():
        spec = replace(queue.spec, namespaces=queue.spec.namespaces | {_namespace(name)})
        # Its history is on another clock.
        fresh = TeamQueue(name, f"{queue.uid}-replayed", queue.spec if name in parents else spec)
        scheduler.observe(QUEUE, name, fresh)
    return [
        (job._replace(queue=name), _namespace(name))
        if (name := names.get(job.queue, ""))
        else (job, NAMESPACE)
        for job in jobs
    ]


def guarantees(scheduler: Scheduler) -> dict[str, float]:
    return {name: _guarantee(queue) for name, queue in scheduler.view.queues.items()}


def _guarantee(queue: TeamQueue) -> float:
    """Quotas for different nodes add up. One that lies within another does not add to it."""
    quotas = [each for each in queue.spec.quotas if each.key.resource == GPU and each.guarantee]
    widest = (x for x in quotas if not any(x.key.is_narrower_than(y.key) for y in quotas))
    return sum(each.guarantee for each in widest) / 1000


def _usual_spellings(names: Iterable[str]) -> dict[str, str]:
    """For each name, the most common of those that differ from it only as `Vision.` does."""
    first: dict[str, str] = {}
    return {x: first.setdefault(loosely(x), x) for x, _ in Counter(names).most_common()}


def _queue_called(written: str, queues: Collection[str]) -> str:
    """An object's name has no capitals, spaces or underscores, and a team's may have them."""
    for spell in (str, str.casefold, lambda name: re.sub(r"[\W_]+", "-", loosely(name))):
        if alike := [name for name in queues if spell(name) == spell(written)]:
            return alike[0]
    return ""


def _namespace(queue: str) -> str:
    return f"{NAMESPACE}-{queue}"
