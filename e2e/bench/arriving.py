"""How long one gang waits on a cluster that has nothing else to do."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median, quantiles

from e2e.bench.audit import BINDS
from e2e.bench.clusters import gang, racked_nodes, scaled
from e2e.bench.contenders import GANGLINE, KUBE_SCHEDULER
from e2e.bench.rounds import on_cluster
from e2e.bench.run import Run

GANG_SIZE = 8
WARM_UP = 5
# Long enough for the last gang's statuses and Events to be written.
PAUSE_SECONDS = 0.3

MEDIAN = "at once: median, ms"
P99 = "at once: p99, ms"


def idle_arrival(arguments):
    """100 gangs of 8 created at once and 100 pod by pod, one at a time, on 5,000 idle nodes"""
    nodes = list(racked_nodes(scaled(5000, arguments.scale)))
    play = partial(_play, max(2, scaled(100, arguments.scale)))
    return on_cluster(nodes, [GANGLINE, KUBE_SCHEDULER], play, arguments)


def _play(count, stage, start, progress):
    """A wait runs from just before the first pod is created until the last is bound."""
    run, api = Run(stage, start, progress), stage.api
    with ThreadPoolExecutor(GANG_SIZE) as pool:
        ways = {"at once": lambda pods: list(pool.map(api.create, pods)), "in turn": api.create_all}

        def wait_of(name, create):
            group, *pods = gang(name, GANG_SIZE, gpus=1)
            api.create(group)
            began, goal = time.time(), run.bound + GANG_SIZE
            create(pods)
            run.until(lambda: run.bound == goal, PAUSE_SECONDS)
            return 1000 * (stage.audit.last(BINDS) - began)

        waits = {way: [] for way in ways}
        for number in range(WARM_UP + count):
            for way, create in ways.items():
                waits[way].append(wait_of(f"{way.replace(' ', '-')}-{number}", create))
    figures = {}
    for way, each in waits.items():
        figures[f"{way}: median, ms"] = median(each[WARM_UP:])
        figures[f"{way}: p99, ms"] = quantiles(each[WARM_UP:], n=100, method="inclusive")[-1]
    return figures
