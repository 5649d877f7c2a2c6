"""Keeps devices for the pods that are on a node without an allocation or a booking.

A trial seats the pods that room is promised to. A bound pod can be seen before its claim's
allocation is, and in a simulation it may have none.
"""

from collections import Counter
from typing import NamedTuple

from gangline.plugin import Cluster, Ints, Pod, Refusal
from gangline_plugins.devices.claims import Lack, Take, Use, uses_of
from gangline_plugins.devices.extended import Extended
from gangline_plugins.devices.inventory import Supply
from gangline_plugins.devices.ledger import Ledger
from gangline_plugins.devices.siblings import Siblings
from gangline_plugins.devices.stock import Stock


class _Promise(NamedTuple):
    """For a pod whose devices are not all free yet."""

    claims: set[str]
    taken: list[Take]
    owed: list[tuple[Supply, int, int]]
    """With the row, and how many."""


class UnbookedPods:
    def __init__(self, ledger: Ledger, siblings: Siblings, extended: Extended) -> None:
        self.seated: dict[str, tuple[Pod, int]] = {}
        """Every pod on a node that could have devices, with its row."""
        self._ledger = ledger
        self._siblings = siblings
        self._extended = extended
        self._arrived: dict[str, None] = {}
        self._booked: set[str] = set()
        self._promises: dict[str, _Promise] = {}
        self._promised_claims: set[str] = set()
        self._owed: dict[Supply, Counter[int]] = {}

    def came(self, pod: Pod, row: int) -> None:
        self.seated[pod.key] = (pod, row)
        self.lost_booking(pod)

    def lost_booking(self, pod: Pod) -> None:
        if pod.key in self.seated and pod.key not in self._ledger.bookings:
            self._arrived[pod.key] = None

    def look_again(self) -> None:
        """Nodes have begun to serve an extended resource through DRA."""
        for key, (pod, _) in self.seated.items():
            if key not in self._promises and not self._ledger.made_for(pod):
                self.lost_booking(pod)

    def left(self, pod: Pod) -> None:
        self.seated.pop(pod.key, None)
        self._arrived.pop(pod.key, None)
        if pod.key in self._booked:
            self._booked.remove(pod.key)
            self._siblings.release(pod)
        if promise := self._promises.pop(pod.key, None):
            self._promised_claims -= promise.claims
            self._ledger.take(promise.taken, -1)
            for supply, row, count in promise.owed:
                self._owed[supply][row] -= count
            if not self._promises:
                self._owed.clear()

    def provide(self, stock: Stock, cluster: Cluster) -> None:
        """Books or promises devices for the pods that came since the last call."""
        ledger, arrived, self._arrived = self._ledger, self._arrived, {}
        for pod, row in map(self.seated.__getitem__, arrived):
            uses = uses_of(pod, cluster.group_of(pod), ledger.claims) if pod.claims else []
            if isinstance(uses, Lack) or pod.key in ledger.bookings:
                continue
            uses = [
                use
                for use in uses
                if not (use.claim.allocation or use.claim.key in self._promised_claims)
                and not ((choice := ledger.choices.get(use.claim.key)) and choice.writes)
            ]
            if not self._has_extended_claim(pod):
                uses += self._extended.on_node(pod, row, cluster.nodes)
            if uses and self._siblings.book(stock, pod, row, uses):
                self._booked.add(pod.key)
            elif uses and not pod.node:
                self._promise(pod, row, ledger.unallocated(uses), stock)

    def free(self, supply: Supply) -> Ints:
        """Without the devices that are promised, which no preemptor may count on freeing."""
        if not self._owed:
            return supply.free
        free = supply.free.copy()
        for other, owed in self._owed.items():
            if other.touches(supply):
                free[list(owed)] -= list(owed.values())
        return free

    def _has_extended_claim(self, pod: Pod) -> bool:
        ledger, name = self._ledger, pod.devices.extended_claim
        named = bool(pod.node) and f"{pod.namespace}/{name}" in ledger.claims
        return named or any(ledger.allocation(each.key) for each in ledger.made_for(pod))

    def _promise(self, pod: Pod, row: int, uses: list[Use], stock: Stock) -> None:
        if isinstance(wants := stock.wants(uses), Refusal):
            return
        inventory = stock.inventory
        promise = self._promises[pod.key] = _Promise({use.claim.key for use in uses}, [], [])
        self._promised_claims |= promise.claims
        near = inventory.reachability.near(row)
        for request in wants.requests:
            option = next((x for x in request if x.selection.supply.members[near].any()), None)
            if option is None or option.ask.admin_access:
                continue
            supply = option.selection.supply
            matching = near[supply.members[near]]
            count = len(matching) if option.takes_all else option.ask.count
            # It is not known which card is being cleared, so all that could be are kept.
            kept = matching if supply.cards else matching[inventory.free[matching]][:count]
            taken = [Take(inventory.devices[each].id) for each in kept]
            self._ledger.take(taken, 1)
            promise.taken.extend(taken)
            if (short := count - len(taken)) > 0:
                promise.owed.append((supply, row, short))
                self._owed.setdefault(supply, Counter())[row] += short
