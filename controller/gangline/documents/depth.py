"""Decodes JSON from the API server, which accepts far deeper nesting than Python can decode."""

import re
from collections.abc import Callable
from typing import TypeVar

from msgspec import Raw

from gangline.documents.parsing import MAX_DEPTH

T = TypeVar("T")

_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]|\\.)*+"?|[\[\]{}]')


def at_any_depth(decode: Callable[[bytes | Raw], T], text: bytes | Raw) -> T:
    """If `text` is too deep for `decode`, the values below `MAX_DEPTH` are read as null.

    Only free-form fields can be that deep, such as the opaque parameters of a claim.
    """
    try:
        return decode(text)
    except RecursionError:
        return decode(_pruned(bytes(text)))


def _pruned(text: bytes) -> bytes:
    kept, depth, start = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(text):
        if token[0] in (b"[", b"{"):
            depth += 1
            if depth == MAX_DEPTH + 1:
                kept += [text[start : token.start()], b"null"]
                start = len(text)
        elif token[0] in (b"]", b"}"):
            if depth == MAX_DEPTH + 1:
                start = token.end()
            depth -= 1
    return b"".join([*kept, text[start:]])
