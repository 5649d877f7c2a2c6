"""The types of YAML scalars, by the rules of kubectl's parser (go-yaml v2).

PyYAML's own rules differ: it reads `1e3` as text, `12:30` as 750, and dates as dates. We keep one
of them: a bare `y` or `n` is text, because PyYAML writes such names and labels without quotes.
"""

import base64
import math
import re

from gangline.documents.parsing import abbreviated

Scalar = str | int | float | bool | None

_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(("yes", "Yes", "YES", "on", "On", "ON"), True),
    **dict.fromkeys(("no", "No", "NO", "off", "Off", "OFF"), False),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys(("", "~", "null", "Null", "NULL"), None),
}
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_PREFIXED_INTEGER = re.compile(r"[-+]?0([xX][0-9a-fA-F]+|[oO][0-7]+|[bB][01]+)")
_OCTAL = re.compile(r"[-+]?0[0-7]+")
_DECIMAL = re.compile(r"[-+]?[0-9]{1,20}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_TAG_PREFIX = "tag:yaml.org,2002:"
_TAG_TYPES = {"bool": (bool,), "int": (int,), "float": (int, float), "null": (type(None),)}


def plain_scalar(text: str) -> Scalar:
    """The value of an unquoted scalar. Raises ValueError if JSON cannot hold it."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-.":
        return text
    if _NOT_FINITE.fullmatch(text):
        raise ValueError(f"{text} is not a finite number. Put it in quotes if it is text.")
    digits = text if text[0] == "." else text.replace("_", "")
    for pattern, base in ((_PREFIXED_INTEGER, 0), (_OCTAL, 8), (_DECIMAL, 10)):
        if pattern.fullmatch(digits) and -(2**63) <= (integer := int(digits, base)) < 2**64:
            return integer
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return whole_if_possible(number)
    return text


def tagged_scalar(tag: str, text: str) -> Scalar:
    """The value of a scalar such as `!!str 5`. A tag that kubectl does not know gives text."""
    name = tag.removeprefix(_TAG_PREFIX)
    if name == "binary":
        try:
            return base64.b64decode(text).decode(errors="replace")
        except ValueError:
            raise ValueError("the !!binary value is not base64") from None
    if name not in _TAG_TYPES:
        return text
    value = plain_scalar(text)
    if type(value) not in _TAG_TYPES[name]:
        raise ValueError(f"{abbreviated(text)!r} is not a valid !!{name}")
    return value


def whole_if_possible(number: float) -> int | float:
    """kubectl sends 2.0 and 1e3 as 2 and 1000, so integer fields accept them."""
    return int(number) if number.is_integer() and abs(number) < 2**63 else number


def key_text(key: object) -> str:
    """A mapping key as JSON has it. Raises ValueError if it cannot be one."""
    if isinstance(key, bool):
        return "true" if key else "false"
    if isinstance(key, str | int | float):
        return str(key)
    if key is None:
        raise ValueError("a key is empty or null")
    raise ValueError("a key must be text. Is this a template that has not been rendered?")
