"""Builtins to typed settings, refusing what a lenient decoder would silently ignore.

msgspec checks the values. It cannot refuse unknown keys in a plugin's own types, suggest a name,
or read null as the default, so one walk does those first.
"""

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
_NAME_PATTERN = re.compile(r"Expected `str` matching regex '\^\[a-z0-9\][^']*'")
_NOT_A_NAME = "expected a name of lower-case letters, digits and dashes, such as team-a"
_LOCATED = re.compile(r"(.*) - at (?:`key` in )?`\$\.?(.*)`", re.DOTALL)


def convert_strictly(value: object, type_: type[T], where: str) -> T:
    """Convert `value`, or raise an InputError that starts with `where` and names the field.

    An unknown key is an error at any depth. A null stands for the field's default, as it does
    in Kubernetes, unless the field can itself be None.
    """
    try:
        return msgspec.convert(_checked(value, inspect.type_info(type_), ""), type_)
    except msgspec.ValidationError as error:
        message = _NAME_PATTERN.sub(_NOT_A_NAME, str(error))
        if located := _LOCATED.fullmatch(message):
            message = f"{located[2]}: {located[1]}" if located[2] else located[1]
        raise InputError(printable(f"{where}: {message}")) from None


def _checked(value: Any, expected: inspect.Type, path: str) -> Any:
    """The value without its nulls that mean "default". Wrong types are left to msgspec."""
    options = _options(expected)
    is_tagged = sum(isinstance(option, _RECORDS) for option in options) > 1
    for option in options:
        match value, option:
            case str(), inspect.LiteralType(values) if len(options) == 1 and value not in values:
                advice = suggestion(value, map(str, values))
                raise msgspec.ValidationError(f"{path}: unknown value {value!r}. {advice}")
            case dict(), inspect.StructType(tag_field=key, tag=tag) if is_tagged:
                if value.get(key) == tag:
                    return _checked_record(value, option, path)
            case dict(), _ if isinstance(option, _RECORDS):
                return _checked_record(value, option, path)
            case dict(), inspect.DictType(value_type=each):
                return {k: _checked(item, each, _joined(path, k)) for k, item in value.items()}
            case list() | tuple(), inspect.CollectionType(item_type=each):
                return [_checked(item, each, f"{path}[{i}]") for i, item in enumerate(value)]
            case list() | tuple(), inspect.TupleType(types) if len(types) == len(value):
                return [_checked(item, types[i], f"{path}[{i}]") for i, item in enumerate(value)]
    return value


def _checked_record(value: dict[Any, Any], record: Any, path: str) -> dict[Any, Any]:
    fields = {field.encode_name: field for field in record.fields if _is_a_key(field.type)}
    checked = {}
    for key, item in value.items():
        if isinstance(record, inspect.StructType) and key == record.tag_field:
            checked[key] = item
        elif (field := fields.get(key)) is None:
            advice = suggestion(str(key), fields)
            raise msgspec.ValidationError(f"{_joined(path, key)}: unknown key. {advice}")
        elif item is not None or field.required or _can_be_none(field.type):
            checked[key] = _checked(item, field.type, _joined(path, key))
    return checked


def _options(type_: inspect.Type) -> list[inspect.Type]:
    """The members of a union, or else the type itself, without annotations."""
    if isinstance(type_, inspect.Metadata):
        return _options(type_.type)
    if isinstance(type_, inspect.UnionType):
        return [option for member in type_.types for option in _options(member)]
    return [type_]


def _is_a_key(type_: inspect.Type) -> bool:
    return not (isinstance(type_, inspect.Metadata) and type_.extra == NOT_A_KEY.extra)


def _can_be_none(type_: inspect.Type) -> bool:
    return any(isinstance(each, inspect.AnyType | inspect.NoneType) for each in _options(type_))


def _joined(path: str, key: object) -> str:
    return f"{path}.{key}" if path else str(key)
