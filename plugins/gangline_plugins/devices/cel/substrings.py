"""Replaces the library's `substring(start, end)`, which refuses the string's size as its end."""

from gangline_plugins.devices.cel import tree
from gangline_plugins.devices.cel.tree import Form, Message

# The library allows no second overload under its own name, and no selector can spell this one.
SUBSTRING = "@substring"


def substring(text: str, start: int, end: int) -> str:
    if not 0 <= start <= end <= len(text):
        raise ValueError(f"substring({start}, {end}) is out of range for {len(text)} characters")
    return text[start:end]


def redirect_substrings(expression: Message) -> None:
    form, body = tree.opened(expression)
    operands = tree.operands(expression)
    if form is Form.CALL and body.text(tree.CALL_FUNCTION) == "substring" and len(operands) == 3:
        body.put(tree.CALL_FUNCTION, SUBSTRING.encode())
    for operand in operands:
        redirect_substrings(operand)
