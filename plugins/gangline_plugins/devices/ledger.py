"""Which devices are taken: by the claims that the watch shows, and by our own choices."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

from gangline.plugin import Cluster, Pod
from gangline_plugins._tables import count, swap
from gangline_plugins.devices.choices import Choice
from gangline_plugins.devices.claims import Allocation, Claim, Use, claim_keys
from gangline_plugins.devices.wire import Consumer, DeviceId

_NONE: frozenset[DeviceId] = frozenset()


class Booking(NamedTuple):
    """What a pod's plan rests on, for one claim."""

    use: Use
    allocation: Allocation
    allocates: bool
    """Whether the claim was still to be allocated."""


class Ledger:
    def __init__(self, set_free: Callable[[DeviceId, bool], None]) -> None:
        self.claims: dict[str, Claim] = {}
        self.choices: dict[str, Choice] = {}
        self.held: dict[DeviceId, int] = {}
        """How many claims have each device that is taken."""
        self.bookings: dict[str, list[Booking]] = {}
        """By pod key."""
        self.draining: set[str] = set()
        """The claims whose pods have all left, and that their controller is about to free."""
        self._set_free = set_free
        self._holding: dict[str, frozenset[DeviceId]] = {}
        self._holders: dict[str, dict[str, Consumer]] = {}
        self._left: dict[str, set[str]] = {}
        self._lifted: set[str] = set()
        self._stirred: set[str] = set()

    def allocation(self, key: str) -> Allocation | None:
        if choice := self.choices.get(key):
            return choice.allocation
        return claim.allocation if (claim := self.claims.get(key)) else None

    def unallocated(self, uses: Iterable[Use]) -> list[Use]:
        return [use for use in uses if self.allocation(use.claim.key) is None]

    def holders(self, key: str) -> Mapping[str, Consumer]:
        """The pods that have booked a claim, by key."""
        return self._holders.get(key, {})

    def set_claim(self, key: str, claim: Claim | None) -> bool:
        """Returns whether that could spoil a plan, or give another a chance."""
        before, old = self.allocation(key), swap(self.claims, key, claim)
        same = bool(old and claim and old.uid == claim.uid)
        choice = self.choices.get(key)
        fenced = bool(choice and choice.fence and claim and claim.fence == choice.fence)
        if not same or fenced or (claim and claim.allocation):
            self.choices.pop(key, None)
        if key in self._left:
            self._left[key] &= {each.uid for each in claim.consumers} if claim else set()
            self._stirred.add(key)
            self._lifted.discard(key)
            if not self._left[key]:
                del self._left[key]
                self._stirred.discard(key)
                self.draining.discard(key)
        self._count(key)
        doomed = key in self._holders and not (same and claim and not claim.deleting)
        return doomed or before != self.allocation(key)

    def book(self, pod: Pod, uses: Iterable[Use], chosen: Mapping[str, Choice]) -> None:
        self.choices.update(chosen)
        bookings = self.bookings[pod.key] = []
        for use in uses:
            key = use.claim.key
            allocation = self.allocation(key)
            assert allocation
            bookings.append(Booking(use, allocation, key in self.choices))
            self._holders.setdefault(key, {})[pod.key] = use.consumer
            self._count(key)

    def release(self, pod: Pod) -> list[str]:
        """Returns the keys of the claims that it had booked."""
        keys = [booking.use.claim.key for booking in self.bookings.pop(pod.key, ())]
        for key in keys:
            del self._holders[key][pod.key]
            if not self._holders[key]:
                del self._holders[key]
                if (choice := self.choices.get(key)) and not choice.writes:
                    del self.choices[key]
            if key in self._left:
                self._stirred.add(key)
            self._count(key)
        return keys

    def bound_pod_moved(self, pod: Pod, sign: int) -> None:
        for key in claim_keys(pod):
            if sign < 0 and key in self.claims:
                self._left.setdefault(key, set()).add(pod.uid)
            elif key in self._left:
                self._left[key].discard(pod.uid)
            else:
                continue
            self._stirred.add(key)

    def follow_pods(self, cluster: Cluster) -> None:
        """A trial that lifts a claim's pods frees its devices. Their real end does not, yet."""
        while self._stirred:
            claim = self.claims[key := self._stirred.pop()]
            left = self._left[key]
            deserted = bool(claim.consumers) and all(each.uid in left for each in claim.consumers)
            lifted = deserted and any(_is_running(claim, x, cluster) for x in claim.consumers)
            (self._lifted.add if lifted else self._lifted.discard)(key)
            (self.draining.add if deserted and not lifted else self.draining.discard)(key)
            if not left:
                del self._left[key]
            self._count(key)

    def freed_by(self, pod: Pod) -> Collection[DeviceId]:
        """The devices of the claims that this pod alone uses."""
        freed: list[DeviceId] = []
        for key in claim_keys(pod):
            if key in self._holding:
                users = {
                    each.uid for each in (*self.claims[key].consumers, *self.holders(key).values())
                }
                freed += self._holding[key] if users == {pod.uid} else ()
        return freed

    def clashes(self, key: str) -> bool:
        return any(self.held[device] > 1 for device in self._holding.get(key, ()))

    def take(self, devices: Iterable[DeviceId], sign: int) -> None:
        for device in devices:
            if count(self.held, device, sign):
                self._set_free(device, device not in self.held)

    def _count(self, key: str) -> None:
        allocation = self.allocation(key)
        idle = key in self._lifted and key not in self._holders
        new = allocation.devices if allocation and not idle else _NONE
        old = swap(self._holding, key, new or None) or _NONE
        if old != new:
            self.take(old - new, -1)
            self.take(new - old, 1)


def _is_running(claim: Claim, consumer: Consumer, cluster: Cluster) -> bool:
    pod = cluster.pod(f"{claim.namespace}/{consumer.name}")
    return pod is not None and pod.uid == consumer.uid and pod.holds_room
