"""Where a member's claims let it go, in the terms that the engine searches with."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gangline.plugin import (
    Bools,
    Cluster,
    Counted,
    Demand,
    Finding,
    Floats,
    Ints,
    Mask,
    Near,
    Pod,
    Refusal,
    Relation,
)
from gangline_plugins._caps import caps
from gangline_plugins.devices.claims import Lack, Use
from gangline_plugins.devices.extended import Variant
from gangline_plugins.devices.inventory import Supply
from gangline_plugins.devices.ledger import Ledger
from gangline_plugins.devices.members import Members
from gangline_plugins.devices.overheads import Overheads
from gangline_plugins.devices.siblings import Siblings
from gangline_plugins.devices.unbooked import UnbookedPods
from gangline_plugins.devices.wants import Wants

_UNLIMITED = 2**60


class Rules:
    """For one cycle."""

    def __init__(
        self,
        members: Members,
        ledger: Ledger,
        unbooked: UnbookedPods,
        siblings: Siblings,
        overheads: Overheads | None,
    ) -> None:
        self.members = members
        self._stock = members.stock
        self._inventory = members.stock.inventory
        self._ledger = ledger
        self._unbooked = unbooked
        self._siblings = siblings
        self._overheads = overheads
        self._failures: dict[Hashable, str] = {}
        self._coming: dict[Supply, Ints] = {}

    def key(self, pod: Pod) -> Hashable:
        """Members with equal keys are interchangeable."""
        if self.refusal(pod):
            return "refused"
        key = self.members.key(pod)
        if self._overheads:
            uses = self.members.uses_of(pod)
            allocated = len(self._ledger.unallocated(uses)) < len(uses)
            key = key and (key, pod.key if allocated else pod.devices.containers)
        elif not (key or pod.devices.extended_claim):
            return None
        return Counted(key) if self.members.counted or not key else key

    def refusal(self, pod: Pod) -> Refusal | None:
        uses = self.members.uses[pod.key]
        if isinstance(uses, Lack):
            return uses.refusal
        for use in self._ledger.unallocated(uses):
            if refusal := self._objection(pod, use):
                return refusal
        return None

    def findings(self, pod: Pod, cluster: Cluster) -> Iterator[Finding]:
        """For a pod that has no refusal."""
        for variant in self.members.variants[pod.key]:
            uses = self.members.uses_of(pod, variant)
            if variant.served and (refusal := self._objection(pod, uses[-1])):
                yield _confined(refusal, variant)
                continue
            found = list(self._findings(uses))
            if self._overheads:
                found += self._overheads.findings(pod, uses, self.members.supplies, cluster)
            yield from (_confined(each, variant) for each in found)

    def scores(self, pod: Pod) -> Floats | None:
        total = None
        for variant in self.members.variants[pod.key]:
            wants = self._stock.wants(self._ledger.unallocated(self.members.uses_of(pod, variant)))
            scores = None if isinstance(wants, Refusal) else self._stock.preferences.nodes(wants)
            if scores is not None:
                others = 0 if total is None else total
                total = scores if variant.nodes is None else np.where(variant.nodes, scores, others)
        return total

    def relations(self, pods: Sequence[Pod]) -> Iterator[Relation]:
        open_uses = [self._ledger.unallocated(self._sure_uses(pod)) for pod in pods]
        sharers: dict[str, tuple[Use, list[int]]] = {}
        for index, uses in enumerate(open_uses):
            for use in uses:
                if use.claim.key in self.members.shared:
                    sharers.setdefault(use.claim.key, (use, []))[1].append(index)
        inventory, reachability = self._inventory, self._inventory.reachability
        nowhere = np.zeros(inventory.nodes.size, bool)
        for use, indexes in sharers.values():
            for supply in self._wants([use]).supplies:
                islands = reachability.islands(inventory.links(supply))
                yield Near(islands, indexes, indexes, nowhere, may_lead=True)
        own = [self._wants(self.members.own(uses)) for uses in open_uses]
        for supply in self.members.supplies:
            if links := inventory.links(supply):
                free = reachability.by_island(
                    islands := reachability.islands(links), supply.per_reach
                )
                yield from caps(islands, free, [each.need(supply) for each in own])

    def _sure_uses(self, pod: Pod) -> list[Use]:
        """The claims that it has on any node."""
        if pod.key not in self.members.uses or self.refusal(pod):
            return []
        variant, *others = self.members.variants[pod.key]
        uses = self.members.uses_of(pod, variant)
        unsure = others or (variant.served and self._objection(pod, uses[-1]))
        return self.members.uses_of(pod) if unsure else uses

    def _objection(self, pod: Pod, use: Use) -> Refusal | None:
        if isinstance(wants := self._stock.wants([use]), Refusal):
            return wants
        reason = self._selector_failure(pod, wants) or _hopeless(use, wants)
        return Refusal(f"{use}: {reason}") if reason else None

    def _findings(self, uses: Sequence[Use]) -> Iterator[Finding]:
        nodes, siblings = self._inventory.nodes, self._siblings
        for use in uses:
            allocation = self._ledger.allocation(use.claim.key)
            if allocation and allocation.nodes:
                reason = f"cannot reach the devices of {use.claim}"
                yield Mask(nodes.matching(allocation.nodes), reason, settled=True)
        if not (open_uses := self._ledger.unallocated(uses)):
            return
        wants, own = self._wants(open_uses), self._wants(self.members.own(open_uses))
        reason, enough = f"lack free {wants.what}{wants.note}", np.ones(nodes.size, bool)
        for supply in dict.fromkeys([*wants.supplies, *self.members.supplies]):
            # A shared claim is paid for once, so it is no need of any one pod.
            if (need := own.need(supply)) or supply in wants.supplies:
                free = self._unbooked.free(supply) + siblings.slack(supply)
                enough &= free >= need
                held_by, unit = partial(self._held_by, supply), supply.unit
                yield Demand(
                    supply, need * unit, free * unit, reason, held_by, self._draining(supply)
                )
        if siblings.flexible or not (own is wants and wants.countable):
            yield from self._searched(open_uses, own, enough, reason)

    def _wants(self, uses: Sequence[Use]) -> Wants:
        wants = self._stock.wants(uses)
        assert not isinstance(wants, Refusal)
        return wants

    def _searched(
        self, uses: Sequence[Use], own: Wants, enough: Bools, lacking: str
    ) -> Iterator[Finding]:
        wants, seated = self._wants(uses), self._siblings.near_seats(self._stock)
        fits, unknown = wants.feasibility.nodes()
        if seated is not None and len(rows := np.flatnonzero(seated & enough & ~fits & ~unknown)):
            fits[rows], unknown[rows] = self._siblings.fit_together(self._stock, uses, rows)
        if unknown.any():
            reason = f"have too many combinations of {wants.what} to try"
            yield Mask(~unknown, reason, evicting_helps=True, settled=True)
        if any(recipe.rules for recipe in wants.recipes):
            lacking = f"lack free {wants.what} that meet the constraints{wants.note}"
        # The first member's node fixes what "all" means, which can open a node to the others.
        settled = own is wants or not any(option.takes_all for option in wants.options)
        yield Mask(fits | unknown, lacking, evicting_helps=True, settled=settled)
        for name, free in self._bounds(own):
            # Members that choose again can make more room than there seems to be.
            yield Demand(name, 1, free if seated is None else free + _UNLIMITED * seated, lacking)

    def _bounds(self, own: Wants) -> Iterator[tuple[Hashable, Ints]]:
        """Tighter limits on the pods per node than counting devices gives."""
        if own.shareable:
            return
        for recipe in own.recipes:
            for option, *others in recipe.requests:
                supply = option.selection.supply
                if others or option.ask.admin_access:
                    continue
                if option.takes_all:
                    yield (supply, "all"), np.minimum(supply.free, 1)
                    continue
                for rule in recipe.rules if own.local else ():
                    scalar = all(len(each) == 1 for each in rule.values.values)
                    if option in rule.options and scalar and not rule.distinct:
                        sets = (supply, rule.attribute, option.ask.count)
                        yield sets, self._inventory.matched_sets(*sets)

    def _held_by(self, supply: Supply, pods: Sequence[Pod]) -> Ints:
        freed = [self._ledger.freed_by(x) if x.claims or x.devices.containers else [] for x in pods]
        gains = self._inventory.freed(supply, [take for each in freed for take in each])
        owners = np.repeat(np.arange(len(pods)), [len(each) for each in freed])
        return np.bincount(owners, gains, len(pods)).astype(np.int64)

    def _draining(self, supply: Supply) -> Ints | None:
        ledger, inventory = self._ledger, self._inventory
        if not ledger.draining:
            return None
        if supply not in self._coming:
            takes = [take for key in ledger.draining for take in ledger.holding(key)]
            takes = [each for each in takes if each.device in inventory.numbers]
            gains = np.zeros(len(inventory.devices), np.int64)
            numbers = np.array([inventory.numbers[each.device] for each in takes], np.int64)
            np.add.at(gains, numbers, inventory.freed(supply, takes))
            self._coming[supply] = inventory.reachability.totals(gains)
        return self._coming[supply]

    def _selector_failure(self, pod: Pod, wants: Wants) -> str:
        """As upstream, a selector may fail on the devices of nodes that the pod would not take."""
        if not any(option.selection.errors for option in wants.options):
            return ""
        if (key := (pod.shape, wants)) not in self._failures:
            inventory, reachability = self._inventory, self._inventory.reachability
            nodes = inventory.nodes.selected_by(pod.shape) & inventory.nodes.tolerated_by(pod.shape)
            failures = (
                f"a selector of request {option.name} fails on the device "
                f"{'/'.join(inventory.devices[number].id)}: {error}"
                for option in wants.options
                for number, error in option.selection.errors.items()
                if nodes[reachability.rows[reachability.reach_of[number]]].any()
            )
            self._failures[key] = next(failures, "")
        return self._failures[key]


def _confined(finding: Finding, variant: Variant) -> Finding:
    """It says nothing of the nodes where the pod would get its resources in another way."""
    if (nodes := variant.nodes) is None:
        return finding
    if isinstance(finding, Refusal):
        return Mask(~nodes, f"cannot serve {finding.reason}", settled=True)
    if isinstance(finding, Mask):
        return replace(finding, allowed=finding.allowed | ~nodes)
    free = np.where(nodes, finding.free, _UNLIMITED)
    return replace(finding, name=(finding.name, variant.served), free=free)


def _hopeless(use: Use, wants: Wants) -> str:
    if (request := wants.hopeless) is None:
        return ""
    # The user has not named the requests of a claim that stands for extended resources.
    what = "it" if use.served else f"request {request[0].name.partition('/')[0]}"
    if skipped := next((x.selection.skipped for x in request if x.selection.skipped), ""):
        return f"the devices that match {what} {skipped}"
    return f"no device matches {what}"
