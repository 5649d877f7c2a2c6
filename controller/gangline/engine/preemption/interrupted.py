"""Finds what is left of groups that go whole, when their eviction was begun and not finished."""

import math
from collections.abc import Iterable

from gangline.engine.cache.cache import Cache
from gangline.engine.events import VictimMarked
from gangline.engine.precedence.victim_scope import is_evictable
from gangline.model.groups import GroupKey
from gangline.model.pods import Pod

_RETRY_SECONDS = 10


class InterruptedEvictions:
    def __init__(self, cache: Cache) -> None:
        self.next_due = math.inf
        self._cache = cache
        self._marks_changed = False
        # The uids of the members that each group had on nodes when its marks were first seen.
        self._lives: dict[GroupKey, set[str]] = {}
        # The uids of victims that we have spared, whose marks the watch may still show.
        self._spared: set[str] = set()
        cache.events.subscribe(self._note, VictimMarked)

    def retry_later(self, now: float) -> None:
        """A victim could not be deleted."""
        self.next_due = min(self.next_due, now + _RETRY_SECONDS)

    def call_off(self, victims: Iterable[Pod]) -> None:
        """Their marks are no sign of an eviction that must be finished."""
        self._spared.update(pod.uid for pod in victims if pod.key in self._cache.marked)

    def begin(self, victims: Iterable[Pod]) -> None:
        self._spared.difference_update(pod.uid for pod in victims)

    def due(self, now: float) -> list[Pod]:
        """Our pods that are to be deleted now. After a failure, new marks wait for the retry."""
        if now < self.next_due and not (self._marks_changed and self.next_due == math.inf):
            return []
        self._marks_changed, self.next_due = False, math.inf
        return list(filter(self._cache.owns, self._survivors()))

    def _note(self, _: VictimMarked) -> None:
        self._marks_changed = True

    def _survivors(self) -> list[Pod]:
        """All members are marked before the first is deleted, so a half-marked group stays."""
        cache, groups = self._cache, self._cache.groups
        marked: dict[GroupKey, list[Pod]] = {}
        self._spared &= {cache.pods[key].uid for key in cache.marked}
        for key in sorted(cache.marked):
            pod = cache.pods[key]
            if pod.uid not in self._spared and (whole := groups.victim_of(pod)):
                marked.setdefault(whole, []).append(pod)
        self._lives = {whole: life for whole, life in self._lives.items() if whole in marked}
        left: list[Pod] = []
        for whole, pods in marked.items():
            members = self._members_then(whole, max(pod.preempted_at for pod in pods))
            deleting = any(pod.terminating for pod in pods)
            if deleting or all(pod.preempted_at < math.inf for pod in members):
                left += [pod for pod in members if pod.uid not in cache.evicting]
        return left

    def _members_then(self, whole: GroupKey, begun_at: float) -> list[Pod]:
        """The members that ran when the eviction began. Those that started later are spared."""
        groups = self._cache.groups
        bound = [pod for pod in groups.pods_of_victim(whole) if pod.node]
        life = self._lives.setdefault(whole, {pod.uid for pod in bound})
        return [
            pod
            for pod in bound
            if pod.live and is_evictable(pod)
            # Timestamps have whole seconds, so a tie is spared.
            if pod.preempted_at < math.inf or (pod.uid in life and pod.started < begun_at)
        ]
