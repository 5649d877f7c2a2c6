"""The manual's links lead somewhere. Its examples are run in cli/test_manual_examples.py."""

import pytest
import yaml

from tests.manual import INDEX, PAGES, ROOT, anchors, links, whole_examples


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    broken = [
        target
        for target, path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_index_lists_every_page():
    assert set(INDEX.parent.rglob("*.md")) - {path for _, path, _ in links(INDEX)} == {INDEX}


def test_the_readme_shows_the_recommended_job():
    sample = yaml.safe_load((ROOT / "config/samples/job.yaml").read_text())
    assert whole_examples(ROOT / "README.md") == [sample]
