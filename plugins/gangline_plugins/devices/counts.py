"""Counts devices by the resource that they stand for: for nodes, for quotas and for people."""

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache

import numpy as np

from gangline.plugin import Bools, DeviceCount, Floats, Ints, Refusal
from gangline_plugins.devices import wire
from gangline_plugins.devices.capacity import Amounts, fraction, share_for
from gangline_plugins.devices.cards import Layout, load_of
from gangline_plugins.devices.catalogue import CLASS_PREFIX, Catalogue
from gangline_plugins.devices.claims import Spec, Take
from gangline_plugins.devices.inventory import Inventory
from gangline_plugins.devices.recipes import Recipes, Selection


class Counts:
    """Good for as long as the inventory is."""

    def __init__(self, catalogue: Catalogue, inventory: Inventory, recipes: Recipes) -> None:
        self._catalogue = catalogue
        self._inventory = inventory
        self._recipes = recipes
        self._selected: dict[str, Bools] = {}
        self._servable: dict[str, Ints] = {}
        self._weights: dict[str, Floats] = {}
        self._least: dict[tuple[str, bytes, Amounts], float] = {}

    def servable(self, name: str) -> Ints:
        """Per device of a class: how many plain requests it could serve on an empty node."""
        if name not in self._servable:
            inventory, selected = self._inventory, self._class(name)
            counts = self._servable[name] = selected.astype(np.int64)
            for number in np.flatnonzero(selected & inventory.shareable).tolist():
                empty = load_of(inventory.cards[inventory.card_of[number]].load.layout, ())
                share = share_for(inventory.devices[number].traits.capacities, ())
                counts[number] = max(1, empty.room_for(inventory.position[number], share))
        return self._servable[name]

    def of_class(self, name: str) -> tuple[Ints, Ints]:
        """Per node, its whole devices that have a part in the class, and those that nobody uses."""
        inventory, selected = self._inventory, self._class(name)
        total = (selected & (inventory.card_of < 0)).astype(np.int64)
        free = total * inventory.free
        for card in inventory.cards_with(selected):
            total[card.numbers[0]] = card.load.layout.count
            free[card.numbers[0]] = 0 if card.load.taken else card.load.layout.count
        return inventory.reachability.totals_once(total), inventory.reachability.totals_once(free)

    def listed(self) -> Iterator[DeviceCount]:
        """A class is left out if all its hardware is in those before it."""
        inventory, catalogue = self._inventory, self._catalogue
        names = {name: resource for resource, name in catalogue.named.items()}
        seen = np.zeros(len(inventory.devices), bool)
        for name in sorted(catalogue.classes, key=lambda name: (name not in names, name)):
            if ((selected := self._class(name)) & ~seen).any():
                seen |= inventory.supply(selected).footprint
                yield DeviceCount(names.get(name, CLASS_PREFIX + name), *self.of_class(name))

    def of_takes(
        self, takes: Sequence[Take], resources: Collection[str]
    ) -> dict[str, float] | None:
        """None if a device is not published any more."""
        inventory = self._inventory
        if not all(each.device in inventory.numbers for each in takes):
            return None
        numbers = [inventory.numbers[each.device] for each in takes]
        parts = [
            fraction(inventory.devices[number].traits.capacities, each.share)
            for number, each in zip(numbers, takes, strict=True)
        ]
        return {
            x: float(self._weight(x)[numbers] @ parts) for x in self._catalogue.serving(resources)
        }

    def of_spec(self, spec: Spec, resources: Collection[str]) -> dict[str, float]:
        """The least that any allocation takes."""
        recipe, charges = self._recipes.get(spec), {}
        options = () if isinstance(recipe, Refusal) else recipe.requests
        for resource in self._catalogue.serving(resources):
            charges[resource] = sum(
                min(
                    (not x.ask.admin_access) * x.fewest * self._one(resource, x.ask, x.selection)
                    for x in request
                )
                for request in options
            )
        return charges

    def of_request(self, resource: str, resources: Collection[str]) -> dict[str, float] | None:
        """For one unit of an extended resource."""
        if (name := self._catalogue.serving([resource]).get(resource)) is None:
            return None
        spec = Spec((wire.Request("one", wire.Ask(device_class_name=name)),), ())
        # The charge must be the same on every node, and a device plugin gives a whole device.
        advertised = self._inventory.nodes.advertise(resource).any()
        own = {resource: 1} if resource in resources and advertised else {}
        return self.of_spec(spec, resources) | own

    def _one(self, resource: str, ask: wire.Ask, selection: Selection) -> float:
        inventory, selected = self._inventory, selection.selected
        if not selected.any():
            return self._catalogue.serving([resource])[resource] == ask.device_class_name
        if (key := (resource, np.packbits(selected).tobytes(), selection.asked)) not in self._least:
            weights = self._weight(resource).copy()
            for number in np.flatnonzero(selected & inventory.shareable).tolist():
                device = inventory.devices[number]
                weights[number] *= fraction(device.traits.capacities, selection.share_of(device))
            self._least[key] = float(weights[selected].min())
        return self._least[key]

    def _weight(self, resource: str) -> Floats:
        """Each device's part of a whole one, or of the kind that an extended name stands for."""
        if resource not in self._weights:
            inventory = self._inventory
            selected = self._class(self._catalogue.serving([resource])[resource])
            weights = self._weights[resource] = selected.astype(float)
            for card in inventory.cards_with(selected):
                members, named = selected[card.numbers].tobytes(), resource in self._catalogue.named
                weights[card.numbers] = _card_weights(card.load.layout, members, named)
        return self._weights[resource]

    def _class(self, name: str) -> Bools:
        if name not in self._selected:
            selectors = self._catalogue.classes[name].selectors
            self._selected[name] = self._inventory.matches(selectors).selected
        return self._selected[name]


@lru_cache(maxsize=256)
def _card_weights(layout: Layout, members: bytes, named: bool) -> Floats:
    outer = layout.within(np.frombuffer(members, bool))
    return layout.sizes * (outer > 0) / (np.where(outer > 0, outer, 1) if named else 1)
