"""The waiting members of one cycle: their claims, which of those they share, and who is alike."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from gangline.plugin import Cluster, Pod, Refusal
from gangline_plugins.devices.claims import MAX_CONSUMERS, Lack, Use, uses_of
from gangline_plugins.devices.inventory import Supply
from gangline_plugins.devices.ledger import Ledger
from gangline_plugins.devices.stock import Stock

# Each is a row per node for the solver. Leaving some out only loosens the bounds.
_MAX_COMMON_SUPPLIES = 16


class Members:
    def __init__(
        self,
        pods: Sequence[Pod],
        cluster: Cluster,
        stock: Stock,
        ledger: Ledger,
        obstacle: Callable[[Pod, Use], str],
    ) -> None:
        """`obstacle` says why a pod cannot use a claim just now, if so."""
        self._ledger = ledger
        self._consumers: dict[str, set[str]] = {}
        self.uses: dict[str, list[Use] | Lack] = {}
        for pod in sorted(pods, key=lambda pod: (pod.rank, pod.name)):
            uses = uses_of(pod, cluster.group_of(pod), ledger.claims)
            self.uses[pod.key] = (
                uses if isinstance(uses, Lack) else self._admit(pod, uses, obstacle)
            )
        able = [uses for uses in self.uses.values() if not isinstance(uses, Lack)]
        users = Counter([use.claim.key for uses in able for use in uses])
        self.shared = {key for key, count in users.items() if count > 1}

        wanted = (stock.wants(self.own(ledger.unallocated(uses))) for uses in able)
        wants = dict.fromkeys(each for each in wanted if not isinstance(each, Refusal))
        supplies = list(dict.fromkeys(supply for each in wants for supply in each.supplies))
        if len(supplies) > 1:
            everything = np.logical_or.reduce([each.members for each in supplies])
            supplies = list(dict.fromkeys([stock.inventory.supply(everything), *supplies]))
        self.supplies: list[Supply] = supplies[:_MAX_COMMON_SUPPLIES]
        """What the members' own claims draw on."""

    def own(self, uses: Sequence[Use]) -> list[Use]:
        return [use for use in uses if use.claim.key not in self.shared]

    def key(self, pod: Pod, refusal: Refusal | None) -> Hashable:
        uses = self.uses[pod.key]
        if refusal or isinstance(uses, Lack):
            return "refused"
        return tuple(map(self._likeness, uses)) or None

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
