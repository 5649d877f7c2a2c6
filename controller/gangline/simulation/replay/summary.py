"""The figures of a replay. The fields' names are the keys of its JSON."""

import math
import statistics
from collections.abc import Sequence

from msgspec import Struct

from gangline.simulation.replay.driver import Record, Replayed
from gangline.simulation.replay.figures import percentile, tidy
from gangline.simulation.replay.teams import QueueSummary, compare_teams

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
    left_out: dict[str, int] = {}
    """The rows of the history that were not replayed, by reason."""
    notes: list[str] = []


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
        queues=compare_teams(replayed),
        left_out=dict(replayed.remarks.left_out),
        notes=replayed.remarks.notes,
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
        median_seconds=tidy(statistics.median(waits)),
        mean_seconds=tidy(statistics.fmean(waits)),
        p99_seconds=percentile(waits, 99),
        worst_seconds=tidy(waits[-1]),
    )


def _job(record: Record) -> JobSummary:
    finished = len(record.runs) > record.preemptions
    return JobSummary(
        name=record.job.name,
        gpus=record.job.gpus,
        submit_seconds=tidy(record.job.submit_seconds),
        start_seconds=tidy(record.runs[0].start) if record.runs else None,
        end_seconds=tidy(record.runs[-1].end) if finished else None,
        preemptions=record.preemptions,
        queue=record.job.queue,
    )
