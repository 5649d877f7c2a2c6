"""Whether gangs that are known to fit are placed."""

from collections import Counter
from functools import partial
from statistics import median

from e2e.bench.clusters import scaled
from e2e.bench.contenders import GANGLINE, KUBE_SCHEDULER, MOST_ALLOCATED
from e2e.bench.offline import Engine, placed
from e2e.bench.planting import gang_of, gang_sizes, large_gang, shapes_from, small_gang
from e2e.bench.report import console
from e2e.bench.rounds import on_cluster, take_turns
from e2e.bench.run import Run


def planted(arguments):
    """150 gangs of 2 to 5 shapes, each filling 3 to 10 nodes of its own"""
    shapes = shapes_from(arguments.alibaba and arguments.alibaba.pods)
    seeds = range(arguments.seed, arguments.seed + scaled(150, arguments.scale))
    return _measure([list(small_gang(seed, shapes)) for seed in seeds], arguments)


def planted_large(arguments):
    """A gang of 1,000 pods in 3 shapes, among 5,000 partly used nodes"""
    return _measure([list(large_gang(arguments.seed, arguments.scale))], arguments)


def _measure(gangs, arguments):
    if arguments.offline:
        return take_turns({GANGLINE: lambda _: _offline(gangs)}, arguments.repeats)
    manifests = [manifest for gang in gangs for manifest in gang]
    contenders = [GANGLINE, KUBE_SCHEDULER, MOST_ALLOCATED]
    return on_cluster(manifests, contenders, partial(_live, gang_sizes(manifests)), arguments)


def _live(sizes, stage, start, progress):
    run = Run(stage, start, progress)
    run.until(lambda: run.has_answered(sizes.total()))
    bound = Counter(map(gang_of, stage.api.bindings()))
    figures = {
        "gangs with all members bound": sum(bound[name] == size for name, size in sizes.items()),
        "with only some bound": sum(0 < bound[name] < size for name, size in sizes.items()),
        "gangs that fit": len(sizes),
    }
    return figures | ({"last bind, s": run.figures()["last bind, s"]} if bound else {})


def _offline(gangs):
    whole, searched, times = 0, 0, []
    for manifests in gangs:
        engine, sizes = Engine(), gang_sizes(manifests)
        engine.load(manifests)
        outcomes, seconds = engine.decide()
        times.append(1000 * seconds)
        searched += engine.searched
        if placed(outcomes) == sizes.total():
            whole += 1
        else:
            console.print(f"  {next(iter(sizes))} is not placed: {outcomes[-1].message}")
    return {
        "gangs placed": whole,
        "gangs that fit": len(gangs),
        "needed the solver": searched,
        "median gang, ms": median(times),
        "slowest gang, ms": max(times),
    }
