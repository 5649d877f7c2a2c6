"""The figures by which teams are compared. The fields' names are keys of the replay's JSON."""

import math
import statistics
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec import Struct

from gangline.simulation.replay import usage
from gangline.simulation.replay.driver import Record, Replayed
from gangline.simulation.replay.figures import percentile, tidy


class GpusAtOnce(Struct, frozen=True):
    """Over the time of the whole replay."""

    mean: float = 0
    p95: int = 0
    peak: int = 0


class QueueSummary(Struct, frozen=True):
    """Delay is a finished job's time to completion less its duration, so restarts count."""

    name: str
    jobs: int
    mean_delay_seconds: float | None
    worst_delay_seconds: float | None
    gpu_hours: float
    lost_gpu_hours: float
    preemptions: int
    never_started: int
    share: float | None
    """Of all teams' GPU hours."""
    median_wait_seconds: float | None
    p95_wait_seconds: float | None
    worst_wait_seconds: float | None
    gpus_in_use: GpusAtOnce
    gpus_demanded: GpusAtOnce
    """In use or waited for."""
    guarantee: float | None
    """None if the team has no Queue."""


def by_team(records: Iterable[Record]) -> dict[str, list[Record]]:
    """It is empty if no job names a team."""
    teams: dict[str, list[Record]] = {}
    for record in records:
        teams.setdefault(record.job.queue, []).append(record)
    return teams if any(teams) else {}


def compare_teams(replayed: Replayed) -> list[QueueSummary]:
    span, total = usage.span(replayed.records), _hours(usage.held(replayed.records))
    return [
        _team(name, records, span, total, replayed.guarantees.get(name))
        for name, records in sorted(by_team(replayed.records).items())
    ]


def largest_first(teams: Iterable[QueueSummary]) -> list[QueueSummary]:
    return sorted(teams, key=lambda team: -team.gpu_hours)


def _team(
    name: str,
    records: Sequence[Record],
    span: tuple[float, float],
    total_hours: float,
    guarantee: float | None,
) -> QueueSummary:
    finished = [each for each in records if len(each.runs) > each.preemptions]
    delays = [x.runs[-1].end - x.job.submit_seconds - x.job.run_seconds for x in finished]
    waits = sorted(each.runs[0].start - each.job.submit_seconds for each in records if each.runs)
    held = list(usage.held(records))
    lost = ((*run, x.job.gpus) for x in records for run in x.runs[: x.preemptions])
    return QueueSummary(
        name=name,
        jobs=len(records),
        mean_delay_seconds=tidy(statistics.fmean(delays)) if delays else None,
        worst_delay_seconds=tidy(max(delays)) if delays else None,
        gpu_hours=tidy(_hours(held)),
        lost_gpu_hours=tidy(_hours(lost)),
        preemptions=sum(each.preemptions for each in records),
        never_started=len(records) - len(waits),
        share=round(_hours(held) / total_hours, 6) if total_hours else None,
        median_wait_seconds=tidy(statistics.median(waits)) if waits else None,
        p95_wait_seconds=percentile(waits, 95) if waits else None,
        worst_wait_seconds=tidy(waits[-1]) if waits else None,
        gpus_in_use=_at_once(held, span),
        gpus_demanded=_at_once([*held, *usage.waited_for(records)], span),
        guarantee=None if guarantee is None else tidy(guarantee),
    )


def _hours(stretches: Iterable[usage.Stretch]) -> float:
    return math.fsum(gpus * (end - start) for start, end, gpus in stretches) / 3600


def _at_once(stretches: Iterable[usage.Stretch], span: tuple[float, float]) -> GpusAtOnce:
    times, levels = usage.levels(stretches, *span)
    if not levels.size:
        return GpusAtOnce()
    seconds = np.diff(times)
    p95 = np.percentile(levels, 95, weights=seconds, method="inverted_cdf")
    return GpusAtOnce(tidy(np.average(levels, weights=seconds)), int(p95), int(levels.max()))
