"""The devices as arrays: which are free, and how many requests each node could still serve.

A device is a number, good until the catalogue changes.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gangline.plugin import Bools, Floats, Ints, Nodes
from gangline_plugins.devices import wire
from gangline_plugins.devices.capacity import Amounts
from gangline_plugins.devices.cards import Layout, Load, Taken, load_of
from gangline_plugins.devices.catalogue import Catalogue
from gangline_plugins.devices.claims import Take
from gangline_plugins.devices.pools import Matches
from gangline_plugins.devices.reachability import Reachability

# A slot on a card is counted in parts, since it may take several pods to free it.
_PARTS = 1000


@dataclass(slots=True, eq=False)
class Card:
    numbers: Ints
    reaches: list[int]
    load: Load


@dataclass(slots=True, eq=False)
class Supply:
    """A set of devices. One that several nodes reach is counted on each of them."""

    members: Bools
    asked: Amounts | None
    """What each request wants of a shareable device. None counts a share of any size."""
    cards: dict[Card, list[tuple[int, bytes]]]
    """The members on each card, by reach."""
    footprint: Bools
    """The devices that taking a member can affect."""
    per_reach: Ints
    free: Ints
    """Per node, at most how many requests for one device it can serve."""
    begun: Ints
    """How many of those on cards that are in use already."""

    @property
    def unit(self) -> int:
        return _PARTS if self.cards else 1

    def covers(self, other: "Supply") -> bool:
        return self is other or (
            self.asked in (None, other.asked) and not (other.members & ~self.members).any()
        )

    def touches(self, other: "Supply") -> bool:
        return bool((self.footprint & other.members).any())


class Attribute(NamedTuple):
    ids: Ints
    """For each device an index into `values`, or -1 if it has none."""
    values: list[frozenset[object]]
    """A scalar is a set of one."""


class Inventory:
    def __init__(
        self,
        catalogue: Catalogue,
        held: Mapping[wire.DeviceId, Sequence[Amounts | None]],
        nodes: Nodes,
    ) -> None:
        self._held = held
        self._pools = pools = list(catalogue.pools())
        self.devices = devices = [device for pool in pools for device in pool.devices]
        self.numbers = {device.id: number for number, device in enumerate(devices)}
        incomplete = (reach for pool in pools for reach in pool.incomplete)
        self.reachability = Reachability([each.reach for each in devices], incomplete, nodes)
        self.conditional: Bools = np.array([bool(x.traits.conditions) for x in devices], bool)
        self.costly: Bools = np.array([bool(x.traits.costs) for x in devices], bool)
        self.shareable: Bools = np.zeros(len(devices), bool)
        self.sizes: Floats = np.ones(len(devices))
        self.free: Bools = np.ones(len(devices), bool)
        self.state: Ints = np.ones(len(devices), np.int64)
        """All that decides whether a device can be had, as a number."""
        self.cards: list[Card] = []
        self.card_of: Ints = np.full(len(devices), -1)
        self.position: Ints = np.zeros(len(devices), np.int64)
        self.supplies: dict[tuple[bytes, Amounts | None], Supply] = {}
        self.stamps: Ints = np.zeros(nodes.size, np.int64)
        """For each node, the `version` at which one of its devices last changed."""
        self.version = 0
        self._attributes: dict[str, Attribute] = {}
        self._offsets = np.cumsum([0, *(len(pool.devices) for pool in pools)])[:-1].tolist()
        for pool, offset in zip(pools, self._offsets, strict=True):
            for layout, numbers in pool.cards:
                self._add_card(layout, numbers + offset)
        for device, shares in held.items():
            for share in shares:
                self.change(Take(device, share), 1)

    @property
    def nodes(self) -> Nodes:
        return self.reachability.nodes

    def locate(self, nodes: Nodes) -> None:
        """Work out again what depends on the nodes."""
        self.reachability.locate(nodes)
        self.version += 1
        self.stamps = np.full(nodes.size, self.version)
        for supply in self.supplies.values():
            self._recount(supply)

    def matches(self, selectors: tuple[wire.Selector, ...]) -> Matches:
        found = [pool.matches(selectors) for pool in self._pools]
        errors = {
            offset + number: error
            for each, offset in zip(found, self._offsets, strict=True)
            for number, error in each.errors.items()
        }
        return Matches(np.concatenate([np.zeros(0, bool), *(x.selected for x in found)]), errors)

    def supply(self, members: Bools, asked: Amounts | None = None) -> Supply:
        """The same object for the same devices, kept up to date from now on."""
        asked = asked if (members & self.shareable).any() else None
        if (supply := self.supplies.get(key := (np.packbits(members).tobytes(), asked))) is None:
            cards = {each: self._by_reach(each, members) for each in self.cards_with(members)}
            footprint = members | np.isin(self.card_of, self.card_of[members & (self.card_of >= 0)])
            none = np.zeros(0, np.int64)
            supply = self.supplies[key] = Supply(members, asked, cards, footprint, none, none, none)
            self._recount(supply)
        return supply

    def cards_with(self, members: Bools) -> list[Card]:
        return [self.cards[each] for each in np.unique(self.card_of[members]).tolist() if each >= 0]

    def card(self, number: int) -> Card | None:
        return self.cards[index] if (index := self.card_of[number]) >= 0 else None

    def taken(self, take: Take) -> Taken:
        return Taken.of(int(self.position[self.numbers[take.device]]), take.share)

    def change(self, take: Take, sign: int) -> None:
        """The ledger has just taken this, or with a `sign` of -1, given it back."""
        if (number := self.numbers.get(take.device)) is None:
            return
        self.version += 1
        if card := self.card(number):
            taken = [self.taken(take)]
            self._set_load(card, card.load.plus(taken) if sign > 0 else card.load.minus(taken))
        elif (free := take.device not in self._held) != self.free[number]:
            self.free[number] = self.state[number] = free
            reach = self.reachability.reach_of[number]
            self.stamps[rows := self.reachability.rows[reach]] = self.version
            for supply in self.supplies.values():
                if supply.members[number]:
                    supply.per_reach[reach] -= sign
                    supply.free[rows] -= sign

    def freed(self, supply: Supply, takes: Sequence[Take]) -> Ints:
        """What each of these adds to a supply, in its units, if they are all given back.

        The slots that a card gains are divided among its takers by their size.
        """
        gains = np.zeros(len(takes), np.int64)
        by_card: dict[Card, list[int]] = {}
        for index, take in enumerate(takes):
            if (number := self.numbers.get(take.device)) is None or not supply.footprint[number]:
                continue
            if card := self.card(number):
                by_card.setdefault(card, []).append(index)
            else:
                gains[index] = supply.unit
        for card, indexes in by_card.items():
            after = card.load.minus(taken := [self.taken(takes[each]) for each in indexes])
            gain = sum(
                after.slots(members, supply.asked) - card.load.slots(members, supply.asked)
                for _, members in supply.cards[card]
            )
            size = after.layout.size
            sizes = [size(x.position, None if x.whole else x.share) or 1e-6 for x in taken]
            gains[indexes] = [math.ceil(_PARTS * gain * each / sum(sizes)) for each in sizes]
        return gains

    def attribute(self, name: str) -> Attribute:
        if name not in self._attributes:
            ids: dict[frozenset[object], int] = {}
            values = (device.cel.values_of(name) for device in self.devices)
            numbers = [ids.setdefault(each, len(ids)) if each else -1 for each in values]
            self._attributes[name] = Attribute(np.array(numbers, np.int64), list(ids))
        return self._attributes[name]

    def matched_sets(self, supply: Supply, attribute: str, size: int) -> Ints:
        """Per node: how many sets of free devices with one value a supply of local ones yields."""
        values = self.attribute(attribute).ids
        usable = np.flatnonzero(supply.members & self.free & (values >= 0))
        kinds = self.reachability.reach_of[usable] * len(values) + values[usable]
        _, first, counts = np.unique(kinds, return_index=True, return_counts=True)
        sets = np.zeros(len(values), np.int64)
        sets[usable[first]] = counts // size
        return self.reachability.totals(sets)

    def links(self, supply: Supply) -> list[list[int]]:
        """The reaches through which a member that one node takes is missed on others."""
        reachability = self.reachability
        wide = np.unique(reachability.reach_of[supply.members & (reachability.width > 1)]).tolist()
        return [[x] for x in wide] + [x.reaches for x in supply.cards if len(x.reaches) > 1]

    def _add_card(self, layout: Layout, numbers: Ints) -> None:
        self.card_of[numbers], self.position[numbers] = len(self.cards), np.arange(len(numbers))
        self.shareable[numbers], self.sizes[numbers] = layout.shareable, layout.sizes
        reaches = sorted(set(self.reachability.reach_of[numbers].tolist()))
        self.cards.append(card := Card(numbers, reaches, load_of(layout, ())))
        self.free[numbers], self.state[numbers] = card.load.free, card.load.key

    def _by_reach(self, card: Card, members: Bools) -> list[tuple[int, bytes]]:
        own, reach_of = members[card.numbers], self.reachability.reach_of[card.numbers]
        return [(reach, (own & (reach_of == reach)).tobytes()) for reach in card.reaches]

    def _recount(self, supply: Supply) -> None:
        reachability = self.reachability
        supply.per_reach = reachability.by_reach(supply.members & self.free & (self.card_of < 0))
        begun = np.zeros_like(supply.per_reach)
        for card in supply.cards:
            for reach, slots, of_begun in _slots(supply, card, card.load):
                supply.per_reach[reach] += slots
                begun[reach] += of_begun
        supply.free, supply.begun = (
            reachability.by_node(supply.per_reach),
            reachability.by_node(begun),
        )

    def _set_load(self, card: Card, load: Load) -> None:
        old, card.load, rows = card.load, load, self.reachability.rows
        self.free[card.numbers], self.state[card.numbers] = load.free, load.key
        for reach in card.reaches:
            self.stamps[rows[reach]] = self.version
        for supply in self.supplies.values():
            if card not in supply.cards:
                continue
            for sign, each in ((-1, old), (1, load)):
                for reach, slots, begun in _slots(supply, card, each):
                    supply.per_reach[reach] += sign * slots
                    supply.free[rows[reach]] += sign * slots
                    supply.begun[rows[reach]] += sign * begun


def _slots(supply: Supply, card: Card, load: Load) -> Iterable[tuple[int, int, int]]:
    for reach, members in supply.cards[card]:
        slots = load.slots(members, supply.asked)
        yield reach, slots, slots if load.taken else 0
