"""Gives out and takes back promised room, and tells the groups that this affects."""

from gangline.engine.cache.cache import Store
from gangline.engine.cache.reservations import Claimant, Hold
from gangline.engine.decisions import Plan
from gangline.engine.scheduling_queue.queue import Queue
from gangline.model.groups import GroupKey


class Promises:
    def __init__(self, store: Store, queue: Queue) -> None:
        self._store = store
        self._claims = store.claims
        self._queue = queue

    def nominate(self, plan: Plan, claimant: Claimant) -> None:
        for pod, node in plan.placements:
            self._claims.nominations[pod.key] = (node, claimant.standing.priority)

    def rank_nominations(self, claimant: Claimant) -> None:
        """Those taken over from a predecessor have their pods' priority, and not the group's."""
        nominations = self._claims.nominations
        for pod in self._store.groups.members_under(claimant.key) if nominations else ():
            if pod.key in nominations:
                nominations[pod.key] = (nominations[pod.key][0], claimant.standing.priority)

    def withdraw_nominations(self, root: GroupKey) -> None:
        store = self._store
        if self._claims.nominations and self._claims.withdraw(store.groups.members_under(root)):
            store.signals.room_changes += 1

    def set_hold(self, key: GroupKey, hold: Hold | None) -> bool:
        """Returns whether the group has a hold now."""
        store, claims, old = self._store, self._claims, self._claims.holds.get(key)
        if not (hold or old):
            return False
        losers = claims.grant(hold, int(store.cluster.nodes.present.sum())) if hold else [key]
        for loser in filter(claims.end_hold, losers):
            store.to_report[loser] = None
            self._queue.hold_ended()
            if loser != key:
                store.to_requeue[loser] = None
        if old and hold and (old.seats, old.until) != (hold.seats, hold.until):
            store.signals.room_changes += 1
        return key in claims.holds
