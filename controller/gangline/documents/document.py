"""One object from the input, and where it came from."""

from dataclasses import dataclass
from typing import Any

from gangline.text import printable


@dataclass(frozen=True, slots=True)
class Document:
    """An object as JSON builtins. Treat `body` as read-only: documents may share parts of it."""

    source: str
    body: dict[str, Any]

    def describe(self) -> str:
        """How messages name the object, such as `jobs.yaml:12: Pod default/a-0`."""
        metadata = self.body.get("metadata")
        if not isinstance(metadata, dict):
            metadata = {}
        name = metadata.get("name") or metadata.get("generateName") or ""
        if name and (namespace := metadata.get("namespace")):
            name = f"{namespace}/{name}"
        return printable(f"{self.source}: {self.body.get('kind', 'object')} {name}".rstrip())
