"""Device selectors: whether a CEL expression holds for a device."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Self

import msgspec

from gangline_plugins.devices.cel import tree
from gangline_plugins.devices.cel.cost import worst_cost
from gangline_plugins.devices.cel.domains import default_unknown_domains
from gangline_plugins.devices.cel.functions import FUNCTIONS
from gangline_plugins.devices.cel.substrings import redirect_substrings
from gangline_plugins.devices.cel.values import quantity, semver

if TYPE_CHECKING:
    import cel_expr_python.cel as cel

MAX_LENGTH = 10 * 1024
# A tenth of the API server's limit: while a selector runs, the scheduler does nothing else.
MAX_COST = 100_000

_LONGEST_REASON = 200
_TOO_COSTLY = (
    f"the selector is too costly: it could take more than {MAX_COST:,} steps on one device; "
    "nest fewer loops, or use shorter lists and patterns"
)
_PLAIN_USE = re.compile(
    r"""\bdevice\.(?:driver\b|(?:attributes|capacity)\[(?:device\.driver|'[\w.-]*'|"[\w.-]*")\]"""
    r"""(?:\.(\w+)\b(?!\s*\()|\['(\w+)'\]|\["(\w+)"\]))"""
)


class SelectorError(Exception):
    """A selector cannot be used. The message is for whoever wrote it."""


class CelDevice(bytes):
    """What a selector sees of a device, as canonical JSON, so that equal devices share verdicts."""

    def __new__(
        cls,
        driver: str,
        attributes: Mapping[str, Mapping[str, Any]],
        capacity: Mapping[str, Any],
        allow_multiple_allocations: bool = False,
    ) -> Self:
        content = (driver, attributes, capacity, allow_multiple_allocations)
        return super().__new__(cls, msgspec.json.encode(content, enc_hook=dict, order="sorted"))

    @cached_property
    def variables(self) -> dict[str, Any]:
        """Raises ValueError for an attribute or capacity that cannot be read."""
        driver, attributes, capacity, shareable = msgspec.json.decode(self)
        device = {
            "driver": driver,
            "attributes": _by_domain(driver, attributes, _attribute),
            "capacity": _by_domain(driver, capacity, _capacity),
            "allowMultipleAllocations": shareable,
        }
        return {"device": device}

    def values_of(self, attribute: str) -> frozenset[object]:
        """What a constraint compares: the items of a list or the one scalar, each with its type."""
        driver, attributes, *_ = msgspec.json.decode(self)
        entry = attributes.get(attribute) or attributes.get(attribute.removeprefix(f"{driver}/"))
        return frozenset(
            (kind.removesuffix("s"), str(item))
            for kind, value in (entry or {}).items()
            for item in (value if isinstance(value, list) else [value])
        )

    def only(self, names: frozenset[str]) -> CelDevice:
        """Without its other attributes and capacities, such as a UUID that no other device has."""
        driver, *fields, shareable = msgspec.json.decode(self)
        attributes, capacity = (
            {name: value for name, value in each.items() if name.rpartition("/")[2] in names}
            for each in fields
        )
        return CelDevice(driver, attributes, capacity, shareable)

    def extent(self) -> tuple[int, int]:
        """The most domains, and the most names in one, that a loop could go through."""
        maps = [self.variables["device"][field] for field in ("attributes", "capacity")]
        names = (len(domain) for domains in maps for domain in domains.values())
        return max(map(len, maps)), max(names, default=0)


def check(expression: str) -> None:
    """Raises SelectorError for an expression that no device could be matched against."""
    if isinstance(compiled := _compiled(expression), str):
        raise SelectorError(compiled)


def matches(expression: str, device: CelDevice) -> bool:
    """Raises SelectorError where `check` would, and if the expression fails on this device."""
    names = _names_read(expression)
    verdict = _verdict(expression, device if names is None else device.only(names))
    if isinstance(verdict, str):
        raise SelectorError(verdict)
    return verdict


@lru_cache(maxsize=1024)
def _names_read(expression: str) -> frozenset[str] | None:
    """The attributes and capacities that it reads. None unless it plainly names each."""
    rest = _PLAIN_USE.sub("", expression)
    if "device" in rest or "//" in expression:
        return None
    return frozenset(name for found in _PLAIN_USE.findall(expression) for name in found)


# Both caches give a failure as its message, so that failures are remembered too.
@lru_cache(maxsize=2**17)
def _verdict(expression: str, device: CelDevice) -> bool | str:
    if isinstance(compiled := _compiled(expression), str):
        return compiled
    try:
        if not _affordable(expression, *device.extent()):
            return _TOO_COSTLY
        result = compiled.eval(data=device.variables)
        kind, value = result.type().name(), result.value()
    except (RuntimeError, ValueError) as error:
        return f"the selector failed on a device: {_reason(error)}"
    if kind == "ERROR":
        return f"the selector failed on a device: {_reason(value)}"
    return value if isinstance(value, bool) else _not_boolean(kind)


@lru_cache(maxsize=1024)
def _compiled(expression: str) -> cel.Expression | str:
    if len(expression.encode(errors="replace")) > MAX_LENGTH:
        return f"the selector is longer than {MAX_LENGTH} bytes"
    try:
        checked = _environment().compile(expression)
        if (kind := checked.return_type().name()) not in ("BOOL", "DYN"):
            return _not_boolean(kind)
        message = _as_message(checked)
        if worst_cost(message.value.expr, domains=1, names=1) > MAX_COST:
            return _TOO_COSTLY
        default_unknown_domains(message.value.expr)
        return _environment().deserialize(message.SerializeToString())
    except (RuntimeError, TypeError, ValueError) as error:
        return f"the selector does not compile: {_reason(error)}"


@lru_cache(maxsize=4096)
def _affordable(expression: str, domains: int, names: int) -> bool:
    root = _as_message(_environment().compile(expression)).value.expr
    return worst_cost(root, domains, names) <= MAX_COST


def _as_message(checked: cel.Expression) -> Any:
    message = tree.parse(checked.serialize())
    redirect_substrings(message.value.expr)
    return message


@cache
def _environment() -> cel.Env:
    # Imported late: a cluster without selectors need not load 40 MB of libraries.
    import cel_expr_python.cel as cel
    from cel_expr_python.ext.ext_bindings import ExtBindings
    from cel_expr_python.ext.ext_lists import ExtLists
    from cel_expr_python.ext.ext_optional import ExtOptional
    from cel_expr_python.ext.ext_strings import ExtStrings

    overloads: dict[str, list[cel.Overload]] = {}
    for number, function in enumerate(FUNCTIONS):
        overload = cel.Overload(
            f"kubernetes_{number}",
            return_type=getattr(cel.Type, function.result),
            parameters=[getattr(cel.Type, name) for name in function.parameters],
            is_member=function.is_member,
            impl=function.run,
        )
        overloads.setdefault(function.name, []).append(overload)
    return cel.NewEnv(
        variables={"device": cel.Type.Map(cel.Type.STRING, cel.Type.DYN)},
        functions=[cel.FunctionDecl(name, each) for name, each in overloads.items()],
        extensions=[ExtBindings(), ExtLists(), ExtOptional(), ExtStrings()],
    )


def _by_domain(
    driver: str, entries: Mapping[str, Any], read: Callable[[Any], object]
) -> dict[str, dict[str, object]]:
    domains: dict[str, dict[str, object]] = {}
    for qualified_name, entry in entries.items():
        domain, _, name = qualified_name.rpartition("/")
        try:
            if (value := read(entry)) is not None:
                domains.setdefault(domain or driver, {})[name] = value
        except ValueError as error:
            raise ValueError(f"{qualified_name}: {error}") from None
    return domains


def _attribute(entry: Any) -> object:
    """None for a type that we do not know, so that only a selector that reads it fails."""
    match entry:
        case {"string": str(value)} | {"bool": bool(value)} | {"int": int(value)}:
            return value
        case {"version": str(version)}:
            return semver(version)
        case {"strings": [*items]} | {"bools": [*items]} | {"ints": [*items]}:
            return items
        case {"versions": [*versions]}:
            return [semver(str(each)) for each in versions]
    return None


def _capacity(entry: Any) -> bytes:
    return quantity(str(entry.get("value") if isinstance(entry, dict) else entry))


def _not_boolean(kind: str) -> str:
    return f"the selector must give true or false, but gives a value of type {kind.lower()}"


def _reason(error: object) -> str:
    """The first line of the library's message, without its status codes."""
    line = str(error).partition("\n")[0]
    line = re.sub(r"^(?:[A-Z_]+: )+| \[[A-Z_]+\]$| \(in container ''\)", "", line)
    return re.sub(r"^<input>:(\d+):(\d+)", r"line \1, column \2", line)[:_LONGEST_REASON]
