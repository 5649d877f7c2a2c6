"""A file of delimited text to the cells of the named columns.

We look for the header ourselves, because `csv.Sniffer` is misled by titles and decimal commas.
"""

import csv
import io
import json
import math
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from difflib import get_close_matches
from itertools import islice
from typing import NamedTuple

import charset_normalizer

from gangline.documents.parsing import ParseError
from gangline.documents.reader import name_of, read_bytes
from gangline.telemetry.logs import get_logger

_log = get_logger(__name__)

MAX_BYTES = 64 << 20
MAX_TITLE_ROWS = 100

_SEP_LINE = re.compile(r'"?sep=([^ "\n])', re.IGNORECASE)
_TOTALS = frozenset({"total", "totals", "grandtotal"})
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# Pasting text and joining files leave invisible characters. DOS tools end a file with Ctrl-Z.
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u2060\ufeff]|\x1a\\Z")


class Row(NamedTuple):
    line: int
    cells: dict[str, str]


class Header(NamedTuple):
    line: int
    delimiter: str
    titles: list[str]

    def lacks(self, columns: Iterable[str]) -> list[str]:
        keys = set(map(column_key, self.titles))
        return [column for column in columns if column_key(column) not in keys]


Records = Iterable[tuple[int, list[str]]]
"""Each row's line and cells."""


def first_lines(text: str) -> Iterator[tuple[int, str]]:
    """Those among which the header must be."""
    filled = ((number, line) for number, line in enumerate(io.StringIO(text), 1) if line.strip())
    return islice(filled, MAX_TITLE_ROWS + 1)


def possible_headers(text: str) -> Iterator[Header]:
    stated = _SEP_LINE.match(text)
    # Each line is parsed alone, so that a stray quote in a title cannot swallow the header.
    for number, line in first_lines(text):
        for delimiter in (stated[1] if stated else "") + ",;\t|":
            _, titles = next(csv_records(line, delimiter, number, strict=False))
            yield Header(number, delimiter, titles)


def named_cells(header: Header, records: Records, columns: Collection[str]) -> list[Row]:
    """The rows that hold data, with those of the columns that the header has."""
    titles = header.titles
    positions = _positions(header, columns)
    body = deque((line, cells) for line, cells in records if _is_data(cells, titles))
    # Some programs end every row with a delimiter. If only some rows do, a value was split.
    widest = max(len(titles), min((len(cells) for _, cells in body), default=0))
    rows = []
    while body:
        # A large file would otherwise be in memory twice.
        line, cells = body.popleft()
        if len(cells) > widest or any(cells[len(titles) :]):
            raise ParseError(
                line,
                f"the row has {len(cells)} cells and the header has {len(titles)}. "
                f"Put quotes around any value that contains {header.delimiter!r}.",
            )
        named = {name: cells[at] if at < len(cells) else "" for name, at in positions.items()}
        rows.append(Row(line, named))
    return rows


def point_out_misspellings(header: Header, columns: Collection[str]) -> None:
    """A misspelt optional column would otherwise pass for an extra one."""
    extra = {column_key(title): title for title in header.titles}
    for column in columns:
        extra.pop(column_key(column), None)
    for column in header.lacks(columns):
        if near := get_close_matches(column_key(column), extra, n=1, cutoff=0.65):
            _log.warning("Ignored a column", column=extra.pop(near[0]), did_you_mean=column)


def drop_totals(rows: list[Row], column: str, source: str) -> None:
    """A spreadsheet's last row of sums would pass for one huge job."""
    if rows and column_key(rows[-1].cells[column]) in _TOTALS:
        _log.warning("Ignored a row of totals", file=source, line=rows.pop().line)


def column_key(title: str) -> str:
    """`GPUs per pod`, `gpusPerPod` and `gpus_per_pod` all have the same key."""
    return re.sub(r"[\W_]+", "", title.casefold())


def read_text(path: str) -> str:
    data = read_bytes(path, MAX_BYTES)
    if data.startswith(_WORKBOOK_MARKS):
        raise ParseError(1, "this is a workbook or an archive. Save it as CSV.")
    # The library's statistics misjudge short files. A sample of one byte turns them off, so the
    # first candidate that can decode the whole file wins. Latin-1 can decode any file.
    match = charset_normalizer.from_bytes(
        data,
        cp_isolation=[json.detect_encoding(data).removesuffix("-sig"), "cp1252", "latin_1"],
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    )[0]
    if not match.encoding.startswith("utf"):
        _log.warning(
            "Not UTF-8, so names may be misread", file=name_of(path), read_as=match.encoding
        )
    return _INVISIBLE.sub("", str(match)).replace("\r\n", "\n").replace("\r", "\n")


def _positions(header: Header, columns: Iterable[str]) -> dict[str, int]:
    keys = list(map(column_key, header.titles))
    positions = {}
    for column in columns:
        key = column_key(column)
        if keys.count(key) > 1:
            raise ParseError(header.line, f"{keys.count(key)} columns are named {column}")
        if key in keys:
            positions[column] = keys.index(key)
    return positions


def _is_data(cells: list[str], header: list[str]) -> bool:
    # A comment fills only the first cell. Joining two exports repeats the header.
    if any(cells[1:]):
        return cells != header
    return any(cells) and not cells[0].startswith(("#", "```"))


def csv_records(
    text: str, delimiter: str, first_line: int, *, strict: bool
) -> Iterator[tuple[int, list[str]]]:
    # Strict reading refuses the spaces that people leave after a closing quote.
    text = re.sub(rf'" +(?={re.escape(delimiter)}|$)', '"', text, flags=re.MULTILINE)
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    line = first_line
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = first_line + reader.line_num
    except csv.Error as error:
        raise ParseError(line, f"not valid CSV ({error}). Is a quote left open?") from None
