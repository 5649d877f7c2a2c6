"""Prints a command's result as a table or as JSON."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict

import typer

from gangline.text import printable


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=asdict))


def print_table(
    header: Sequence[str], rows: Sequence[Sequence[str]], colours: Mapping[str, str] | None = None
) -> None:
    """As in kubectl, a row is never wrapped or cut. `colours` picks out cells by their text."""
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
