"""The waiting members of one cycle: their claims, which of those they share, and who is alike."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from itertools import combinations

import numpy as np

from gangline.plugin import Cluster, Pod, Refusal
from gangline_plugins.devices.claims import MAX_CONSUMERS, Lack, Use, uses_of
from gangline_plugins.devices.extended import PLAIN, Extended, Variant, spec_for
from gangline_plugins.devices.inventory import Supply
from gangline_plugins.devices.ledger import Ledger
from gangline_plugins.devices.stock import Stock
from gangline_plugins.devices.wants import Wants

# Each is a row per node for the solver. Leaving some out only loosens the bounds.
_MAX_COMMON_SUPPLIES = 16


class Members:
    def __init__(
        self,
        pods: Sequence[Pod],
        cluster: Cluster,
        stock: Stock,
        ledger: Ledger,
        extended: Extended,
        obstacle: Callable[[Pod, Use], str],
    ) -> None:
        """`obstacle` says why a pod cannot use a claim just now, if so."""
        self.stock = stock
        self.pods = pods
        self._ledger = ledger
        self._extended = extended
        self._consumers: dict[str, set[str]] = {}
        self.uses: dict[str, list[Use] | Lack] = {}
        """Without the claim for extended resources, unless that is booked."""
        self.variants: dict[str, Sequence[Variant]] = {}
        for pod in sorted(pods, key=lambda pod: (pod.rank, pod.name)):
            uses = uses_of(pod, cluster.group_of(pod), ledger.claims) if pod.claims else []
            booked = [each.use for each in ledger.bookings.get(pod.key, ()) if each.use.served]
            self.uses[pod.key] = (
                uses if isinstance(uses, Lack) else self._admit(pod, uses + booked, obstacle)
            )
            self.variants[pod.key] = PLAIN if booked else extended.variants(pod, cluster.nodes)
        able = [pod for pod in pods if not isinstance(self.uses[pod.key], Lack)]
        users = Counter([use.claim.key for pod in able for use in self.uses_of(pod)])
        self.shared = {key for key, count in users.items() if count > 1}
        self._keys = {pod.key: self._key(pod) for pod in able}

        distinct = {self._keys[pod.key]: pod for pod in able}.values()
        wanted = (
            stock.wants(self.own(ledger.unallocated(self.uses_of(pod, variant))))
            for pod in distinct
            for variant in self.variants[pod.key]
        )
        self.wants: list[Wants] = list(dict.fromkeys(x for x in wanted if isinstance(x, Wants)))
        supplies = list(dict.fromkeys(supply for each in self.wants for supply in each.supplies))
        self.rigid = (
            len(supplies) <= _MAX_COMMON_SUPPLIES
            and all(each.countable for each in self.wants)
            and not any(one.touches(other) for one, other in combinations(supplies, 2))
        )
        """Whether it makes no difference to the others which devices a member takes."""
        if len(supplies) > 1 and not self.rigid:
            everything = np.logical_or.reduce([each.members for each in supplies])
            supplies = list(dict.fromkeys([stock.inventory.supply(everything), *supplies]))
        self.supplies: list[Supply] = supplies[:_MAX_COMMON_SUPPLIES]
        """What the members' own claims draw on."""

    @cached_property
    def counted(self) -> bool:
        """Whether they take whole devices that are all as good, so that counting places them."""
        plain = (x.local and not (x.shareable or x.conditional) for x in self.wants)
        return self.rigid and not self.shared and all(plain)

    def uses_of(self, pod: Pod, variant: Variant = PLAIN[0]) -> list[Use]:
        uses = self.uses[pod.key]
        return [] if isinstance(uses, Lack) else uses + self._extended.uses(pod, variant.served)

    def own(self, uses: Sequence[Use]) -> list[Use]:
        return [use for use in uses if use.claim.key not in self.shared]

    def key(self, pod: Pod) -> Hashable:
        """Empty for a pod that needs no devices."""
        return self._keys[pod.key]

    def _key(self, pod: Pod) -> Hashable:
        containers, variants = pod.devices.containers, self.variants[pod.key]
        extended = [(x.served, spec_for(containers, x.served)) for x in variants if x.served]
        return *map(self._likeness, self.uses_of(pod)), *extended

    def _likeness(self, use: Use) -> Hashable:
        key = use.claim.key
        if key in self.shared:
            return key
        allocation = self._ledger.allocation(key)
        return allocation.nodes if allocation else use.claim.spec

    def _admit(
        self, pod: Pod, uses: list[Use], obstacle: Callable[[Pod, Use], str]
    ) -> list[Use] | Lack:
        for use in uses:
            if reason := obstacle(pod, use) or self._overflow(use):
                return Lack(Refusal(reason), use.claim.key)
        # As in kube-scheduler, a claim that an earlier attempt has left is deleted, not reused.
        for stale in () if pod.key in self._ledger.bookings else self._ledger.made_for(pod):
            if self._ledger.allocation(stale.key):
                return Lack(Refusal(f"waiting for {stale} to be given back"), stale.key)
        for use in uses:
            self._consumers[use.claim.key].add(use.consumer.uid)
        return uses

    def _overflow(self, use: Use) -> str:
        """The surplus is refused from the start, so that no search is spent on it."""
        claim = use.claim
        if (consumers := self._consumers.get(claim.key)) is None:
            known = (*claim.consumers, *self._ledger.holders(claim.key).values())
            consumers = self._consumers[claim.key] = {each.uid for each in known}
        if len(consumers) < MAX_CONSUMERS or use.consumer.uid in consumers:
            return ""
        return (
            f"{claim} can be reserved for at most {MAX_CONSUMERS} pods, "
            "unless it is a claim of a PodGroup of scheduling.k8s.io"
        )
