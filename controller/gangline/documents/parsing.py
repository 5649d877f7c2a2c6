"""What the YAML and JSON parsers share: their limits, their result and their errors."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

MAX_FILE_BYTES = 256 * 2**20
# The deepest real manifests, CRDs that embed a pod template, stay under 50.
MAX_DEPTH = 100
# Per file, keys included. Enough for 20,000 pods to share one spec of over 100 fields.
MAX_ALIASED_VALUES = 5_000_000

TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"


class Parsed(NamedTuple):
    """One top-level value of a file."""

    value: Any
    line: int
    # Where each entry of its `items` starts, if the parser can tell.
    item_lines: Sequence[int] = ()


class ParseError(Exception):
    """A fault in the text. The reader adds the file's name."""

    def __init__(self, line: int, cause: str, path: Iterable[str | int] = ()) -> None:
        field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
        field = abbreviated(field.removeprefix("."))
        super().__init__(f"{field}: {cause}" if field else cause)
        self.line = line


class MalformedError(ParseError):
    """The text is not in this parser's format, though it may be in the other's."""


def abbreviated(text: str) -> str:
    return text if len(text) <= 120 else f"{text[:117]}..."
