"""A benchmark's results as a table: medians, with the range when there were repeats."""

from statistics import median

from rich import box
from rich.console import Console
from rich.table import Table

_MOST_COLUMNS = 6

console = Console(highlight=False, markup=False, width=None if Console().is_terminal else 200)


def with_progress(label, work):
    """Call `work` with a function that shows how far it has come."""
    with console.status(label, refresh_per_second=2) as status:
        return work(lambda text: status.update(f"{label}: {text}"))


def table(results):
    """`results` has each entrant's runs, and a run maps labels to numbers."""
    labels = dict.fromkeys(label for runs in results.values() for run in runs for label in run)
    rows = [["", *results]]
    for label in labels:
        cells = ([run[label] for run in runs if label in run] for runs in results.values())
        rows.append([label, *map(summary, cells)])
    heading, *rows = zip(*rows, strict=True) if len(results) > _MOST_COLUMNS else rows
    grid = Table("", box=box.SIMPLE_HEAD)
    for name in heading[1:]:
        grid.add_column(name, justify="right")
    for row in rows:
        grid.add_row(*row)
    return grid


def summary(values):
    if not values:
        return ""
    whole = all(isinstance(each, int) for each in values) or median(values) >= 100
    style = ",.0f" if whole else ".1f" if median(values) >= 10 else ".2f"
    low, middle, high = (format(pick(values), style) for pick in (min, median, max))
    return middle if low == high else f"{middle} ({low}-{high})"
