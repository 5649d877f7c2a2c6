"""What a group's owner is told about its recovery."""

import math
from collections.abc import Iterator

from gangline.engine.recovery.releases import degraded_patience
from gangline.engine.recovery.tracker import GangRecovery
from gangline.model.attempts import RELEASE_AFTER
from gangline.model.groups import Condition, Group, GroupKey

DEGRADED = "Degraded"

_SHOWN_CHARACTERS = 40


def degraded_condition(gang: GangRecovery | None, key: GroupKey) -> Condition | None:
    """None unless the group is a part of the gang's tree that runs below its minimum."""
    part = next((each for each in gang.parts if each.group.key == key), None) if gang else None
    if gang is None or part is None:
        return None
    reason, message = "BelowMinimum", "it runs with fewer members than it needs"
    if any(each.part is part for each in gang.half_starts):
        reason, message = "HalfStarted", "only some of the members that it needs were started"
    elif gang.short_since == math.inf:
        return Condition(DEGRADED, "True", reason, message)
    if gang.obstacle:
        message += f"; they are not released, because {gang.obstacle}"
    elif gang.release:
        message += "; they are released unless it is completed in time"
    return Condition(DEGRADED, "True", reason, message)


def warnings(gang: GangRecovery | None, group: Group) -> Iterator[tuple[str, str]]:
    """Yields reasons and messages for Events, as most dialects have no place for a condition."""
    if problem := _annotation_problem(group):
        yield "InvalidAnnotation", f"annotation {RELEASE_AFTER} is ignored: {problem}"
    if condition := degraded_condition(gang, group.key):
        yield DEGRADED, f"{group}: {condition.message}"


def _annotation_problem(group: Group) -> str:
    text = group.annotations.get(RELEASE_AFTER)
    if text is None:
        return ""
    if degraded_patience(group) == math.inf:
        return f'{text[:_SHOWN_CHARACTERS]!r} is not a whole number of seconds, such as "600"'
    if other := group.parent or group.made_for:
        return f"it belongs on {other.name}, which this group starts with"
    return f"{group} is not a gang of its own" if group.dissolved else ""
