"""The hooks: kube-scheduler's DynamicResources, for a whole gang at once."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from gangline.plugin import (
    Cluster,
    Finding,
    Floats,
    Ints,
    Kind,
    Plugin,
    Pod,
    Refusal,
    Relation,
    Watch,
    Write,
    hook,
    rules,
)
from gangline_plugins.devices import wire
from gangline_plugins.devices.catalogue import Catalogue
from gangline_plugins.devices.choices import allocating, joining
from gangline_plugins.devices.claims import Claim, Lack, Use
from gangline_plugins.devices.guests import Guests
from gangline_plugins.devices.ledger import Booking, Ledger
from gangline_plugins.devices.leftovers import Leftovers
from gangline_plugins.devices.members import Members
from gangline_plugins.devices.quota import class_devices, devices_by_class
from gangline_plugins.devices.rules import Rules
from gangline_plugins.devices.stock import Stock

# Beyond this, pods whose claims come late are found by the queue's sweep.
_MAX_MISSED = 100_000


class Devices(Plugin):
    # Above packing, as a preference that the pod states itself.
    weight = 4
    evaluates = (rules.RESOURCE_CLAIMS,)

    _rules: Rules

    def __init__(self, args: object) -> None:
        super().__init__(args)
        self._catalogue = Catalogue()
        self._ledger = Ledger(self._set_free)
        self._guests = Guests(self._ledger)
        self._leftovers = Leftovers(self._ledger)
        self._stock: Stock | None = None
        # The claims that a pod was refused for. Most changes to others concern nobody.
        self._missed: set[str] = set()

    @hook
    def watches(self) -> Iterable[Watch]:
        return wire.WATCHES

    @hook
    def object_changed(self, kind: Kind, key: str, value: Any) -> bool:
        match kind:
            case wire.CLAIM:
                return self._set_claim(key, value and Claim.read(key, value))
            case wire.SLICE:
                changed = self._catalogue.set_slice(key, value)
            case wire.CLASS:
                changed = self._catalogue.set_class(key, value)
            case _:
                changed = self._catalogue.set_rule(key, value)
        if changed:
            self._stock = None
        return changed

    @hook
    def pods_moved(self, pods: Sequence[Pod], rows: Sequence[int], sign: int) -> None:
        for pod, row in zip(pods, rows, strict=True):
            if not pod.claims:
                continue
            if pod.node:
                self._ledger.bound_pod_moved(pod, sign)
            if sign > 0:
                self._guests.came(pod, row)
            else:
                self._guests.left(pod)

    @hook
    def classify(self, pods: Sequence[Pod], cluster: Cluster) -> list[Hashable] | None:
        if not (claiming := [pod for pod in pods if pod.claims]):
            return None
        if self._stock and self._stock.overgrown:
            self._stock = None
        stock = self._catch_up(cluster)
        members = Members(claiming, cluster, stock, self._ledger, self._obstacle)
        self._rules = Rules(members, stock, self._ledger, self._guests)
        if len(self._missed) > _MAX_MISSED:
            self._missed.clear()
        for uses in members.uses.values():
            if isinstance(uses, Lack):
                self._missed.add(uses.claim)
            else:
                for use in uses:
                    self._leftovers.suspect(use.claim.key)
        return [members.key(pod, self._rules.refusal(pod)) if pod.claims else None for pod in pods]

    @hook
    def filter(self, pod: Pod, cluster: Cluster) -> Refusal | Iterator[Finding]:
        self._catch_up(cluster)
        return self._rules.refusal(pod) or self._rules.findings(self._uses(pod))

    @hook
    def score(self, pod: Pod, cluster: Cluster) -> Floats | None:
        """Nodes that have enough for an earlier entry of `firstAvailable` are better."""
        uses = self._ledger.unallocated(self._uses(pod))
        wants = self._catch_up(cluster).wants(uses)
        if isinstance(wants, Refusal) or len(wants.options) == len(wants.requests):
            return None
        ranked = [request for request in wants.requests if len(request) > 1]
        scores = np.zeros(cluster.nodes.size)
        for request in ranked:
            enough = [option.selection.supply.free >= option.fewest for option in request]
            scores += np.select(enough, list(np.linspace(100, 0, len(request))))
        return scores / len(ranked)

    @hook
    def relate(self, pods: Sequence[Pod], cluster: Cluster) -> Iterator[Relation]:
        self._catch_up(cluster)
        able = (pod.claims and not self._rules.refusal(pod) for pod in pods)
        return self._rules.relations(
            [self._uses(pod) if ok else [] for pod, ok in zip(pods, able, strict=True)]
        )

    @hook
    def reserve(self, pod: Pod, row: int, cluster: Cluster) -> None:
        stock, members, uses = self._catch_up(cluster), self._rules.members, self._uses(pod)
        shares = any(use.claim.key in members.shared for use in self._ledger.unallocated(uses))
        if not stock.book(pod, row, uses, members.supplies, widest=shares):
            raise LookupError(f"the devices for pod {pod.name} are not on the node")

    @hook
    def unreserve(self, pod: Pod) -> None:
        if pod.claims:
            for key in self._ledger.release(pod):
                self._leftovers.suspect(key)
            self._guests.lost_booking(pod)

    @hook
    def prepare(self, pod: Pod) -> Iterator[Write]:
        ledger = self._ledger
        for booking in ledger.bookings.get(pod.key, ()):
            if self._spoilt(booking):
                # `awaiting` reports it.
                return
            claim = ledger.claims[booking.use.claim.key]
            choice = ledger.choices.get(claim.key)
            if choice is None:
                # Also if it seems to be reserved already: the watch may be behind.
                yield joining(claim, [booking.use.consumer])
                continue
            if not choice.writes:
                choice.consumers = list(dict.fromkeys(ledger.holders(claim.key).values()))
                choice.writes = list(allocating(claim, choice, choice.consumers))
                choice.fence = claim.version
            yield from choice.writes

    @hook
    def awaiting(self, pod: Pod) -> str | Refusal | None:
        for booking in self._ledger.bookings.get(pod.key, ()):
            if reason := self._spoilt(booking):
                return Refusal(reason)
            claim = self._ledger.claims[booking.use.claim.key]
            # A join names no version, so only the watch can tell which allocation was joined.
            if not booking.allocates and booking.use.consumer not in claim.consumers:
                return f"waiting for {claim} to be reserved"
        return None

    @hook
    def claim_devices(self, claim: str) -> dict[str, float] | None:
        if (known := self._ledger.claims.get(claim)) is None:
            return None
        choice = self._ledger.choices.get(claim)
        return devices_by_class(
            known, [option.name for option, _ in choice.picks] if choice else None
        )

    @hook
    def class_devices(self, name: str, cluster: Cluster) -> Ints | None:
        return class_devices(name, self._catalogue, cluster.nodes)

    @hook
    def tidy(self, cluster: Cluster, parked: Callable[[Pod], bool]) -> Iterator[list[Write]]:
        return self._leftovers.writes(cluster, parked)

    def _uses(self, pod: Pod) -> list[Use]:
        uses = self._rules.members.uses[pod.key]
        return [] if isinstance(uses, Lack) else uses

    def _catch_up(self, cluster: Cluster) -> Stock:
        """Work is put off until a pod with claims needs it."""
        if self._stock is None:
            self._stock = Stock(self._catalogue, self._ledger, cluster.nodes)
        self._stock.follow(cluster.nodes)
        self._ledger.follow_pods(cluster)
        self._guests.provide(self._stock, cluster)
        return self._stock

    def _set_free(self, device: wire.DeviceId, free: bool) -> None:
        if self._stock:
            self._stock.inventory.set_free(device, free)

    def _set_claim(self, key: str, claim: Claim | None) -> bool:
        matters = self._ledger.set_claim(key, claim) or key in self._missed
        self._missed.discard(key)
        self._leftovers.suspect(key)
        return matters

    def _obstacle(self, pod: Pod, use: Use) -> str:
        claim, ledger = use.claim, self._ledger
        if bookings := ledger.bookings.get(pod.key):
            booking = next((x for x in bookings if x.use.claim.key == claim.key), None)
            if booking is None:
                return f"{claim} is new to the plan"
            return self._spoilt(booking) or self._withdrawn(booking)
        choice = ledger.choices.get(claim.key)
        if (choice and choice.writes) or self._leftovers.is_returning(claim):
            return f"waiting for a write to {claim} to show"
        return self._clash(claim)

    def _spoilt(self, booking: Booking) -> str:
        planned = booking.use.claim
        claim = self._ledger.claims.get(planned.key)
        if claim is None or claim.deleting or claim.uid != planned.uid:
            return f"{planned} was deleted"
        if self._ledger.allocation(claim.key) != booking.allocation:
            return f"the allocation of {claim} has changed"
        return self._clash(claim)

    def _clash(self, claim: Claim) -> str:
        if self._ledger.clashes(claim.key) and not (claim.allocation and claim.allocation.shares):
            return f"a device of {claim} is allocated to another claim too"
        return ""

    def _withdrawn(self, booking: Booking) -> str:
        """Whether a device that was chosen has since been removed, tainted or changed."""
        claim = booking.use.claim
        if self._stock is None or (choice := self._ledger.choices.get(claim.key)) is None:
            return ""
        if isinstance(wants := self._stock.wants([booking.use]), Refusal):
            return wants.reason
        inventory = self._stock.inventory
        supplies = {option.name: option.selection.supply for option in wants.options}
        for option, device in choice.picks:
            offered = inventory.count([device.id], supplies[option.name])
            if not offered or inventory.devices[inventory.numbers[device.id]] != device:
                return f"a device that was chosen for {claim} has changed"
        return ""
