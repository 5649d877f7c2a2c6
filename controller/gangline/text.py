"""Helpers for names and for the wording of messages."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import lru_cache

_NUMBER = re.compile("0*([0-9]+)")
_SINGULAR = {"are": "is", "have": "has", "do": "does", "cannot": "cannot", "would": "would"}


def printable(text: str) -> str:
    """Escape control characters, so that a user's text cannot drive a terminal or forge a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


@lru_cache(maxsize=2**17)
def natural_order(name: str) -> tuple[str, str]:
    """A sort key by which `node-9` comes before `node-10`."""
    return _NUMBER.sub(lambda match: f"{len(match[1]):03}{match[1]}", name), name


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """A sentence that points from a wrong name to the nearest right one, or else lists them."""
    names = sorted(known)
    if nearest := get_close_matches(wrong, names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Known: {', '.join(names)}." if names else "None is expected here."


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def of_nodes(count: int, reason: str) -> str:
    """`reason` is in the plural, as in "lack cpu"."""
    if count != 1:
        return f"{count} nodes {reason}"
    verb, space, rest = reason.partition(" ")
    return f"1 node {_SINGULAR.get(verb, f'{verb}s')}{space}{rest}"


def some_of(names: Sequence[str], most: int = 5) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def duration(seconds: float) -> str:
    """In the largest unit of which it is at least two, rounded to the nearest."""
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return counted(round(seconds / length), unit)
    return counted(max(0, round(seconds)), "second")
