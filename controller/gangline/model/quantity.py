"""Kubernetes quantities: read exactly, and written for people."""

import math
import re
from fractions import Fraction
from functools import lru_cache

Quantity = str | int | float

# Amounts are capped, so that a node's total stays inside int64.
MAX_AMOUNT = 2**56

_SPELLING = re.compile(
    r"([+-]?(?:\d{1,64}\.?\d{0,64}|\.\d{1,64}))(?:[eE]([+-]?\d{1,3})|([KMGTPE]i|[numkMGTPE]))?",
    re.ASCII,
)
_SUFFIXES = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate("num kMGTPE", start=-3)},
    **{f"{letter}i": Fraction(1024) ** power for power, letter in enumerate("KMGTPE", start=1)},
}


@lru_cache(maxsize=4096)
def parse_quantity(quantity: Quantity) -> Fraction:
    """The exact value of a quantity such as `250m`, `1.5Gi` or `1e3`. Raises ValueError."""
    match = _SPELLING.fullmatch(str(quantity).strip())
    if not match:
        raise ValueError(f"{quantity!r} is not a quantity, such as 2, 500m or 16Gi")
    number, exponent, suffix = match.groups()
    return Fraction(number) * _SUFFIXES[suffix or " "] * Fraction(10) ** int(exponent or 0)


@lru_cache(maxsize=4096)
def thousandths(quantity: Quantity) -> int:
    """A resource amount as the API server stores it: rounded up to a thousandth."""
    value = parse_quantity(quantity)
    if value < 0:
        raise ValueError(f"{quantity!r} is negative")
    return math.ceil(value * 1000)


def in_units(resource: str, amount_in_thousandths: int) -> int:
    """CPU is counted in millicores. Everything else is counted in whole units, rounded up."""
    return amount_in_thousandths if resource == "cpu" else -(-amount_in_thousandths // 1000)


def written_amount(resource: str, amount: int) -> str:
    if resource == "cpu":
        return str(amount // 1000) if amount % 1000 == 0 else f"{amount}m"
    in_bytes = resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")
    for suffix, unit in (("Ti", 2**40), ("Gi", 2**30), ("Mi", 2**20)) if in_bytes else ():
        if amount >= unit:
            return f"{amount / unit:.4g}{suffix}"
    return str(amount)
