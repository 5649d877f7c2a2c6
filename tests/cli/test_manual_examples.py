"""The command reads the manual's examples, and prints what the manual shows."""

import re
from pathlib import Path

import pytest
import yaml

from tests.manual import PAGES, ROOT, blocks, whole_examples

CLUSTER = str(ROOT / "config/samples/cluster.yaml")


def examples():
    # The pages about plugins configure ones that are not installed.
    for page in (x for x in PAGES if "plugins" not in str(x.relative_to(ROOT))):
        for each in whole_examples(page):
            yield pytest.param(each, id=f"{page.stem}-{each['kind']}")


@pytest.mark.parametrize("example", list(examples()))
def test_whole_examples_are_read(gangline, example):
    Path("example.yaml").write_text(yaml.safe_dump(example))
    flags = ["--config"] if example["kind"] == "SchedulerConfiguration" else []
    result = gangline("simulate", CLUSTER, *flags, "example.yaml")
    assert (result.status, result.err) == (0, "")
    assert " 0 pending" in result.out
    assert "Left out" not in result.out


def transcripts():
    for page in PAGES:
        for block in blocks(page, "console"):
            if shown := re.fullmatch(r"\$ gangline simulate ([^\n]*)\n([^$]*)", block):
                yield pytest.param(*shown.groups(), id=page.stem)


@pytest.mark.parametrize(("patterns", "shown"), list(transcripts()))
def test_simulations_print_what_is_shown(gangline, patterns, shown):
    files = [str(file) for pattern in patterns.split() for file in sorted(ROOT.glob(pattern))]
    assert gangline("simulate", *files).out == shown
