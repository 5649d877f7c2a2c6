"""Files, folders and standard input to documents."""

import gc
import json
import logging
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from gangline.documents.document import Document
from gangline.documents.fields import loosely
from gangline.documents.json_parser import parse_json
from gangline.documents.parsing import MAX_FILE_BYTES, MalformedError, Parsed, ParseError
from gangline.documents.yaml_parser import parse_yaml
from gangline.errors import InputError
from gangline.text import printable

logger = logging.getLogger(__name__)

_STANDARD_INPUT = "-"
_SUFFIXES = (".yaml", ".yml", ".json")
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')


class Section(NamedTuple):
    """One top-level value of a file: an object, or a list of them."""

    line: int
    value: Any
    documents: list[Document]
    skipped: bool
    """It was found in a folder, and is no Kubernetes object."""


class ManifestFile(NamedTuple):
    text: str
    is_json: bool
    sections: list[Section]


def read_documents(paths: Sequence[str]) -> list[Document]:
    """The objects in these files and folders, in order, with lists unpacked. `-` is stdin."""
    with _garbage_collection_paused():
        sections = (section for file in read_files(paths) for section in file.sections)
        return [document for section in sections for document in section.documents]


def read_files(paths: Sequence[str]) -> Iterator[ManifestFile]:
    """Like `read_documents`, for a caller that also needs the text."""
    for path in paths:
        if _is_folder(path):
            yield from (_read_file(found, named=False) for found in _manifests_in(path))
            continue
        file = _read_file(path, named=True)
        if not any(section.documents for section in file.sections):
            # An export that failed leaves an empty file, which would pass for an empty cluster.
            logger.warning("%s holds no objects", "stdin" if path == _STANDARD_INPUT else path)
        yield file


@contextmanager
def _garbage_collection_paused() -> Iterator[None]:
    """Parsing makes millions of containers and no cycles, so collecting only costs time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _is_folder(path: str) -> bool:
    if not path:
        raise InputError("A file name is empty. Give a file, a folder, or - for standard input.")
    try:
        return path != _STANDARD_INPUT and Path(path).is_dir()
    except OSError as error:
        raise _unreadable(path, error) from None


def _manifests_in(folder: str) -> list[str]:
    def refuse(error: OSError) -> None:
        raise _unreadable(error.filename, error)

    files = []
    # Hidden entries are .git, editors' lock files and the like.
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        files += [
            Path(parent, name)
            for name in names
            if name.lower().endswith(_SUFFIXES) and not name.startswith(".")
        ]
    if not files:
        raise InputError(printable(f"{folder}: the folder has no .yaml, .yml or .json files"))
    return [str(file) for file in sorted(files)]


def _read_file(path: str, *, named: bool) -> ManifestFile:
    name = name_of(path)
    try:
        text = _text(read_bytes(path, MAX_FILE_BYTES))
        parsed, is_json = _parse(text)
    except ParseError as error:
        raise InputError(printable(f"{name}:{error.line}: {error}")) from None
    sections = [_section(name, each, named=named) for each in parsed if each.value is not None]
    return ManifestFile(text, is_json, sections)


def _section(name: str, parsed: Parsed, *, named: bool) -> Section:
    value, line, item_lines = parsed
    item_sources = [f"{name}:{item_line}" for item_line in item_lines]
    documents, skipped = [], False
    for source, body in _unpacked(f"{name}:{line}", value, item_sources):
        if (fault := _why_not_an_object(body)) is None:
            documents.append(Document(source, body))
        elif named:
            raise InputError(f"{source}: {fault}")
        else:
            logger.warning("%s: skipped: %s", source, fault)
            skipped = True
    return Section(line, value, documents, skipped and not documents)


def name_of(path: str) -> str:
    """How messages name a file."""
    return "<stdin>" if path == _STANDARD_INPUT else printable(path)


def read_bytes(path: str, limit: int) -> bytes:
    try:
        if path == _STANDARD_INPUT:
            data = sys.stdin.buffer.read(limit + 1)
        else:
            with Path(path).open("rb") as file:
                data = file.read(limit + 1)
    except OSError as error:
        raise _unreadable(name_of(path), error) from None
    if len(data) > limit:
        raise InputError(f"{name_of(path)}: larger than {limit >> 20} MiB. Split it into files.")
    return data


def _text(data: bytes) -> str:
    try:
        # YAML and JSON have the same rule for telling UTF-8, UTF-16 and UTF-32 apart.
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding).count("\n") + 1
        cause = f"byte 0x{error.object[error.start]:02x} is not {error.encoding.upper()} text"
        raise ParseError(line, f"{cause}. Save the file as UTF-8.") from None
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    # `cat a.yaml b.yaml` leaves the second file's byte order mark at the start of a line.
    return text.lstrip("\ufeff").replace("\n\ufeff", "\n")


def _unreadable(name: str, error: OSError) -> InputError:
    return InputError(printable(f"{name}: cannot be read: {error.strerror or error}"))


def _parse(text: str) -> tuple[list[Parsed], bool]:
    """The values, and whether the text was JSON."""
    if not _JSON_START.match(text):
        return parse_yaml(text), False
    try:
        return parse_json(text), True
    except MalformedError as json_error:
        # YAML can start like JSON, as when JSON objects are separated by `---`.
        try:
            return parse_yaml(text), False
        except MalformedError as yaml_error:
            raise (yaml_error if "\n---" in text else json_error) from None


def _unpacked(source: str, value: Any, item_sources: Sequence[str]) -> Iterator[tuple[str, Any]]:
    """The value itself or, if it is a list of objects, each of those."""
    items = _items_of(source, value)
    if items is None:
        yield source, value
        return
    if len(item_sources) != len(items):
        item_sources = [f"{source}, item {number}" for number in range(1, len(items) + 1)]
    for item_source, item in zip(item_sources, items, strict=True):
        if item is not None:
            yield from _unpacked(item_source, item, ())


def _items_of(source: str, value: Any) -> list[Any] | None:
    if isinstance(value, list):
        # A bare list, as `jq .items` prints.
        return value if all(isinstance(item, dict) and "kind" in item for item in value) else None
    if not isinstance(value, dict) or not isinstance(kind := value.get("kind"), str):
        return None
    if kind != "List" and loosely(kind) == "list" and "items" in value:
        raise InputError(printable(f"{source}: kind: there is no {kind!r}. Did you mean List?"))
    if kind != "List" and not (kind.endswith("List") and "items" in value):
        return None
    items = value.get("items")
    if items is None:
        return []
    if not isinstance(items, list):
        raise InputError(printable(f"{source}: {kind}: items: expected a list of objects"))
    if kind == "List":
        return items
    # The API server leaves these out of the items of a typed list.
    implied = {"apiVersion": value.get("apiVersion"), "kind": kind.removesuffix("List")}
    return [
        item | {key: text for key, text in implied.items() if not item.get(key)}
        if isinstance(item, dict)
        else item
        for item in items
    ]


def _why_not_an_object(value: Any) -> str | None:
    if not isinstance(value, dict):
        return "not a Kubernetes object: expected a mapping with apiVersion and kind"
    if missing := [key for key in ("apiVersion", "kind") if value.get(key) in (None, "")]:
        return f"not a Kubernetes object: it has no {' and no '.join(missing)}"
    for key in ("apiVersion", "kind"):
        if not isinstance(value[key], str):
            return f"{key}: expected text"
    return None
