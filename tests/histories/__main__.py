"""Play seeded histories in a simulated cluster, and check the promises after every step."""

import argparse
import os
import sys
import time
from collections import Counter, defaultdict
from multiprocessing import Pool

from tests.histories.history import generate
from tests.histories.run import play
from tests.histories.shrink import shrink


def outcome(seed):
    try:
        run = play(generate(seed))
    except Exception as error:
        error.add_note(f"in the history of seed {seed}")
        raise
    figures = Counter(binds=len(run.record.binds), evictions=run.checker.evictions)
    return seed, run.checker.violation, figures


def report(seed):
    history = generate(seed)
    if violation := play(history).checker.violation:
        history = shrink(history, violation.promise)
    return "\n".join([f"Seed {seed}:", repr(history), *play(history).record.lines])


def main():
    parser = argparse.ArgumentParser(prog="./task histories", description=__doc__)
    parser.add_argument("--count", type=int, default=100_000, help="how many (default: 100,000)")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--show", type=int, metavar="SEED", help="print one, shrunk if it fails")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="processes to use")
    arguments = parser.parse_args()
    if arguments.show is not None:
        print(report(arguments.show))
        return
    began, failed, totals = time.monotonic(), defaultdict(list), Counter()
    seeds = range(arguments.first, arguments.first + arguments.count)
    with Pool(arguments.jobs) as pool:
        for done, (seed, violation, figures) in enumerate(pool.imap(outcome, seeds, 25), 1):
            totals += figures
            if violation:
                failed[violation.promise].append(seed)
                print(f"Seed {seed} breaks {violation.promise}: {violation.text}", flush=True)
            if done % 5000 == 0 or done == len(seeds):
                print(
                    f"{done:,} histories in {time.monotonic() - began:,.0f} s: "
                    f"{totals['binds']:,} binds sent, {totals['evictions']:,} evictions, "
                    f"{sum(map(len, failed.values())):,} failed",
                    flush=True,
                )
    for promise, (first, *others) in failed.items():
        print(f"\n{promise} is broken by {1 + len(others)}. {report(first)}")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
