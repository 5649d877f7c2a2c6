"""What some claims need, as counts that the engine can add up."""

from collections.abc import Sequence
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

    def _is_countable(self) -> bool:
        if any(recipe.rules for recipe in self.recipes) or len(self.options) > len(self.requests):
            return False
        if any(option.takes_all or option.ask.admin_access for option in self.options):
            return False
        # Hall's condition needs checking only on the sets themselves if they are nested or apart.
        return all(
            one.covers(other) or other.covers(one) or not (one.members & other.members).any()
            for one, other in combinations(self.supplies, 2)
        )


def _union(request: Sequence[Option], inventory: Inventory) -> Supply:
    return inventory.supply(np.logical_or.reduce([x.selection.supply.members for x in request]))


def _takes(option: Option, supply: Supply) -> int:
    counts = not option.ask.admin_access and supply.covers(option.selection.supply)
    return option.fewest if counts else 0
