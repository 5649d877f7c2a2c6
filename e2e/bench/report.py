"""A workload's results as a table: medians, with the range when there were repeats."""

from statistics import median

from rich import box
from rich.console import Console
from rich.table import Table

console = Console(highlight=False, markup=False)

SLOWEST_SHOWN = 3

FIGURES = [
    ("pods_per_second", "pods/s, first to last bind", ",.0f"),
    ("pods_per_second_from_start", "pods/s, from process start", ",.0f"),
    ("first_bind_seconds", "first bind, s", ".1f"),
    ("last_bind_seconds", "last bind, s", ".1f"),
    ("last_write_seconds", "last write of any kind, s", ".1f"),
    ("cpu_seconds", "CPU, s", ".1f"),
    ("peak_mib", "peak RSS, MiB", ",.0f"),
]


def with_progress(label, work):
    """Call `work` with a function that shows how far it has come."""
    with console.status(label, refresh_per_second=2) as status:
        return work(lambda text: status.update(f"{label}: {text}"))


def table(results, reference):
    """`results` maps each contender to its runs. Ratios are taken round by round."""
    compared = [name for name in results if name != reference and reference in results]
    grid = Table("", box=box.SIMPLE_HEAD)
    for heading in [*results, *(f"{name} /\n{reference}" for name in compared)]:
        grid.add_column(heading, justify="right")

    for field, label, style in FIGURES:
        values = {name: [getattr(run, field) for run in runs] for name, runs in results.items()}
        ratios = [
            [ours / theirs for ours, theirs in zip(values[name], values[reference], strict=True)]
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


def tallies_table(results):
    grid = Table("", box=box.SIMPLE_HEAD)
    for name in results:
        grid.add_column(name, justify="right")
    for label, figure, style in [
        ("gangs that fit", lambda run: run.gangs, ",.0f"),
        ("all members bound", lambda run: run.gangs - len(run.unplaced), ",.0f"),
        ("only some members bound", lambda run: run.partly_bound, ",.0f"),
        ("last answer, s", lambda run: run.seconds, ".1f"),
    ]:
        grid.add_row(label, *(summary([*map(figure, runs)], style) for runs in results.values()))
    return grid


def attempts_table(attempts):
    grid = Table("", "gangline, offline", box=box.SIMPLE_HEAD)
    searched = [each.seconds for each in attempts if each.searched]
    grid.add_row("placed", f"{sum(each.placed for each in attempts)} of {len(attempts)}")
    grid.add_row("members", summary([each.members for each in attempts], ",.0f"))
    grid.add_row("needed the solver", str(len(searched)))
    grid.add_row("seconds per gang", summary([each.seconds for each in attempts], ".3f"))
    if searched:
        grid.add_row("seconds, with the solver", summary(searched, ".3f"))
    slowest = sorted(attempts, key=lambda each: -each.seconds)[:SLOWEST_SHOWN]
    grid.add_row(
        "slowest", ", ".join(f"seed {each.seed} ({each.seconds:.2f} s)" for each in slowest)
    )
    for each in attempts:
        if not each.placed:
            grid.add_row(f"seed {each.seed} not placed", each.why_not)
    return grid


def figures_table(runs):
    """Each run maps labels to numbers."""
    grid = Table("", "gangline", box=box.SIMPLE_HEAD)
    for label in dict.fromkeys(label for run in runs for label in run):
        values = [run[label] for run in runs if label in run]
        grid.add_row(label, summary(values, ",.0f" if isinstance(values[0], int) else ",.1f"))
    return grid


def summary(values, style):
    low, middle, high = (format(pick(values), style) for pick in (min, median, max))
    return middle if low == high else f"{middle} ({low}-{high})"
