"""A workload's results as a table: medians, with the range when there were repeats."""

from statistics import median

from rich import box
from rich.table import Table

from e2e.bench.contenders import REFERENCE

FIGURES = [
    ("pods_per_second", "pods/s, first to last bind", ",.0f"),
    ("pods_per_second_from_start", "pods/s, from process start", ",.0f"),
    ("first_bind_seconds", "first bind, s", ".1f"),
    ("last_bind_seconds", "last bind, s", ".1f"),
    ("last_write_seconds", "last write of any kind, s", ".1f"),
    ("cpu_seconds", "CPU, s", ".1f"),
    ("peak_mib", "peak RSS, MiB", ",.0f"),
]


def table(results):
    """`results` maps each contender to its runs. Ratios are taken round by round."""
    compared = [name for name in results if name != REFERENCE and REFERENCE in results]
    grid = Table("", box=box.SIMPLE_HEAD)
    for heading in [*results, *(f"{name} /\n{REFERENCE}" for name in compared)]:
        grid.add_column(heading, justify="right")

    for field, label, style in FIGURES:
        values = {name: [getattr(run, field) for run in runs] for name, runs in results.items()}
        ratios = [
            [ours / theirs for ours, theirs in zip(values[name], values[REFERENCE], strict=True)]
            for name in compared
        ]
        grid.add_row(
            label,
            *(summary(each, style) for each in values.values()),
            *(summary(each, ".2f") for each in ratios),
        )

    categories = {name for runs in results.values() for run in runs for name in run.writes}
    for category in sorted(categories):
        counts = [[run.writes.get(category, 0) for run in runs] for runs in results.values()]
        grid.add_row(f"writes: {category}", *(summary(each, ",.0f") for each in counts))
    return grid


def summary(values, style):
    low, middle, high = (format(pick(values), style) for pick in (min, median, max))
    return middle if low == high else f"{middle} ({low}-{high})"
