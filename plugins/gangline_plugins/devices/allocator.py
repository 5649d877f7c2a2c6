"""Books devices for a pod on a node."""

from collections.abc import Sequence

from gangline.plugin import Pod, Refusal
from gangline_plugins.devices.choices import choice_of
from gangline_plugins.devices.claims import Use
from gangline_plugins.devices.inventory import Supply
from gangline_plugins.devices.ledger import Ledger
from gangline_plugins.devices.stock import Stock
from gangline_plugins.devices.wants import Wants


def unallocated(uses: Sequence[Use], ledger: Ledger) -> list[Use]:
    return [use for use in uses if ledger.allocation(use.claim.key) is None]


def wants_of(uses: Sequence[Use], stock: Stock) -> Wants | Refusal:
    recipes = []
    for use in uses:
        recipe = stock.recipes.get(use.claim.spec)
        if isinstance(recipe, Refusal):
            return Refusal(f"{use.claim}: {recipe.reason}", unsupported=recipe.unsupported)
        recipes.append(recipe)
    return stock.wants(recipes)


def book(
    pod: Pod,
    row: int,
    uses: Sequence[Use],
    stock: Stock,
    ledger: Ledger,
    wanted: Sequence[Supply] = (),
    widest: bool = False,
) -> bool:
    """Returns whether the claims fit. If not, nothing is booked."""
    chosen = {}
    if open_uses := unallocated(uses, ledger):
        wants, node = wants_of(open_uses, stock), stock.inventory.nodes.get(row)
        if isinstance(wants, Refusal) or node is None:
            return False
        if (picks := wants.feasibility.choose(row, wanted, widest)) is None:
            return False
        devices = stock.inventory.devices
        for index, use in enumerate(open_uses):
            own = [(pick.option, devices[pick.device]) for pick in picks if pick.claim == index]
            chosen[use.claim.key] = choice_of(own, node.name)
    ledger.book(pod, uses, chosen)
    return True
