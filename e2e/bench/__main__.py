"""Drain the same backlog with each scheduler in turn, each on a new control plane."""

import argparse
import math
import os
import platform
import sys
from pathlib import Path

import msgspec
from rich.console import Console

from e2e.bench.contenders import CONTENDERS
from e2e.bench.report import table
from e2e.bench.run import run
from e2e.bench.workloads import WORKLOADS
from e2e.interrupts import exit_cleanly_on_signals
from gangline.testing import missing_tools
from gangline.text import counted, suggestion

console = Console(highlight=False, markup=False)


def parse_arguments():
    listing = "\n".join(f"  {name:20}  {build.__doc__}" for name, build in WORKLOADS.items())
    parser = argparse.ArgumentParser(
        prog="./task bench",
        description=__doc__,
        epilog=f"workloads:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="workloads (default: all)")
    parser.add_argument("--scale", type=float, default=1, help="share of the full size")
    parser.add_argument("--repeats", type=int, default=1, help="rounds to take the median of")
    parser.add_argument("--only", choices=CONTENDERS, action="append", help="skip the others")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save every run's figures")
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in WORKLOADS:
            parser.error(f"There is no workload {name!r}. {suggestion(name, WORKLOADS)}")
    if not 0 < arguments.scale < math.inf or arguments.repeats < 1:
        parser.error("--scale and --repeats must be above 0.")
    return arguments


def compare(build, contenders, scale, repeats):
    """Take turns, so that a slow spell of the machine falls on every contender."""
    results = {name: [] for name in contenders}
    for round_number in range(1, repeats + 1):
        for name, runs in results.items():
            label = f"{name}, round {round_number} of {repeats}"
            runs.append(run_with_progress(label, build, CONTENDERS[name], scale))
            console.print(f"  {label}: {runs[-1].pods_per_second:,.0f} pods/s")
    return results


def run_with_progress(label, build, contender, scale):
    with console.status(label, refresh_per_second=2) as status:
        return run(build, contender, scale, lambda text: status.update(f"{label}: {text}"))


def main():
    arguments = parse_arguments()
    if missing := missing_tools():
        sys.exit(f"The benchmark needs {', '.join(missing)}.")
    cores = counted(os.cpu_count(), "core")
    console.print(f"{cores}, {platform.machine()}, Python {platform.python_version()}")
    results = {}
    for name in arguments.names or WORKLOADS:
        build = WORKLOADS[name]
        scale_note = "" if arguments.scale == 1 else f", scaled by {arguments.scale:g}"
        console.print(f"\n{name}: {build.__doc__}{scale_note}", style="bold")
        contenders = arguments.only or CONTENDERS
        results[name] = compare(build, contenders, arguments.scale, arguments.repeats)
        console.print(table(results[name]))
        if arguments.json:
            saved = {"scale": arguments.scale, "workloads": results}
            arguments.json.write_bytes(msgspec.json.format(msgspec.json.encode(saved)))


if __name__ == "__main__":
    exit_cleanly_on_signals()
    try:
        main()
    except (ChildProcessError, TimeoutError) as error:
        sys.exit(str(error))
