"""Keeps devices for the pods that are on a node without an allocation or a booking.

A trial seats the pods that room is promised to. A bound pod can be seen before its claim's
allocation is, and in a simulation it may have none.
"""

from collections import Counter
from typing import NamedTuple

from gangline.plugin import Cluster, Ints, Pod, Refusal
from gangline_plugins.devices.claims import Lack, Use, uses_of
from gangline_plugins.devices.inventory import Supply
from gangline_plugins.devices.ledger import Ledger
from gangline_plugins.devices.stock import Stock
from gangline_plugins.devices.wire import DeviceId


class _Promise(NamedTuple):
    """For a pod whose devices are not all free yet."""

    claims: set[str]
    taken: list[DeviceId]
    owed: list[tuple[Supply, int, int]]
    """With the row, and how many."""


class Guests:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._seated: dict[str, tuple[Pod, int]] = {}
        self._arrived: dict[str, None] = {}
        self._booked: set[str] = set()
        self._promises: dict[str, _Promise] = {}
        self._promised_claims: set[str] = set()
        self._owed: dict[Supply, Counter[int]] = {}

    def came(self, pod: Pod, row: int) -> None:
        self._seated[pod.key] = (pod, row)
        self.lost_booking(pod)

    def lost_booking(self, pod: Pod) -> None:
        if pod.key in self._seated and pod.key not in self._ledger.bookings:
            self._arrived[pod.key] = None

    def left(self, pod: Pod) -> None:
        self._seated.pop(pod.key, None)
        self._arrived.pop(pod.key, None)
        if pod.key in self._booked:
            self._booked.remove(pod.key)
            self._ledger.release(pod)
        if promise := self._promises.pop(pod.key, None):
            self._promised_claims -= promise.claims
            self._ledger.take(promise.taken, -1)
            for supply, row, count in promise.owed:
                self._owed[supply][row] -= count
            if not self._promises:
                self._owed.clear()

    def provide(self, stock: Stock, cluster: Cluster) -> None:
        """For those that came since the last call."""
        ledger, arrived, self._arrived = self._ledger, self._arrived, {}
        for pod, row in map(self._seated.__getitem__, arrived):
            uses = uses_of(pod, cluster.group_of(pod), ledger.claims)
            if isinstance(uses, Lack):
                continue
            uses = [
                use
                for use in uses
                if not (use.claim.allocation or use.claim.key in self._promised_claims)
                and not ((choice := ledger.choices.get(use.claim.key)) and choice.writes)
            ]
            if uses and stock.book(pod, row, uses):
                self._booked.add(pod.key)
            elif uses and not pod.node:
                self._promise(pod, row, ledger.unallocated(uses), stock)

    def free(self, supply: Supply) -> Ints:
        """Less what is owed, which must not be offered to whoever could evict its holders."""
        if not self._owed:
            return supply.free
        free = supply.free.copy()
        for other, owed in self._owed.items():
            if (other.members & supply.members).any():
                free[list(owed)] -= list(owed.values())
        return free

    def _promise(self, pod: Pod, row: int, uses: list[Use], stock: Stock) -> None:
        if isinstance(wants := stock.wants(uses), Refusal):
            return
        inventory = stock.inventory
        promise = self._promises[pod.key] = _Promise({use.claim.key for use in uses}, [], [])
        self._promised_claims |= promise.claims
        near = inventory.near(row)
        for request in wants.requests:
            option = next((x for x in request if x.selection.supply.members[near].any()), None)
            if option is None or option.ask.admin_access:
                continue
            supply = option.selection.supply
            matching = near[supply.members[near]]
            count = len(matching) if option.takes_all else option.ask.count
            taken = [
                inventory.devices[each].id for each in matching[inventory.free[matching]][:count]
            ]
            self._ledger.take(taken, 1)
            promise.taken.extend(taken)
            if short := count - len(taken):
                promise.owed.append((supply, row, short))
                self._owed.setdefault(supply, Counter())[row] += short
