"""The report of a replay: GPUs held and wanted over time, by gang size and by team."""

import heapq
from bisect import bisect_left
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from gangline.reports.page import render_page
from gangline.simulation.replay import usage
from gangline.simulation.replay.driver import Record, Replayed
from gangline.simulation.replay.summary import GANG_SIZES, JobSummary, Summary
from gangline.simulation.replay.teams import by_team, largest_first

# A step is about two pixels wide. Their number is fixed, so a long history adds no bytes.
_STEPS = 480
_JOBS_NAMED = 10
_TEAM_STEPS = 160
_TEAMS_CHARTED = 50
_WAIT_LIMITS_SECONDS = (0, 60, 600, 3600, 6 * 3600, 86_400)


class SizeClass(Struct, rename="camel"):
    gpus: str
    held: list[float]
    """The mean GPUs that its jobs held in each step of time."""
    wanted: list[float]
    """Likewise, the GPUs of its jobs that were waiting, and started later."""
    jobs_by_wait: list[int]
    """How many waited up to each limit and over the one before, and then how many longer."""


class TeamChart(Struct):
    held: list[float]
    wanted: list[float]


class Timeline(Struct, rename="camel"):
    """Times count from the first submission."""

    summary: Summary
    """Without its jobs, and with the largest team first."""
    jobs: int
    seconds: float
    last_submission: float
    wait_limits: Sequence[int]
    sizes: list[SizeClass]
    team_charts: list[TeamChart]
    """For the first teams."""
    longest_waits: list[tuple[JobSummary, float]]
    never_started: list[JobSummary]


def replay_page(replayed: Replayed, summary: Summary) -> str:
    records = replayed.records
    origin, end = usage.span(records)
    last_submission = max(record.job.submit_seconds for record in records)

    def chart(alike: Sequence[Record], steps: int) -> tuple[list[float], list[float]]:
        held, wanted = usage.held(alike), usage.waited_for(alike)
        return _means(held, origin, end, steps), _means(wanted, origin, end, steps)

    shown = {waits.gpus for waits in summary.waits}
    sizes = []
    for label, least, most in GANG_SIZES:
        if label in shown:
            alike = [record for record in records if least <= record.job.gpus <= most]
            sizes.append(SizeClass(label, *chart(alike, _STEPS), _jobs_by_wait(alike)))
    teams, members = largest_first(summary.queues), by_team(records)
    waited = [
        (job, job.start_seconds - job.submit_seconds)
        for job in summary.jobs
        if job.start_seconds is not None and job.start_seconds > job.submit_seconds
    ]
    timeline = Timeline(
        summary=replace(summary, jobs=[], queues=teams),
        jobs=len(records),
        seconds=end - origin,
        last_submission=last_submission - origin,
        wait_limits=_WAIT_LIMITS_SECONDS,
        sizes=sizes,
        team_charts=[
            TeamChart(*chart(members[team.name], _TEAM_STEPS)) for team in teams[:_TEAMS_CHARTED]
        ],
        longest_waits=heapq.nlargest(_JOBS_NAMED, waited, key=lambda each: each[1]),
        never_started=[job for job in summary.jobs if job.start_seconds is None][:_JOBS_NAMED],
    )
    return render_page("replay", timeline, ["chart.js"])


def _means(stretches: Iterable[usage.Stretch], start: float, end: float, steps: int) -> list[float]:
    """Exact means of each step, so that no short job falls between two samples."""
    if start == end:
        return [0.0] * steps
    edges = np.linspace(0, end - start, steps + 1)
    times, levels = usage.levels(stretches, start, end)
    gpu_seconds = np.concatenate([[0], (levels * np.diff(times)).cumsum()])
    means = np.diff(np.interp(edges, times, gpu_seconds)) / edges[1]
    return [round(float(mean), 3) for mean in means]


def _jobs_by_wait(records: Iterable[Record]) -> list[int]:
    counts = [0] * (len(_WAIT_LIMITS_SECONDS) + 1)
    for record in records:
        if record.runs:
            wait = record.runs[0].start - record.job.submit_seconds
            counts[bisect_left(_WAIT_LIMITS_SECONDS, wait)] += 1
    return counts
