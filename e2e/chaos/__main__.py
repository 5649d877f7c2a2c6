"""Run two replicas under churn and seeded faults, and check that no gang is stranded."""

import argparse
import sys
from pathlib import Path

from rich.console import Console

from e2e.chaos.checker import NOTICEABLE_SECONDS
from e2e.chaos.faults import DECK
from e2e.chaos.run import GRACE_SECONDS, LEASE_SECONDS, RELEASE_AFTER_SECONDS, deal, run
from e2e.interrupts import exit_cleanly_on_signals
from gangline.testing.tools import missing_tools


def parse_arguments():
    parser = argparse.ArgumentParser(prog="./task chaos", description=__doc__)
    parser.add_argument("--faults", type=int, default=200, help="how many (default: 200)")
    parser.add_argument("--gangs", type=int, default=1000, help="at least (default: 1000)")
    parser.add_argument("--seed", type=int, default=0, help="of the gangs and the faults")
    parser.add_argument(
        "--only", choices=DECK, action="append", metavar="KIND", help=f"of: {', '.join(DECK)}"
    )
    parser.add_argument(
        "--lease",
        type=int,
        default=LEASE_SECONDS,
        metavar="SECONDS",
        help=f"a busy machine needs a longer one (default: {LEASE_SECONDS})",
    )
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="save the logs and the history")
    arguments = parser.parse_args()
    if arguments.faults < 0 or min(arguments.gangs, arguments.lease) < 1:
        parser.error("--faults must be at least 0, and --gangs and --lease at least 1.")
    return arguments


def figures(result):
    counts, half_starts = result.verdict.counts, result.verdict.half_starts
    yield "Time", f"{result.seconds:.0f} s, {result.outage_seconds:.0f} s of it outages"
    yield "Scheduler processes", result.processes
    yield "Faults", result.faults.total()
    for kind in DECK:
        yield f"  {kind}", result.faults[kind]
    yield "Gangs", f"{counts['gangs']:,}, with {counts['pods']:,} pods"
    yield "  ran", f"{counts['ran']:,}"
    yield "  did not", f"{counts['never ran']} (too large, or bare and short of a pod)"
    yield f"Half-started over {NOTICEABLE_SECONDS} s", counts["half-started"]
    yield "  repaired", counts["repaired"]
    yield "  released", counts["released"]
    yield "  preempted or deleted", counts["otherwise"]
    yield "Pods released, preempted", f"{counts['pods released']}, {counts['pods preempted']}"
    yield "  preempted under a budget", counts["pods preempted under a budget"]
    yield "Allowance", f"{RELEASE_AFTER_SECONDS} s deadline + outages + {GRACE_SECONDS} s grace"
    for title, key in (
        ("  longest half-start", lambda each: each.seconds),
        ("  closest to its own", lambda each: each.seconds - each.allowance),
    ):
        if worst := max(half_starts, key=key, default=None):
            yield title, f"{worst.seconds:.1f} s of {worst.allowance:.1f} s"
    yield "Violations", len(result.verdict.violations)


def main():
    arguments = parse_arguments()
    if missing := missing_tools():
        sys.exit(f"The chaos run needs {', '.join(missing)}.")
    count = arguments.faults
    kinds = (arguments.only * count)[:count] if arguments.only else deal(count, arguments.seed)
    with Console(stderr=True).status("starting a control plane") as status:
        result = run(
            kinds,
            arguments.gangs,
            arguments.seed,
            lease=arguments.lease,
            progress=status.update,
            keep=arguments.keep,
        )
    for title, value in figures(result):
        print(f"{title:28}{value}")
    for violation in result.verdict.violations:
        print(f"  {violation}")
    sys.exit(bool(result.verdict.violations))


if __name__ == "__main__":
    exit_cleanly_on_signals()
    try:
        main()
    except (ChildProcessError, TimeoutError) as error:
        sys.exit(str(error))
