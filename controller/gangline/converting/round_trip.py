"""Writes a changed YAML document in the style of its original: quotes, anchors and comments."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from gangline.converting.comments import Commentary
from gangline.documents.parsing import ParseError
from gangline.documents.scalars import plain_scalar
from gangline.documents.yaml_parser import parse_yaml

# kubectl reads a bare y or n as a boolean.
_SAFE_UNQUOTED = re.compile(r"(?![yYnN]$)\w[\w./-]*", re.ASCII)
_NESTED_LINE = re.compile(r"^( *)[^-\s].*:\n(?=\1( *)(- )?\S)", re.MULTILINE)


class _TextResolver(VersionedResolver):
    """Leaves scalars as text, so that `0644` or `on` is written back just as it was read."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if kind is ScalarNode and value not in ("", "<<"):
            return self.DEFAULT_SCALAR_TAG
        return super().resolve(kind, value, implicit)


def rewritten(text: str, old: Any, new: Any) -> str:
    """Text that reads as `new`, from text that reads as `old`."""
    commentary = Commentary(text)
    # ruamel.yaml and kubectl disagree on corners of YAML, so every result is read back.
    for code in _renderings(commentary.code(), old, new):
        for candidate in (commentary.woven_into(code), commentary.above(code)):
            with suppress(ParseError):
                if [parsed.value for parsed in parse_yaml(candidate)] == [new]:
                    return candidate
    return commentary.above(written(new))


def written(value: Any) -> str:
    return _dumped(_yaml(""), _styled(value, blocks=False))


def _renderings(code: str, old: Any, new: Any) -> Iterator[str]:
    patched = ""
    with suppress(YAMLError, LookupError, TypeError), warnings.catch_warnings(action="ignore"):
        yaml = _yaml(code)
        patched = _dumped(yaml, _patched(yaml.load(code), old, new))
    if patched:
        yield patched
    # An anchor whose uses must now differ has to be written out.
    yield _dumped(_yaml(code), _styled(new))


def _yaml(code: str) -> YAML:
    yaml = YAML()
    yaml.Resolver = _TextResolver
    yaml.preserve_quotes = True
    yaml.brace_single_entry_mapping_in_flow_sequence = True
    yaml.width = 2**30
    steps = [(len(found[2]), bool(found[3])) for found in _NESTED_LINE.finditer(code)]
    mapping = next((step for step, is_list in steps if step and not is_list), 2)
    offset = next((step for step, is_list in steps if is_list), 0)
    yaml.indent(mapping=mapping, sequence=offset + 2, offset=offset)
    return yaml


def _dumped(yaml: YAML, node: Any) -> str:
    stream = io.StringIO()
    yaml.dump(node, stream)
    return stream.getvalue()


def _patched(node: Any, old: Any, new: Any) -> Any:
    """Changes the node in place. Each use of an anchor may patch it again, to the same effect."""
    if old == new:
        return node
    if isinstance(old, dict) and isinstance(new, dict) and old:
        _patch_mapping(node, old, new)
    elif isinstance(old, list) and isinstance(new, list):
        del node[len(new) :]
        for index, (before, after) in enumerate(zip(old, new, strict=False)):
            node[index] = _patched(node[index], before, after)
        node.extend(_styled(item) for item in new[len(node) :])
    else:
        return _styled(new)
    return node


def _patch_mapping(node: CommentedMap, old: dict[str, Any], new: dict[str, Any]) -> None:
    removed = {place: key for place, key in enumerate(old) if key not in new}
    taken = {place: node.pop(key) for place, key in removed.items() if key in node}
    for place, (key, value) in enumerate(new.items()):
        if key in old:
            if old[key] != value:
                node[key] = _patched(node[key], old[key], value)
        elif key not in node:
            # A new key in the place of a removed one is a renaming, and keeps its style.
            renamed = place in taken
            item = _patched(taken[place], old[removed[place]], value) if renamed else _styled(value)
            node.insert(min(place, len(node)), key, item)


def _styled(value: Any, *, blocks: bool = True) -> Any:
    """A value as `_TextResolver` would have loaded it."""
    if isinstance(value, dict):
        entries = value.items()
        return CommentedMap((_text(key), _styled(item, blocks=blocks)) for key, item in entries)
    if isinstance(value, list):
        return [_styled(item, blocks=blocks) for item in value]
    if isinstance(value, str):
        is_block = blocks and "\n" in value and value.replace("\n", "").isprintable()
        return LiteralScalarString(value) if is_block else _text(value)
    return "null" if value is None else str(value).lower()


def _text(value: str) -> Any:
    if _SAFE_UNQUOTED.fullmatch(value) and plain_scalar(value) == value:
        return value
    return DoubleQuotedScalarString(value)
