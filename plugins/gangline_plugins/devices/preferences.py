"""Which devices of a node, and which nodes, are better when several would do."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from gangline.plugin import Floats, Ints
from gangline_plugins.devices.costs import total
from gangline_plugins.devices.inventory import Inventory, Supply
from gangline_plugins.devices.wants import Wants
from gangline_plugins.devices.wire import DeviceId


class Preferences:
    def __init__(self, inventory: Inventory, setbacks: Mapping[DeviceId, int]) -> None:
        self._inventory = inventory
        self._setbacks = setbacks

    def devices(self, wants: Wants, row: int, spared: Sequence[Supply], widest: bool) -> Ints:
        """A node's candidates, best first. `widest` prefers those that most nodes reach."""
        inventory, candidates = self._inventory, wants.feasibility.candidates(row)
        width = inventory.reachability.width[candidates]
        rivals = np.zeros_like(candidates)
        for supply in spared:
            rivals += supply.members[candidates]
        # The last key decides first.
        keys: list[Ints | Floats] = [rivals, -width] if widest else [width, rivals]
        if any(supply.cards for supply in wants.supplies):
            keys = [*self._packing(candidates), *keys]
        if wants.conditional:
            keys.append(self._trouble()[candidates])
        if wants.costly:
            priced = ([(inventory.devices[x].traits.costs, None)] for x in candidates.tolist())
            keys.append(np.array([total(each, 1).total() for each in priced], float))
        return candidates[np.lexsort(keys)]

    def nodes(self, wants: Wants) -> Floats | None:
        scores = list(self._scores(wants))
        return np.mean(scores, axis=0) if scores else None

    def _scores(self, wants: Wants) -> Iterator[Floats]:
        inventory = self._inventory
        for request in (each for each in wants.requests if len(each) > 1):
            enough = [option.selection.supply.free >= option.fewest for option in request]
            yield np.select(enough, list(np.linspace(100, 0, len(request))))
        for supply in wants.supplies:
            need = max(1, wants.need(supply))
            if supply.cards and supply.begun.any():
                yield 100 * np.minimum(supply.begun / need, 1)
            if wants.conditional and (free := supply.members & inventory.free).any():
                trouble = self._trouble()
                best = free & (trouble == trouble[free].min())
                yield 100 * np.minimum(inventory.reachability.totals(best) / need, 1)

    def _packing(self, candidates: Ints) -> list[Floats | Ints]:
        """The fullest card comes first, and on it the device that rules out the least."""
        inventory = self._inventory
        cards = inventory.card_of[candidates]
        used, (losses, least) = np.zeros(len(cards)), np.ones((2, len(cards)))
        for index in set(cards.tolist()) - {-1}:
            on_it, load = cards == index, inventory.cards[index].load
            losses[on_it] = load.losses[inventory.position[candidates[on_it]]]
            used[on_it], least[on_it] = load.used, losses[on_it].min()
        return [losses, cards, least, -used]

    def _trouble(self) -> Ints:
        inventory = self._inventory
        trouble = inventory.conditional.astype(np.int64)
        for device, setbacks in self._setbacks.items():
            if (number := inventory.numbers.get(device)) is not None:
                trouble[number] *= 1 + setbacks
        return trouble
