"""JSON text, of one value or several in a row, to builtins."""

import json
import math
import re
from typing import Any

from gangline.documents.parsing import (
    MAX_DEPTH,
    TOO_DEEP,
    MalformedError,
    Parsed,
    ParseError,
    abbreviated,
    duplicate_key,
)
from gangline.documents.scalars import whole_if_possible

_VALUE_START = re.compile(r"[^ \t\n]")
_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*:)?|[{}\[\],]|[-+.\w]+')
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_ESCAPE_OR_LONE_SURROGATE = re.compile(
    r"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE
)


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
            _check_depth(value)
        except json.JSONDecodeError as error:
            cause = f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
            raise MalformedError(error.lineno, cause) from None
        except (ValueError, RecursionError):
            raise _locate_fault(text, start) from None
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
        raise ValueError("duplicate key")
    return mapping


def _number(text: str) -> int | float:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError("not finite")
    if text.lstrip("-").isdigit() and -(2**63) <= (integer := int(text)) < 2**63:
        return integer
    return whole_if_possible(number)


def _check_depth(value: Any) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return
    raise ValueError(TOO_DEEP)


def _locate_fault(text: str, start: int) -> ParseError:
    """Find the line and field of what the decoder refused, since it tells its hooks neither."""
    path: list[str | int] = []
    keys_seen: list[set[str]] = []

    def line_at(position: int) -> int:
        return text.count("\n", 0, position) + 1

    for token in _TOKEN.finditer(text, start):
        word = token[0]
        if word in ("{", "["):
            if len(path) >= MAX_DEPTH:
                return ParseError(line_at(token.start()), TOO_DEEP, path)
            path.append("" if word == "{" else 0)
            keys_seen.append(set())
        elif word in ("}", "]"):
            path.pop()
            keys_seen.pop()
        elif word == ",":
            if isinstance(path[-1], int):
                path[-1] += 1
        elif token[2]:
            path[-1] = key = json.loads(token[1])
            if key in keys_seen[-1]:
                return duplicate_key(line_at(token.start()), path)
            keys_seen[-1].add(key)
        elif not token[1] and word not in ("true", "false", "null"):
            try:
                _number(word)
            except ValueError:
                cause = f"{abbreviated(word)} is not a finite number"
                return ParseError(line_at(token.start()), cause, path)
    return ParseError(line_at(start), TOO_DEEP)
