"""Files in, one stream out. A document that does not change is copied as it was written."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gangline.converting.comments import Commentary
from gangline.converting.objects import convert_objects
from gangline.converting.round_trip import rewritten, written
from gangline.converting.targets import Target
from gangline.documents.reader import ManifestFile, Section, read_files

_START = re.compile(r"---(?=\s|$)")
_OPENING = re.compile(r"(?:%.*\n(?:[ \t]*(?:#.*)?\n)*)*---(?:[ \t]+#.*)?(?=\s)[ \t]*\n?")
_CLOSING = re.compile(r"^\.\.\.(?=\s)", re.MULTILINE)

_Results = Iterator[list[dict[str, Any]]]


class Output(NamedTuple):
    text: str
    warnings: list[str]


def convert_files(paths: Sequence[str], target: Target) -> Output:
    """The output is JSON if every file is, and otherwise YAML."""
    files = list(read_files(paths))
    sections = [section for file in files for section in file.sections]
    converted = convert_objects([each for part in sections for each in part.documents], target)
    results = iter(converted.objects)
    if all(file.is_json for file in files):
        values = [value for section in sections for value in _values(section, results)]
        texts = [f"{json.dumps(value, indent=2, ensure_ascii=False)}\n" for value in values]
    else:
        texts = []
        for text in (text for file in files for text in _as_yaml(file, results) if text):
            texts.append(f"---\n{text}" if texts and not _OPENING.match(text) else text)
    return Output("".join(texts), converted.warnings)


def _values(section: Section, results: _Results) -> list[Any]:
    """The top-level values that take a section's place."""
    objects = [body for _ in section.documents for body in next(results)]
    given = [document.body for document in section.documents]
    if section.skipped or (given and given[0] is section.value):
        return objects
    if objects == given:
        return [section.value]
    if isinstance(section.value, list):
        return [objects]
    # A typed list, such as a WorkloadList, may now hold other versions and kinds.
    return [section.value | {"apiVersion": "v1", "kind": "List", "items": objects}]


def _as_yaml(file: ManifestFile, results: _Results) -> Iterator[str]:
    if file.is_json:
        for each in file.sections:
            yield from map(written, _values(each, results))
        return
    sections = iter(file.sections)
    section = next(sections, None)
    for text, last_line in _split(file.text):
        if section is None or section.line > last_line:
            yield text
            continue
        values = _values(section, results)
        if values:
            yield text if values[0] == section.value else _changed(text, section.value, values[0])
        elif not section.skipped:
            yield Commentary(text).above("")
        yield from map(written, values[1:])
        section = next(sections, None)


def _split(text: str) -> Iterator[tuple[str, int]]:
    """The text of each document with its opening marker, and the number of its last line."""
    lines = (text if text.endswith("\n") or not text else f"{text}\n").splitlines(keepends=True)
    start = 0
    for number, line in enumerate(lines):
        if _START.match(line):
            end = _start_of_directives(lines, start, number)
            yield "".join(lines[start:end]), end
            start = end
    yield "".join(lines[start:]), len(lines)


def _start_of_directives(lines: list[str], start: int, marker: int) -> int:
    first = marker
    for number in range(marker - 1, start - 1, -1):
        if lines[number].startswith(("%YAML", "%TAG")):
            first = number
        elif lines[number].strip()[:1] not in ("", "#"):
            break
    return first


def _changed(text: str, old: Any, new: Any) -> str:
    opening = found[0] if (found := _OPENING.match(text)) else ""
    end = closing.start() if (closing := _CLOSING.search(text)) else len(text)
    body = rewritten(text[len(opening) : end], old, new)
    return (f"{opening.rstrip()}\n" if opening else "") + body + text[end:]
