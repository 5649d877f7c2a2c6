"""On which nodes a pod's claims can be allocated. Nodes that are alike are searched once."""

from collections.abc import Sequence

import numpy as np
from cachetools import FIFOCache

from gangline.plugin import Bools, Ints
from gangline_plugins.devices.inventory import Inventory
from gangline_plugins.devices.recipes import Recipe
from gangline_plugins.devices.search import ClaimOnNode, OutOfStepsError, Pick, Search

# The search runs on the event loop. Every node has a few steps, and the hard ones share the rest.
STEPS_PER_NODE = 100
SHARED_STEPS = 10_000
FITS, LACKS, UNKNOWN = range(3)

_MAX_REMEMBERED = 50_000
# When more nodes than this have changed, one pass over all devices is faster.
_FEW_NODES = 32


class Feasibility:
    """Answers for one list of recipes, and stays valid for as long as they do."""

    def __init__(self, recipes: Sequence[Recipe], inventory: Inventory) -> None:
        self._recipes = recipes
        self._inventory = inventory
        self._options = [option for recipe in recipes for option in recipe.options]
        self._relevant = np.zeros(len(inventory.devices), bool)
        for option in self._options:
            self._relevant |= option.selection.selected
        self._sees_taken = any(x.takes_all or x.ask.admin_access for x in self._options)
        self._profile: Ints | None = None
        self._verdicts: FIFOCache[int, int] = FIFOCache(_MAX_REMEMBERED)
        self._version = -1
        self._by_node = self.kinds = np.zeros(0, np.int64)
        """Nodes of one kind have alike devices, in alike use."""

    def nodes(self) -> tuple[Bools, Bools]:
        """Where the claims fit, and where the search was cut short."""
        inventory = self._inventory
        if len(self.kinds) != inventory.nodes.size:
            self._by_node, self.kinds = np.zeros((2, inventory.nodes.size), np.int64)
        changed = np.flatnonzero(inventory.stamps > self._version)
        self._version = inventory.version
        if len(changed):
            self.kinds[changed] = (
                self._kinds_of(changed) + inventory.reachability.incomplete[changed]
            )
            self._judge(changed)
        return self._by_node == FITS, self._by_node == UNKNOWN

    def candidates(self, row: int) -> Ints:
        near = self._inventory.reachability.near(row)
        return near[self._relevant[near]]

    def choose(self, row: int, preferred: Ints) -> list[Pick] | None:
        """`preferred` has the candidates in another order, which may take too many steps."""
        for order in (preferred, None):
            try:
                return self._search(row, order, 10 * SHARED_STEPS).run()
            except OutOfStepsError:
                continue
        return None

    def _judge(self, changed: Ints) -> None:
        kinds, first, inverse = np.unique(
            self.kinds[changed], return_index=True, return_inverse=True
        )
        spare, verdicts = SHARED_STEPS, []
        for kind, row in zip(kinds.tolist(), changed[first].tolist(), strict=True):
            if kind not in self._verdicts:
                search = self._search(row, None, STEPS_PER_NODE + spare)
                self._verdicts[kind] = verdict_of(search)
                spare = max(0, min(spare, search.steps))
            verdicts.append(self._verdicts[kind])
        self._by_node[changed] = np.array(verdicts, np.int64)[inverse]

    def _kinds_of(self, rows: Ints) -> Ints:
        """A node is known by the sum of its devices' hashes, which their order does not change."""
        if len(rows) > _FEW_NODES:
            return self._inventory.reachability.totals(self._hashes(slice(None)))[rows]
        return np.array([self._hashes(self.candidates(x)).sum() for x in rows.tolist()], np.int64)

    def _hashes(self, devices: Ints | slice) -> Ints:
        inventory = self._inventory
        if self._profile is None:
            self._profile = self._profiles()
        seen = self._relevant[devices] & (inventory.free[devices] | self._sees_taken)
        return _mixed(self._profile[devices] + inventory.state[devices]) * seen

    def _profiles(self) -> Ints:
        inventory = self._inventory
        profile = _mixed(inventory.position)
        for selection in (option.selection for option in self._options):
            profile = _mixed(profile + selection.selected + 2 * selection.supply.members)
        for rule in (rule for recipe in self._recipes for rule in recipe.rules):
            profile = _mixed(profile + rule.values.ids)
        # It matters too which devices are on one card. The last entry is for those on none.
        by_card = np.zeros(len(inventory.cards) + 1, np.int64)
        np.add.at(by_card, inventory.card_of, profile)
        by_card[-1] = 0
        return profile + _mixed(by_card)[inventory.card_of]

    def _search(self, row: int, order: Ints | None, steps: int) -> Search:
        order = self.candidates(row) if order is None else order
        return Search(
            [ClaimOnNode(each, row, order) for each in self._recipes], self._inventory, steps
        )


def verdict_of(search: Search) -> int:
    try:
        return LACKS if search.run() is None else FITS
    except OutOfStepsError:
        return UNKNOWN


def _mixed(values: Ints) -> Ints:
    """The SplitMix64 hash."""
    bits = values.view(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    hashed: Ints = (bits ^ (bits >> np.uint64(31))).view(np.int64)
    return hashed
