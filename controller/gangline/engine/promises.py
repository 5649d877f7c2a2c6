"""Gives out and takes back promised room, and tells the groups that this affects."""

from gangline.engine.cache.cache import Cache
from gangline.engine.cache.reservations import Hold, QueuedGroup
from gangline.engine.decisions import Plan
from gangline.engine.scheduling_queue.queue import SchedulingQueue
from gangline.model.groups import GroupKey


class Promises:
    def __init__(self, cache: Cache, queue: SchedulingQueue) -> None:
        self._cache = cache
        self._claims = cache.claims
        self._queue = queue

    def nominate(self, plan: Plan, queued: QueuedGroup) -> None:
        for pod, node in plan.placements:
            self._claims.nominations[pod.key] = (node, queued.standing.priority)

    def rank_nominations(self, queued: QueuedGroup) -> None:
        """Those taken over from a predecessor have their pods' priority, and not the group's."""
        nominations = self._claims.nominations
        for pod in self._cache.groups.members_under(queued.key) if nominations else ():
            if pod.key in nominations:
                nominations[pod.key] = (nominations[pod.key][0], queued.standing.priority)

    def withdraw_nominations(self, root: GroupKey) -> None:
        cache = self._cache
        if self._claims.nominations and self._claims.withdraw(cache.groups.members_under(root)):
            cache.signals.room_changes += 1

    def set_hold(self, key: GroupKey, hold: Hold | None) -> bool:
        """Returns whether the group has a hold now."""
        cache, claims, old = self._cache, self._claims, self._claims.holds.get(key)
        if not (hold or old):
            return False
        losers = claims.grant(hold, int(cache.cluster.nodes.present.sum())) if hold else [key]
        for loser in filter(claims.end_hold, losers):
            cache.to_report[loser] = None
            self._queue.hold_ended()
            if loser != key:
                cache.to_requeue[loser] = None
        if old and hold and (old.seats, old.until) != (hold.seats, hold.until):
            cache.signals.room_changes += 1
        return key in claims.holds
