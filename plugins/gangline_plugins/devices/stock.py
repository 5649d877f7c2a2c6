"""All that is derived from the catalogue and the nodes. It is built when a pod first needs it."""

from collections.abc import Sequence

from gangline.plugin import Ints, Nodes, Refusal
from gangline_plugins.devices.catalogue import Catalogue
from gangline_plugins.devices.choices import Choice, Chosen, choice_of
from gangline_plugins.devices.claims import Use
from gangline_plugins.devices.counts import Counts
from gangline_plugins.devices.inventory import Inventory, Supply
from gangline_plugins.devices.ledger import Ledger
from gangline_plugins.devices.preferences import Preferences
from gangline_plugins.devices.recipes import Recipe, Recipes
from gangline_plugins.devices.search import Pick
from gangline_plugins.devices.wants import Wants

# Every allocation updates every supply, so those of claims that are long gone must not pile up.
_MAX_SUPPLIES = 128
_MAX_SPECS = 1024


class Stock:
    def __init__(self, catalogue: Catalogue, ledger: Ledger, nodes: Nodes) -> None:
        self.inventory = Inventory(catalogue, ledger.held, nodes)
        self.preferences = Preferences(self.inventory, ledger.setbacks)
        self._recipes = Recipes(catalogue, self.inventory)
        self.counts = Counts(catalogue, self.inventory, self._recipes)
        self._offered: tuple[dict[str, str], dict[str, Ints]] | None = None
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
            self._offered = None

    def offered(self, classes: dict[str, str]) -> dict[str, Ints]:
        """How much each node has of the resources that these classes serve."""
        if self._offered is None or self._offered[0] != classes:
            totals, servable = self.inventory.reachability.totals, self.counts.servable
            self._offered = classes, {x: totals(servable(name)) for x, name in classes.items()}
        return self._offered[1]

    def wants(self, uses: Sequence[Use]) -> Wants | Refusal:
        recipes = []
        for use in uses:
            recipe = self._recipes.get(use.claim.spec)
            if isinstance(recipe, Refusal):
                return Refusal(f"{use}: {recipe.reason}", unsupported=recipe.unsupported)
            recipes.append(recipe)
        if (wants := self._wants.get(key := tuple(recipes))) is None:
            wants = self._wants[key] = Wants(key, self.inventory)
        return wants

    def choose(
        self, uses: Sequence[Use], row: int, spared: Sequence[Supply] = (), widest: bool = False
    ) -> dict[str, Choice] | None:
        """Devices on a node for claims that have none, by the claim's key. Nothing is taken."""
        if not uses:
            return {}
        if isinstance(wants := self.wants(uses), Refusal) or not self.inventory.nodes.get(row):
            return None
        picks = wants.feasibility.choose(row, self.preferences.devices(wants, row, spared, widest))
        return None if picks is None else self.choices([(use, row) for use in uses], picks)

    def choices(
        self, claims: Sequence[tuple[Use, int]], picks: Sequence[Pick]
    ) -> dict[str, Choice]:
        """`claims` has the claims of the search, each with its row."""
        devices, chosen = self.inventory.devices, {}
        for index, (use, row) in enumerate(claims):
            node = self.inventory.nodes.get(row)
            assert node
            own = [Chosen(x.option, devices[x.device], x.share) for x in picks if x.claim == index]
            chosen[use.claim.key] = choice_of(own, node.name)
        return chosen
