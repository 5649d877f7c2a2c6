"""How fast the engine decides, with no API server. Reading the objects is not timed."""

import gc
import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from e2e.bench.clusters import gang, node_name, pod, racked_nodes, scaled
from e2e.bench.offline import Engine, placed
from e2e.bench.rounds import take_turns
from e2e.bench.run import MEMORY, peak_mib

DECIDED = "pods/s"
PER_DECISION = "ms per gang"
GROWTH = "  less the empty process, MiB"
SMALL, LARGE = "gangs of 8", "gangs of 1,000"
FULL, TENTH = "50,000 nodes", "5,000 nodes"

PODS_PER_NODE = 10
# Gangs of one shape share a pass over the nodes, which would hide what a pass costs.
SHAPES_IN_TURN = 5


def decisions(arguments):
    """The backlogs of gangs-of-8 and gangs-of-1000, with no API server"""
    nodes, size = scaled(5000, arguments.scale), scaled(1000, arguments.scale)
    shapes = {SMALL: (scaled(1250, arguments.scale), 8), LARGE: (9, size)}
    entrants = {name: partial(_apart, nodes, 0, *shape, 1) for name, shape in shapes.items()}
    return take_turns(entrants, arguments.repeats)


def scaling(arguments):
    """1,000 gangs of 8 on 50,000 nodes with 500,000 running pods, against one tenth of that"""
    sizes = {FULL: scaled(50_000, arguments.scale), TENTH: scaled(5000, arguments.scale)}
    gangs = scaled(1000, arguments.scale)
    entrants = {
        name: partial(_apart, nodes, PODS_PER_NODE * nodes, gangs, 8, SHAPES_IN_TURN)
        for name, nodes in sizes.items()
    }
    return take_turns(entrants, arguments.repeats)


def _apart(nodes, running, gangs, size, shapes, _progress):
    """In a new process, so that the memory is this run's alone."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_decide, nodes, running, gangs, size, shapes).result()


def _decide(nodes, running, gangs, size, shapes):
    engine = Engine()
    empty = peak_mib(os.getpid())
    engine.load(racked_nodes(nodes))
    engine.load(_running(number, nodes) for number in range(running))
    engine.decide()
    for number in range(gangs):
        engine.load(gang(f"gang-{number}", size, gpus=1, cpu=str(1 + number % shapes)))
    # As the live scheduler does once it has read the cluster.
    gc.freeze()
    outcomes, seconds = engine.decide()
    if placed(outcomes) != gangs * size:
        raise RuntimeError(f"only {placed(outcomes):,} of {gangs * size:,} pods were placed")
    peak = peak_mib(os.getpid())
    return {
        DECIDED: gangs * size / seconds,
        PER_DECISION: 1000 * seconds / gangs,
        MEMORY: peak,
        GROWTH: peak - empty,
    }


def _running(number, nodes):
    size = {"cpu": str(1 + number % 7), "gpus": int(number % 11 == 0 and number < 4 * nodes)}
    labels = {"app": f"app-{number // 50}"}
    return pod(f"running-{number}", node=node_name(number % nodes), labels=labels, **size)
