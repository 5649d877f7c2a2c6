"""Replays a history of several teams: each alone on its own nodes, and all of them sharing."""

import csv
import random
import statistics
import time
from collections import defaultdict
from pathlib import Path

from gangline.config import Config
from gangline.documents import Document
from gangline.simulation.replay.cluster import build_cluster
from gangline.simulation.replay.driver import replay
from gangline.simulation.replay.history import Job, read_history
from gangline.simulation.replay.objects import uniform_nodes
from gangline.testing import queue

FLOOD = "flood"
_GPUS_PER_NODE = 8
_FLOOD_GPUS = (1, 1, 2, 4)
_FLOOD_JOBS_PER_HOUR = 25
_FLOOD_SECONDS = 12 * 3600


def teams(arguments):
    """a history of several teams that share their GPUs, as recorded and beside a flood"""
    jobs, quotas = read_teams(*arguments.teams)
    until = max(job.submit_seconds for job in jobs) * arguments.scale
    jobs = [job for job in jobs if job.submit_seconds <= until]
    gpus, baseline = sum(quotas.values()), alone(jobs, quotas)
    flooded = [*jobs, *flood_beside(jobs, arguments.seed)]
    return {
        "shared": [figures(*play(jobs, gpus, quotas), baseline)],
        "flooded": [figures(*play(flooded, gpus, quotas | {FLOOD: 0}), baseline)],
    }


def read_teams(jobs_path, quotas_path):
    rows = csv.DictReader(Path(quotas_path).read_text().splitlines())
    return read_history(str(jobs_path)), {row["queue"]: int(row["gpus"]) for row in rows}


def flood_beside(jobs, seed=0):
    rng, count = (
        random.Random(seed),
        max(x.submit_seconds for x in jobs) * _FLOOD_JOBS_PER_HOUR / 3600,
    )
    times = (number * 3600 / _FLOOD_JOBS_PER_HOUR for number in range(int(count)))
    return [Job(FLOOD, at, _FLOOD_SECONDS, 1, rng.choice(_FLOOD_GPUS), queue=FLOOD) for at in times]


def play(jobs, gpus, quotas):
    """Returns the records, and the CPU seconds that they took."""
    queues = [Document("quotas", queue(name.lower(), gpus=each)) for name, each in quotas.items()]
    nodes = uniform_nodes(gpus // _GPUS_PER_NODE, _GPUS_PER_NODE)
    began = time.process_time()
    records = replay(build_cluster(Config(), nodes, queues), jobs).records
    return records, time.process_time() - began


def alone(jobs, quotas):
    teams = ([job for job in jobs if job.queue == name] for name in quotas)
    played = (
        play(own, gpus, {})[0] for own, gpus in zip(teams, quotas.values(), strict=True) if own
    )
    return [record for records in played for record in records]


def delays(records):
    """A job's delay is its time to completion less its duration, so restarts count."""
    by_team = defaultdict(list)
    for record in records:
        if (job := record.job).queue != FLOOD:
            delay = record.runs[-1].end - job.submit_seconds - job.run_seconds
            by_team[job.queue.lower()].append(delay)
    return by_team


def figures(records, seconds, baseline):
    own, base = delays(records), delays(baseline)
    mean, mean_alone = (
        statistics.fmean(x for each in y.values() for x in each) for y in (own, base)
    )
    excess = {team: statistics.fmean(own[team]) - statistics.fmean(base[team]) for team in own}
    teams = [record for record in records if record.job.queue != FLOOD]
    spent = sum(x.job.gpus * (run.end - run.start) for x in teams for run in x.runs)
    lost = sum(x.job.gpus * (run.end - run.start) for x in teams for run in x.runs[:-1])
    return {
        "mean delay, s": mean,
        "  against alone": mean / mean_alone,
        "worst team above alone, s": max(excess.values()),
        "GPU time lost, %": 100 * lost / spent,
        "replay, CPU s": seconds,
    }
