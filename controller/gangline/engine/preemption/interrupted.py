"""Finds what is left of groups that go whole, when their eviction was begun and not finished."""

import math

from gangline.engine.store import Store
from gangline.model.groups import GroupKey
from gangline.model.pods import Pod


def survivors(store: Store) -> list[Pod]:
    """All members are marked before the first is deleted, so a partly marked group is spared."""
    groups = store.groups
    marked: dict[GroupKey, list[Pod]] = {}
    for key in sorted(store.marked):
        pod = store.pods[key]
        if whole := groups.evicted_with(groups.key_of(pod)):
            marked.setdefault(whole, []).append(pod)
    left: list[Pod] = []
    for whole, pods in marked.items():
        begun_at = max(pod.preempted_at for pod in pods)
        # Pods made since belong to the group's next life. Timestamps have whole seconds.
        members = [
            pod
            for key, _ in groups.tree(whole)
            for pod in groups.members(key)
            if pod.node and pod.live and not pod.part_of_node
            if pod.preempted_at < math.inf or pod.created < begun_at
        ]
        deleting = any(pod.terminating for pod in pods)
        if deleting or all(pod.preempted_at < math.inf for pod in members):
            left += [pod for pod in members if pod.uid not in store.evicting]
    return left
