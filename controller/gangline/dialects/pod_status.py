"""Pods' conditions, in the form that the API server takes them."""

from typing import Any

from gangline.dialects.wire import timestamp
from gangline.model.groups import Condition
from gangline.model.pods import Pod


def says_the_same(old: Condition | None, new: Condition) -> bool:
    return old is not None and (old.status, old.reason, old.message) == (
        new.status,
        new.reason,
        new.message,
    )


def disruption_patch(
    victim: Pod, message: str, now: float, reason: str = "PreemptionByScheduler"
) -> dict[str, Any]:
    """A strategic merge patch."""
    mark = Condition("DisruptionTarget", "True", reason, message)
    return {"metadata": {"uid": victim.uid}, "status": {"conditions": [written(mark, None, now)]}}


def reprieve_patch(victim: Pod) -> dict[str, Any]:
    """A strategic merge patch that takes `disruption_patch` back."""
    removal = {"type": "DisruptionTarget", "$patch": "delete"}
    return {"metadata": {"uid": victim.uid}, "status": {"conditions": [removal]}}


def pod_condition_patch(pod: Pod, condition: Condition, now: float) -> dict[str, Any]:
    """A strategic merge patch. It names a version, so it cannot land on a pod that got bound."""
    return {
        "metadata": {"resourceVersion": pod.version},
        "status": {"conditions": [written(condition, pod.scheduled, now)]},
    }


def written(condition: Condition, old: Condition | None, now: float) -> dict[str, Any]:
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
