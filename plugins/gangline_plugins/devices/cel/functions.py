"""The functions that Kubernetes adds to CEL: quantities, versions, sets and lists."""

from collections.abc import Callable
from typing import Any, NamedTuple

from gangline_plugins.devices.cel.substrings import SUBSTRING, substring
from gangline_plugins.devices.cel.values import (
    NANO,
    compare,
    from_nanos,
    nanos,
    quantity,
    release,
    semver,
)


class Function(NamedTuple):
    """One overload. Types are named as in `cel.Type`; a ValueError becomes a CEL error."""

    name: str
    parameters: tuple[str, ...]
    result: str
    run: Callable[..., Any]
    is_member: bool = False


def _member(
    name: str, parameters: tuple[str, ...], result: str, run: Callable[..., Any]
) -> Function:
    return Function(name, parameters, result, run, is_member=True)


def _succeeds(run: Callable[..., object]) -> Callable[..., bool]:
    def attempt(*arguments: object) -> bool:
        try:
            run(*arguments)
        except ValueError:
            return False
        return True

    return attempt


def _as_integer(value: bytes) -> int:
    whole, fraction = divmod(nanos(value), NANO)
    if fraction or not -(2**63) <= whole < 2**63:
        raise ValueError("the quantity is not a 64-bit integer")
    return whole


def _is_integer(value: bytes) -> bool:
    nanos(value)  # A version is an error, and not just false.
    return _succeeds(_as_integer)(value)


def _as_float(value: bytes) -> float:
    try:
        return nanos(value) / NANO
    except OverflowError:
        return _sign(value) * float("inf")


def _sign(value: bytes) -> int:
    return compare(from_nanos(nanos(value)), from_nanos(0))


def _contains_all(items: list[Any], wanted: list[Any]) -> bool:
    return all(_contains(items, each) for each in wanted)


def _contains(items: list[Any], wanted: Any) -> bool:
    # Python takes True for 1, which CEL does not.
    return any(x == wanted and isinstance(x, bool) == isinstance(wanted, bool) for x in items)


def _includes(value: Any, wanted: Any) -> bool:
    return _contains(value if isinstance(value, list) else [value], wanted)


def _ordered(items: list[Any]) -> list[Any]:
    if any(isinstance(item, bytearray | list | dict) for item in items):
        raise ValueError("the list's items have no order")
    return sorted(items)


def _extreme(position: int) -> Callable[[list[Any]], Any]:
    def pick(items: list[Any]) -> Any:
        if not items:
            raise ValueError("an empty list has no least or greatest item")
        return _ordered(items)[position]

    return pick


_ONE, _TWO, _WITH_INT = ("BYTES",), ("BYTES", "BYTES"), ("BYTES", "INT")
_LISTS = ("LIST", "LIST")
_SCALARS = ("STRING", "INT", "BOOL", "BYTES")

# Numbers are declared DYN: Kubernetes lets an int be compared with a double, and this type
# checker allows that only for values whose type it does not know.
FUNCTIONS = (
    Function("quantity", ("STRING",), "BYTES", quantity),
    Function("isQuantity", ("STRING",), "BOOL", _succeeds(quantity)),
    Function("sign", _ONE, "DYN", _sign),
    _member("sign", _ONE, "DYN", _sign),
    _member("isInteger", _ONE, "BOOL", _is_integer),
    _member("asInteger", _ONE, "DYN", _as_integer),
    _member("asApproximateFloat", _ONE, "DYN", _as_float),
    _member("add", _TWO, "BYTES", lambda a, b: from_nanos(nanos(a) + nanos(b))),
    _member("add", _WITH_INT, "BYTES", lambda a, b: from_nanos(nanos(a) + b * NANO)),
    _member("sub", _TWO, "BYTES", lambda a, b: from_nanos(nanos(a) - nanos(b))),
    _member("sub", _WITH_INT, "BYTES", lambda a, b: from_nanos(nanos(a) - b * NANO)),
    _member("compareTo", _TWO, "DYN", compare),
    _member("isGreaterThan", _TWO, "BOOL", lambda a, b: compare(a, b) > 0),
    _member("isLessThan", _TWO, "BOOL", lambda a, b: compare(a, b) < 0),
    Function("semver", ("STRING",), "BYTES", semver),
    Function("semver", ("STRING", "BOOL"), "BYTES", semver),
    Function("isSemver", ("STRING",), "BOOL", _succeeds(semver)),
    Function("isSemver", ("STRING", "BOOL"), "BOOL", _succeeds(semver)),
    _member("major", _ONE, "DYN", lambda version: release(version)[0]),
    _member("minor", _ONE, "DYN", lambda version: release(version)[1]),
    _member("patch", _ONE, "DYN", lambda version: release(version)[2]),
    Function("sets.contains", _LISTS, "BOOL", _contains_all),
    Function(
        "sets.equivalent", _LISTS, "BOOL", lambda a, b: _contains_all(a, b) and _contains_all(b, a)
    ),
    Function("sets.intersects", _LISTS, "BOOL", lambda a, b: any(_contains(a, x) for x in b)),
    *(_member("includes", (kind, kind), "BOOL", _includes) for kind in _SCALARS),
    *(_member("includes", ("LIST", kind), "BOOL", _includes) for kind in _SCALARS),
    _member("isSorted", ("LIST",), "BOOL", lambda items: items == _ordered(items)),
    _member("sum", ("LIST",), "DYN", lambda items: sum(items[1:], items[0]) if items else 0),
    _member("min", ("LIST",), "DYN", _extreme(0)),
    _member("max", ("LIST",), "DYN", _extreme(-1)),
    _member(SUBSTRING, ("STRING", "INT", "INT"), "STRING", substring),
)
