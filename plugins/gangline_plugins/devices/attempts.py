"""From a pod's booking to its bind: what to write, what to wait for, and what spoils it."""

from collections.abc import Iterator
from typing import Any

from gangline.plugin import Cluster, Pod, Refusal, Write
from gangline_plugins.devices import wire
from gangline_plugins.devices.choices import allocating, joining
from gangline_plugins.devices.claims import FENCE, Claim, Use
from gangline_plugins.devices.extended import claim_status, creating
from gangline_plugins.devices.ledger import Booking, Ledger
from gangline_plugins.devices.leftovers import Leftovers
from gangline_plugins.devices.stock import Stock

_EXTENDED = "extendedResourceClaimStatus"
_COSTS = "nodeAllocatableResourceClaimStatuses"


class Attempts:
    def __init__(self, ledger: Ledger, leftovers: Leftovers) -> None:
        self._ledger = ledger
        self._leftovers = leftovers

    def writes(self, pod: Pod, costs: list[dict[str, Any]], now: float) -> Iterator[Write]:
        ledger = self._ledger
        # What an earlier attempt has left in the pod's status would mislead the kubelet.
        status: dict[str, Any] = {_EXTENDED: None} if pod.devices.extended_claim else {}
        if costs or pod.devices.costs_recorded:
            status[_COSTS] = costs or None
        for booking in ledger.bookings.get(pod.key, ()):
            if self._spoilt(booking):
                # `awaited` reports it.
                return
            claim = ledger.claims[booking.use.claim.key]
            choice = ledger.choices.get(claim.key)
            if booking.use.served:
                status[_EXTENDED] = claim_status(pod, booking.use)
            if choice is None:
                # Also if it seems to be reserved already: the watch may be behind.
                yield joining(claim, [booking.use.consumer])
                continue
            if not choice.writes:
                choice.consumers = list(dict.fromkeys(ledger.holders(claim.key).values()))
                choice.writes = [creating(pod, claim)] if claim.planned else []
                choice.writes += allocating(claim, choice, now)
                choice.fence = claim.version
            yield from choice.writes
        if status:
            # The annotation moves the version on, so the write cannot land after its undoing.
            fence = {"uid": pod.uid, "annotations": {FENCE: f"{pod.version} {now}"}}
            yield Write(
                wire.POD,
                pod.namespace,
                pod.name,
                {"metadata": {"uid": pod.uid}, "status": status},
                undo={"metadata": fence, "status": dict.fromkeys(status)},
                undo_if={"spec": {"nodeName": None}},
                subresource="status",
            )

    def awaited(self, pod: Pod, cluster: Cluster) -> str | Refusal | None:
        waits = []
        for booking in self._ledger.bookings.get(pod.key, ()):
            if reason := self._spoilt(booking):
                return Refusal(reason)
            waits.append(self._pending(booking, cluster.pod(pod.key) or pod))
        return next(filter(None, waits), None)

    def obstacle(self, stock: Stock, pod: Pod, use: Use) -> str:
        """Why a pod cannot use a claim just now, if so."""
        claim, ledger = use.claim, self._ledger
        if bookings := ledger.bookings.get(pod.key):
            booking = next((x for x in bookings if x.use.claim.key == claim.key), None)
            if booking is None:
                return f"{claim} is new to the plan"
            return self._spoilt(booking) or self._withdrawn(booking, stock)
        choice = ledger.choices.get(claim.key)
        if (choice and choice.writes) or self._leftovers.is_returning(claim):
            return f"waiting for a write to {claim} to show"
        return self._fault(claim)

    def _pending(self, booking: Booking, pod: Pod) -> str:
        claim = self._ledger.claims[booking.use.claim.key]
        # A join names no version, so only the watch can tell which allocation was joined.
        if not booking.allocates and booking.use.consumer not in claim.consumers:
            return f"waiting for {claim} to be reserved"
        if booking.allocation.conditional and not claim.allocation:
            return f"waiting for the devices of {claim} to be ready"
        for device, condition, _ in claim.unready:
            return f"waiting for the device {'/'.join(device)} of {claim} to be {condition}"
        # A server without the feature drops the field, and the pod would start with no devices.
        if booking.use.served and pod.devices.extended_claim != claim.name:
            return (
                f"waiting for status.{_EXTENDED} of pod {pod.name}, of the gate DRAExtendedResource"
            )
        return ""

    def _spoilt(self, booking: Booking) -> str:
        planned = booking.use.claim
        claim = self._ledger.claims.get(planned.key)
        if claim is None or claim.deleting or not claim.continues(planned):
            return f"{planned} was deleted"
        if self._ledger.allocation(claim.key) != booking.allocation:
            return f"the allocation of {claim} has changed"
        return self._fault(claim)

    def _fault(self, claim: Claim) -> str:
        if self._ledger.clashes(claim.key):
            return f"a device of {claim} is allocated to another claim too"
        for device, condition, _ in (each for each in claim.unready if each.failed):
            return f"the device {'/'.join(device)} of {claim} reports {condition}"
        return ""

    def _withdrawn(self, booking: Booking, stock: Stock) -> str:
        """Whether a device that was chosen has since been removed, tainted, changed or filled."""
        claim, inventory = booking.use.claim, stock.inventory
        if (choice := self._ledger.choices.get(claim.key)) is None:
            return ""
        if isinstance(wants := stock.wants([booking.use]), Refusal):
            return wants.reason
        supplies = {option.name: option.selection.supply for option in wants.options}
        for option, device, _ in choice.picks:
            number = inventory.numbers.get(device.id)
            if number is None or not supplies[option.name].members[number]:
                return f"a device that was chosen for {claim} is no longer offered"
            if inventory.devices[number] != device:
                return f"a device that was chosen for {claim} has changed"
            card = None if option.ask.admin_access else inventory.card(number)
            if card and card.load.is_overdrawn(inventory.position[number]):
                return f"a device that was chosen for {claim} has no room left"
        return ""
