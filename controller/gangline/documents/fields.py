"""Typed reads from a document, with errors that name the object and the field."""

from datetime import datetime
from typing import Any, TypeVar
from unicodedata import normalize

from gangline.documents.document import Document
from gangline.errors import InputError
from gangline.text import printable

T = TypeVar("T")

_TYPE_NAMES = {
    str: "text",
    int: "a whole number",
    bool: "true or false",
    dict: "a mapping",
    list: "a list",
}


def kind_of(document: Document) -> tuple[str, str]:
    """The API group and kind, such as `("batch", "Job")`: other projects reuse kind names."""
    return document.body["apiVersion"].rpartition("/")[0], document.body["kind"]


def loosely(kind: str) -> str:
    """The same for a kind and its near misses, such as `Pod`, `pod` and `POD.`."""
    return normalize("NFKC", kind).lower().strip(" .")


def updated(document: Document, section: str, changes: dict[str, Any]) -> Document:
    """A copy with these keys set in a section such as `spec`. The rest is shared."""
    merged = Fields(document).mapping(section).values | changes
    return Document(document.source, document.body | {section: merged})


class Fields:
    """One mapping in a document. As on the API server, a null is the same as an absent key."""

    __slots__ = ("_path", "document", "values")

    def __init__(
        self, document: Document, values: dict[str, Any] | None = None, path: str = ""
    ) -> None:
        self.document = document
        self.values = document.body if values is None else values
        self._path = path

    def has(self, key: str) -> bool:
        return self.values.get(key) is not None

    def text(self, key: str) -> str:
        return self._typed(key, str) or ""

    def required_text(self, key: str) -> str:
        if text := self.text(key):
            return text
        raise self.error(key, "is required")

    def choice(self, key: str, *known: str) -> str:
        """One of the known words, or the empty string if the key is absent."""
        if (text := self.text(key)) and text not in known:
            raise self.error(key, f"expected {' or '.join(known)}, got {text!r}")
        return text

    def flag(self, key: str) -> bool:
        return self._typed(key, bool) or False

    def integer(self, key: str) -> int | None:
        return self._typed(key, int)

    def count(self, key: str) -> int | None:
        count = self.integer(key)
        if count is not None and not 0 <= count < 2**31:
            raise self.error(key, f"must be between 0 and {2**31 - 1}, got {count}")
        return count

    def timestamp(self, key: str) -> float | None:
        """Seconds since the epoch."""
        if not (text := self.text(key)):
            return None
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            moment = None
        if moment is None or moment.tzinfo is None:
            raise self._mismatch(key, "a time such as 2026-01-31T12:00:00Z", text)
        return moment.timestamp()

    def mapping(self, key: str) -> "Fields":
        return Fields(self.document, self._typed(key, dict) or {}, f"{self._path}{key}.")

    def required_mapping(self, key: str) -> "Fields":
        if (mapping := self.mapping(key)).values:
            return mapping
        raise self.error(key, "is required")

    def mappings(self, key: str) -> list["Fields"]:
        entries = []
        for index, entry in enumerate(self._typed(key, list) or ()):
            if not isinstance(entry, dict):
                raise self._mismatch(f"{key}[{index}]", _TYPE_NAMES[dict], entry)
            entries.append(Fields(self.document, entry, f"{self._path}{key}[{index}]."))
        return entries

    def texts(self, key: str) -> dict[str, str]:
        """A mapping of text to text, such as labels."""
        mapping = self.mapping(key)
        return {name: mapping.text(name) for name in mapping.values}

    def error(self, key: str, cause: str) -> InputError:
        return InputError(printable(f"{self.document.describe()}: {self._path}{key}: {cause}"))

    def _typed(self, key: str, expected: type[T]) -> T | None:
        value = self.values.get(key)
        # Not isinstance: a bool would pass for an int.
        if value is None or type(value) is expected:
            return value
        advice = ""
        if expected is str and isinstance(value, int | float):
            advice = ". Put it in quotes."
        raise self._mismatch(key, _TYPE_NAMES[expected], value, advice)

    def _mismatch(self, key: str, expected: str, value: object, advice: str = "") -> InputError:
        if isinstance(value, dict | list):
            found = _TYPE_NAMES[type(value)]
        elif isinstance(value, str):
            found = repr(value[:60])
        else:
            found = "null" if value is None else str(value).lower()
        return self.error(key, f"expected {expected}, got {found}{advice}")
