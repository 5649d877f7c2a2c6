"""A job history, and how it is read from CSV."""

import math
from difflib import get_close_matches
from typing import Any, NamedTuple

from gangline.errors import InputError
from gangline.simulation.replay.numbers import decimal_marks, read_number
from gangline.simulation.replay.sheet import Row, Sheet, column_key, read_sheet
from gangline.telemetry.logs import get_logger

_log = get_logger(__name__)

MAX_PODS = 100_000
MAX_GPUS = 100_000
# Room for seconds since 1970, but not for milliseconds, which are a likely mistake.
MAX_SUBMIT_SECONDS = 10**10
MAX_DURATION_SECONDS = 10**9

_NO_VALUE = frozenset({"", "-", "n/a", "#n/a", "na", "nan", "none", "null", "\\n"})
_TOTALS = frozenset({"total", "totals", "grandtotal"})
_SHOWN_CHARACTERS = 40


class Job(NamedTuple):
    name: str
    submit_seconds: float
    duration_seconds: float
    pods: int
    gpus_per_pod: int
    priority: int = 0
    time_limit_seconds: float = math.inf

    @property
    def gpus(self) -> int:
        return self.pods * self.gpus_per_pod

    @property
    def run_seconds(self) -> float:
        return min(self.duration_seconds, self.time_limit_seconds)


class _Column(NamedTuple):
    name: str
    least: int
    most: int
    whole: bool = False

    @property
    def optional(self) -> bool:
        return self.name in Job._field_defaults


_NUMBERS = (
    _Column("submit_seconds", 0, MAX_SUBMIT_SECONDS),
    _Column("duration_seconds", 0, MAX_DURATION_SECONDS),
    _Column("pods", 1, MAX_PODS, whole=True),
    _Column("gpus_per_pod", 0, MAX_GPUS, whole=True),
    _Column("priority", -(2**31), 10**9, whole=True),
    _Column("time_limit_seconds", 1, MAX_DURATION_SECONDS),
)
_REQUIRED = [field for field in Job._fields if field not in Job._field_defaults]


def read_history(path: str) -> list[Job]:
    """The jobs in the order of their rows. Names are only labels, and may repeat."""
    sheet = read_sheet(path, _REQUIRED)
    _warn_of_near_misses(sheet)
    names = sheet.position("name")
    assert names is not None
    rows = _without_totals(sheet, names)
    if not rows:
        raise InputError(f"{sheet.source}: there are no jobs below the header")
    positions = {each: at for each in _NUMBERS if (at := sheet.position(each.name)) is not None}
    marks = decimal_marks({row.cell(at) for row in rows for at in positions.values()})
    if not marks and sheet.delimiter == ",":
        # Programs write 1.234 this way. A quoted "1,234" can come from either locale.
        has_commas = any("," in row.cell(at) for row in rows for at in positions.values())
        marks = set() if has_commas else {"."}
    jobs = []
    for row in rows:
        if not row.cell(names):
            raise InputError(f"{sheet.source}:{row.line}: name: the cell is empty")
        numbers: dict[str, Any] = {
            column.name: _number(sheet, row, column, row.cell(at), marks)
            for column, at in positions.items()
            if not (column.optional and row.cell(at).casefold() in _NO_VALUE)
        }
        jobs.append(Job(row.cell(names), **numbers))
    return jobs


def _without_totals(sheet: Sheet, names: int) -> list[Row]:
    """A spreadsheet's last row of sums would pass for one huge job."""
    if not sheet.rows or column_key(sheet.rows[-1].cell(names)) not in _TOTALS:
        return sheet.rows
    _log.warning("Ignored a row of totals", file=sheet.source, line=sheet.rows[-1].line)
    return sheet.rows[:-1]


def _number(sheet: Sheet, row: Row, column: _Column, text: str, marks: set[str]) -> float:
    try:
        value = read_number(text, marks, whole=column.whole)
        if not column.least <= value <= column.most:
            raise ValueError(f"is not between {column.least} and {column.most}")
    except ValueError as error:
        shown = text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."
        fault = f"{shown!r} {error}." if text else "the cell is empty."
        advice = " Leave the cell empty if there is none." if column.optional else ""
        raise InputError(f"{sheet.source}:{row.line}: {column.name}: {fault}{advice}") from None
    return int(value) if column.whole else value


def _warn_of_near_misses(sheet: Sheet) -> None:
    """A misspelt optional column would otherwise pass for an extra one."""
    known = set(map(column_key, Job._fields))
    extra = {key: title for title in sheet.header.cells if (key := column_key(title)) not in known}
    for column in Job._field_defaults:
        if sheet.position(column) is None:
            for key in get_close_matches(column_key(column), extra, n=1, cutoff=0.65):
                _log.warning("Ignored a column", column=extra[key], did_you_mean=column)
