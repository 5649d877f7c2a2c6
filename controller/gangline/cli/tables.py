"""Tables as kubectl prints them: one line per row, never wrapped or cut."""

import os
import sys
from collections.abc import Mapping, Sequence

import typer

from gangline.text import printable


def print_table(
    header: Sequence[str], rows: Sequence[Sequence[str]], colours: Mapping[str, str] | None = None
) -> None:
    """`colours` gives the colour of some cells, by their text."""
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR"):
        colours = None
    lines = [header, *([printable(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = [
            (typer.style(cell, fg=colours[cell]) if colours and cell in colours else cell)
            + " " * (width - len(cell))
            for cell, width in zip(line, widths, strict=True)
        ]
        print("   ".join(cells).rstrip())
