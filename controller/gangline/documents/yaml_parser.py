"""YAML text to JSON builtins, straight from libyaml's events.

A subclass of PyYAML's loader cannot serve: its node graph takes seven times the memory.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent

from gangline.documents.parsing import (
    MAX_ALIASED_VALUES,
    MAX_DEPTH,
    TOO_DEEP,
    MalformedError,
    Parsed,
    ParseError,
    abbreviated,
)
from gangline.documents.scalars import Scalar, key_text, plain_scalar, tagged_scalar

# Text counts towards the alias limit by its length, or a few long strings could fill memory.
_CHARACTERS_PER_VALUE = 64


def parse_yaml(text: str) -> list[Parsed]:
    loader = yaml.CBaseLoader(text)
    try:
        return _Builder(loader.get_event).documents()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise MalformedError(line, f"not valid YAML: {error.reason}") from None
    except UnicodeDecodeError:
        raise MalformedError(1, "not valid YAML: a tag holds a bad % escape") from None
    finally:
        loader.dispose()


def _syntax_error(error: yaml.MarkedYAMLError, text: str) -> MalformedError:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    cause = f"not valid YAML: {error.problem}"
    if error.context and error.context_mark:
        cause += f" ({error.context} from line {error.context_mark.line + 1})"
    # The parser often notices a fault one line late.
    lines = text.split("\n", line)[max(0, line - 2) : line]
    content = lines[-1] if lines else ""
    if content.lstrip(" ").startswith("\t"):
        cause += ". Indent with spaces, not tabs."
    elif content.startswith("```"):
        cause += ". Remove the Markdown code fence."
    elif any(each.lstrip().startswith("//") for each in (content, text)):
        cause += ". Neither YAML nor JSON has // comments."
    elif "\xa0" in "".join(lines):
        cause += ". Replace the no-break spaces near this line with plain spaces."
    elif "{{" in content:
        cause += ". Is this a template that has not been rendered?"
    return MalformedError(line, cause)


class _Measured(NamedTuple):
    value: Any
    size: int
    depth: int


class _Builder:
    """Builds the documents of one stream. An alias shares its anchor's object."""

    def __init__(self, next_event: Callable[[], Any]) -> None:
        self._next_event = next_event
        self._path: list[str | int] = []
        self._item_lines: list[int] = []
        self._anchors: dict[str, Any] = {}
        self._measured: dict[int, _Measured] = {}
        self._aliased_values = 0
        # Manifests repeat a few words, so reading each once saves time and memory.
        self._plain_scalars: dict[str, Scalar] = {}

    def documents(self) -> list[Parsed]:
        documents = []
        while not isinstance(event := self._next_event(), yaml.StreamEndEvent):
            if isinstance(event, yaml.DocumentStartEvent):
                self._anchors, self._measured, self._item_lines = {}, {}, []
                root = self._next_event()
                documents.append(Parsed(self._value(root), _line(root), self._item_lines))
        return documents

    def _value(self, event: Any) -> Any:
        event_type = type(event)
        value: Any
        if event_type is ScalarEvent:
            value = self._scalar(event)
        elif event_type is AliasEvent:
            return self._alias(event)
        elif len(self._path) >= MAX_DEPTH:
            raise self._error(event, TOO_DEEP)
        elif event_type is MappingStartEvent:
            value = self._mapping()
        else:
            value = self._sequence()
        if event.anchor is not None:
            self._anchors[event.anchor] = value
        return value

    def _scalar(self, event: Any) -> Scalar:
        text: str = event.value
        try:
            if event.tag is not None:
                return tagged_scalar(event.tag, text)
            if event.style:
                return text
            if text not in self._plain_scalars:
                if text.startswith("\xa0") or text.endswith("\xa0"):
                    # Text pasted from a web page has them. They look like indentation.
                    raise ValueError("found a no-break space. Replace it with a plain space.")
                self._plain_scalars[text] = plain_scalar(text)
            return self._plain_scalars[text]
        except ValueError as error:
            raise self._error(event, str(error)) from None

    def _mapping(self) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        # These keys came from a merge, so the mapping may still override them.
        inherited: set[str] = set()
        next_event, path = self._next_event, self._path
        while type(event := next_event()) is not MappingEndEvent:
            key = self._key(event)
            path.append(key)
            if key == "<<" and type(event) is ScalarEvent and not event.style:
                merged = self._merged(next_event())
                inherited |= merged.keys() - mapping.keys()
                # Unlike the YAML specification, kubectl lets a merge replace the keys before it.
                mapping.update(merged)
            else:
                if key in mapping:
                    if key not in inherited:
                        raise self._duplicate_key(event)
                    inherited.remove(key)
                mapping[key] = self._value(next_event())
            path.pop()
        return mapping

    def _key(self, event: Any) -> str:
        is_collection = isinstance(event, yaml.CollectionStartEvent)
        key = [] if is_collection else self._value(event)
        if type(key) is str:
            return key
        try:
            return key_text(key)
        except ValueError as error:
            raise self._error(event, str(error)) from None

    def _merged(self, event: Any) -> dict[str, Any]:
        value = self._value(event)
        merged: dict[str, Any] = {}
        for source in reversed(value if isinstance(value, list) else [value]):
            if not isinstance(source, dict):
                raise self._error(event, "only a mapping or a list of mappings can be merged")
            merged.update(source)
        return merged

    def _sequence(self) -> list[Any]:
        sequence: list[Any] = []
        holds_objects = self._path in ([], ["items"])
        while type(event := self._next_event()) is not SequenceEndEvent:
            if holds_objects:
                self._item_lines.append(_line(event))
            self._path.append(len(sequence))
            sequence.append(self._value(event))
            self._path.pop()
        return sequence

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            name = abbreviated(event.anchor)
            raise self._error(event, f"*{name} needs a complete &{name} earlier in this document")
        target = self._measure(self._anchors[event.anchor])
        if len(self._path) + target.depth > MAX_DEPTH:
            raise self._error(event, TOO_DEEP)
        self._aliased_values += target.size
        if self._aliased_values > MAX_ALIASED_VALUES:
            raise self._error(event, f"aliases expand to more than {MAX_ALIASED_VALUES:,} values")
        return target.value

    def _measure(self, value: Any) -> _Measured:
        """The size and depth that a value would have if its aliases were written out."""
        if not isinstance(value, dict | list):
            length = len(value) if isinstance(value, str) else 0
            return _Measured(value, 1 + length // _CHARACTERS_PER_VALUE, 0)
        if id(value) not in self._measured:
            children = [*value, *value.values()] if isinstance(value, dict) else value
            parts = [self._measure(child) for child in children]
            size = 1 + sum(part.size for part in parts)
            depth = 1 + max((part.depth for part in parts), default=0)
            self._measured[id(value)] = _Measured(value, size, depth)
        return self._measured[id(value)]

    def _duplicate_key(self, event: Any) -> ParseError:
        # Two manifests joined without a separator look like one that repeats its first key.
        joined = self._path in (["apiVersion"], ["kind"])
        advice = "Is a '---' missing between two objects?" if joined else "Keep only one."
        return self._error(event, f"duplicate key. {advice}")

    def _error(self, event: Any, cause: str) -> ParseError:
        return ParseError(_line(event), cause, self._path)


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
