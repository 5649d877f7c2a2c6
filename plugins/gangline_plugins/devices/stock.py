"""All that is derived from the catalogue and the nodes. It is built when a pod first needs it."""

from collections.abc import Container, Sequence

from gangline.plugin import Nodes
from gangline_plugins.devices.catalogue import Catalogue
from gangline_plugins.devices.inventory import Inventory
from gangline_plugins.devices.recipes import Recipe, Recipes
from gangline_plugins.devices.wants import Wants
from gangline_plugins.devices.wire import DeviceId

# Every allocation updates every supply, so those of claims that are long gone must not pile up.
_MAX_SUPPLIES = 128
_MAX_SPECS = 1024


class Stock:
    def __init__(self, catalogue: Catalogue, held: Container[DeviceId], nodes: Nodes) -> None:
        self.inventory = Inventory(catalogue, held, nodes)
        self.recipes = Recipes(catalogue, self.inventory)
        self._wants: dict[tuple[Recipe, ...], Wants] = {}
        self._nodes_token = nodes.cached(Stock, object)

    @property
    def overgrown(self) -> bool:
        specs = len(self.recipes) + len(self._wants)
        return len(self.inventory.supplies) > _MAX_SUPPLIES or specs > _MAX_SPECS

    def follow(self, nodes: Nodes) -> None:
        if (token := nodes.cached(Stock, object)) is not self._nodes_token:
            self._nodes_token = token
            self.inventory.locate(nodes)

    def wants(self, recipes: Sequence[Recipe]) -> Wants:
        if (wants := self._wants.get(key := tuple(recipes))) is None:
            wants = self._wants[key] = Wants(key, self.inventory)
        return wants
