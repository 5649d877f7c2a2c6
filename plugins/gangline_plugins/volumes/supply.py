"""Where an unbound claim could get a volume: from those that exist, or from a provisioner."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gangline.plugin import Bools, Ints, Nodes
from gangline_plugins._tables import swap
from gangline_plugins.volumes import wire
from gangline_plugins.volumes.catalogue import Catalogue
from gangline_plugins.volumes.objects import Claim, Request, Volume
from gangline_plugins.volumes.pool import Pool
from gangline_plugins.volumes.reach import EVERYWHERE, Locator, Reach, any_of


class _Capacity(NamedTuple):
    storage_class: str
    reach: Reach
    largest: int


class Offer(NamedTuple):
    """The existing volume that a claim would get on each node."""

    claim: Claim
    pool: Pool
    numbers: Ints

    @property
    def exists(self) -> Bools:
        return self.numbers < self.pool.none

    def on(self, row: int) -> Volume | None:
        number = int(self.numbers[row])
        return self.pool.volumes[number] if number < self.pool.none else None


class Supply:
    locator: Locator

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._pools: dict[str, Pool] = {}
        self._reserved: set[str] = set()
        self._reporting_drivers: dict[str, bool] = {}
        self._capacities: dict[str, _Capacity] = {}
        self._largest: dict[str, Ints] = {}

    def nodes_changed(self, nodes: Nodes) -> None:
        self.locator = Locator(nodes)
        self._pools.clear()
        self._largest.clear()

    def offers(self, claims: Sequence[Claim]) -> Iterator[Offer]:
        """For one pod's claims, each of which takes the smallest volume that is left."""
        taken: dict[Pool, list[Ints]] = {}
        for claim in claims:
            pool = self.pool(claim.request)
            numbers = pool.smallest(claim.request, taken.setdefault(pool, []))
            taken[pool].append(numbers)
            yield Offer(claim, pool, numbers)

    def pool(self, request: Request) -> Pool:
        name = request.traits.storage_class
        if (pool := self._pools.get(name)) is None:
            volumes = self._catalogue.volumes.values()
            pool = self._pools[name] = Pool(
                (each for each in volumes if each.available and each.traits.storage_class == name),
                self.locator,
            )
            pool.free[[pool.numbers[each] for each in self._reserved & pool.numbers.keys()]] = False
        return pool

    def provisionable(self, request: Request) -> Bools:
        name = request.traits.storage_class
        storage_class = self._catalogue.classes[name]
        if not storage_class.provisioner:
            return np.zeros(self.locator.nodes.size, bool)
        allowed = self.locator.mask(storage_class.reach)
        if request.size and storage_class.provisioner in self._reporting_drivers:
            return allowed & (self._largest_of(name) >= request.size)
        return allowed

    def set_reserved(self, name: str, reserved: bool) -> None:
        if reserved:
            self._reserved.add(name)
        else:
            self._reserved.discard(name)
        volume = self._catalogue.volumes.get(name)
        if volume and volume.available:
            self._mark(volume, free=not reserved)

    def volume_changed(self, old: Volume | None, new: Volume | None) -> None:
        """A pool is built again only when it gains a volume, so binding one costs little."""
        if old:
            self._mark(old, free=False)
        if new and new.available:
            self._pools.pop(new.traits.storage_class, None)

    def set_driver(self, name: str, driver: wire.Driver | None) -> bool:
        reports = True if driver and driver.spec.storage_capacity else None
        return swap(self._reporting_drivers, name, reports) != reports

    def set_capacity(self, key: str, given: wire.Capacity | None) -> bool:
        new = None
        # No topology means that no node has access, and an empty one that all have.
        if given and given.node_topology is not None:
            selector = given.node_topology.requirements
            reach = any_of(selector) if selector else EVERYWHERE
            new = _Capacity(given.storage_class_name, reach, wire.in_bytes(given.largest))
        if (old := swap(self._capacities, key, new)) == new:
            return False
        for each in filter(None, (old, new)):
            self._largest.pop(each.storage_class, None)
        return True

    def _mark(self, volume: Volume, free: bool) -> None:
        pool = self._pools.get(volume.traits.storage_class)
        if pool and volume.name in pool.numbers:
            pool.free[pool.numbers[volume.name]] = free

    def _largest_of(self, name: str) -> Ints:
        if (largest := self._largest.get(name)) is None:
            largest = self._largest[name] = np.zeros(self.locator.nodes.size, np.int64)
            if own := [each for each in self._capacities.values() if each.storage_class == name]:
                rows = [self.locator.rows(each.reach) for each in own]
                sizes = np.repeat([each.largest for each in own], [len(each) for each in rows])
                np.maximum.at(largest, np.concatenate(rows), sizes)
        return largest
