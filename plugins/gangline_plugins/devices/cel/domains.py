"""Makes `device.attributes[domain]` an empty map for a domain that the device lacks.

The CEL library takes only plain dicts. Filling in empty maps would make `domain in
device.attributes` true, so the lookups are rewritten instead.
"""

from collections.abc import Mapping
from enum import Enum, auto

from gangline_plugins.devices.cel import tree
from gangline_plugins.devices.cel.tree import Form, Message


class _Role(Enum):
    DEVICE = auto()
    DOMAINS = auto()
    OTHER = auto()


def default_unknown_domains(root: Message) -> None:
    _rewrite(root, {"device": _Role.DEVICE})


def _rewrite(expression: Message, scope: Mapping[str, _Role]) -> _Role:
    """Rewrites the lookups in an expression, and says what its value is."""
    form, body = tree.opened(expression)
    operands = tree.operands(expression)
    if form is Form.IDENT:
        return scope.get(body.text(tree.IDENT_NAME), _Role.OTHER)
    if form is Form.LOOP:
        over, start, condition, step, result = operands
        _rewrite(over, scope)
        after = {**scope, body.text(tree.LOOP_ACCUMULATOR): _rewrite(start, scope)}
        inside = {**after, body.text(tree.LOOP_VARIABLE): _Role.OTHER}
        _rewrite(condition, inside)
        _rewrite(step, inside)
        return _rewrite(result, after)

    roles = [_rewrite(operand, scope) for operand in operands]
    if form is Form.SELECT and not body.integer(tree.SELECT_TEST_ONLY):
        field = body.data(tree.SELECT_FIELD)
        if roles[0] is _Role.DEVICE and field in (b"attributes", b"capacity"):
            return _Role.DOMAINS
        if roles[0] is _Role.DOMAINS:
            name = Message().put(Form.CONSTANT, Message().put(tree.CONSTANT_STRING, field))
            expression.become(_domain_or_empty(operands[0], name))
    elif form is Form.CALL and roles:
        match body.text(tree.CALL_FUNCTION), roles[0]:
            case "_[_]", _Role.DOMAINS:
                expression.become(_domain_or_empty(*operands))
            case "_[?_]" | "_?._", _Role.DOMAINS:
                expression.become(_call(b"optional.of", _domain_or_empty(*operands)))
            case "_?_:_", _ if roles[1] is roles[2]:
                return roles[1]
    return _Role.OTHER


def _domain_or_empty(domains: Message, name: Message) -> Message:
    or_empty = _call(b"orValue", Message().put(Form.MAP, Message()))
    or_empty.part(Form.CALL).put(tree.CALL_TARGET, _call(b"_[?_]", domains, name))
    return or_empty


def _call(function: bytes, *arguments: Message) -> Message:
    call = Message().put(tree.CALL_FUNCTION, function).put(tree.CALL_ARGUMENTS, *arguments)
    return Message().put(Form.CALL, call)
