"""Where a member's claims let it go, in the terms that the engine searches with."""

from collections.abc import Hashable, Iterator, Sequence
from functools import partial

import numpy as np

from gangline.plugin import Demand, Finding, Ints, Mask, Near, Pod, Refusal, Relation
from gangline_plugins._caps import caps
from gangline_plugins.devices.claims import Lack, Use
from gangline_plugins.devices.guests import Guests
from gangline_plugins.devices.inventory import Supply
from gangline_plugins.devices.ledger import Ledger
from gangline_plugins.devices.members import Members
from gangline_plugins.devices.stock import Stock
from gangline_plugins.devices.wants import Wants


class Rules:
    """For one cycle."""

    def __init__(self, members: Members, stock: Stock, ledger: Ledger, guests: Guests) -> None:
        self.members = members
        self._stock = stock
        self._inventory = stock.inventory
        self._ledger = ledger
        self._guests = guests
        self._failures: dict[Hashable, str] = {}
        self._coming: dict[Supply, Ints] = {}

    def refusal(self, pod: Pod) -> Refusal | None:
        uses = self.members.uses[pod.key]
        if isinstance(uses, Lack):
            return uses.refusal
        for use in self._ledger.unallocated(uses):
            if isinstance(wants := self._stock.wants([use]), Refusal):
                return wants
            if reason := self._selector_failure(pod, wants) or _hopeless(wants):
                return Refusal(f"{use.claim}: {reason}")
        return None

    def findings(self, uses: Sequence[Use]) -> Iterator[Finding]:
        """For a pod that has no refusal."""
        nodes = self._inventory.nodes
        for use in uses:
            allocation = self._ledger.allocation(use.claim.key)
            if allocation and allocation.nodes:
                reason = f"cannot reach the devices of {use.claim}"
                yield Mask(nodes.matching(allocation.nodes), reason, settled=True)
        if not (open_uses := self._ledger.unallocated(uses)):
            return
        wants, own = self._wants(open_uses), self._wants(self.members.own(open_uses))
        reason = f"lack free {wants.what}{wants.note}"
        for supply in dict.fromkeys([*wants.supplies, *self.members.supplies]):
            # A shared claim is paid for once, so it is no need of any one pod.
            if (need := own.need(supply)) or supply in wants.supplies:
                free, held_by = self._guests.free(supply), partial(self._held_by, supply)
                yield Demand(supply, need, free, reason, held_by, self._draining(supply))
        if not (own is wants and wants.countable):
            yield from self._searched(wants, own, reason)

    def relations(self, classes: Sequence[Sequence[Use]]) -> Iterator[Relation]:
        open_uses = [self._ledger.unallocated(uses) for uses in classes]
        sharers: dict[str, tuple[Use, list[int]]] = {}
        for index, uses in enumerate(open_uses):
            for use in uses:
                if use.claim.key in self.members.shared:
                    sharers.setdefault(use.claim.key, (use, []))[1].append(index)
        nowhere = np.zeros(self._inventory.nodes.size, bool)
        for use, indexes in sharers.values():
            for supply in self._wants([use]).supplies:
                islands, _ = self._inventory.islands(supply.members)
                yield Near(islands, indexes, indexes, nowhere, may_lead=True)
        own = [self._wants(self.members.own(uses)) for uses in open_uses]
        for supply in self.members.supplies:
            if (self._inventory.width[supply.members] > 1).any():
                islands, free = self._inventory.islands(supply.members)
                yield from caps(islands, free, [each.need(supply) for each in own])

    def _wants(self, uses: Sequence[Use]) -> Wants:
        wants = self._stock.wants(uses)
        assert not isinstance(wants, Refusal)
        return wants

    def _searched(self, wants: Wants, own: Wants, lacking: str) -> Iterator[Finding]:
        fits, unknown = wants.feasibility.nodes()
        if unknown.any():
            reason = f"have too many combinations of {wants.what} to try"
            yield Mask(~unknown, reason, evicting_helps=True, settled=True)
        if any(recipe.rules for recipe in wants.recipes):
            lacking = f"lack free {wants.what} that meet the constraints{wants.note}"
        # The first member's node fixes what "all" means, which can open a node to the others.
        settled = own is wants or not any(option.takes_all for option in wants.options)
        yield Mask(fits | unknown, lacking, evicting_helps=True, settled=settled)
        yield from self._bounds(own, lacking)

    def _bounds(self, own: Wants, reason: str) -> Iterator[Demand]:
        """Tighter limits on the pods per node than counting devices gives."""
        for recipe in own.recipes:
            for option, *others in recipe.requests:
                supply = option.selection.supply
                if others or option.ask.admin_access:
                    continue
                if option.takes_all:
                    yield Demand((supply, "all"), 1, np.minimum(supply.free, 1), reason)
                    continue
                for rule in recipe.rules if self._inventory.local[supply.members].all() else ():
                    if option in rule.options and not rule.distinct:
                        sets = (supply, rule.attribute, option.ask.count)
                        yield Demand(sets, 1, self._inventory.matched_sets(*sets), reason)

    def _held_by(self, supply: Supply, pods: Sequence[Pod]) -> Ints:
        count, freed_by = self._inventory.count, self._ledger.freed_by
        return np.array([count(freed_by(x), supply) if x.claims else 0 for x in pods], np.int64)

    def _draining(self, supply: Supply) -> Ints | None:
        ledger, inventory = self._ledger, self._inventory
        if not ledger.draining:
            return None
        if supply not in self._coming:
            devices = np.zeros(len(inventory.devices), bool)
            for allocation in filter(None, map(ledger.allocation, ledger.draining)):
                devices[
                    [inventory.numbers[x] for x in allocation.devices if x in inventory.numbers]
                ] = True
            self._coming[supply] = inventory.totals(devices & supply.members)
        return self._coming[supply]

    def _selector_failure(self, pod: Pod, wants: Wants) -> str:
        """As upstream, a selector may fail on the devices of nodes that the pod would not take."""
        if not any(option.selection.errors for option in wants.options):
            return ""
        if (key := (pod.shape, wants)) not in self._failures:
            inventory = self._inventory
            nodes = inventory.nodes.selected_by(pod.shape) & inventory.nodes.tolerated_by(pod.shape)
            failures = (
                f"a selector of request {option.name} fails on the device "
                f"{'/'.join(inventory.devices[number].id)}: {error}"
                for option in wants.options
                for number, error in option.selection.errors.items()
                if nodes[inventory.rows(number)].any()
            )
            self._failures[key] = next(failures, "")
        return self._failures[key]


def _hopeless(wants: Wants) -> str:
    if (request := wants.hopeless) is None:
        return ""
    name = request[0].name.partition("/")[0]
    if skipped := next((x.selection.skipped for x in request if x.selection.skipped), ""):
        return f"the devices that match request {name} {skipped}"
    return f"no device matches request {name}"
