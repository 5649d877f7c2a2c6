"""What gangs that cannot fit cost those that can, while pods come and go."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event

from e2e.bench import clusters
from e2e.bench.clusters import gang, node_name, pod, racked_nodes, scaled, unbound_pods
from e2e.bench.contenders import GANGLINE
from e2e.bench.rounds import on_clusters
from e2e.bench.run import RATE, Run
from gangline.model.kinds import POD
from gangline.testing import node

ALONE = "without them"
CHURN_PER_SECOND = 50
# Enough to keep that pace while the server is busy with binds.
CHURNERS = 10
STUCK_SIZE = 4
SCARCE = {"example.com/pool": "scarce"}


def congested(arguments):
    """1,000 gangs of 8 behind 2,000 that cannot fit, while 50 pods are replaced each second"""
    size = scaled(5000, arguments.scale)
    running = [_running(number, size) for number in range(scaled(2000, arguments.scale))]
    cluster = [*racked_nodes(size), *running, *_scarce_pool()]
    stuck = [each for number in range(scaled(2000, arguments.scale)) for each in _stuck(number)]
    fresh = [
        each
        for number in range(scaled(1000, arguments.scale))
        for each in gang(f"fresh-{number:04}", 8, gpus=1)
    ]
    entrants = {GANGLINE: (cluster + stuck + fresh, GANGLINE), ALONE: (cluster + fresh, GANGLINE)}
    play = partial(_play, len(unbound_pods(fresh)), len(running), size)
    return on_clusters(entrants, play, arguments.repeats)


def _running(number, nodes):
    # Any fresh gang leaves this much CPU, so no node is overfilled.
    return pod(f"running-{number}", node=node_name(random.Random(number).randrange(nodes)))


def _scarce_pool():
    """Three nodes in one zone, each with a rack of its own, that only stuck gangs tolerate."""
    for number in range(STUCK_SIZE - 1):
        labels = {**SCARCE, clusters.RACK_LABEL: f"scarce-{number}", clusters.ZONE_LABEL: "zone-0"}
        yield node(f"scarce-{number}", labels=labels, taints=[{"key": "x", "effect": "NoSchedule"}])


def _stuck(number):
    """Four reasons not to fit, in equal shares. No two gangs have the same pod shape."""
    name = f"stuck-{number:04}"
    pool = {"nodeSelector": SCARCE, "tolerations": [{"key": "x", "operator": "Exists"}]}
    reasons = [
        {"gpus": 16},
        {"gpus": 8, **pool},
        {"gpus": 4, "group_spec": clusters.rack_bound(), **pool},
        {"gpus": 1, "affinity": clusters.one_per(clusters.HOST_LABEL, name), **pool},
    ]
    return gang(name, STUCK_SIZE, memory=f"{1024 + number}Mi", **reasons[number % len(reasons)])


def _play(pods, running, nodes, stage, start, progress):
    run, stop = Run(stage, start, progress), Event()

    began = time.monotonic()

    def churn(first):
        number = first
        while not stop.wait(began + number / CHURN_PER_SECOND - time.monotonic()):
            stage.api.delete(POD, f"running-{number}")
            stage.api.create(_running(running + number, nodes))
            number += CHURNERS
        return number // CHURNERS

    with ThreadPoolExecutor(CHURNERS) as pool:
        replaced = pool.map(churn, range(CHURNERS))
        try:
            run.until(lambda: run.bound >= pods)
        finally:
            stop.set()
    figures = run.figures()
    kept = {label: figures[label] for label in (RATE, "first bind, s", "last bind, s")}
    return kept | {"pods replaced per second": sum(replaced) / (time.monotonic() - began)}
