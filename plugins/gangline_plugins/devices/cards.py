"""Devices that are parts of one piece of hardware, and what is left of it.

A card is all the devices that draw on the same counter sets, or one shareable device. Cards of one
model have the same layout, and those that are also used alike have the same load.
"""

from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import NamedTuple
from zlib import crc32

import numpy as np

from gangline.plugin import Bools, Floats, Ints
from gangline_plugins.devices.capacity import Amounts, Capacity, fraction, share_for

MANY = 2**16
"""How many shares a device has room for if they consume nothing."""

# Comparing every pair of devices is for cards of a usual size.
_MAX_COMPARED = 128
_FITS_INT64 = 2**48


class Part(NamedTuple):
    """One device of a card."""

    draws: tuple[tuple[int, Amounts], ...]
    """By the index of the counter set."""
    capacities: tuple[Capacity, ...] | None
    """None unless it is shareable."""


class Taken(NamedTuple):
    position: int
    whole: bool
    share: Amounts = ()

    @classmethod
    def of(cls, position: int, share: Amounts | None) -> "Taken":
        return cls(position, share is None, share or ())


class Layout:
    def __init__(self, sets: tuple[Amounts, ...], parts: tuple[Part, ...]) -> None:
        self.parts = parts
        self.key = crc32(repr((sets, parts)).encode())
        columns = [(index, name) for index, each in enumerate(sets) for name, _ in each]
        totals = [amount for each in sets for _, amount in each]
        drawn = [{(i, name): n for i, each in x.draws for name, n in each} for x in parts]
        draws = [[each.get(column, 0) for column in columns] for each in drawn]
        huge = max((n for row in (totals, *draws) for n in row), default=0) > _FITS_INT64
        self.totals: Ints = np.array(totals, object if huge else np.int64)
        self.draws: Ints = np.array(draws, self.totals.dtype).reshape(len(parts), len(totals))
        self.shareable: Bools = np.array([each.capacities is not None for each in parts])
        self.count = max(1, len(sets))
        """How many whole devices it stands for: one for each counter set."""
        self.sizes: Floats = np.ones(len(parts))
        """Each device's mean part of a set's counters, so those on one set add up to 1 at most."""
        if (counted := (self.totals > 0) & self.draws.any(axis=0)).any():
            owners = np.array([index for index, _ in columns])[counted]
            shares = (self.draws[:, counted] / self.totals[counted]).astype(float)
            self.sizes = (shares / np.bincount(owners)[owners]).sum(axis=1)

    def size(self, position: int, share: Amounts | None) -> float:
        capacities = self.parts[position].capacities
        return float(self.sizes[position]) * (fraction(capacities, share) if capacities else 1)

    def within(self, outer: Bools) -> Floats:
        """For each device, the size of the largest of `outer` that it is a part of, or 0."""
        sizes = np.zeros(len(self.parts))
        for position in np.flatnonzero(outer).tolist():
            inside = (self.draws <= self.draws[position]).all(axis=1) & self.draws.any(axis=1)
            inside[position] = True
            np.maximum(sizes, inside * self.sizes[position], out=sizes)
        return sizes


class Load:
    """A layout with some devices taken. It never changes."""

    def __init__(self, layout: Layout, taken: tuple[Taken, ...]) -> None:
        self.layout = layout
        self.taken = taken
        self.key = layout.key << 31 ^ crc32(repr(taken).encode())
        self.busy: Bools = np.zeros(len(layout.parts), bool)
        self.busy[[each.position for each in taken]] = True
        self._left = layout.totals - layout.draws[self.busy].sum(axis=0)
        # A shareable device draws on the counters once, however many shares it has.
        fits = ((layout.draws <= self._left) | (layout.draws == 0)).all(axis=1)
        self.free: Bools = np.where(self.busy, layout.shareable, fits)
        """The devices that could be had, if a share then only a small enough one."""
        self.free[[each.position for each in taken if each.whole]] = False
        self._slots: dict[tuple[bytes, Amounts | None], int] = {}

    def plus(self, more: Iterable[Taken]) -> "Load":
        return load_of(self.layout, tuple(sorted((*self.taken, *more))))

    def minus(self, fewer: Iterable[Taken]) -> "Load":
        rest = list(self.taken)
        for each in fewer:
            rest.remove(each)
        return load_of(self.layout, tuple(rest))

    def room_for(self, position: int, share: Amounts | None) -> int:
        """How many more such shares a device can take, or 1 if it can be had whole."""
        if not self.free[position] or share is None:
            return int(self.free[position])
        left = self._capacity_left(position)
        return max(0, min([MANY, *(left[name] // amount for name, amount in share if amount)]))

    def slots(self, members: bytes, asked: Amounts | None) -> int:
        """At most how many requests these devices can serve. With no `asked`, any share counts."""
        if (key := (members, asked)) not in self._slots:
            self._slots[key] = self._count(np.frombuffer(members, bool) & self.free, asked)
        return self._slots[key]

    def is_overdrawn(self, position: int) -> bool:
        short = (self._left < 0) & (self.layout.draws[position] > 0)
        return bool(short.any()) or min(self._capacity_left(position).values(), default=0) < 0

    @cached_property
    def used(self) -> float:
        """The part of the card that is taken."""
        size = self.layout.size
        return sum(size(x.position, None if x.whole else x.share) for x in self.taken)

    @cached_property
    def losses(self) -> Floats:
        """For each device, how much of the free ones could no longer be had once it is taken."""
        layout = self.layout
        if len(layout.parts) > _MAX_COMPARED:
            return layout.sizes
        lost = (layout.draws[:, None] + layout.draws[None] > self._left).any(axis=2)
        np.fill_diagonal(lost, True)
        losses: Floats = lost @ (layout.sizes * self.free) * ~self.busy
        return losses

    def _capacity_left(self, position: int) -> dict[str, int]:
        shares = [each.share for each in self.taken if each.position == position]
        return {
            each.name: each.value - sum([each.among(share) or 0 for share in shares])
            for each in self.layout.parts[position].capacities or ()
        }

    def _count(self, usable: Bools, asked: Amounts | None) -> int:
        room = usable.astype(np.int64)
        for position in np.flatnonzero(usable & self.layout.shareable).tolist():
            capacities = self.layout.parts[position].capacities
            share = () if asked is None else share_for(capacities, asked)
            room[position] = 0 if share is None else self.room_for(position, share)
        # No more devices can be begun than each counter allows for those that draw the least.
        new = (room > 0) & ~self.busy
        drawn = np.cumsum(np.sort(self.layout.draws[new], axis=0), axis=0)
        most = ((drawn <= self._left) | (drawn == 0)).all(axis=1).sum()
        return int(room[self.busy].sum() + np.sort(room[new])[::-1][:most].sum())


layout_of = lru_cache(maxsize=1024)(Layout)
load_of = lru_cache(maxsize=8192)(Load)
