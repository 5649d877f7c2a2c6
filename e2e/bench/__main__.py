"""Give the same backlog to each scheduler in turn, each on a new control plane."""

import argparse
import math
import os
import platform
import sys
from pathlib import Path

import msgspec

from e2e.bench import draining
from e2e.bench.contenders import PACKERS
from e2e.bench.planted import PLANTED, measure_live, measure_offline
from e2e.bench.planting import read_shapes
from e2e.bench.preempting import preempt
from e2e.bench.report import console
from e2e.bench.workloads import WORKLOADS
from e2e.interrupts import exit_cleanly_on_signals
from gangline.testing import missing_tools
from gangline.text import counted, suggestion

SIMULATED = PLANTED | {"preempt": preempt}
BENCHMARKS = WORKLOADS | SIMULATED


def shapes_file(path):
    try:
        return read_shapes(Path(path))
    except (OSError, ValueError) as error:
        raise argparse.ArgumentTypeError(f"cannot use {path}: {error}") from None


def parse_arguments():
    listing = "\n".join(f"  {name:20}  {build.__doc__}" for name, build in BENCHMARKS.items())
    parser = argparse.ArgumentParser(
        prog="./task bench",
        description=__doc__,
        epilog=f"workloads:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="workloads (default: all)")
    parser.add_argument("--scale", type=float, default=1, help="share of the full size")
    parser.add_argument("--repeats", type=int, default=1, help="rounds to take the median of")
    parser.add_argument("--only", choices=PACKERS, action="append", help="skip the others")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save every run's figures")
    planted = parser.add_argument_group("planted workloads, and preempt")
    planted.add_argument("--offline", action="store_true", help="Gangline alone, in the simulator")
    planted.add_argument("--seed", type=int, default=0, help="the first gang's seed")
    planted.add_argument(
        "--shapes",
        type=shapes_file,
        metavar="CSV",
        help="pods for `planted`, in columns cpu_milli, memory_mib, num_gpu (default: generated)",
    )
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in BENCHMARKS:
            parser.error(f"There is no workload {name!r}. {suggestion(name, BENCHMARKS)}")
        if arguments.offline and name not in SIMULATED:
            parser.error(f"{name} needs an API server, so it cannot run with --offline.")
    if not 0 < arguments.scale < math.inf or arguments.repeats < 1:
        parser.error("--scale and --repeats must be above 0.")
    return arguments


def measure(name, arguments):
    """Every run's figures, and a table of them."""
    if name == "preempt":
        return preempt(arguments)
    if name in WORKLOADS:
        return draining.measure(WORKLOADS[name], arguments)
    return (measure_offline if arguments.offline else measure_live)(PLANTED[name], arguments)


def main():
    arguments = parse_arguments()
    if not arguments.offline and (missing := missing_tools()):
        sys.exit(f"The benchmark needs {', '.join(missing)}.")
    cores = counted(os.cpu_count(), "core")
    console.print(f"{cores}, {platform.machine()}, Python {platform.python_version()}")
    results = {}
    for name in arguments.names or (SIMULATED if arguments.offline else BENCHMARKS):
        scale_note = "" if arguments.scale == 1 else f", scaled by {arguments.scale:g}"
        console.print(f"\n{name}: {BENCHMARKS[name].__doc__}{scale_note}", style="bold")
        results[name], table = measure(name, arguments)
        console.print(table)
        if arguments.json:
            saved = {"scale": arguments.scale, "workloads": results}
            arguments.json.write_bytes(msgspec.json.format(msgspec.json.encode(saved)))


if __name__ == "__main__":
    exit_cleanly_on_signals()
    try:
        main()
    except (ChildProcessError, TimeoutError) as error:
        sys.exit(str(error))
