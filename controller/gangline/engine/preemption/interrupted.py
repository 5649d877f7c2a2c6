"""Finds what is left of groups that go whole, when their eviction was begun and not finished."""

import math

from gangline.engine.cache.cache import Cache
from gangline.model.groups import GroupKey
from gangline.model.pods import Pod


class Interruptions:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        # The uids of the members that each group had on nodes when its marks were first seen.
        self._lives: dict[GroupKey, set[str]] = {}

    def survivors(self) -> list[Pod]:
        """All members are marked before the first is deleted, so a partly marked group stays."""
        cache, groups = self._cache, self._cache.groups
        marked: dict[GroupKey, list[Pod]] = {}
        for key in sorted(cache.marked):
            pod = cache.pods[key]
            if whole := groups.evicted_with(groups.key_of(pod)):
                marked.setdefault(whole, []).append(pod)
        self._lives = {whole: life for whole, life in self._lives.items() if whole in marked}
        left: list[Pod] = []
        for whole, pods in marked.items():
            members = self._doomed(whole, max(pod.preempted_at for pod in pods))
            deleting = any(pod.terminating for pod in pods)
            if deleting or all(pod.preempted_at < math.inf for pod in members):
                left += [pod for pod in members if pod.uid not in cache.evicting]
        return left

    def _doomed(self, whole: GroupKey, begun_at: float) -> list[Pod]:
        """Members that have started since belong to the group's next life."""
        groups = self._cache.groups
        bound = [pod for pod in groups.members_under(whole) if pod.node]
        life = self._lives.setdefault(whole, {pod.uid for pod in bound})
        return [
            pod
            for pod in bound
            if pod.live and not pod.part_of_node
            # Timestamps have whole seconds, so a tie is spared.
            if pod.preempted_at < math.inf or (pod.uid in life and pod.started < begun_at)
        ]
