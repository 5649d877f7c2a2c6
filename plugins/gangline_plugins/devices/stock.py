"""All that is derived from the catalogue and the nodes. It is built when a pod first needs it."""

from collections.abc import Sequence

from gangline.plugin import Nodes, Pod, Refusal
from gangline_plugins.devices.catalogue import Catalogue
from gangline_plugins.devices.choices import choice_of
from gangline_plugins.devices.claims import Use
from gangline_plugins.devices.inventory import Inventory, Supply
from gangline_plugins.devices.ledger import Ledger
from gangline_plugins.devices.recipes import Recipe, Recipes
from gangline_plugins.devices.wants import Wants

# Every allocation updates every supply, so those of claims that are long gone must not pile up.
_MAX_SUPPLIES = 128
_MAX_SPECS = 1024


class Stock:
    def __init__(self, catalogue: Catalogue, ledger: Ledger, nodes: Nodes) -> None:
        self.inventory = Inventory(catalogue, ledger.held, nodes)
        self._ledger = ledger
        self._recipes = Recipes(catalogue, self.inventory)
        self._wants: dict[tuple[Recipe, ...], Wants] = {}
        self._nodes_token = nodes.cached(Stock, object)

    @property
    def overgrown(self) -> bool:
        specs = len(self._recipes) + len(self._wants)
        return len(self.inventory.supplies) > _MAX_SUPPLIES or specs > _MAX_SPECS

    def follow(self, nodes: Nodes) -> None:
        if (token := nodes.cached(Stock, object)) is not self._nodes_token:
            self._nodes_token = token
            self.inventory.locate(nodes)

    def wants(self, uses: Sequence[Use]) -> Wants | Refusal:
        recipes = []
        for use in uses:
            recipe = self._recipes.get(use.claim.spec)
            if isinstance(recipe, Refusal):
                return Refusal(f"{use.claim}: {recipe.reason}", unsupported=recipe.unsupported)
            recipes.append(recipe)
        if (wants := self._wants.get(key := tuple(recipes))) is None:
            wants = self._wants[key] = Wants(key, self.inventory)
        return wants

    def book(
        self,
        pod: Pod,
        row: int,
        uses: Sequence[Use],
        wanted: Sequence[Supply] = (),
        widest: bool = False,
    ) -> bool:
        """Choose devices on a node. Returns whether the claims fit. If not, nothing is booked."""
        chosen = {}
        if open_uses := self._ledger.unallocated(uses):
            wants, node = self.wants(open_uses), self.inventory.nodes.get(row)
            if isinstance(wants, Refusal) or node is None:
                return False
            if (picks := wants.feasibility.choose(row, wanted, widest)) is None:
                return False
            devices = self.inventory.devices
            for index, use in enumerate(open_uses):
                own = [(pick.option, devices[pick.device]) for pick in picks if pick.claim == index]
                chosen[use.claim.key] = choice_of(own, node.name)
        self._ledger.book(pod, uses, chosen)
        return True
