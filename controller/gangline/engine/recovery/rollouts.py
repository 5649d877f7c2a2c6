"""Tells a rolling update from a loss. For a moment, both leave a gang below its minimum."""

import math
from collections.abc import Sequence

from gangline.model.pods import Pod

_REVISIONS = (
    "controller-revision-hash",
    "pod-template-hash",
    "leaderworkerset.sigs.k8s.io/template-revision-hash",
)
_REPLACEMENT_SECONDS = 10


def excused_until(members: Sequence[Pod], before: float | None, now: float) -> float:
    """Until when a gang may lack members. `before` is the last answer, if it lacked them then."""
    versioned = any(label in pod.labels for pod in members for label in _REVISIONS)
    disrupted = any(x.phase == "Failed" or x.preempted_at < math.inf or x.released for x in members)
    if disrupted or not versioned or (before is not None and before <= now):
        return -math.inf
    if leaving := [pod.leaves_at for pod in members if pod.terminating]:
        return max(leaving) + _REPLACEMENT_SECONDS
    return min(now + _REPLACEMENT_SECONDS, math.inf if before is None else before)
