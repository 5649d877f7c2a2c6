"""The figures of a replay. The fields' names are the keys of its JSON."""

import math
import statistics
from collections.abc import Iterable, Sequence

from msgspec import Struct

from gangline.simulation.replay.driver import Record, Replayed, Run

GANG_SIZES = (
    ("0", 0, 0),
    ("1", 1, 1),
    ("2-3", 2, 3),
    ("4-7", 4, 7),
    ("8-15", 8, 15),
    ("16+", 16, math.inf),
)


class Utilisation(Struct, frozen=True):
    """Shares of the GPU time since the first submission. None if no time passed."""

    to_last_submission: float | None
    overall: float | None


class Waits(Struct, frozen=True):
    """From submission to first start, of the jobs that started."""

    gpus: str
    jobs: int
    never_started: int
    median_seconds: float | None = None
    mean_seconds: float | None = None
    p99_seconds: float | None = None
    worst_seconds: float | None = None


class JobSummary(Struct, frozen=True):
    name: str
    gpus: int
    submit_seconds: float
    start_seconds: float | None
    end_seconds: float | None
    preemptions: int
    queue: str = ""


class QueueSummary(Struct, frozen=True):
    """Delay is a finished job's time to completion less its duration, so restarts count."""

    name: str
    jobs: int
    mean_delay_seconds: float | None
    worst_delay_seconds: float | None
    gpu_hours: float
    lost_gpu_hours: float
    preemptions: int


class Summary(Struct, frozen=True):
    gpus: int
    utilisation: Utilisation
    waits: list[Waits]
    preemptions: int
    cut_off: int
    """The jobs that ran into their time limit."""
    never_started: int
    jobs: list[JobSummary]
    queues: list[QueueSummary] = []


def summarise(replayed: Replayed) -> Summary:
    records = replayed.records
    last_submission = max(record.job.submit_seconds for record in records)
    last_end = max((run.end for record in records for run in record.runs), default=0)
    waits = [
        _waits(label, [record for record in records if least <= record.job.gpus <= most])
        for label, least, most in GANG_SIZES
    ]
    return Summary(
        gpus=replayed.gpus,
        utilisation=Utilisation(
            _utilisation(replayed, last_submission),
            _utilisation(replayed, max(last_submission, last_end)),
        ),
        waits=[each for each in waits if each.jobs or each.gpus != "0"],
        preemptions=sum(record.preemptions for record in records),
        cut_off=sum(
            record.job.run_seconds < record.job.duration_seconds
            for record in records
            if record.runs
        ),
        never_started=sum(each.never_started for each in waits),
        jobs=[_job(record) for record in records],
        queues=_queues(records),
    )


def _queues(records: Sequence[Record]) -> list[QueueSummary]:
    by_queue: dict[str, list[Record]] = {}
    for record in records:
        by_queue.setdefault(record.job.queue, []).append(record)
    return [_queue(name, by_queue[name]) for name in sorted(by_queue) if any(by_queue)]


def _queue(name: str, records: Sequence[Record]) -> QueueSummary:
    def hours(runs: Iterable[tuple[Record, Run]]) -> float:
        return _tidy(math.fsum(x.job.gpus * (run.end - run.start) for x, run in runs) / 3600)

    finished = [each for each in records if len(each.runs) > each.preemptions]
    delays = [x.runs[-1].end - x.job.submit_seconds - x.job.run_seconds for x in finished]
    return QueueSummary(
        name,
        len(records),
        _tidy(statistics.fmean(delays)) if delays else None,
        _tidy(max(delays)) if delays else None,
        hours((each, run) for each in records for run in each.runs),
        hours((each, run) for each in records for run in each.runs[: each.preemptions]),
        sum(each.preemptions for each in records),
    )


def _utilisation(replayed: Replayed, until: float) -> float | None:
    span = until - min(record.job.submit_seconds for record in replayed.records)
    used = math.fsum(
        record.job.gpus * (min(run.end, until) - run.start)
        for record in replayed.records
        for run in record.runs
        if run.start < until
    )
    return round(used / (replayed.gpus * span), 6) if span > 0 else None


def _waits(label: str, records: Sequence[Record]) -> Waits:
    waits = sorted(each.runs[0].start - each.job.submit_seconds for each in records if each.runs)
    if not waits:
        return Waits(label, len(records), never_started=len(records))
    return Waits(
        label,
        len(records),
        never_started=len(records) - len(waits),
        median_seconds=_tidy(statistics.median(waits)),
        mean_seconds=_tidy(statistics.fmean(waits)),
        # By nearest rank, so it is a wait that some job had.
        p99_seconds=_tidy(waits[math.ceil(len(waits) * 99 / 100) - 1]),
        worst_seconds=_tidy(waits[-1]),
    )


def _job(record: Record) -> JobSummary:
    finished = len(record.runs) > record.preemptions
    return JobSummary(
        name=record.job.name,
        gpus=record.job.gpus,
        submit_seconds=_tidy(record.job.submit_seconds),
        start_seconds=_tidy(record.runs[0].start) if record.runs else None,
        end_seconds=_tidy(record.runs[-1].end) if finished else None,
        preemptions=record.preemptions,
        queue=record.job.queue,
    )


def _tidy(seconds: float) -> float:
    """Without the noise of floating point, and without `.0`."""
    rounded = round(float(seconds), 6)
    return int(rounded) if rounded.is_integer() else rounded
