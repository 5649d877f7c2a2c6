"""The report of a replay: GPUs held and wanted over time, and waits by gang size."""

import heapq
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from gangline.plugin import Floats
from gangline.reports.page import render_page
from gangline.simulation.replay.driver import Record, Replayed
from gangline.simulation.replay.summary import GANG_SIZES, JobSummary, Summary

# A step is about two pixels wide. Their number is fixed, so a long history adds no bytes.
_STEPS = 480
_JOBS_NAMED = 10
_WAIT_LIMITS_SECONDS = (0, 60, 600, 3600, 6 * 3600, 86_400)

_Stretch = tuple[float, float, int]
"""A start, an end, and a number of GPUs."""


class SizeClass(Struct, rename="camel"):
    gpus: str
    held: list[float]
    """The mean GPUs that its jobs held in each step of time."""
    wanted: list[float]
    """Likewise, the GPUs of its jobs that were waiting, and started later."""
    jobs_by_wait: list[int]
    """How many waited up to each limit and over the one before, and then how many longer."""


class Timeline(Struct, rename="camel"):
    """Times count from the first submission."""

    summary: Summary
    """Without its jobs."""
    jobs: int
    seconds: float
    last_submission: float
    wait_limits: Sequence[int]
    sizes: list[SizeClass]
    longest_waits: list[tuple[JobSummary, float]]
    never_started: list[JobSummary]


def replay_page(replayed: Replayed, summary: Summary) -> str:
    records = replayed.records
    submissions = [record.job.submit_seconds for record in records]
    origin, last_submission = min(submissions), max(submissions)
    end = max([last_submission, *(run.end for record in records for run in record.runs)])
    edges = np.linspace(0, end - origin, _STEPS + 1)
    shown = {waits.gpus for waits in summary.waits}
    sizes = []
    for label, least, most in GANG_SIZES:
        if label in shown:
            alike = [record for record in records if least <= record.job.gpus <= most]
            held, wanted = (_means(each(alike), origin, edges) for each in (_runs, _waits))
            sizes.append(SizeClass(label, held, wanted, _jobs_by_wait(alike)))
    waited = [
        (job, job.start_seconds - job.submit_seconds)
        for job in summary.jobs
        if job.start_seconds is not None and job.start_seconds > job.submit_seconds
    ]
    timeline = Timeline(
        summary=replace(summary, jobs=[]),
        jobs=len(records),
        seconds=end - origin,
        last_submission=last_submission - origin,
        wait_limits=_WAIT_LIMITS_SECONDS,
        sizes=sizes,
        longest_waits=heapq.nlargest(_JOBS_NAMED, waited, key=lambda each: each[1]),
        never_started=[job for job in summary.jobs if job.start_seconds is None][:_JOBS_NAMED],
    )
    return render_page("replay", timeline, ["chart.js"])


def _runs(records: Iterable[Record]) -> Iterator[_Stretch]:
    return ((run.start, run.end, record.job.gpus) for record in records for run in record.runs)


def _waits(records: Iterable[Record]) -> Iterator[_Stretch]:
    for record in records:
        since = record.job.submit_seconds
        for run in record.runs:
            yield since, run.start, record.job.gpus
            since = run.end


def _means(stretches: Iterable[_Stretch], origin: float, edges: Floats) -> list[float]:
    """Exact means between the edges, so that no short job falls between two samples."""
    table = np.array(list(stretches), float)
    if not (table.size and edges[1]):
        return [0.0] * _STEPS
    starts, ends, gpus = table.T
    times, moment = np.unique(np.concatenate([starts, ends]) - origin, return_inverse=True)
    levels = np.bincount(moment, np.concatenate([gpus, -gpus])).cumsum()
    gpu_seconds = np.concatenate([[0], (levels[:-1] * np.diff(times)).cumsum()])
    means = np.diff(np.interp(edges, times, gpu_seconds)) / edges[1]
    return [round(float(mean), 3) for mean in means]


def _jobs_by_wait(records: Iterable[Record]) -> list[int]:
    counts = [0] * (len(_WAIT_LIMITS_SECONDS) + 1)
    for record in records:
        if record.runs:
            wait = record.runs[0].start - record.job.submit_seconds
            counts[bisect_left(_WAIT_LIMITS_SECONDS, wait)] += 1
    return counts
