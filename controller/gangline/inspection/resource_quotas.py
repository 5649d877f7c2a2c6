"""Finds out whether a ResourceQuota keeps a group's missing members from being created."""

from collections.abc import Sequence

from gangline.documents import Document
from gangline.engine.queries.view import SchedulerView
from gangline.inspection.targets import identity
from gangline.model.groups import GroupKey


def quota_in_the_way(given: Sequence[Document], view: SchedulerView, root: GroupKey) -> str:
    """Returns a sentence about the quota, or the empty string if none is in the way.

    The scheduler holds `given`, and the pods that controllers would make.
    """
    groups = view.groups
    real = {
        each.name
        for each in map(identity, given)
        if each.kind == "Pod" and (each.namespace or "default") == root.namespace
    }
    members = [pod for pod in view.groups.members_under(root) if pod.live]
    missing = [pod for pod in members if pod.name not in real]
    if (group := groups.get(root)) and not group.composite and not root.lone:
        # If the input has no controller for the other members, we assume they are like the last.
        missing += members[-1:] * (
            (group.minimum or 0) - group.finished - len(groups.members(root))
        )
    existing = [
        pod
        for pod in view.pods.values()
        if pod.namespace == root.namespace and pod.name in real and pod.phase == "Active"
    ]
    return view.refusal_to_create(missing, existing)
