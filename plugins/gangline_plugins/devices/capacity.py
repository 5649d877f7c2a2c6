"""A device's capacities, and how much of each a request consumes."""

import math
from functools import lru_cache
from typing import NamedTuple

import msgspec

from gangline.plugin import Quantity, parse_quantity
from gangline_plugins.devices import wire

Amounts = tuple[tuple[str, int], ...]
"""Thousandths, sorted by name."""


class Capacity(NamedTuple):
    name: str
    alias: str
    """The name with the driver's prefix if it was published without, and the other way round."""
    value: int
    default: int
    valid: tuple[int, ...]
    least: int
    most: int
    step: int

    def among(self, amounts: Amounts) -> int | None:
        return max([n for name, n in amounts if name in (self.name, self.alias)], default=None)

    def consumed(self, asked: int | None) -> int | None:
        """None if the policy does not allow so much."""
        if asked is None:
            return self.default
        if self.valid:
            return next((each for each in self.valid if each >= asked), None)
        steps = -((self.least - max(asked, self.least)) // self.step)
        rounded = self.least + steps * self.step
        return rounded if rounded <= self.most else None


def thousandths(quantity: Quantity) -> int:
    """Raises ValueError."""
    if (value := parse_quantity(quantity)) < 0:
        raise ValueError(f"{quantity!r} is negative")
    return math.ceil(value * 1000)


def amounts_of(quantities: dict[str, Quantity]) -> Amounts:
    return tuple(sorted((name, thousandths(each)) for name, each in quantities.items()))


def written(amount: int) -> str:
    for suffix, unit in (("Gi", 1000 << 30), ("Mi", 1000 << 20), ("", 1000)):
        if amount >= unit and amount % unit == 0:
            return f"{amount // unit}{suffix}"
    return f"{amount}m" if amount else "0"


@lru_cache(maxsize=1024)
def read_capacities(driver: str, text: bytes) -> tuple[Capacity, ...]:
    """Raises ValueError."""
    given = msgspec.json.decode(text or b"null", type=dict[str, wire.Capacity] | None) or {}
    return tuple(_capacity(driver, name, given[name]) for name in sorted(given))


@lru_cache(maxsize=4096)
def suffices(capacities: tuple[Capacity, ...], asked: Amounts) -> bool:
    """Whether a whole device has what is asked."""
    return all(
        any(name in (each.name, each.alias) and each.value >= amount for each in capacities)
        for name, amount in asked
    )


@lru_cache(maxsize=4096)
def share_for(capacities: tuple[Capacity, ...], asked: Amounts) -> Amounts | None:
    """What a request consumes of every capacity of a shareable device, if it can be served."""
    share = []
    for each in capacities:
        amount = each.consumed(each.among(asked))
        if amount is None or amount > each.value:
            return None
        share.append((each.name, amount))
    return tuple(share) if suffices(capacities, asked) else None


def fraction(capacities: tuple[Capacity, ...], share: Amounts | None) -> float:
    """The dominant share. With no `share` the device is taken whole."""
    parts = ((each.among(share or ()) or 0) / each.value for each in capacities if each.value)
    return 1 if share is None else min(1, max(parts, default=0))


def _capacity(driver: str, name: str, given: wire.Capacity) -> Capacity:
    policy, value = given.request_policy or wire.Policy(), thousandths(given.value)
    bounds = policy.valid_range or wire.Range()
    return Capacity(
        name,
        name.removeprefix(f"{driver}/") if "/" in name else f"{driver}/{name}",
        value,
        value if policy.default is None else thousandths(policy.default),
        tuple(sorted(map(thousandths, policy.valid_values or ()))),
        thousandths(bounds.min),
        value if bounds.max is None else thousandths(bounds.max),
        thousandths(bounds.step or 0) or 1,
    )
