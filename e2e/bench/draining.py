"""The benchmarks that ask how fast a backlog is bound."""

from functools import partial

from e2e.bench.contenders import CONTENDERS, PACKERS, REFERENCE
from e2e.bench.report import console, table, with_progress
from e2e.bench.run import run
from e2e.bench.workloads import BASELINES


def measure(build, arguments):
    if baseline := BASELINES.get(build):
        # kube-scheduler reads no PodGroup, so it would be doing an easier job.
        reference, gangline = "unconstrained", CONTENDERS["gangline"]
        entrants = {"gangline": (build, gangline), reference: (baseline, gangline)}
    else:
        reference = REFERENCE
        entrants = {name: (build, PACKERS[name]) for name in arguments.only or CONTENDERS}
    results = _take_turns(entrants, arguments.scale, arguments.repeats)
    return results, table(results, reference)


def _take_turns(entrants, scale, repeats):
    """A slow spell of the machine then falls on every entrant."""
    results = {name: [] for name in entrants}
    for round_number in range(1, repeats + 1):
        for name, runs in results.items():
            label = f"{name}, round {round_number} of {repeats}"
            runs.append(with_progress(label, partial(run, *entrants[name], scale)))
            console.print(f"  {label}: {runs[-1].pods_per_second:,.0f} pods/s")
    return results
