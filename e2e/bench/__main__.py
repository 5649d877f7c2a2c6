"""Give the same work to each scheduler in turn, each on a new control plane."""

import argparse
import compileall
import math
import os
import platform
import sys
from pathlib import Path

import msgspec

import gangline
import gangline_plugins
from e2e.bench import chart, deciding, draining, heavy, planted, report, targets, teams
from e2e.bench.alibaba import alibaba, read_trace
from e2e.bench.arriving import idle_arrival
from e2e.bench.commands import commands
from e2e.bench.congestion import congested
from e2e.bench.contenders import CONTENDERS
from e2e.bench.preempting import preempt
from e2e.bench.report import console
from e2e.bench.steady import steady
from e2e.bench.takeover import takeover
from e2e.interrupts import exit_cleanly_on_signals
from gangline.testing.tools import missing_tools
from gangline.text import counted, suggestion

# Each takes the arguments and returns its entrants' runs. Its docstring describes the full size.
BENCHMARKS = {
    each.__name__.replace("_", "-"): each
    for each in (
        draining.gangs_of_8,
        draining.gangs_of_1000,
        draining.lone_pods,
        draining.anti_affinity,
        draining.topology_spread,
        idle_arrival,
        takeover,
        commands,
        congested,
        alibaba,
        deciding.decisions,
        deciding.scaling,
        draining.tracing,
        draining.rack_bound,
        draining.queues,
        teams.teams,
        draining.devices,
        draining.mig,
        planted.planted,
        planted.planted_large,
        preempt,
        steady,
        heavy.heavy,
        heavy.heavy_search,
        heavy.heavy_live,
        heavy.departures,
    )
}
OFFLINE = (
    "decisions",
    "scaling",
    "planted",
    "planted-large",
    "heavy",
    "heavy-search",
    "departures",
    "teams",
)


def parse_arguments():
    listing = "\n".join(f"  {name:16}  {each.__doc__}" for name, each in BENCHMARKS.items())
    parser = argparse.ArgumentParser(
        prog="./task bench",
        description=__doc__,
        epilog=f"workloads:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="workloads (default: all)")
    parser.add_argument("--scale", type=float, default=1, help="share of the full size")
    parser.add_argument("--repeats", type=int, default=3, help="rounds to take the median of")
    parser.add_argument("--only", choices=CONTENDERS, action="append", help="skip the others")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save every run's figures")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="also draw the bind rates")
    parser.add_argument("--offline", action="store_true", help="use no API server")
    parser.add_argument(
        "--seed", type=int, default=0, help="for planted gangs, preempt, heavy-search and teams"
    )
    parser.add_argument(
        "--alibaba",
        nargs=2,
        type=Path,
        metavar=("NODES.csv", "PODS.csv"),
        help="cluster-trace-gpu-v2023, for `alibaba` and for the shapes of `planted`",
    )
    parser.add_argument(
        "--teams",
        nargs=2,
        type=Path,
        metavar=("JOBS.csv", "QUOTAS.csv"),
        help="a job history with the column queue, and the columns queue and gpus, for `teams`",
    )
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in BENCHMARKS:
            parser.error(f"There is no workload {name!r}. {suggestion(name, BENCHMARKS)}")
        if obstacle := obstacle_to(name, arguments):
            parser.error(f"{name} {obstacle}.")
    if not 0 < arguments.scale < math.inf or arguments.repeats < 1:
        parser.error("--scale and --repeats must be above 0.")
    try:
        arguments.alibaba = arguments.alibaba and read_trace(*arguments.alibaba)
    except (OSError, ValueError) as error:
        parser.error(f"--alibaba: {error}")
    return arguments


def obstacle_to(name, arguments):
    if arguments.offline and name not in OFFLINE:
        return "needs an API server, so it cannot run with --offline"
    has_trace = name not in ("alibaba", "teams") or getattr(arguments, name)
    return "" if has_trace else f"needs the trace, from --{name}"


def main():
    arguments = parse_arguments()
    if not arguments.offline and (missing := missing_tools()):
        sys.exit(f"The benchmark needs {', '.join(missing)}.")
    # An install has bytecode. A checkout may lack it, and would be compiled at every start.
    for package in (gangline, gangline_plugins):
        compileall.compile_dir(Path(package.__file__).parent, quiet=1)
    cores = counted(os.cpu_count(), "core")
    console.print(f"{cores}, {platform.machine()}, Python {platform.python_version()}")
    results = {}
    for name in arguments.names or BENCHMARKS:
        if obstacle := obstacle_to(name, arguments):
            console.print(f"\n{name} is left out: it {obstacle}.")
            continue
        scale_note = "" if arguments.scale == 1 else f", scaled by {arguments.scale:g}"
        console.print(f"\n{name}: {BENCHMARKS[name].__doc__}{scale_note}", style="bold")
        results[name] = BENCHMARKS[name](arguments)
        console.print(report.table(results[name]))
        if arguments.json:
            saved = {"scale": arguments.scale, "workloads": results}
            arguments.json.write_bytes(msgspec.json.format(msgspec.json.encode(saved)))
    if (verdicts := targets.table(results)).row_count:
        console.print(verdicts)
    if arguments.chart:
        arguments.chart.write_text(chart.draw(results), encoding="utf-8")


if __name__ == "__main__":
    exit_cleanly_on_signals()
    try:
        main()
    except (ChildProcessError, TimeoutError) as error:
        sys.exit(str(error))
