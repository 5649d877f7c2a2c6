"""Writes pods' conditions in the form that the API server takes."""

from typing import Any

import msgspec
from msgspec.structs import replace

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
    """Returns a strategic merge patch that tells the pod's controller why it is being deleted."""
    mark = Condition("DisruptionTarget", "True", reason, message)
    return {"metadata": {"uid": victim.uid}, "status": {"conditions": [written(mark, None, now)]}}


def reprieve_patch(victim: Pod) -> dict[str, Any]:
    """Returns a strategic merge patch that undoes `disruption_patch`."""
    removal = {"type": "DisruptionTarget", "$patch": "delete"}
    return {"metadata": {"uid": victim.uid}, "status": {"conditions": [removal]}}


def pod_condition_patch(pod: Pod, condition: Condition, now: float) -> dict[str, Any]:
    """Returns a strategic merge patch. Its version makes it fail if the pod was bound since."""
    return {
        "metadata": {"resourceVersion": pod.version},
        "status": {"conditions": [written(condition, pod.scheduled, now)]},
    }


def written(condition: Condition, old: Condition | None, now: float) -> dict[str, Any]:
    """The condition as JSON. It keeps the time of `old` unless its status has changed."""
    since = old.last_transition_time if old and old.status == condition.status else None
    fields = msgspec.to_builtins(replace(condition, last_transition_time=since or timestamp(now)))
    return {name: value for name, value in fields.items() if value is not None}
