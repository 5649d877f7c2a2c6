"""Reads the pages of the manual."""

import re
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[1]
INDEX = ROOT / "docs" / "README.md"
PAGES = [
    ROOT / "README.md",
    ROOT / "plugins/example/README.md",
    *sorted(INDEX.parent.rglob("*.md")),
]
FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.DOTALL | re.MULTILINE)


def blocks(page, language):
    return [code for _, kind, code in FENCED.findall(page.read_text()) if kind == language]


def whole_examples(page):
    """A fragment, such as a few lines of a pod's spec, has no apiVersion."""
    documents = (each for block in blocks(page, "yaml") for each in yaml.safe_load_all(block))
    return [each for each in documents if "apiVersion" in each]


def prose(page):
    return FENCED.sub("", page.read_text())


def links(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield target, (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them."""
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}
