"""Counts what pods' devices cost their nodes, until a pod's own status records it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from gangline.plugin import Bools, Cluster, Demand, Finding, Ints, Mask, Pod, Refusal, Tally
from gangline_plugins.devices.claims import Take, Use
from gangline_plugins.devices.costs import Priced, record, total
from gangline_plugins.devices.inventory import Supply
from gangline_plugins.devices.ledger import Ledger
from gangline_plugins.devices.recipes import MAX_DEVICES, Option
from gangline_plugins.devices.stock import Stock


class Overheads:
    """It is good for one stock, and is made only if some device has a cost."""

    def __init__(self, stock: Stock, ledger: Ledger, seated: Mapping[str, tuple[Pod, int]]) -> None:
        self.dirty = set(seated)
        """The keys of the pods whose cost may have changed."""
        self._stock = stock
        self._ledger = ledger
        self._seated = seated
        self._charged: dict[str, tuple[int, Counter[str]]] = {}
        self._used: dict[str, Tally] = {}
        self._prices: dict[Option, set[Priced]] = {}
        costly = (stock.inventory.devices[x] for x in np.flatnonzero(stock.inventory.costly))
        self._resources = sorted({each.resource for x in costly for each in x.traits.costs})

    def follow_pods(self) -> None:
        while self.dirty:
            if old := self._charged.pop(key := self.dirty.pop(), None):
                self._add(*old, -1)
            pod, row = self._seated.get(key, (None, 0))
            if pod and not (pod.node and pod.devices.costs_recorded):
                costs = (
                    self._cost(pod, x, self._ledger.holding(x)) for x in self._ledger.keys_of(pod)
                )
                if cost := sum(costs, Counter[str]()):
                    self._charged[key] = row, cost
                    self._add(row, cost, 1)

    def findings(
        self, pod: Pod, uses: Sequence[Use], spared: Sequence[Supply], cluster: Cluster
    ) -> Iterator[Finding]:
        open_uses, fixed = self._ledger.unallocated(uses), Counter[str]()
        for key in (use.claim.key for use in uses):
            if allocation := self._ledger.allocation(key):
                fixed += self._cost(pod, key, allocation.takes)
        least, most = self._range(pod, open_uses)
        room = {}
        for resource in self._resources:
            free = cluster.free(resource)
            if used := self._used.get(resource):
                free = free - used.array(len(free))
            if need := (own := pod.shape.request(resource) + fixed[resource]) + least[resource]:
                held_by = partial(self._held_by, resource)
                yield Demand((Overheads, resource), need, free, f"lack {resource}", held_by)
            if most[resource] > least[resource]:
                room[resource] = free - own
        if room:
            fits = self._affordable(pod, open_uses, spared, room, most)
            yield Mask(fits, f"lack the {' or '.join(room)} for the devices", evicting_helps=True)

    def records(self, pod: Pod) -> list[dict[str, Any]]:
        """For the status of a pod that is booked."""
        found = []
        for use, allocation, _ in self._ledger.bookings.get(pod.key, ()):
            if priced := self._priced(allocation.takes):
                found.append(record(use.claim.name, _containers(pod, use.claim.key), priced))
        return found

    def _affordable(
        self,
        pod: Pod,
        uses: Sequence[Use],
        spared: Sequence[Supply],
        room: dict[str, Ints],
        most: Counter[str],
    ) -> Bools:
        """On nodes that cannot afford the dearest devices, prices those that it would get."""
        fits: Bools = np.all([left >= most[name] for name, left in room.items()], axis=0)
        doubtful = ~fits & np.all([left >= 0 for left in room.values()], axis=0)
        for row in np.flatnonzero(doubtful).tolist():
            chosen = (self._stock.choose(uses, row, spared) or {}).items()
            cost = sum(
                (self._cost(pod, key, x.allocation.takes) for key, x in chosen), Counter[str]()
            )
            fits[row] = all(left[row] >= cost[name] for name, left in room.items())
        return fits

    def _range(self, pod: Pod, uses: Sequence[Use]) -> tuple[Counter[str], Counter[str]]:
        least, most = Counter[str](), Counter[str]()
        for use in uses:
            wants, containers = self._stock.wants([use]), len(_containers(pod, use.claim.key))
            if isinstance(wants, Refusal) or not wants.costly:
                continue
            for request in wants.requests:
                costs = [
                    total([priced] * count, containers)
                    for option in request
                    for priced in self._prices_of(option)
                    for count in (option.fewest, MAX_DEVICES if option.takes_all else option.fewest)
                ]
                for name in self._resources:
                    least[name] += min((each[name] for each in costs), default=0)
                    most[name] += max((each[name] for each in costs), default=0)
        return least, most

    def _prices_of(self, option: Option) -> set[Priced]:
        if option not in self._prices:
            devices, selection = self._stock.inventory.devices, option.selection
            offered = (devices[each] for each in np.flatnonzero(selection.supply.members))
            prices = {(each.traits.costs, selection.share_of(each)) for each in offered}
            self._prices[option] = {((), None)} if option.ask.admin_access else prices
        return self._prices[option]

    def _priced(self, takes: Sequence[Take]) -> list[Priced]:
        inventory = self._stock.inventory
        known = ((inventory.numbers.get(device), share) for device, share in takes)
        priced = [(inventory.devices[x].traits.costs, share) for x, share in known if x is not None]
        return [each for each in priced if each[0]]

    def _cost(self, pod: Pod, claim: str, takes: Sequence[Take]) -> Counter[str]:
        priced = self._priced(takes)
        return total(priced, len(_containers(pod, claim))) if priced else Counter()

    def _held_by(self, resource: str, pods: Sequence[Pod]) -> Ints:
        costs = {key: cost[resource] for key, (_, cost) in self._charged.items()}
        return np.array([x.shape.request(resource) + costs.get(x.key, 0) for x in pods], np.int64)

    def _add(self, row: int, cost: Counter[str], sign: int) -> None:
        for resource, amount in cost.items():
            self._used.setdefault(resource, Tally()).add(row, sign * amount)


def _containers(pod: Pod, claim: str) -> list[str]:
    """Those that use a claim. One that the pod does not list is for its extended resources."""
    entries = {each.name for each in pod.claims if f"{pod.namespace}/{each.claim}" == claim}
    containers = pod.devices.containers
    return [x.name for x in containers if (entries & {*x.claims} if entries else x.resources)]
