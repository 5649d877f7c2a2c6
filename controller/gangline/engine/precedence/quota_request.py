"""What a waiting group asks of its queue. Equal requests share all work on their standing."""

from typing import NamedTuple

from msgspec import Struct

from gangline.model.groups import GroupKey

Cell = tuple[int, ...]
"""The ids of the quota keys that count one resource on one node."""
Charge = tuple[tuple[Cell, int], ...]
"""What some pods take of each cell, in order."""


class Alike(NamedTuple):
    """Waiting pods that are charged alike."""

    pods: int
    charges: tuple[tuple[int, Charge], ...]
    """For each class of node that they could use, what one of them is charged there."""


class QuotaRequest(Struct, frozen=True, cache_hash=True):
    queue: int
    priority: int
    smallest: tuple[Alike, ...]
    """The pods with which it could start most cheaply. They must fit its limits."""
    largest: tuple[Alike, ...]
    """The most costly that it could start with. They must fit its guarantee."""
    must_be_covered: bool = False
    critical: bool = False
    optional: bool = False
    """Whether it has its minimum already."""
    joins: GroupKey | None = None
    """Its tree, if members of it run."""
