"""Lifts comments and blank lines out of a YAML document, and puts them into its next version.

ruamel.yaml's round trip cannot serve: deleting a key also deletes the comment above the next one.
Here a comment stays with the line that it is on, or with the line below it.
"""

from dataclasses import dataclass
from difflib import SequenceMatcher

import yaml


@dataclass(frozen=True, slots=True)
class _Line:
    above: list[str]
    code: str
    beside: str


class Commentary:
    def __init__(self, text: str) -> None:
        self._lines: list[_Line] = []
        pending: list[str] = []
        for line, end in _with_code_ends(text):
            if end is None:
                pending.append(line)
            else:
                self._lines.append(_Line(pending, line[:end], line[end:]))
                pending = []
        self._below = pending

    def code(self) -> str:
        return _joined([line.code for line in self._lines])

    def woven_into(self, code: str) -> str:
        new = code.removesuffix("\n").split("\n")
        old_keys = [_squeezed(line.code) for line in self._lines]
        matcher = SequenceMatcher(None, old_keys, [_squeezed(line) for line in new])
        woven: list[str] = []
        for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
            old, lines = self._lines[old_start:old_end], new[new_start:new_end]
            for before, line in zip(old, lines, strict=False):
                if tag == "equal" and _indent(line) == _indent(before.code):
                    line = before.code
                woven += [*before.above, line + before.beside]
            for gone in old[len(lines) :]:
                woven += gone.above
                if comment := gone.beside.strip():
                    woven.append(" " * _indent(gone.code) + comment)
            woven += lines[len(old) :]
        return _joined(woven + self._below)

    def above(self, code: str) -> str:
        """Puts every comment above the code, where none can end up inside a value."""
        parts = [part for line in self._lines for part in (*line.above, line.beside)]
        return _joined([part.strip() for part in parts + self._below if part.strip()]) + code


def _with_code_ends(text: str) -> list[tuple[str, int | None]]:
    """Each line, and the column at which its last token ends. A `#` in a value is no comment."""
    # In valid YAML, splitlines breaks exactly where the parser does.
    lines = [line.removesuffix("\n") for line in text.splitlines(keepends=True)]
    ends: list[int | None] = [None] * len(lines)
    for token in yaml.scan(text, yaml.CBaseLoader):
        first, last = token.start_mark, token.end_mark
        if (first.line, first.column) == (last.line, last.column):
            continue
        for number in range(first.line, last.line):
            ends[number] = len(lines[number])
        if isinstance(token, yaml.ScalarToken) and token.style in ("|", ">"):
            header = lines[first.line][first.column :].split()[0]
            ends[first.line] = first.column + len(header)
        elif last.column:
            ends[last.line] = last.column
    return list(zip(lines, ends, strict=True))


def _squeezed(line: str) -> str:
    return line.replace(" ", "")


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _joined(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
