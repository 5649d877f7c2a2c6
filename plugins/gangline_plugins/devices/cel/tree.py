"""The syntax tree of a compiled selector, which the CEL library gives only as protobuf bytes."""

from functools import cache
from typing import Any, TypeAlias

Expr: TypeAlias = Any
"""An `Expr` message, or a dict of its fields. Its class is made at run time."""

# The CEL library ships no message classes. These are the fields of cel/expr/syntax.proto and
# checked.proto that we use, as (number, type). The runtime keeps all other fields unchanged.
_MESSAGES = {
    "Any": {"value": (2, "CheckedExpr")},
    "CheckedExpr": {"expr": (4, "Expr")},
    "Expr": {
        "constant": (3, "Constant"),
        "ident": (4, "Ident"),
        "select": (5, "Select"),
        "call": (6, "Call"),
        "list": (7, "List"),
        "map": (8, "Map"),
        "loop": (9, "Loop"),
    },
    "Constant": {"integer": (3, "uint64"), "text": (6, "bytes"), "data": (7, "bytes")},
    "Ident": {"name": (1, "string")},
    "Select": {"operand": (1, "Expr"), "field": (2, "string"), "test_only": (3, "bool")},
    "Call": {"target": (1, "Expr"), "function": (2, "string"), "args": (3, "Expr[]")},
    "List": {"elements": (1, "Expr[]")},
    "Map": {"entries": (2, "Entry[]")},
    "Entry": {"key": (3, "Expr"), "value": (4, "Expr")},
    "Loop": {
        "variable": (1, "string"),
        "range": (2, "Expr"),
        "accumulator": (3, "string"),
        "start": (4, "Expr"),
        "condition": (5, "Expr"),
        "step": (6, "Expr"),
        "result": (7, "Expr"),
    },
}


def parse(serialized: bytes) -> Any:
    """The message, whose tree is at `value.expr`. Raises ValueError if it nests too deeply."""
    from google.protobuf.message import DecodeError

    try:
        return _message_class().FromString(serialized)
    except DecodeError:
        raise ValueError("it is nested too deeply") from None


def opened(expression: Expr) -> tuple[str, Any]:
    """The name and the value of the one field that is set. Every macro has become a loop."""
    [(field, body)] = expression.ListFields()
    return field.name, body


def operands(expression: Expr) -> list[Expr]:
    """The expressions directly inside this one. A call's target comes before its arguments."""
    match opened(expression):
        case "select", body:
            return [body.operand]
        case "call", body:
            return [body.target, *body.args] if body.HasField("target") else list(body.args)
        case "list", body:
            return list(body.elements)
        case "map", body:
            # An entry of a message literal has a field name in place of a key.
            return [part for entry in body.entries for _, part in entry.ListFields()]
        case "loop", body:
            return [body.range, body.start, body.condition, body.step, body.result]
    return []


@cache
def _message_class() -> Any:
    # A cluster without selectors need not load protobuf.
    from google.protobuf import descriptor_pb2, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="cel.proto")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for field_name, (number, kind) in fields.items():
            field = message.field.add(name=field_name, number=number)
            field.label = field.LABEL_REPEATED if kind.endswith("[]") else field.LABEL_OPTIONAL
            if kind.islower():
                field.type = getattr(field, f"TYPE_{kind.upper()}")
            else:
                field.type_name = kind.removesuffix("[]")
    return message_factory.GetMessages([file])["Any"]
