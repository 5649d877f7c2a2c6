"""Chooses devices for one pod's claims on one node, backtracking over requests and constraints."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from gangline_plugins.devices.inventory import Inventory
from gangline_plugins.devices.recipes import MAX_DEVICES, Option, Recipe, Rule


class Pick(NamedTuple):
    claim: int
    """An index into the recipes."""
    option: Option
    device: int


class OutOfStepsError(Exception):
    pass


class Search:
    def __init__(
        self,
        recipes: Sequence[Recipe],
        inventory: Inventory,
        row: int,
        candidates: list[int],
        steps: int,
    ) -> None:
        """Earlier candidates are preferred."""
        self.steps = steps
        self._recipes = recipes
        self._requests = [
            (i, request) for i, each in enumerate(recipes) for request in each.requests
        ]
        self._free = inventory.free
        self._in_flux = inventory.in_flux[row]
        self._candidates = candidates
        self._picks: list[Pick] = []
        self._profiles: dict[int, Hashable] = {}

    def run(self) -> list[Pick] | None:
        """Raises `OutOfStepsError`."""
        return self._picks if self._satisfy(0) else None

    def _satisfy(self, position: int) -> bool:
        if position == len(self._requests):
            return True
        claim, options = self._requests[position]
        room = MAX_DEVICES - sum(pick.claim == claim for pick in self._picks)
        for option in options:
            usable, count = self._usable(claim, option), option.ask.count
            if option.takes_all:
                wanted = int(option.selection.selected[self._candidates].sum())
                count = 0 if self._in_flux else wanted
            if 0 < count <= room and self._extend(position, option, usable, count):
                return True
        return False

    def _usable(self, claim: int, option: Option) -> list[int]:
        members, admin = option.selection.supply.members, option.ask.admin_access
        # Admin access goes to devices that are in use too, but not twice within a claim.
        taken = {pick.device for pick in self._picks if pick.claim == claim or not admin}
        return [
            device
            for device in self._candidates
            if members[device] and (admin or self._free[device]) and device not in taken
        ]

    def _extend(self, position: int, option: Option, usable: list[int], count: int) -> bool:
        if not count:
            return self._satisfy(position + 1)
        claim = self._requests[position][0]
        for rule in self._recipes[claim].rules:
            if option in rule.options:
                usable = self._allowed(rule, claim, usable)
        failed: set[Hashable] = set()
        for index in range(len(usable) - count + 1):
            device = usable[index]
            if failed and self._likeness(device) in failed:
                continue
            self.steps -= 1
            if self.steps < 0:
                raise OutOfStepsError
            self._picks.append(Pick(claim, option, device))
            if self._extend(position, option, usable[index + 1 :], count - 1):
                return True
            self._picks.pop()
            failed.add(self._likeness(device))
        return False

    def _allowed(self, rule: Rule, claim: int, usable: list[int]) -> list[int]:
        values = rule.values
        seen = {
            values[x.device] for x in self._picks if x.claim == claim and x.option in rule.options
        }
        return [
            device
            for device in usable
            if values[device] >= 0 and (not seen or (values[device] in seen) != rule.distinct)
        ]

    def _likeness(self, device: int) -> Hashable:
        """Devices that are alike would fail alike, so only the first is tried."""
        if device not in self._profiles:
            selections = [x.selection for each in self._recipes for x in each.options]
            self._profiles[device] = (
                self._free[device],
                *[(each.selected[device], each.supply.members[device]) for each in selections],
                *[rule.values[device] for each in self._recipes for rule in each.rules],
            )
        return self._profiles[device], *[x.claim for x in self._picks if x.device == device]
