"""Makes `device.attributes[domain]` an empty map for a domain that the device lacks.

The CEL library takes only plain dicts. Filling in empty maps would make `domain in
device.attributes` true, so the lookups are rewritten instead.
"""

from collections.abc import Mapping
from enum import Enum, auto

from gangline_plugins.devices.cel import tree
from gangline_plugins.devices.cel.tree import Expr


class _Role(Enum):
    DEVICE = auto()
    DOMAINS = auto()
    OTHER = auto()


def default_unknown_domains(root: Expr) -> None:
    _rewrite(root, {"device": _Role.DEVICE})


def _rewrite(expression: Expr, scope: Mapping[str, _Role]) -> _Role:
    """Rewrites the lookups in an expression, and says what its value is."""
    form, body = tree.opened(expression)
    operands = tree.operands(expression)
    if form == "ident":
        return scope.get(body.name, _Role.OTHER)
    if form == "loop":
        over, start, condition, step, result = operands
        _rewrite(over, scope)
        after = {**scope, body.accumulator: _rewrite(start, scope)}
        inside = {**after, body.variable: _Role.OTHER}
        _rewrite(condition, inside)
        _rewrite(step, inside)
        return _rewrite(result, after)

    roles = [_rewrite(operand, scope) for operand in operands]
    if form == "select" and not body.test_only:
        if roles[0] is _Role.DEVICE and body.field in ("attributes", "capacity"):
            return _Role.DOMAINS
        if roles[0] is _Role.DOMAINS:
            _become(expression, _or_empty(operands[0], {"constant": {"text": body.field.encode()}}))
    elif form == "call" and roles:
        match body.function, roles[0]:
            case "_[_]", _Role.DOMAINS:
                _become(expression, _or_empty(*operands))
            case "_[?_]" | "_?._", _Role.DOMAINS:
                _become(expression, _call("optional.of", _or_empty(*operands)))
            case "_?_:_", _ if roles[1] is roles[2]:
                return roles[1]
    return _Role.OTHER


def _or_empty(domains: Expr, name: Expr) -> Expr:
    """`domains[?name].orValue({})`"""
    return _call("orValue", {"map": {}}, target=_call("_[?_]", domains, name))


def _call(function: str, *args: Expr, target: Expr = None) -> Expr:
    return {"call": {"target": target, "function": function, "args": args}}


def _become(expression: Expr, fields: Expr) -> None:
    expression.CopyFrom(type(expression)(**fields))
