"""The syntax tree of a compiled selector, which the CEL library gives only as protobuf bytes."""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum

_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5
_FIXED_WIDTHS = {_FIXED64: 8, _FIXED32: 4}

# Field numbers, from cel/expr/syntax.proto.
CONSTANT_INT, CONSTANT_STRING, CONSTANT_BYTES = 3, 6, 7
IDENT_NAME = 1
SELECT_OPERAND, SELECT_FIELD, SELECT_TEST_ONLY = 1, 2, 3
CALL_TARGET, CALL_FUNCTION, CALL_ARGUMENTS = 1, 2, 3
LIST_ELEMENTS = 1
MAP_ENTRIES, ENTRY_KEY, ENTRY_VALUE = 2, 3, 4
LOOP_VARIABLE, LOOP_RANGE, LOOP_ACCUMULATOR, LOOP_START = 1, 2, 3, 4
LOOP_CONDITION, LOOP_STEP, LOOP_RESULT = 5, 6, 7
_ANY_VALUE, _CHECKED_ROOT = 2, 4


class Form(IntEnum):
    """What an expression is. Every macro, `cel.bind` too, has become a loop."""

    CONSTANT = 3
    IDENT = 4
    SELECT = 5
    CALL = 6
    LIST = 7
    MAP = 8
    LOOP = 9


class Message:
    """A protobuf message without a schema. Parts that are read as messages can be edited."""

    def __init__(self, encoded: bytes = b"") -> None:
        self._values: dict[int, list[int | bytes | Message]] = {}
        self._wire_types: dict[int, int] = {}
        for number, wire_type, value in _fields(encoded):
            self._values.setdefault(number, []).append(value)
            self._wire_types[number] = wire_type

    def has(self, number: int) -> bool:
        return number in self._values

    def parts(self, number: int) -> list[Message]:
        values = self._values.get(number, [])
        values[:] = [Message(value) if isinstance(value, bytes) else value for value in values]
        return [value for value in values if isinstance(value, Message)]

    def part(self, number: int) -> Message:
        return self.parts(number)[0]

    def data(self, number: int) -> bytes:
        return next((v for v in self._values.get(number, []) if isinstance(v, bytes)), b"")

    def text(self, number: int) -> str:
        return self.data(number).decode(errors="replace")

    def integer(self, number: int) -> int:
        return next((v for v in self._values.get(number, []) if isinstance(v, int)), 0)

    def put(self, number: int, *values: bytes | Message) -> Message:
        self._values[number] = list(values)
        self._wire_types[number] = _DELIMITED
        return self

    def become(self, other: Message) -> None:
        self._values, self._wire_types = other._values, other._wire_types

    def __bytes__(self) -> bytes:
        encoded = bytearray()
        for number, values in self._values.items():
            wire_type = self._wire_types[number]
            for value in values:
                payload = _varint(value) if isinstance(value, int) else bytes(value)
                encoded += _varint(number << 3 | wire_type)
                encoded += _varint(len(payload)) + payload if wire_type == _DELIMITED else payload
        return bytes(encoded)


def root_of(serialized: Message) -> Message:
    return serialized.part(_ANY_VALUE).part(_CHECKED_ROOT)


def opened(expression: Message) -> tuple[Form, Message]:
    form = next(form for form in Form if expression.has(form))
    return form, expression.part(form)


def operands(expression: Message) -> list[Message]:
    """The expressions directly inside this one. A call's target comes before its arguments."""
    form, body = opened(expression)
    match form:
        case Form.SELECT:
            return body.parts(SELECT_OPERAND)
        case Form.CALL:
            return body.parts(CALL_TARGET) + body.parts(CALL_ARGUMENTS)
        case Form.LIST:
            return body.parts(LIST_ELEMENTS)
        case Form.MAP:
            entries = body.parts(MAP_ENTRIES)
            return [part for e in entries for part in e.parts(ENTRY_KEY) + e.parts(ENTRY_VALUE)]
        case Form.LOOP:
            numbers = (LOOP_RANGE, LOOP_START, LOOP_CONDITION, LOOP_STEP, LOOP_RESULT)
            return [body.part(number) for number in numbers]
    return []


def constant_text(expression: Message) -> str | None:
    form, body = opened(expression)
    return body.text(CONSTANT_STRING) if form is Form.CONSTANT else None


def _fields(encoded: bytes) -> Iterator[tuple[int, int, int | bytes]]:
    at = 0
    while at < len(encoded):
        tag, at = _read_varint(encoded, at)
        number, wire_type = divmod(tag, 8)
        if wire_type == _VARINT:
            value, at = _read_varint(encoded, at)
            yield number, wire_type, value
            continue
        if wire_type == _DELIMITED:
            width, at = _read_varint(encoded, at)
        else:
            width = _FIXED_WIDTHS[wire_type]
        yield number, wire_type, encoded[at : at + width]
        at += width


def _read_varint(encoded: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while encoded[at] & 0x80:
        value |= (encoded[at] & 0x7F) << shift
        shift += 7
        at += 1
    return value | encoded[at] << shift, at + 1


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)
