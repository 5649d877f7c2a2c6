"""Chooses devices for some claims together, backtracking over requests and constraints."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from gangline.plugin import Ints
from gangline_plugins.devices.capacity import Amounts
from gangline_plugins.devices.cards import Load, Taken
from gangline_plugins.devices.claims import Take
from gangline_plugins.devices.inventory import Card, Inventory
from gangline_plugins.devices.recipes import MAX_DEVICES, Option, Recipe, Rule


class ClaimOnNode(NamedTuple):
    """One claim, on one node."""

    recipe: Recipe
    row: int
    candidates: Ints
    """Earlier ones are preferred."""


class Pick(NamedTuple):
    claim: int
    """An index into the claims of the search."""
    option: Option
    device: int
    share: Amounts | None


class OutOfStepsError(Exception):
    pass


class Search:
    def __init__(
        self,
        claims: Sequence[ClaimOnNode],
        inventory: Inventory,
        steps: int,
        lifted: Iterable[Take] = (),
    ) -> None:
        """What is `lifted` counts as free. The inventory is not changed."""
        self.steps = steps
        self._claims = claims
        self._inventory = inventory
        self._requests = [(i, x) for i, each in enumerate(claims) for x in each.recipe.requests]
        self._picks: list[Pick] = []
        self._lifted: set[int] = set()
        self._loads: dict[Card, Load] = {}
        for take in (each for each in lifted if each.device in inventory.numbers):
            if card := inventory.card(number := inventory.numbers[take.device]):
                self._loads[card] = self._load(card).minus([inventory.taken(take)])
            else:
                self._lifted.add(number)
        self._dead_ends: set[Hashable] = set()
        self._kinds: dict[int | Card, int] = {}
        self._profiles: dict[Hashable, int] = {}
        self._offers: list[tuple[Recipe, set[int]]] = []

    def run(self) -> list[Pick] | None:
        """Raises `OutOfStepsError`."""
        return self._picks if self._satisfy(0) else None

    def _satisfy(self, position: int) -> bool:
        if position == len(self._requests):
            return True
        claim, options = self._requests[position]
        # No constraint reaches across claims, so then only what is left matters, not who took it.
        begins = position and self._requests[position - 1][0] != claim
        if begins and self._dead_ends and (claim, self._taken()) in self._dead_ends:
            return False
        room = MAX_DEVICES - sum(pick.claim == claim for pick in self._picks)
        for option in options:
            usable = self._usable(claim, option)
            count = self._all(claim, option, usable) if option.takes_all else option.ask.count
            if 0 < count <= room and self._extend(position, option, usable, count):
                return True
        if begins:
            self._dead_ends.add((claim, self._taken()))
        return False

    def _all(self, claim: int, option: Option, usable: list[int]) -> int:
        """As upstream, a shareable device that is full is not one of "all"."""
        inventory, (_, row, candidates) = self._inventory, self._claims[claim]
        shareable = option.selection.supply.members[candidates] & inventory.shareable[candidates]
        full = int(shareable.sum() - inventory.shareable[usable].sum())
        wanted = int(option.selection.selected[candidates].sum()) - full
        return 0 if inventory.reachability.incomplete[row] else wanted

    def _usable(self, claim: int, option: Option) -> list[int]:
        candidates, admin = self._claims[claim].candidates, option.ask.admin_access
        # Admin access goes to devices that are in use too, but not twice within a claim.
        taken = {
            pick.device
            for pick in self._picks
            if (pick.claim == claim if admin else pick.share is None)
        }
        members = candidates[option.selection.supply.members[candidates]].tolist()
        return [each for each in members if each not in taken and self._is_free(each, option)]

    def _is_free(self, device: int, option: Option) -> bool:
        inventory, admin = self._inventory, option.ask.admin_access
        if (card := inventory.card(device)) is None:
            return bool(admin or inventory.free[device] or device in self._lifted)
        load, position = self._load(card), inventory.position[device]
        if admin:
            return bool(load.busy[position] or load.free[position])
        return load.room_for(position, option.selection.share_of(inventory.devices[device])) > 0

    def _extend(self, position: int, option: Option, usable: list[int], count: int) -> bool:
        if not count:
            return self._satisfy(position + 1)
        inventory, claim = self._inventory, self._requests[position][0]
        for rule in self._claims[claim].recipe.rules:
            if option in rule.options:
                usable = self._allowed(rule, claim, usable)
        failed: set[Hashable] = set()
        for index in range(len(usable) - count + 1):
            device, rest = usable[index], usable[index + 1 :] if count > 1 else []
            if failed and self._likeness(device, claim) in failed:
                continue
            self.steps -= 1
            if self.steps < 0:
                raise OutOfStepsError
            share = option.selection.share_of(inventory.devices[device])
            self._picks.append(Pick(claim, option, device, share))
            card = None if option.ask.admin_access else inventory.card(device)
            if card:
                before = self._load(card)
                self._loads[card] = before.plus([Taken.of(int(inventory.position[device]), share)])
                rest = [each for each in rest if self._is_free(each, option)]
            if self._extend(position, option, rest, count - 1):
                return True
            self._picks.pop()
            if card:
                self._loads[card] = before
            failed.add(self._likeness(device, claim))
        return False

    def _allowed(self, rule: Rule, claim: int, usable: list[int]) -> list[int]:
        ids, values = rule.values
        own = (x for x in self._picks if x.claim == claim and x.option in rule.options)
        usable = [each for each in usable if ids[each] >= 0]
        if not (seen := [values[ids[pick.device]] for pick in own]):
            return usable
        common = frozenset.union(*seen) if rule.distinct else frozenset.intersection(*seen)
        return [each for each in usable if common.isdisjoint(values[ids[each]]) == rule.distinct]

    def _load(self, card: Card) -> Load:
        return self._loads.get(card, card.load)

    def _likeness(self, device: int, claim: int) -> Hashable:
        """Devices that are alike would fail alike, so only the first is tried."""
        inventory = self._inventory
        if (card := inventory.card(device)) is None:
            return self._kind(device), *[x.claim for x in self._picks if x.device == device]
        position = inventory.position
        picks = [
            (position[x.device], x.option, x.claim)
            for x in self._picks
            if inventory.card(x.device) is card and (x.claim == claim or x.option.ask.admin_access)
        ]
        return self._kind(card), position[device], self._load(card).key, *picks

    def _taken(self) -> Hashable:
        """What the picks have taken, without telling apart devices and cards that are alike."""
        card_of = self._inventory.card_of
        taken = Counter[Hashable](
            (self._kind(x.device), x.option.ask.admin_access)
            if card_of[x.device] < 0
            else x.option.ask.admin_access and x.device
            for x in self._picks
        )
        for card, load in self._loads.items():
            taken[self._kind(card), load.key] += 1
            taken[self._kind(card), card.load.key] -= 1
        return frozenset([each for each in taken.items() if each[1]])

    def _kind(self, what: int | Card) -> int:
        if what not in self._kinds:
            if isinstance(what, Card):
                profile: Hashable = (what.load.layout, *map(self._kind, what.numbers.tolist()))
            else:
                profile = self._profile(what)
            self._kinds[what] = self._profiles.setdefault(profile, len(self._profiles))
        return self._kinds[what]

    def _profile(self, device: int) -> Hashable:
        inventory = self._inventory
        if not self._offers:
            distinct = {(each.recipe, each.row): each for each in self._claims}.values()
            self._offers = [(each.recipe, set(each.candidates.tolist())) for each in distinct]
        profile: list[Hashable] = [
            inventory.card_of[device] >= 0 or inventory.free[device] or device in self._lifted
        ]
        for recipe, offered in self._offers:
            selections = [each.selection for each in recipe.options]
            profile.append(
                device in offered
                and (
                    *[(each.selected[device], each.supply.members[device]) for each in selections],
                    *[rule.values.ids[device] for rule in recipe.rules],
                )
            )
        return tuple(profile)
