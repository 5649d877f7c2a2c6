"""The benchmarks that ask whether gangs that fit are placed, and not how fast pods are bound."""

from functools import partial

from e2e.bench.contenders import PACKERS
from e2e.bench.placing import place_live, place_offline
from e2e.bench.planting import generated_shapes, large_gang, small_gang
from e2e.bench.report import attempts_table, tallies_table, with_progress
from e2e.bench.workloads import scaled


def planted(arguments, scheduler):
    """150 gangs of 2 to 5 shapes, each filling 3 to 10 nodes of its own"""
    shapes = arguments.shapes or generated_shapes()
    seeds = range(arguments.seed, arguments.seed + scaled(150, arguments.scale))
    return {seed: list(small_gang(seed, shapes, scheduler)) for seed in seeds}


def planted_large(arguments, scheduler):
    """A gang of 1,000 pods in 3 shapes, among 5,000 partly used nodes"""
    return {arguments.seed: list(large_gang(arguments.seed, arguments.scale, scheduler))}


PLANTED = {"planted": planted, "planted-large": planted_large}


def measure_offline(plant, arguments):
    gangs = plant(arguments, "gangline")
    attempts = [place_offline(seed, manifests) for seed, manifests in gangs.items()]
    return {"gangline": attempts}, attempts_table(attempts)


def measure_live(plant, arguments):
    results = {name: [] for name in arguments.only or PACKERS}
    for _ in range(arguments.repeats):
        for name, runs in results.items():
            gangs = plant(arguments, PACKERS[name].scheduler_name)
            manifests = [manifest for gang in gangs.values() for manifest in gang]
            runs.append(with_progress(name, partial(place_live, manifests, PACKERS[name])))
    return results, tallies_table(results)
