"""The devices of one pool, grouped into cards, with what selectors have said of them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from cachetools import FIFOCache
from msgspec.structs import replace

from gangline.plugin import Bools, Ints
from gangline_plugins.devices import wire
from gangline_plugins.devices.capacity import Amounts
from gangline_plugins.devices.cards import Layout, Part, layout_of
from gangline_plugins.devices.cel import SelectorError
from gangline_plugins.devices.slices import Device, Reach, Slice, counters_of

_REMEMBERED_SELECTORS = 16

_SetId = tuple[int, str]
"""The index of a slice, and the name of a counter set in it."""


class Matches(NamedTuple):
    selected: Bools
    errors: dict[int, str]
    """The devices on which a selector fails."""


class Pool:
    def __init__(self, slices: list[Slice], tainted: Callable[[Device], Device]) -> None:
        generation = max(each.pool.generation for each in slices)
        self._slices = slices = [each for each in slices if each.pool.generation == generation]
        self._sets: dict[_SetId, Amounts] = {}
        self._matches: FIFOCache[object, Matches] = FIFOCache(_REMEMBERED_SELECTORS)
        self.devices: list[Device] = []
        drawn: list[list[_SetId]] = []
        for index, within in enumerate(slices):
            for device in map(tainted, within.devices):
                sets, problem = self._sets_of(device, index)
                drawn.append(sets)
                self.devices.append(replace(device, skipped=problem) if problem else device)
        self.cards = list(self._cards(drawn))
        """Each with the numbers of its devices."""
        self.incomplete: list[Reach] = []
        """If it is incomplete or invalid, where it could turn out to have other devices."""
        if problem := self._problem():
            self.incomplete = [each.reach for each in slices] + [
                each.reach for each in self.devices
            ]
            self.devices = [replace(each, skipped=problem) for each in self.devices]

    def matches(self, selectors: tuple[wire.Selector, ...]) -> Matches:
        if (found := self._matches.get(selectors)) is None:
            found = Matches(np.zeros(len(self.devices), bool), {})
            for number, device in enumerate(self.devices):
                try:
                    found.selected[number] = device.selected_by(selectors)
                except SelectorError as error:
                    # One that is skipped anyway fails nobody.
                    if not device.traits.problem:
                        found.errors[number] = str(error)
            self._matches[selectors] = found
        return found

    def _problem(self) -> str:
        if any(each.pool.resource_slice_count != len(self._slices) for each in self._slices):
            return "are in a pool that is incomplete"
        if len({each.id for each in self.devices}) < len(self.devices):
            return "are in a pool that lists a device twice"
        return ""

    def _sets_of(self, device: Device, own: int) -> tuple[list[_SetId], str]:
        sets = []
        for name, draws in device.traits.draws:
            try:
                sets.append(found := self._find(name, own))
            except ValueError as error:
                return [], f"draw on the counter set {name}, which {error}"
            if unknown := dict(draws).keys() - dict(self._sets[found]).keys():
                return [], f"draw on the counter {min(unknown)}, which the set {name} lacks"
        return sets, ""

    def _find(self, name: str, own: int) -> _SetId:
        """Kubernetes 1.34 has a set in its devices' slice, and later versions in another."""
        if (own, name) in self._sets:
            return own, name
        given = [
            (index, each)
            for index, within in enumerate(self._slices)
            for each in within.counter_sets
            if each.name == name
        ]
        given = [each for each in given if each[0] == own] or given
        if len(given) != 1:
            raise ValueError("the pool lists twice" if given else "the pool lacks")
        [(index, counters)] = given
        if (index, name) not in self._sets:
            try:
                self._sets[index, name] = counters_of(counters)
            except ValueError as error:
                raise ValueError(f"is invalid: {error}") from None
        return index, name

    def _cards(self, drawn: list[list[_SetId]]) -> Iterator[tuple[Layout, Ints]]:
        # A device that draws on two sets makes them one card.
        joined: dict[_SetId, tuple[_SetId, ...]] = {each: (each,) for each in self._sets}
        for sets in (each for each in drawn if len(each) > 1):
            together = tuple(sorted({other for each in sets for other in joined[each]}))
            joined |= dict.fromkeys(together, together)
        cards: dict[tuple[_SetId, ...], list[int]] = {}
        for number, sets in enumerate(drawn):
            if sets:
                cards.setdefault(joined[sets[0]], []).append(number)
            elif (traits := self.devices[number].traits).shareable:
                yield layout_of((), (Part((), traits.capacities),)), np.array([number])
        for together, numbers in cards.items():
            parts = []
            for number in numbers:
                traits = self.devices[number].traits
                indexes, draws = map(together.index, drawn[number]), (x for _, x in traits.draws)
                capacities = traits.capacities if traits.shareable else None
                parts.append(Part(tuple(zip(indexes, draws, strict=True)), capacities))
            totals = tuple([self._sets[each] for each in together])
            yield layout_of(totals, tuple(parts)), np.array(numbers)
