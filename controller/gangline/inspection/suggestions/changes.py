"""A change to the manifests, and the search for the smallest one of a kind that works."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from gangline.documents import Document

Body = dict[str, Any]
Edit = Callable[[Body], object]


@dataclass
class Change:
    text: str
    documents: list[Document]


@dataclass
class Ladder:
    """Ever larger changes of one kind. If a step works, all later ones do."""

    steps: int
    step: Callable[[int], Change]

    def smallest(self, confirm: Callable[[Change], Change | None]) -> Change | None:
        attempt = cache(lambda step: confirm(self.step(step)))
        # The search starts low, because a small change is usually enough and large ones are slow.
        low, high = 0, 0
        while high < self.steps and not attempt(high):
            low, high = high + 1, max(high + 1, min(4 * high + 3, self.steps - 1))
        if high >= self.steps:
            return None
        return attempt(low + bisect_left(range(low, high), True, key=lambda x: bool(attempt(x))))


def one_step(change: Change) -> Ladder:
    return Ladder(1, lambda _: change)
