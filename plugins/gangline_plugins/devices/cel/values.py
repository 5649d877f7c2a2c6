"""Quantities and versions as CEL values.

The CEL library has no custom types, so each is tagged bytes. The bytes are canonical, which makes
`==` and `in` compare by value.
"""

import math
import re

from gangline.plugin import Quantity, parse_quantity

# Kubernetes rounds a quantity away from zero to this many parts of one.
NANO = 10**9

_QUANTITY, _VERSION = b"\xffquantity ", b"\xffsemver "
_NUMBER = r"(?:0|[1-9][0-9]{0,19})"
_PRERELEASE_PART = rf"(?:{_NUMBER}|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
_SEMVER = re.compile(
    rf"({_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-{_PRERELEASE_PART}(?:\.{_PRERELEASE_PART})*)?)"
    r"(?:\+[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?"
)


def quantity(spelling: Quantity) -> bytes:
    if isinstance(spelling, str) and spelling != spelling.strip():
        raise ValueError(f"{spelling!r} is not a quantity: it has spaces around it")
    exact = parse_quantity(spelling) * NANO
    return from_nanos(math.ceil(exact) if exact > 0 else math.floor(exact))


def from_nanos(amount: int) -> bytes:
    return b"%s%d" % (_QUANTITY, amount)


def nanos(value: bytes) -> int:
    if not value.startswith(_QUANTITY):
        raise ValueError("expected a quantity")
    return int(value.removeprefix(_QUANTITY))


def semver(spelling: str, normalize: bool = False) -> bytes:
    match = _SEMVER.fullmatch(_normalized(spelling) if normalize else spelling)
    if not match:
        raise ValueError(f"{spelling!r} is not a semantic version, such as 1.2.3")
    # Build metadata takes no part in any comparison.
    return _VERSION + match[1].encode()


def release(value: bytes) -> list[int]:
    """A version's major, minor and patch numbers."""
    if not value.startswith(_VERSION):
        raise ValueError("expected a semantic version")
    return [int(part) for part in value.removeprefix(_VERSION).partition(b"-")[0].split(b".")]


def compare(left: bytes, right: bytes) -> int:
    if left.startswith(_QUANTITY):
        difference = nanos(left) - nanos(right)
        return (difference > 0) - (difference < 0)
    first, second = _precedence(left), _precedence(right)
    return (first > second) - (first < second)


def _precedence(value: bytes) -> tuple[list[int], bool, list[tuple[bool, int, bytes]]]:
    prerelease = value.partition(b"-")[2]
    parts = [
        (False, int(part), b"") if part.isdigit() else (True, 0, part)
        for part in prerelease.split(b".")
    ]
    return release(value), not prerelease, parts


def _normalized(spelling: str) -> str:
    """Drops a leading v and leading zeros, and fills in a missing minor or patch number."""
    parts = spelling.removeprefix("v").split(".", 2)
    parts = [re.sub(r"^0+(?=[0-9])", "", part) for part in parts]
    return ".".join(parts + ["0"] * (3 - len(parts)))
