"""On which nodes a pod's claims can be allocated. Nodes that are alike are searched once."""

from collections.abc import Sequence

import numpy as np
from cachetools import FIFOCache

from gangline.plugin import Bools, Ints
from gangline_plugins.devices.inventory import Inventory, Supply
from gangline_plugins.devices.recipes import Recipe
from gangline_plugins.devices.search import OutOfStepsError, Pick, Search

# The search runs on the event loop. Every node has a few steps, and the hard ones share the rest.
_STEPS_PER_NODE = 100
_SHARED_STEPS = 10_000
_MAX_REMEMBERED = 50_000
_FITS, _LACKS, _UNKNOWN = range(3)


class Feasibility:
    """Answers for one list of recipes, and stays valid for as long as they do."""

    def __init__(self, recipes: Sequence[Recipe], inventory: Inventory) -> None:
        self._recipes = recipes
        self._inventory = inventory
        options = [option for recipe in recipes for option in recipe.options]
        self._relevant = np.zeros(len(inventory.devices), bool)
        profile = np.zeros(len(inventory.devices), np.int64)
        for selection in (option.selection for option in options):
            self._relevant |= selection.selected
            profile = _mixed(profile + selection.selected + 2 * selection.supply.members)
        for rule in (rule for recipe in recipes for rule in recipe.rules):
            profile = _mixed(profile + rule.values)
        # A node is known by the sum of its devices' hashes, which their order does not change.
        sees_taken = any(option.takes_all or option.ask.admin_access for option in options)
        self._if_free = _mixed(profile + 1) * self._relevant
        self._if_taken = _mixed(profile + 2) * (self._relevant & sees_taken)
        self._verdicts: FIFOCache[int, int] = FIFOCache(_MAX_REMEMBERED)

    def nodes(self) -> tuple[Bools, Bools]:
        """Where the claims fit, and where the search was cut short."""
        inventory = self._inventory
        states = inventory.totals(np.where(inventory.free, self._if_free, self._if_taken))
        kinds, rows, inverse = np.unique(
            states + inventory.in_flux, return_index=True, return_inverse=True
        )
        spare, verdicts = _SHARED_STEPS, []
        for kind, row in zip(kinds.tolist(), rows.tolist(), strict=True):
            if kind not in self._verdicts:
                search = self._search(row, self._candidates(row), _STEPS_PER_NODE + spare)
                try:
                    self._verdicts[kind] = _LACKS if search.run() is None else _FITS
                except OutOfStepsError:
                    self._verdicts[kind] = _UNKNOWN
                spare = max(0, min(spare, search.steps))
            verdicts.append(self._verdicts[kind])
        by_node = np.array(verdicts, np.int64)[inverse]
        return by_node == _FITS, by_node == _UNKNOWN

    def choose(self, row: int, wanted: Sequence[Supply], widest: bool) -> list[Pick] | None:
        """Spares what other members want. `widest` prefers the devices that most nodes reach."""
        candidates = self._candidates(row)
        width = self._inventory.width[candidates]
        rivals = sum((each.members[candidates] for each in wanted), np.zeros_like(candidates))
        keys = (rivals, -width) if widest else (width, rivals)
        for order in (candidates[np.lexsort(keys)], candidates):
            try:
                return self._search(row, order, 10 * _SHARED_STEPS).run()
            except OutOfStepsError:
                continue
        return None

    def _candidates(self, row: int) -> Ints:
        near = self._inventory.near(row)
        return near[self._relevant[near]]

    def _search(self, row: int, candidates: Ints, steps: int) -> Search:
        return Search(self._recipes, self._inventory, row, candidates.tolist(), steps)


def _mixed(values: Ints) -> Ints:
    """The SplitMix64 hash."""
    bits = values.view(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    hashed: Ints = (bits ^ (bits >> np.uint64(31))).view(np.int64)
    return hashed
