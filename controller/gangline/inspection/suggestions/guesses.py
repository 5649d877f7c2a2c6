"""Every kind of change, in the order in which they are tried and shown."""

from collections.abc import Iterator

from gangline.inspection.suggestions.changes import Ladder
from gangline.inspection.suggestions.groups import (
    higher_priority,
    looser_groups,
    missing_group,
    priority_to_backfill,
)
from gangline.inspection.suggestions.nodes import more_nodes, restored_nodes
from gangline.inspection.suggestions.pods import deadline_to_backfill, looser_pods
from gangline.inspection.suggestions.queues import larger_quotas
from gangline.inspection.suggestions.situation import Situation

_KINDS = (
    missing_group,
    looser_pods,
    deadline_to_backfill,
    priority_to_backfill,
    restored_nodes,
    looser_groups,
    higher_priority,
    larger_quotas,
    more_nodes,
)


def guesses(situation: Situation) -> Iterator[Ladder]:
    for kind in _KINDS:
        yield from kind(situation)
