"""What a group's owner is told about its recovery."""

import math
from collections.abc import Iterator

from gangline.engine.recovery.parts import Part
from gangline.engine.recovery.releases import degraded_patience
from gangline.engine.recovery.tracker import GangRecovery
from gangline.model.attempts import RELEASE_AFTER
from gangline.model.groups import Condition, Group, GroupKey
from gangline.model.pods import Pod
from gangline.text import some_of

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
    message += _about_lost(part.among(gang.lost), part)
    if gang.obstacle:
        message += f"; they are not released, because {gang.obstacle}"
    elif gang.release:
        message += "; they are released unless it is completed in time"
    return Condition(DEGRADED, "True", reason, message)


def _about_lost(lost: list[Pod], part: Part) -> str:
    if not lost:
        return ""
    nodes = sorted({pod.node for pod in lost})
    message = f": {'node' if len(nodes) == 1 else 'nodes'} {some_of(nodes)} cannot be reached"
    stuck = sorted((pod for pod in lost if pod.terminating), key=lambda pod: pod.name)
    if len(stuck) > sum(pod.unbound for pod in part.members.values()):
        message += (
            f"; pod {stuck[0].name} cannot finish terminating on {stuck[0].node}, which can block "
            "its replacement. If the node is really off, taint it node.kubernetes.io/out-of-service"
        )
    return message


def warnings(gang: GangRecovery | None, group: Group) -> Iterator[tuple[str, str]]:
    """Yields reasons and messages for Events, as most dialects have no place for a condition."""
    if problem := _annotation_problem(group):
        yield "InvalidAnnotation", f"annotation {RELEASE_AFTER} is ignored: {problem}"
    if condition := degraded_condition(gang, group.key):
        yield DEGRADED, f"{group}: {condition.message}"


def _annotation_problem(group: Group) -> str:
    text = group.annotations.get(RELEASE_AFTER)
    if text is None or text.lower() == "never":
        return ""
    if degraded_patience(group) == math.inf:
        return f'{text[:_SHOWN_CHARACTERS]!r} is not a whole number of seconds, such as "600"'
    if other := group.parent or group.made_for:
        return f"it belongs on {other.name}, which this group starts with"
    return f"{group} is not a gang of its own" if group.dissolved else ""
