"""JSON text, of one value or several in a row, to builtins.

The standard decoder gives the line of a syntax error. It tells its hooks no position, so any
other fault is named by its field and by the line on which the top-level value starts.
"""

import json
import math
import re
from collections import Counter
from typing import Any, NamedTuple

from gangline.documents.parsing import (
    MAX_DEPTH,
    TOO_DEEP,
    MalformedError,
    Parsed,
    ParseError,
    abbreviated,
)
from gangline.documents.scalars import whole_if_possible

_VALUE_START = re.compile(r"[^ \t\n]")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_ESCAPE_OR_LONE_SURROGATE = re.compile(
    r"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE
)


class _Refused(NamedTuple):
    """A hook leaves this in the place of a bad value, so that `_check` can name the field."""

    cause: str


_CHECKED_TYPES = frozenset({dict, list, _Refused})


def parse_json(text: str) -> list[Parsed]:
    text = _without_lone_surrogates(text)
    decoder = json.JSONDecoder(
        object_pairs_hook=_mapping, parse_int=_number, parse_float=_number, parse_constant=_number
    )
    documents = []
    line, start, end = 1, 0, 0
    while found := _VALUE_START.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            cause = f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
            raise MalformedError(error.lineno, cause) from None
        except RecursionError:
            raise ParseError(line, TOO_DEEP) from None
        if type(value) in _CHECKED_TYPES:
            _check(value, line, ())
        documents.append(Parsed(value, line))
    return documents


def _without_lone_surrogates(text: str) -> str:
    """Replace them as kubectl does: a string that holds one cannot be printed or encoded."""
    if not _SURROGATE.search(text):
        return text
    return _ESCAPE_OR_LONE_SURROGATE.sub(lambda found: r"\ufffd" if found[1] else found[0], text)


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        mapping[key] = _Refused("duplicate key. Keep only one.")
    return mapping


def _number(text: str) -> int | float | _Refused:
    number = float(text)
    if not math.isfinite(number):
        return _Refused(f"{abbreviated(text)} is not a finite number")
    if text.lstrip("-").isdigit() and -(2**63) <= (integer := int(text)) < 2**63:
        return integer
    return whole_if_possible(number)


def _check(value: Any, line: int, path: tuple[str | int, ...]) -> None:
    if type(value) is _Refused:
        raise ParseError(line, value.cause, path)
    if len(path) >= MAX_DEPTH:
        raise ParseError(line, TOO_DEEP, path)
    for step, child in value.items() if type(value) is dict else enumerate(value):
        if type(child) in _CHECKED_TYPES:
            _check(child, line, (*path, step))
