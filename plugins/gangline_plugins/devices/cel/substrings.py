"""Replaces the library's `substring(start, end)`, which refuses the string's size as its end."""

from gangline_plugins.devices.cel import tree
from gangline_plugins.devices.cel.tree import Expr

# The library allows no second overload under its own name, and no selector can spell this one.
SUBSTRING = "@substring"


def substring(text: str, start: int, end: int) -> str:
    if not 0 <= start <= end <= len(text):
        raise ValueError(f"substring({start}, {end}) is out of range for {len(text)} characters")
    return text[start:end]


def redirect_substrings(expression: Expr) -> None:
    form, body = tree.opened(expression)
    operands = tree.operands(expression)
    if form == "call" and body.function == "substring" and len(operands) == 3:
        body.function = SUBSTRING
    for operand in operands:
        redirect_substrings(operand)
