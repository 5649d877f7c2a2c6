"""Bookkeeping for plugins that follow API objects. Nothing is kept for a key that is gone."""

from collections.abc import Hashable
from typing import TypeVar

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")


def swap(table: dict[str, T], key: str, value: T | None) -> T | None:
    """Store the value, or remove the key if it is None. Returns what was there."""
    old = table.pop(key, None)
    if value is not None:
        table[key] = value
    return old


def refile(index: dict[K, set[str]], key: str, old: K | None, new: K | None) -> None:
    """Move an object's key from one entry of an index to another. Either may be absent."""
    if old:
        index[old].remove(key)
        if not index[old]:
            del index[old]
    if new:
        index.setdefault(new, set()).add(key)


def count(counts: dict[K, int], key: K, sign: int) -> bool:
    """Count one more or one fewer. Returns whether that was the first, or the last."""
    before = counts.pop(key, 0)
    if after := before + sign:
        counts[key] = after
    return not (before and after)
