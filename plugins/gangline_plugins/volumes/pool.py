"""The available volumes of one class as arrays, to match a claim on every node at once."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from gangline.plugin import Bools, Ints, Requirement
from gangline_plugins.volumes.objects import Request, Traits, Volume
from gangline_plugins.volumes.reach import Locator, Reach


class Pool:
    """Volumes are numbered from the smallest. Those with equal reach make up a site."""

    def __init__(self, volumes: Iterable[Volume], locator: Locator) -> None:
        self.volumes = sorted(volumes, key=lambda volume: (volume.size, volume.name))
        self.none = len(self.volumes)
        """The number that stands for no volume."""
        self.numbers = {volume.name: number for number, volume in enumerate(self.volumes)}
        self.free = np.ones(self.none, bool)
        self._node_count = locator.nodes.size
        self._sizes = _ints(volume.size for volume in self.volumes)
        self._traits: dict[Traits, int] = {}
        self._trait_ids = _ints(
            self._traits.setdefault(volume.traits, len(self._traits)) for volume in self.volumes
        )
        sites: dict[Reach, int] = {}
        self._sites = _ints(sites.setdefault(volume.reach, len(sites)) for volume in self.volumes)
        rows = [locator.rows(reach) for reach in sites]
        self._site_sizes = _ints(map(len, rows))
        # One link for each site and each node that reaches it.
        self._link_sites = np.repeat(np.arange(len(sites)), self._site_sizes)
        self._link_rows = np.concatenate([_ints(()), *rows])

    def count(self, request: Request) -> Ints:
        """How many volumes that suit the request each node reaches."""
        per_link = self._per_site(request)[self._link_sites]
        return np.bincount(self._link_rows, per_link, self._node_count).astype(np.int64)

    def smallest(self, request: Request, taken: Sequence[Ints]) -> Ints:
        """Each node's best volume, other than those that the pod's other claims take there."""
        best = np.full(self._node_count, self.none)
        left = np.flatnonzero(self._suiting(request))
        taken_by_link = [numbers[self._link_rows] for numbers in taken]
        # Each other claim spoils at most one of a site's volumes.
        for _ in range(len(taken) + 1):
            if not len(left):
                break
            first = np.full(len(self._site_sizes), self.none)
            np.minimum.at(first, self._sites[left], left)
            offered = first[self._link_sites]
            for numbers in taken_by_link:
                offered[offered == numbers] = self.none
            np.minimum.at(best, self._link_rows, offered)
            left = left[first[self._sites[left]] != left]
        return best

    def all_local(self, request: Request) -> bool:
        """Whether no volume that suits the request is reached by two nodes."""
        return bool((self._site_sizes[self._per_site(request) > 0] <= 1).all())

    def domains(self, request: Request) -> tuple[Ints, Ints]:
        """Sets of nodes that share no suitable volume: an id per node, and a count per set."""
        per_site = self._per_site(request)
        stocked = per_site[self._link_sites] > 0
        rows = self._link_rows[stocked]
        if len(np.unique(rows)) < len(rows):
            return np.zeros(self._node_count, np.int64), per_site.sum(keepdims=True)
        ids = np.full(self._node_count, -1)
        ids[rows] = self._link_sites[stocked]
        return ids, per_site

    def _per_site(self, request: Request) -> Ints:
        return np.bincount(self._sites[self._suiting(request)], minlength=len(self._site_sizes))

    def _suiting(self, request: Request) -> Bools:
        covering = np.array([traits.cover(request.traits) for traits in self._traits], bool)
        suiting: Bools = self.free & (self._sizes >= request.size) & covering[self._trait_ids]
        for requirement in request.selector:
            suiting &= self._passing(requirement)
        return suiting

    def _passing(self, requirement: Requirement) -> Bools:
        by_value = self._labelled.get(requirement.key, {})
        passing = np.full(self.none, requirement.accepts(None))
        for value in requirement.values if requirement.operator in ("In", "NotIn") else by_value:
            passing[by_value.get(value, [])] = requirement.accepts(value)
        return passing

    @cached_property
    def _labelled(self) -> dict[str, dict[str, list[int]]]:
        numbers: dict[str, dict[str, list[int]]] = {}
        for number, volume in enumerate(self.volumes):
            for key, value in volume.labels.items():
                numbers.setdefault(key, {}).setdefault(value, []).append(number)
        return numbers


def _ints(values: Iterable[int]) -> Ints:
    return np.fromiter(values, np.int64)
