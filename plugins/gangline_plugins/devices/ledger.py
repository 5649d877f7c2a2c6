"""Which devices are taken: by the claims that the watch shows, and by our own choices."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

from cachetools import LRUCache

from gangline.plugin import Cluster, Pod
from gangline_plugins._tables import refile, swap
from gangline_plugins.devices.capacity import Amounts
from gangline_plugins.devices.choices import Choice
from gangline_plugins.devices.claims import Allocation, Claim, Take, Use
from gangline_plugins.devices.wire import Consumer, DeviceId

_REMEMBERED_SETBACKS = 4096


class Booking(NamedTuple):
    """What a pod's plan rests on, for one claim."""

    use: Use
    allocation: Allocation
    allocates: bool
    """Whether the claim was still to be allocated."""


class Ledger:
    def __init__(self, changed: Callable[[Take, int], None]) -> None:
        self.claims: dict[str, Claim] = {}
        self.choices: dict[str, Choice] = {}
        self.held: dict[DeviceId, list[Amounts | None]] = {}
        """The shares of each device that is taken."""
        self.setbacks: LRUCache[DeviceId, int] = LRUCache(_REMEMBERED_SETBACKS)
        """How badly devices with binding conditions have done since they last became ready."""
        self.bookings: dict[str, list[Booking]] = {}
        """By pod key."""
        self.draining: set[str] = set()
        """The claims whose pods have all left, and that their controller is about to free."""
        self._changed = changed
        self._holding: dict[str, tuple[Take, ...]] = {}
        self._made_for: dict[str, set[str]] = {}
        self._holders: dict[str, dict[str, Consumer]] = {}
        # Planned claims that may never have been created.
        self._unsure: set[str] = set()
        # By claim, the uids of its pods that have left their nodes, in a trial or for good.
        self._left: dict[str, set[str]] = {}
        # Claims whose pods have all left, some of them only in a trial.
        self._lifted: set[str] = set()
        # Claims that `follow_pods` must look at again.
        self._dirty: set[str] = set()

    def allocation(self, key: str) -> Allocation | None:
        if choice := self.choices.get(key):
            return choice.allocation
        return claim.allocation if (claim := self.claims.get(key)) else None

    def unallocated(self, uses: Iterable[Use]) -> list[Use]:
        return [use for use in uses if self.allocation(use.claim.key) is None]

    def holders(self, key: str) -> Mapping[str, Consumer]:
        """The pods that have booked a claim, by key."""
        return self._holders.get(key, {})

    def made_for(self, pod: Pod) -> list[Claim]:
        """The claims for its extended resources. Failed attempts can leave more than one."""
        if not (keys := self._made_for.get(pod.key)):
            return []
        return [claim for key in sorted(keys) if (claim := self.claims[key]).owner == pod.uid]

    def keys_of(self, pod: Pod) -> set[str]:
        names = [each.claim for each in pod.claims]
        if pod.node:
            names.append(pod.devices.extended_claim)
        made = [each.key for each in self.made_for(pod)]
        return {*made, *[f"{pod.namespace}/{name}" for name in names if name]}

    def set_claim(self, key: str, claim: Claim | None) -> bool:
        """Returns whether that could spoil a plan, or give another a chance."""
        before, old = self.allocation(key), swap(self.claims, key, claim)
        same = bool(old and claim and claim.continues(old))
        refile(self._made_for, key, *(each.made_for if each else "" for each in (old, claim)))
        if old and old.unready:
            self._note_outcome(old, claim)
        choice = self.choices.get(key)
        fenced = bool(choice and choice.fence and claim and claim.fence == choice.fence)
        if not same or fenced or (claim and claim.allocation):
            self.choices.pop(key, None)
        if key in self._left:
            self._left[key] &= {each.uid for each in claim.consumers} if claim else set()
            self._dirty.add(key)
            self._lifted.discard(key)
            if not self._left[key]:
                del self._left[key]
                self._dirty.discard(key)
                self.draining.discard(key)
        self._count(key)
        doomed = key in self._holders and not (same and claim and not claim.deleting)
        return doomed or before != self.allocation(key)

    def book(self, pod: Pod, uses: Collection[Use], chosen: Mapping[str, Choice]) -> None:
        """`chosen` may also have other devices for claims that are booked already."""
        for claim in (use.claim for use in uses if use.claim.key not in self.claims):
            self.set_claim(claim.key, claim)
        self.choose(chosen)
        bookings = self.bookings[pod.key] = []
        for use in uses:
            key = use.claim.key
            allocation = self.allocation(key)
            assert allocation
            bookings.append(Booking(use, allocation, key in self.choices))
            self._holders.setdefault(key, {})[pod.key] = use.consumer
            self._count(key)

    def choose(self, chosen: Mapping[str, Choice]) -> None:
        self.choices.update(chosen)
        for key, choice in chosen.items():
            for holder in self.holders(key):
                self.bookings[holder] = [
                    each._replace(allocation=choice.allocation)
                    if each.use.claim.key == key
                    else each
                    for each in self.bookings[holder]
                ]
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
                self._dirty.add(key)
            self._count(key)
            if (claim := self.claims.get(key)) and claim.planned:
                if key in self.choices:
                    self._unsure.add(key)
                else:
                    self.set_claim(key, None)
        return keys

    def bound_pod_moved(self, pod: Pod, sign: int) -> None:
        for key in self.keys_of(pod):
            if sign < 0 and key in self.claims:
                if self.claims[key].planned:
                    self._unsure.add(key)
                self._left.setdefault(key, set()).add(pod.uid)
            elif key in self._left:
                self._left[key].discard(pod.uid)
            else:
                continue
            self._dirty.add(key)

    def follow_pods(self, cluster: Cluster) -> None:
        """Frees the devices of a claim whose pods a trial has taken off their nodes.

        If the pods have really gone, the claim is `draining` until its controller frees it.
        """
        while self._unsure:
            # If the pod was not bound, its claim may never have been created, and so never show.
            planned = self.claims.get(key := self._unsure.pop())
            if planned and planned.planned and not self.holders(key):
                pod = cluster.pod(planned.made_for)
                if not (pod and pod.uid == planned.owner and pod.holds_room):
                    self.set_claim(key, None)
        while self._dirty:
            claim = self.claims[key := self._dirty.pop()]
            left = self._left[key]
            deserted = bool(claim.consumers) and all(each.uid in left for each in claim.consumers)
            lifted = deserted and any(_is_running(claim, x, cluster) for x in claim.consumers)
            self._lifted.discard(key)
            self.draining.discard(key)
            if lifted:
                self._lifted.add(key)
            elif deserted:
                self.draining.add(key)
            if not left:
                del self._left[key]
            self._count(key)

    def freed_by(self, pod: Pod) -> list[Take]:
        """What the claims have that this pod alone uses."""
        freed: list[Take] = []
        for key in self.keys_of(pod):
            if key in self._holding:
                users = {
                    each.uid for each in (*self.claims[key].consumers, *self.holders(key).values())
                }
                if users == {pod.uid}:
                    freed += self._holding[key]
        return freed

    def holding(self, key: str) -> tuple[Take, ...]:
        return self._holding.get(key, ())

    def clashes(self, key: str) -> bool:
        shares = (self.held[each.device] for each in self.holding(key))
        return any(len(each) > 1 and None in each for each in shares)

    def take(self, takes: Iterable[Take], sign: int) -> None:
        for each in takes:
            shares = self.held.setdefault(each.device, [])
            if sign > 0:
                shares.append(each.share)
            else:
                shares.remove(each.share)
            if not shares:
                del self.held[each.device]
            self._changed(each, sign)

    def _count(self, key: str) -> None:
        allocation = self.allocation(key)
        idle = key in self._lifted and key not in self._holders
        new = allocation.takes if allocation and not idle else ()
        old = swap(self._holding, key, new or None) or ()
        if old != new:
            self.take(old, -1)
            self.take(new, 1)

    def _note_outcome(self, old: Claim, new: Claim | None) -> None:
        """A device that was only waited for may have been given up because another failed."""
        if not (new and new.allocation):
            for device, _, failed in old.unready:
                self.setbacks[device] = self.setbacks.get(device, 0) + 1 + failed
        elif not new.unready:
            for each in old.unready:
                self.setbacks.pop(each.device, None)


def _is_running(claim: Claim, consumer: Consumer, cluster: Cluster) -> bool:
    pod = cluster.pod(f"{claim.namespace}/{consumer.name}")
    return pod is not None and pod.uid == consumer.uid and pod.holds_room
