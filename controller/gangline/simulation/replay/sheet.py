"""A CSV file to rows under a header, however a spreadsheet saved it."""

import csv
import io
import re
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from gangline.documents.encoding import decode
from gangline.documents.parsing import ParseError
from gangline.errors import InputError
from gangline.telemetry.logs import get_logger
from gangline.text import printable

_log = get_logger(__name__)

MAX_BYTES = 64 << 20
MAX_TITLE_ROWS = 100

_DELIMITERS = ",;\t|"
_SEP_LINE = re.compile(r'"?sep=(.)', re.IGNORECASE)
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# Pasting from a web page or a document brings these along.
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff"))


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, position: int) -> str:
        return self.cells[position] if position < len(self.cells) else ""


@dataclass(frozen=True, slots=True)
class Sheet:
    source: str
    delimiter: str
    header: Row
    rows: list[Row]

    def position(self, column: str) -> int | None:
        key = column_key(column)
        found = [at for at, title in enumerate(self.header.cells) if column_key(title) == key]
        if len(found) > 1:
            raise InputError(
                f"{self.source}:{self.header.line}: {len(found)} columns are named {column}"
            )
        return found[0] if found else None


def column_key(title: str) -> str:
    """The same for `GPUs per pod`, `gpusPerPod` and `gpus_per_pod`."""
    return re.sub(r"[\W_]+", "", title.casefold())


def read_sheet(path: str, required: Collection[str]) -> Sheet:
    """The header is the first row that has the required columns. `-` is stdin."""
    source = "<stdin>" if path == "-" else printable(path)
    try:
        text = _text(_read_bytes(path, source), source)
        delimiter, line = _find_header(text, required)
        table = "".join(islice(io.StringIO(text), line - 1, None))
        header, *below = _rows(table, delimiter, line, strict=True)
        body = [row for row in below if _is_data(row, header)]
        _refuse_shifted_cells(header, body, delimiter)
    except ParseError as error:
        raise InputError(f"{source}:{error.line}: {error}") from None
    return Sheet(source, delimiter, header, body)


def _read_bytes(path: str, source: str) -> bytes:
    try:
        if path == "-":
            data = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with Path(path).open("rb") as file:
                data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{source}: cannot be read: {error.strerror or error}") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{source}: larger than {MAX_BYTES >> 20} MiB. Replay a part of it.")
    if data.startswith(_WORKBOOK_MARKS):
        raise InputError(f"{source}: this is a workbook or an archive. Save it as CSV.")
    return data


def _text(data: bytes, source: str) -> str:
    try:
        text = decode(data)
    except ParseError:
        if b"\0" in data:
            raise
        # Excel's plain "CSV" is in the system's code page. A wrong guess can only garble names.
        _log.warning("Not UTF-8, so read as Windows-1252", file=source)
        text = decode(data.decode("cp1252", "replace").encode())
    # Old DOS tools end a file with Ctrl-Z.
    return text.translate(_INVISIBLE).removesuffix("\x1a")


def _find_header(text: str, required: Collection[str]) -> tuple[str, int]:
    """The delimiter, and the header's line."""
    stated = _SEP_LINE.match(text)
    delimiters = (stated[1] if stated and stated[1] not in ' "' else "") + _DELIMITERS
    nearest_line, fewest_missing = 1, list(required)
    # Line by line, so that a stray quote in a title cannot swallow the header.
    lines = ((number, line) for number, line in enumerate(io.StringIO(text), 1) if line.strip())
    for number, line in islice(lines, MAX_TITLE_ROWS + 1):
        for delimiter in delimiters:
            for _, cells in _rows(line, delimiter, number, strict=False):
                keys = set(map(column_key, cells))
                missing = [column for column in required if column_key(column) not in keys]
                if not missing:
                    return delimiter, number
                if len(missing) < len(fewest_missing):
                    nearest_line, fewest_missing = number, missing
    if len(fewest_missing) == len(required):
        raise ParseError(1, f"found no header row. Expected the columns {', '.join(required)}.")
    raise ParseError(nearest_line, f"the header has no column {' and no '.join(fewest_missing)}")


def _is_data(row: Row, header: Row) -> bool:
    is_comment = row.cell(0).startswith(("#", "```")) and not any(row.cells[1:])
    # Joining exports repeats the header.
    return any(row.cells) and not is_comment and row.cells != header.cells


def _rows(text: str, delimiter: str, first_line: int, *, strict: bool) -> Iterator[Row]:
    # Strict reading refuses the spaces that people leave after a closing quote.
    text = re.sub(rf'" +(?={re.escape(delimiter)}|$)', '"', text, flags=re.MULTILINE)
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    line = first_line
    try:
        for cells in reader:
            yield Row(line, [cell.strip() for cell in cells])
            line = first_line + reader.line_num
    except csv.Error as error:
        raise ParseError(line, f"not valid CSV ({error}). Is a quote left open?") from None


def _refuse_shifted_cells(header: Row, rows: list[Row], delimiter: str) -> None:
    width = len(header.cells)
    # Some programs end every row with a delimiter. If only some rows do, a value was split.
    allowed = max(width, min((len(row.cells) for row in rows), default=0))
    for line, cells in rows:
        if len(cells) > allowed or any(cells[width:]):
            raise ParseError(
                line,
                f"the row has {len(cells)} cells and the header has {width}. "
                f"Put quotes around any value that contains {delimiter!r}.",
            )
