"""The priority at which a group competes."""

from collections.abc import Mapping, Sequence

from gangline.model.groups import Group
from gangline.model.pods import Pod
from gangline.model.priority import PriorityClass


def stated_priority(group: Group, classes: Mapping[str, PriorityClass]) -> int | None:
    if group.priority is not None:
        return group.priority
    named = classes.get(group.priority_class)
    return named.value if named else None


def claimant_priority(
    group: Group | None, members: Sequence[Pod], classes: Mapping[str, PriorityClass]
) -> int:
    """Pods pass priority admission and our groups do not, so a group cannot outrank its members."""
    admitted = min([pod.priority for pod in members], default=0)
    stated = stated_priority(group, classes) if group else None
    return admitted if stated is None else min(stated, admitted)
