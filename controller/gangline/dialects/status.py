"""Status and Events, in the form that the API server takes them."""

from typing import Any

from msgspec.structs import replace

from gangline.dialects.wire import timestamp
from gangline.model.groups import Condition, Group, Held
from gangline.model.pods import Pod


def says_the_same(old: Condition | None, new: Condition) -> bool:
    return old is not None and (old.status, old.reason, old.message) == (
        new.status,
        new.reason,
        new.message,
    )


def disruption_patch(victim: Pod, message: str, now: float) -> dict[str, Any]:
    """A strategic merge patch."""
    mark = Condition("DisruptionTarget", "True", "PreemptionByScheduler", message)
    return {"metadata": {"uid": victim.uid}, "status": {"conditions": [_written(mark, None, now)]}}


def reprieve_patch(victim: Pod) -> dict[str, Any]:
    """A strategic merge patch that takes `disruption_patch` back."""
    removal = {"type": "DisruptionTarget", "$patch": "delete"}
    return {"metadata": {"uid": victim.uid}, "status": {"conditions": [removal]}}


def pod_condition_patch(pod: Pod, condition: Condition, now: float) -> dict[str, Any]:
    """A strategic merge patch. It names a version, so it cannot land on a pod that got bound."""
    return {
        "metadata": {"resourceVersion": pod.version},
        "status": {"conditions": [_written(condition, pod.scheduled, now)]},
    }


def group_status_patch(
    group: Group,
    condition: Condition,
    bound: int,
    members: int,
    held: Held | None = None,
    *,
    now: float,
) -> dict[str, Any] | None:
    """A JSON merge patch, or None if the group says all this already."""
    status, old = group.status, group.status.condition(condition.type)
    current = old is not None and old.observed_generation == group.generation
    if (
        current
        and says_the_same(old, condition)
        and (status.bound, status.members, status.held) == (bound, members, held)
    ):
        return None
    conditions = [_written(each, each, now) for each in status.conditions if each is not old]
    conditions.append(_written(replace(condition, observed_generation=group.generation), old, now))
    return {
        # The whole list is replaced, which must not undo what another controller wrote since.
        "metadata": {"resourceVersion": group.version},
        "status": {"conditions": conditions, "bound": bound, "members": members, "held": held},
    }


def _written(condition: Condition, old: Condition | None, now: float) -> dict[str, Any]:
    since = old.last_transition_time if old and old.status == condition.status else None
    fields: dict[str, Any] = {
        "type": condition.type,
        "status": condition.status,
        "reason": condition.reason,
        "message": condition.message,
        "lastTransitionTime": since or timestamp(now),
    }
    if condition.observed_generation is not None:
        fields["observedGeneration"] = condition.observed_generation
    return fields
