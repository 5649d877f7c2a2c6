"""Builtins to typed settings, refusing what a lenient decoder would silently ignore."""

import re
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from gangline.errors import InputError
from gangline.text import printable, suggestion

T = TypeVar("T")

NOT_A_KEY = msgspec.Meta(extra={"not_a_key": True})
"""Annotates a field that the program fills in, and that the input may not set."""

_RECORDS = (inspect.StructType, inspect.DataclassType, inspect.TypedDictType)
_COLLECTIONS = (inspect.ListType, inspect.VarTupleType, inspect.SetType, inspect.FrozenSetType)
_LOCATED = re.compile(r"(.*) - at (?:`key` in )?`\$\.?(.*)`", re.DOTALL)


def convert_strictly(value: object, type_: type[T], where: str) -> T:
    """Convert `value`, or raise an InputError that starts with `where` and names the field.

    An unknown key is an error at any depth. A null stands for the field's default, as it does
    in Kubernetes, unless the field can itself be None.
    """
    try:
        return msgspec.convert(_checked(value, inspect.type_info(type_), ""), type_)
    except _UnknownNameError as error:
        raise InputError(printable(f"{where}: {error}")) from None
    except msgspec.ValidationError as error:
        message = str(error)
        if located := _LOCATED.fullmatch(message):
            message = f"{located[2]}: {located[1]}" if located[2] else located[1]
        raise InputError(printable(f"{where}: {message}")) from None


class _UnknownNameError(Exception):
    pass


def _checked(value: Any, expected: inspect.Type, path: str) -> Any:
    """The value without its nulls that mean "default". Wrong types are left to msgspec."""
    if isinstance(expected, inspect.Metadata):
        return _checked(value, expected.type, path)
    if isinstance(expected, inspect.UnionType):
        for option in expected.types:
            if _is_meant(option, value, alone=_count_records(expected) == 1):
                return _checked(value, option, path)
    elif isinstance(expected, inspect.LiteralType):
        if isinstance(value, str) and value not in expected.values:
            advice = suggestion(value, map(str, expected.values))
            raise _UnknownNameError(f"{path}: unknown value {value!r}. {advice}")
    elif isinstance(value, dict):
        if isinstance(expected, _RECORDS):
            return _checked_record(value, expected, path)
        if isinstance(expected, inspect.DictType):
            return {
                key: _checked(item, expected.value_type, _joined(path, key))
                for key, item in value.items()
            }
    elif isinstance(value, list | tuple):
        item_types = _item_types(expected, len(value))
        if len(item_types) == len(value):
            return [_checked(item, item_types[i], f"{path}[{i}]") for i, item in enumerate(value)]
    return value


def _checked_record(
    value: dict[Any, Any],
    record: inspect.StructType | inspect.DataclassType | inspect.TypedDictType,
    path: str,
) -> dict[Any, Any]:
    fields = {field.encode_name: field for field in record.fields if _is_a_key(field.type)}
    checked = {}
    for key, item in value.items():
        if isinstance(record, inspect.StructType) and key == record.tag_field:
            checked[key] = item
        elif (field := fields.get(key)) is None:
            advice = suggestion(str(key), fields)
            raise _UnknownNameError(f"{_joined(path, key)}: unknown key. {advice}")
        elif item is not None or field.required or _can_be_none(field.type):
            checked[key] = _checked(item, field.type, _joined(path, key))
    return checked


def _is_meant(option: inspect.Type, value: Any, *, alone: bool) -> bool:
    """Whether msgspec would read the value as this member of a union."""
    option = _bare(option)
    if isinstance(value, list | tuple):
        return isinstance(option, (*_COLLECTIONS, inspect.TupleType))
    if not isinstance(value, dict):
        return False
    if isinstance(option, inspect.StructType) and not alone:
        return bool(value.get(option.tag_field) == option.tag)
    return isinstance(option, (*_RECORDS, inspect.DictType))


def _count_records(union: inspect.UnionType) -> int:
    return sum(isinstance(_bare(option), _RECORDS) for option in union.types)


def _item_types(expected: inspect.Type, count: int) -> tuple[inspect.Type, ...]:
    if isinstance(expected, _COLLECTIONS):
        return (expected.item_type,) * count
    return expected.item_types if isinstance(expected, inspect.TupleType) else ()


def _bare(type_: inspect.Type) -> inspect.Type:
    return type_.type if isinstance(type_, inspect.Metadata) else type_


def _is_a_key(type_: inspect.Type) -> bool:
    return not (isinstance(type_, inspect.Metadata) and type_.extra == NOT_A_KEY.extra)


def _can_be_none(type_: inspect.Type) -> bool:
    type_ = _bare(type_)
    if isinstance(type_, inspect.UnionType):
        return type_.includes_none
    return isinstance(type_, inspect.AnyType | inspect.NoneType)


def _joined(path: str, key: object) -> str:
    return f"{path}.{key}" if path else str(key)
