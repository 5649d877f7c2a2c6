"""What some claims need, as counts that the engine can add up."""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations

import numpy as np

from gangline_plugins.devices.feasibility import Feasibility
from gangline_plugins.devices.inventory import Inventory, Supply
from gangline_plugins.devices.recipes import Option, Recipe


class Wants:
    """For the claims that one pod has to have allocated together."""

    def __init__(self, recipes: Sequence[Recipe], inventory: Inventory) -> None:
        self.recipes = recipes
        self.requests = [request for recipe in recipes for request in recipe.requests]
        self.options = [option for request in self.requests for option in request]
        self.feasibility = Feasibility(recipes, inventory)
        self.supplies = list(dict.fromkeys(_union(each, inventory) for each in self.requests))
        """What each request draws on, whichever option it takes."""
        self.hopeless = next(
            (x for x in self.requests if not _union(x, inventory).members.any()), None
        )
        """A request that no device could serve, even if all were free."""
        self._inventory = inventory
        offered = [each.members for each in self.supplies]
        self.conditional = any(inventory.conditional[each].any() for each in offered)
        self.costly = any(inventory.costly[each].any() for each in offered)
        self.shareable = any(inventory.shareable[each].any() for each in offered)
        self.local = all(_is_local(each, inventory) for each in self.supplies)
        """Whether what one node takes is missed on no other."""
        self.countable = self._is_countable()
        """Whether enough free devices in each supply are all that it takes."""
        self._needs: dict[Supply, int] = {}

        classes = dict.fromkeys(option.ask.device_class_name for option in self.options)
        self.what = f"devices of class {' or '.join(classes)}"
        skipped = next((x.selection.skipped for x in self.options if x.selection.skipped), "")
        self.note = f" (some {skipped})" if skipped else ""

    def need(self, supply: Supply) -> int:
        """How many devices of the supply every allocation takes."""
        if supply not in self._needs:
            self._needs[supply] = sum(
                min(_takes(option, supply) for option in request) for request in self.requests
            )
        return self._needs[supply]

    @cached_property
    def size(self) -> float:
        """About how many whole devices it takes at least."""
        sizes = self._inventory.sizes
        return sum(
            min(x.fewest * sizes[x.selection.supply.members].min(initial=1) for x in request)
            for request in self.requests
        )

    def _is_countable(self) -> bool:
        if self.costly or not all(map(self._counts_exactly, self.options)):
            return False
        if any(recipe.rules for recipe in self.recipes) or len(self.options) > len(self.requests):
            return False
        if any(option.takes_all or option.ask.admin_access for option in self.options):
            return False
        # Hall's condition needs checking only on the sets themselves if they are nested or apart.
        return all(
            not one.touches(other)
            or (not (one.cards or other.cards) and (one.covers(other) or other.covers(one)))
            for one, other in combinations(self.supplies, 2)
        )

    def _counts_exactly(self, option: Option) -> bool:
        """Whether each device that it takes leaves just one slot fewer."""
        supply, inventory = option.selection.supply, self._inventory
        on_cards = np.count_nonzero(inventory.card_of[supply.members] >= 0)
        # The devices of one request differ, however many shares one of them has left.
        return on_cards == len(supply.cards) and (supply.asked is None or option.fewest == 1)


def _is_local(supply: Supply, inventory: Inventory) -> bool:
    own = inventory.reachability.local[supply.members].all()
    return bool(own) and all(len(card.reaches) == 1 for card in supply.cards)


def _union(request: Sequence[Option], inventory: Inventory) -> Supply:
    first, *others = (each.selection.supply for each in request)
    if not others:
        return first
    members = np.logical_or.reduce([each.members for each in (first, *others)])
    same = all(each.asked == first.asked for each in others)
    return inventory.supply(members, first.asked if same else None)


def _takes(option: Option, supply: Supply) -> int:
    counts = not option.ask.admin_access and supply.covers(option.selection.supply)
    return option.fewest if counts else 0
