"""Splits sacct's output into cells.

It is not CSV: sacct quotes nothing, even if a job's name holds the delimiter or a line break.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from gangline.documents.parsing import ParseError
from gangline.simulation.replay import sheet
from gangline.simulation.replay.sheet import Header, column_key
from gangline.simulation.replay.slurm.values import CLOCK, JOB_ID, NO_TIME, TRES
from gangline.text import counted

COMMAND = (
    "sacct -a -X -D -P -S now-30days "
    "-o JobID,JobName,Account,Submit,Eligible,Start,End,Elapsed,Timelimit,State,AllocTRES"
)
_MAX_SPARE_CELLS = 500

_FREE_TEXT = (
    "jobname admincomment comment constraints container extra submitline systemcomment workdir "
    "stdin stdout stderr"
)
_ANY = "(?s:.*)"
# What the fields look like, by which the cells of a row with too many are told apart.
_PATTERNS = {
    field: pattern
    for fields, pattern in {
        _FREE_TEXT: _ANY,
        "jobid jobidraw": JOB_ID,
        "submit eligible start end": r"unknown|none|\d{4}[-/.\d]{5}[-\d:T +Z.]*",
        "elapsed suspended totalcpu cputime": rf"{CLOCK}|invalid",
        "timelimit": f"{CLOCK}|{NO_TIME}",
        "timelimitraw": rf"\d+|{NO_TIME}",
        "elapsedraw nnodes allocnodes reqnodes alloccpus ncpus reqcpus": r"[\d.]+K?",
        "priority": r"\d*",
        "exitcode": r"\d+:\d+",
        "state": r"[a-z_]+(?: by \d+)?\+?",
        "alloctres reqtres": TRES,
        "allocgres reqgres": r"(?:(?:gpu|[\w/]+:[\w:.()-]+)(?:,|$))*",
        "nodelist": r"none assigned|(?:[\w.-]|\[[\d,-]+\]|,(?=[a-z]))*",
        "account user qos cluster": r"[^\n|,=\[\]]*",
    }.items()
    for field in fields.split()
}
# The other fields whose values may hold a delimiter.
_HOLDS = {
    ",": ("jobid", "partition", "flags", "nodelist", "allocgres", "reqgres"),
    " ": ("state", "nodelist"),
}
_KNOWN = {*_PATTERNS, "partition"} - {"priority"}


class _Field(NamedTuple):
    pattern: re.Pattern[str]
    free: bool
    may_be_split: bool
    matters: bool
    """Whether a wrong value would change the replay."""


def _field(key: str, delimiter: str, matters: bool) -> _Field:
    if key in _PATTERNS:
        pattern = _PATTERNS[key]
    elif delimiter == "," and key:
        # Otherwise the end of a list of resources could pass for the next field.
        pattern = r"(?:[^=,]+=[^,]*(?:,|$))*" if key.startswith("tres") else r"[^=\n]*"
    else:
        pattern = ".*" if key else ""
    free = pattern == _ANY
    split = free or key in _HOLDS.get(delimiter, ()) or (delimiter == "," and "tres" in key)
    return _Field(re.compile(pattern, re.IGNORECASE), free, split, matters)


def find_header(text: str) -> Header | None:
    """The row with the most of sacct's fields, if it has a few."""

    def known(header: Header) -> int:
        return len(_KNOWN.intersection(map(column_key, header.titles)))

    best = max(
        chain(_by_own_delimiter(text), sheet.possible_headers(text)), key=known, default=None
    )
    if not best or known(best) < 2:
        return None
    if best.delimiter == " " and "" in best.titles[:-1]:
        raise ParseError(best.line, f"without -P, sacct cuts long values short. Run: {COMMAND}")
    return best


def _by_own_delimiter(text: str) -> Iterator[Header]:
    """--delimiter takes any text. In the header, it is what stands between the words."""
    for number, line in sheet.first_lines(text):
        gaps = Counter(re.findall(r"(?<=[A-Za-z])[^A-Za-z\n]+(?=[A-Za-z])", line))
        for gap, _ in gaps.most_common(1) if '"' not in line else ():
            delimiter = gap.strip(" ") or " "
            yield Header(number, delimiter, [title.strip() for title in line.split(delimiter)])


class Splitter:
    def __init__(self, text: str, header: Header, wanted: Collection[str]) -> None:
        self._header = header
        self._lines = text.split("\n")
        self._width = len(header.titles)
        # A spreadsheet that saved the file again has added quotes.
        self._quoted = header.delimiter != "|" or '"' in self._lines[header.line - 1]
        matter = set(map(column_key, wanted)) - {"jobname"}
        self._fields = [
            _field(key, header.delimiter, key in matter) for key in map(column_key, header.titles)
        ]

    def records(self) -> Iterator[tuple[int, list[str]]]:
        start, pending = 0, ""
        for number, line in islice(enumerate(self._lines, 1), self._header.line, None):
            cells = self._split(line)
            if pending and len(cells) >= self._width and self._readings(cells):
                self._check_tail(start, pending)
                pending = ""
            if pending:
                pending += f"\n{line}"
                if len(cells) > 1 and len(cells := self._split(pending)) >= self._width:
                    yield start, self._aligned(start, cells)
                    pending = ""
            elif len(cells) > self._width:
                yield number, self._aligned(number, cells)
            elif len(cells) == self._width or self._only_lacks_empty_cells(cells):
                yield number, [cell.strip() for cell in cells]
            elif any(map(str.strip, cells)) and not line.startswith(("#", "```", "sacct: ")):
                start, pending = number, line
        if pending:
            self._check_tail(start, pending)

    def _split(self, line: str) -> list[str]:
        delimiter = self._header.delimiter
        if self._quoted and '"' in line and len(delimiter) == 1:
            with suppress(ParseError):
                return next(sheet.csv_records(line, delimiter, 1, strict=True))[1]
        return line.split(delimiter)

    def _only_lacks_empty_cells(self, cells: list[str]) -> bool:
        padded = cells + [""] * (self._width - len(cells))
        whole = len(cells) > 1 and not self._fields[len(cells) - 1].free
        return whole and bool(self._readings(padded))

    def _check_tail(self, line: int, text: str) -> None:
        """Text that makes no row can only be the rest of the last field of the row before."""
        cells = self._split(text)
        if not self._fields[-1].free or re.match(rf"{JOB_ID}$", cells[0]):
            raise self._misfit(line, cells, "Is the file cut short?")

    def _aligned(self, line: int, cells: list[str]) -> list[str]:
        if not any(map(str.strip, cells)):
            return []
        readings = self._readings(cells)
        if not readings and not any(cells[self._width :]):
            return [cell.strip() for cell in cells[: self._width]]
        if len(readings) != 1:
            advice = "Run sacct with a --delimiter that no value contains, such as '|~|'."
            raise self._misfit(line, cells, advice)
        return readings[0]

    def _readings(self, cells: list[str]) -> list[list[str]]:
        """Up to two ways to share the cells among the fields, which differ in what matters."""
        if (spare := len(cells) - self._width) > _MAX_SPARE_CELLS:
            return []
        # By the number of cells taken, and then by the values that matter.
        ways: dict[int, dict[tuple[str, ...], list[str]]] = {0: {(): []}}
        for index, field in enumerate(self._fields):
            longer: defaultdict[int, dict[tuple[str, ...], list[str]]] = defaultdict(dict)
            for at, found in sorted(ways.items(), reverse=True):
                for end in range(at + 1, (index + spare if field.may_be_split else at) + 2):
                    value = self._header.delimiter.join(cells[at:end]).strip()
                    if field.pattern.fullmatch(value):
                        for key, values in found.items():
                            if len(longer[end]) < 2:
                                known = (*key, value) if field.matters else key
                                longer[end].setdefault(known, [*values, value])
            ways = longer
        return list(ways.get(len(cells), {}).values())

    def _misfit(self, line: int, cells: list[str], advice: str) -> ParseError:
        sizes = f"{counted(len(cells), 'cell')} and the header has {self._width}"
        return ParseError(line, f"the row has {sizes}. {advice}")
