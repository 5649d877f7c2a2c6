"""The most that a selector can cost on a device, since an evaluation cannot be interrupted.

A unit is one step of the interpreter, or ten characters or items that a function goes through.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from gangline_plugins.devices.cel import tree
from gangline_plugins.devices.cel.functions import FUNCTIONS
from gangline_plugins.devices.cel.tree import Expr

_ITEMS_PER_UNIT = 10
_PYTHON_CALL = 50
_IN_PYTHON = frozenset(function.name for function in FUNCTIONS)
_LOOKUPS = frozenset({"_[_]", "_[?_]", "_?._", "first", "last", "min", "max"})
_CHOICES = frozenset(
    {"_?_:_", "or", "orValue", "value", "dyn", "optional.of", "optional.ofNonZeroValue"}
)
_CONSTANT_TIME = _CHOICES | {"_[_]", "_[?_]", "_?._", "hasValue", "_&&_", "_||_"}
_PAIRWISE = frozenset(
    {"contains", "indexOf", "lastIndexOf", "replace", "split"}
    | {"sets.contains", "sets.equivalent", "sets.intersects"}
)
_SELF_COMPARING = frozenset({"distinct", "sort", "@sortByAssociatedKeys"})
_GIVE_SCALARS = frozenset(
    {"_==_", "_!=_", "_<_", "_<=_", "_>_", "_>=_", "_&&_", "_||_", "!_", "@in", "size", "int"}
    | {"matches", "contains", "startsWith", "endsWith", "indexOf", "lastIndexOf", "hasValue"}
    | {"includes"}
)
# This is the length of a double at the greatest precision that `format` accepts.
_LONGEST_FORMATTED_NUMBER = 1400
_LONGEST_PRINTED_SCALAR = 40
# A pattern is compiled at every call, with a copy of x for each repeat in x{n}.
_REGEX_STATE = 60
_MOST_REPEATS = 1000
_UNICODE_CLASS_STATES = 500
# This size stands for "unknown", and keeps the arithmetic small.
_UNBOUNDED = 10**12


@dataclass(frozen=True)
class _Size:
    """Bounds a value: its length, what a lookup in it gives, and what a loop over it is given."""

    length: int = 1
    item: _Size | None = None
    turn: _Size | None = None

    @cached_property
    def weight(self) -> int:
        each = max((part.weight for part in (self.item, self.turn) if part), default=1)
        return min(_UNBOUNDED, max(1, self.length * each))


class _Device(_Size):
    """Two of its fields are its `item`. The others are no larger than a name."""


_SCALAR = _Size()
# The API's limit for a device's names and values.
_NAME = _Size(64)


def worst_cost(root: Expr, domains: int, names: int) -> int:
    """On a device with at most this many domains, and this many names in each."""
    by_domain = _Size(domains, _Size(names, _NAME, _NAME), _NAME)
    return _estimate(root, {"device": _Device(4, by_domain, _NAME)})[0]


def _estimate(expression: Expr, scope: Mapping[str, _Size]) -> tuple[int, _Size]:
    form, body = tree.opened(expression)
    operands = tree.operands(expression)
    if form == "loop":
        return _estimate_loop(body.variable, body.accumulator, operands, scope)
    estimates = [_estimate(operand, scope) for operand in operands]
    cost = 1 + sum(cost for cost, _ in estimates)
    sizes = [size for _, size in estimates]
    match form:
        case "constant":
            return cost, _Size(len(body.text or body.data))
        case "ident":
            return cost, scope.get(body.name, _SCALAR)
        case "select" if isinstance(sizes[0], _Device):
            has_domains = body.field in ("attributes", "capacity")
            return cost, (has_domains and sizes[0].item) or _NAME
        case "select":
            return cost, sizes[0].item or _SCALAR
        case "list":
            return cost, _list_of(len(sizes), _widest(*sizes))
        case "map":
            return cost, _Size(len(sizes) // 2, _widest(*sizes[1::2]), _widest(*sizes[::2]))
    function = body.function
    result = _result_size(function, operands, sizes)
    return cost + _call_cost(function, operands, sizes, result), result


def _estimate_loop(
    name: str, accumulator: str, operands: Sequence[Expr], scope: Mapping[str, _Size]
) -> tuple[int, _Size]:
    over, start, condition, step, result = operands
    range_cost, items = _estimate(over, scope)
    start_cost, initial = _estimate(start, scope)
    inside = {**scope, accumulator: initial, name: items.turn or _SCALAR}
    step_cost, stepped = _estimate(step, inside)
    turn_cost = _estimate(condition, inside)[0] + step_cost
    final = initial
    if stepped.item and items.length:
        # `map` and `filter` copy their list to add each item.
        final = replace(stepped, length=items.length)
        turn_cost += items.length // 2
    result_cost, size = _estimate(result, {**scope, accumulator: final})
    return range_cost + start_cost + items.length * turn_cost + result_cost, size


def _call_cost(
    function: str, operands: Sequence[Expr], sizes: Sequence[_Size], result: _Size
) -> int:
    weights = [size.weight for size in sizes]
    if function in _CONSTANT_TIME:
        return weights[-1] // _ITEMS_PER_UNIT if function in _LOOKUPS else 0
    if function == "matches":
        states = _regex_states(operands[1], sizes[1])
        return states * (_REGEX_STATE + weights[0] // _ITEMS_PER_UNIT)
    if function in _PAIRWISE:
        work = weights[0] * weights[1] // _ITEMS_PER_UNIT + sum(weights)
    elif function in _SELF_COMPARING:
        work = sizes[-1].length * weights[-1]
    elif function in ("_==_", "_!=_"):
        work = min(weights)
    elif function == "size":
        work = sizes[0].length
    elif function == "@in":
        work = weights[0] * max(1, sizes[1].length)
    else:
        work = sum(weights)
    cost = (work + result.weight) // _ITEMS_PER_UNIT
    if function in _IN_PYTHON:
        items = [size.length for size in sizes if size.item]
        cost += _PYTHON_CALL + _ITEMS_PER_UNIT * (sum(items) + math.prod(items))
    return cost


def _result_size(function: str, operands: Sequence[Expr], sizes: Sequence[_Size]) -> _Size:
    if not sizes or function in _GIVE_SCALARS:
        return _SCALAR
    first, last = sizes[0], sizes[-1]
    widest = _widest(*sizes) or _SCALAR
    if function in _LOOKUPS:
        return first.item or _SCALAR
    match function:
        case "_+_":
            return replace(widest, length=min(_UNBOUNDED, first.length + last.length))
        case "replace":
            return _Size(min(_UNBOUNDED, first.length + (first.length + 1) * sizes[2].length))
        case "split":
            return _list_of(first.length + 1, first)
        case "join":
            return _Size(first.weight + (first.length * last.length if len(sizes) > 1 else 0))
        case "format":
            numbers = _LONGEST_FORMATTED_NUMBER * last.length
            return _Size(first.length + numbers + _LONGEST_PRINTED_SCALAR * last.weight)
        case "strings.quote":
            return _Size(2 * first.length + 2)
        case "string" | "quantity" | "semver" | "add" | "sub":
            return _Size(max(widest.length, _LONGEST_PRINTED_SCALAR))
        case "flatten":
            return _list_of(first.weight, _any_level(first.item))
        case "lists.range":
            form, body = tree.opened(operands[0])
            count = body.integer if form == "constant" else _UNBOUNDED
            return _list_of(count, _SCALAR)
    return widest


def _regex_states(pattern: Expr, size: _Size) -> int:
    if not pattern.HasField("constant"):
        return size.length * _MOST_REPEATS
    text: str = pattern.constant.text.decode(errors="replace")
    counts = [max(1, int(count)) for count in re.findall(r"([0-9]{1,4}),?\}", text)]
    classes = text.lower().count("\\p") * _UNICODE_CLASS_STATES
    of_groups = re.findall(r"\)\{(?:[0-9]+,)?([0-9]{1,4})", text)
    copies = min(math.prod(max(1, int(count)) for count in of_groups), _MOST_REPEATS)
    return (len(text) + sum(counts) + classes * max(counts, default=1)) * copies


def _widest(*sizes: _Size | None) -> _Size | None:
    distinct = list({id(size): size for size in sizes if size}.values())
    if len(distinct) <= 1:
        return distinct[0] if distinct else None
    item = _widest(*(size.item for size in distinct))
    only_lists = all(size.turn is size.item for size in distinct)
    turn = item if only_lists else _widest(*(size.turn for size in distinct))
    return _Size(max(size.length for size in distinct), item, turn)


def _list_of(length: int, item: _Size | None) -> _Size:
    return _Size(length, item, item)


def _any_level(size: _Size | None) -> _Size | None:
    return _widest(size, _any_level(size.item)) if size else None
