"""What will become of a gang that runs below its minimum."""

import math
from typing import NamedTuple

from gangline.engine.cache.cache import Cache
from gangline.engine.recovery.tracker import GangRecovery
from gangline.model.groups import GroupKey


class Outlook(NamedTuple):
    half_started: bool
    release_at: float
    """When its pods are deleted, unless it is whole by then."""
    obstacle: str
    """Why they are not, although they should be."""
    kept_nodes: list[str]
    """Where room is kept for the replacements of its lost members."""


def outlook(root: GroupKey, gang: GangRecovery | None, cache: Cache) -> Outlook | None:
    if gang is None or not gang.parts:
        return None
    kept = cache.reservations.nominations.get(root)
    nodes = sorted({kept.seats[key] for key in kept.stand_ins}) if kept else []
    release_at = gang.due if gang.release else math.inf
    return Outlook(gang.half_started is not None, release_at, gang.obstacle, nodes)
