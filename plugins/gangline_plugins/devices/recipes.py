"""A claim's spec, worked out against the inventory: which devices each request could have."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gangline.plugin import Bools, Refusal, Toleration
from gangline_plugins.devices import wire
from gangline_plugins.devices.capacity import Amounts, amounts_of, share_for, suffices
from gangline_plugins.devices.catalogue import Catalogue
from gangline_plugins.devices.cel import SelectorError, check
from gangline_plugins.devices.claims import Spec
from gangline_plugins.devices.inventory import Attribute, Inventory, Supply
from gangline_plugins.devices.slices import Device

MAX_DEVICES = 32
"""Per claim. The API server allows no more results."""


class Selection(NamedTuple):
    selected: Bools
    """By the selectors, and the capacity that is asked."""
    supply: Supply
    """Those of them that may be allocated."""
    skipped: str
    """Why most of the others may not."""
    errors: dict[int, str]
    """The devices on which a selector fails."""
    asked: Amounts

    def share_of(self, device: Device) -> Amounts | None:
        """None if it is taken whole."""
        return share_for(device.traits.capacities, self.asked) if device.traits.shareable else None


@dataclass(frozen=True, slots=True, eq=False)
class Option:
    """One way to satisfy a request."""

    name: str
    """REQUEST or REQUEST/SUBREQUEST."""
    ask: wire.Ask
    selection: Selection
    class_config: tuple[wire.Config, ...]

    @property
    def takes_all(self) -> bool:
        return self.ask.allocation_mode == "All"

    @property
    def fewest(self) -> int:
        return 1 if self.takes_all else self.ask.count

    def is_among(self, names: tuple[str, ...]) -> bool:
        return not names or self.name in names or self.name.partition("/")[0] in names


class Rule(NamedTuple):
    """A constraint."""

    options: frozenset[Option]
    attribute: str
    values: Attribute
    distinct: bool


@dataclass(frozen=True, slots=True, eq=False)
class Recipe:
    requests: tuple[tuple[Option, ...], ...]
    rules: tuple[Rule, ...]

    @property
    def options(self) -> list[Option]:
        return [option for request in self.requests for option in request]


class Recipes:
    """Good for as long as the inventory is."""

    def __init__(self, catalogue: Catalogue, inventory: Inventory) -> None:
        self._catalogue = catalogue
        self._inventory = inventory
        self._recipes: dict[Spec, Recipe | Refusal] = {}
        self._selections: dict[object, Selection] = {}

    def __len__(self) -> int:
        return len(self._recipes)

    def get(self, spec: Spec) -> Recipe | Refusal:
        """A refusal's reason completes "ResourceClaim NAME: ..."."""
        if (recipe := self._recipes.get(spec)) is None:
            recipe = self._recipes[spec] = self._recipe(spec)
        return recipe

    def _recipe(self, spec: Spec) -> Recipe | Refusal:
        requests = []
        for request in spec.requests:
            asks = {f"{request.name}/{each.name}": each for each in request.first_available}
            if request.exactly:
                asks = {request.name: request.exactly}
            if not asks:
                reason = f"request {request.name} has neither exactly nor firstAvailable"
                return Refusal(reason, unsupported=True)
            for name, ask in asks.items():
                if refusal := self._objection(f"request {name}", ask):
                    return refusal
            requests.append(tuple(self._option(name, ask) for name, ask in asks.items()))
        if sum(min(each.fewest for each in request) for request in requests) > MAX_DEVICES:
            return Refusal(f"a claim can have at most {MAX_DEVICES} devices", unsupported=True)
        rules = []
        for constraint in spec.constraints:
            if not (attribute := constraint.match_attribute or constraint.distinct_attribute):
                return Refusal("a constraint is of a kind that is not supported", unsupported=True)
            bound = frozenset(
                x for each in requests for x in each if x.is_among(constraint.requests)
            )
            values = self._inventory.attribute(attribute)
            rules.append(Rule(bound, attribute, values, not constraint.match_attribute))
        return Recipe(tuple(requests), tuple(rules))

    def _objection(self, request: str, ask: wire.Ask) -> Refusal | None:
        if ask.derived_attributes:
            reason = f"{request} uses derivedAttributes, which Gangline does not support"
            return Refusal(reason, unsupported=True)
        try:
            _asked(ask)
        except ValueError as error:
            return Refusal(f"the capacity of {request} is invalid: {error}", unsupported=True)
        if ask.allocation_mode not in ("ExactCount", "All") or ask.count < 1:
            return Refusal(f"{request} has an unknown mode or an invalid count", unsupported=True)
        if (device_class := self._catalogue.classes.get(ask.device_class_name)) is None:
            return Refusal(f"DeviceClass {ask.device_class_name} does not exist")
        for where, selectors in (
            (f"DeviceClass {ask.device_class_name}", device_class.selectors),
            (request, ask.selectors),
        ):
            try:
                for selector in selectors:
                    check(selector.cel.expression)
            except SelectorError as error:
                return Refusal(f"a selector of {where} is invalid: {error}", unsupported=True)
        return None

    def _option(self, name: str, ask: wire.Ask) -> Option:
        device_class = self._catalogue.classes[ask.device_class_name]
        key = (device_class.selectors + ask.selectors, ask.tolerations, _asked(ask))
        if key not in self._selections:
            self._selections[key] = self._select(*key)
        return Option(name, ask, self._selections[key], device_class.config)

    def _select(
        self,
        selectors: tuple[wire.Selector, ...],
        tolerations: tuple[Toleration, ...],
        asked: Amounts,
    ) -> Selection:
        inventory = self._inventory
        selected, errors = inventory.matches(selectors)
        usable, skipped = selected.copy(), Counter[str]()
        for number in np.flatnonzero(selected).tolist():
            device = inventory.devices[number]
            if (asked or device.traits.shareable) and not _has_capacity(device, asked):
                selected[number], why = False, "lack the capacity, or do not allow that amount"
            elif not (why := device.skipped or _repelled(device, tolerations)):
                continue
            usable[number] = False
            skipped[why] += 1
        why = skipped.most_common(1)[0][0] if skipped else ""
        return Selection(selected, inventory.supply(usable, asked), why, errors, asked)


def _asked(ask: wire.Ask) -> Amounts:
    return amounts_of(ask.capacity.requests) if ask.capacity else ()


def _has_capacity(device: Device, asked: Amounts) -> bool:
    capacities = device.traits.capacities
    if device.traits.problem or not device.traits.shareable:
        return bool(device.traits.problem) or suffices(capacities, asked)
    return share_for(capacities, asked) is not None


def _repelled(device: Device, tolerations: tuple[Toleration, ...]) -> str:
    for taint in device.taints:
        if not taint.tolerated_by(tolerations):
            return f"have the taint {taint.key}"
    return ""
