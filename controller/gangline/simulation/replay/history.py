"""A job history, and how it is read from CSV."""

import math
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, ValidationError, convert

from gangline.documents.parsing import ParseError, abbreviated
from gangline.documents.reader import name_of
from gangline.errors import InputError
from gangline.simulation.replay.numbers import decimal_marks, read_number
from gangline.simulation.replay.sheet import Row, column_key, read_sheet
from gangline.telemetry.logs import get_logger

_log = get_logger(__name__)


class Job(NamedTuple):
    name: str
    # The limit allows seconds since 1970 but not milliseconds, which are a likely mistake.
    submit_seconds: Annotated[float, Meta(ge=0, le=10**10)]
    duration_seconds: Annotated[float, Meta(ge=0, le=10**9)]
    pods: Annotated[int, Meta(ge=1, le=100_000)]
    gpus_per_pod: Annotated[int, Meta(ge=0, le=100_000)]
    priority: Annotated[int, Meta(ge=-(2**31), le=10**9)] = 0
    time_limit_seconds: Annotated[float, Meta(ge=1, le=10**9)] = math.inf
    queue: str = ""

    @property
    def gpus(self) -> int:
        return self.pods * self.gpus_per_pod

    @property
    def run_seconds(self) -> float:
        return min(self.duration_seconds, self.time_limit_seconds)


_OPTIONAL = list(Job._field_defaults)
_REQUIRED = [field for field in Job._fields if field not in _OPTIONAL]
_WHOLE = ("pods", "gpus_per_pod", "priority")
_TEXT = ("name", "queue")
_NO_VALUE = frozenset({"", "-", "n/a", "#n/a", "na", "nan", "none", "null", "\\n"})
_TOTALS = frozenset({"total", "totals", "grandtotal"})


def read_history(path: str) -> list[Job]:
    """The jobs in the order of their rows. Names are only labels, and may repeat."""
    source = name_of(path)
    try:
        rows, delimiter = read_sheet(path, _REQUIRED, _OPTIONAL)
        # A spreadsheet's last row of sums would pass for one huge job.
        if rows and column_key(rows[-1].cells["name"]) in _TOTALS:
            _log.warning("Ignored a row of totals", file=source, line=rows.pop().line)
        if not rows:
            raise InputError(f"{source}: there are no jobs below the header")
        numbers = {text for row in rows for key, text in row.cells.items() if key not in _TEXT}
        marks = decimal_marks(numbers, delimiter)
        return [_job(row, marks) for row in rows]
    except ParseError as error:
        raise InputError(f"{source}:{error.line}: {error}") from None


def _job(row: Row, marks: set[str]) -> Job:
    values = {}
    for column, text in row.cells.items():
        if column in _OPTIONAL and text.casefold() in _NO_VALUE:
            continue
        try:
            values[column] = _value(column, text, marks)
        except ValueError as error:
            fault = f"{abbreviated(text)!r} {error}." if text else "the cell is empty."
            advice = " Leave the cell empty if there is none." if column in _OPTIONAL else ""
            raise ParseError(row.line, fault + advice, [column]) from None
    return Job(**values)


def _value(column: str, text: str, marks: set[str]) -> Any:
    if column in _TEXT and text:
        return text
    number = read_number(text, marks, whole=column in _WHOLE)
    try:
        return convert(number, Job.__annotations__[column])
    except ValidationError as error:
        raise ValueError(f"is out of range. {error}") from None
