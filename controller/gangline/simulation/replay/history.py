"""Reads a job history, in our own columns or as Slurm's sacct prints it."""

from collections.abc import Sequence
from typing import Any

from gangline.documents.parsing import ParseError, abbreviated
from gangline.documents.reader import name_of
from gangline.errors import InputError
from gangline.simulation.replay import sheet
from gangline.simulation.replay.job import COLUMNS, Job, Remarks, within_limits
from gangline.simulation.replay.numbers import decimal_marks, read_number
from gangline.simulation.replay.sheet import Header, Row
from gangline.simulation.replay.slurm import jobs as slurm
from gangline.simulation.replay.slurm import layout as sacct
from gangline.text import printable, suggestion

__all__ = ["Job", "read_history"]

_OPTIONAL = [column for column in COLUMNS if column in Job._field_defaults]
_REQUIRED = [column for column in COLUMNS if column not in _OPTIONAL]
_WHOLE = ("pods", "gpus_per_pod", "priority")
_TEXT = ("name", "queue", "gpu_model", "topology", "preferred_topology")
_NO_VALUE = frozenset({"", "-", "n/a", "#n/a", "na", "nan", "none", "null", "\\n"})


def read_history(path: str, team_column: str = "", remarks: Remarks | None = None) -> list[Job]:
    """The jobs in the order of their rows. Names are only labels, and may repeat."""
    source = name_of(path)
    try:
        text = sheet.read_text(path)
        header = _find_header(text)
        if team_column and header.lacks([team_column]):
            hint = printable(suggestion(team_column, filter(None, header.titles)))
            raise ParseError(header.line, f"--team-by: there is no column {team_column!r}. {hint}")
        if header.lacks(_REQUIRED):
            jobs = slurm.read_jobs(text, header, team_column, source, remarks or Remarks())
        else:
            jobs = _read_jobs(text, header, team_column, source)
    except ParseError as error:
        raise InputError(f"{source}:{error.line}: {error}") from None
    if not jobs:
        raise InputError(f"{source}: there are no jobs below the header")
    return jobs


def _find_header(text: str) -> Header:
    """The first row that has our required columns, or else the one that sacct printed."""
    nearest, fewest_missing = 1, _REQUIRED
    for header in sheet.possible_headers(text):
        if not (missing := header.lacks(_REQUIRED)):
            return header
        if len(missing) < len(fewest_missing):
            nearest, fewest_missing = header.line, missing
    found = len(_REQUIRED) - len(fewest_missing)
    # One of our titles, such as `name`, may be there by chance.
    if found <= 1 and (printed := sacct.find_header(text)):
        return printed
    if found:
        raise ParseError(nearest, f"the header has no column {' and no '.join(fewest_missing)}")
    raise ParseError(
        1,
        f"found no header row. Expected the columns {', '.join(_REQUIRED)}, "
        f"or the output of: {sacct.COMMAND}",
    )


def _read_jobs(text: str, header: Header, team_column: str, source: str) -> list[Job]:
    columns = [*COLUMNS, team_column] if team_column else COLUMNS
    sheet.point_out_misspellings(header, columns)
    from_header = text.split("\n", header.line - 1)[-1]
    records = sheet.csv_records(from_header, header.delimiter, header.line, strict=True)
    _, titles = next(records)
    rows = sheet.named_cells(header._replace(titles=titles), records, columns)
    sheet.drop_totals(rows, "name", source)
    present = [column for column in COLUMNS if rows and column in rows[0].cells]
    numbers = {row.cells[column] for row in rows for column in present if column not in _TEXT}
    marks = decimal_marks(numbers, header.delimiter)
    return [_job(row, present, team_column, marks) for row in rows]


def _job(row: Row, columns: Sequence[str], team_column: str, marks: set[str]) -> Job:
    values = {}
    for column in columns:
        text = row.cells[column]
        if column in _OPTIONAL and text.casefold() in _NO_VALUE:
            continue
        try:
            values[column] = _value(column, text, marks)
        except ValueError as error:
            fault = f"{abbreviated(text)!r} {error}." if text else "the cell is empty."
            advice = " Leave the cell empty if there is none." if column in _OPTIONAL else ""
            raise ParseError(row.line, fault + advice, [column]) from None
    if team_column:
        team = row.cells[team_column]
        values |= {"queue": "", "team": "" if team.casefold() in _NO_VALUE else team}
    return Job(**values)


def _value(column: str, text: str, marks: set[str]) -> Any:
    if column in _TEXT and text:
        return text
    return within_limits(column, read_number(text, marks, whole=column in _WHOLE))
