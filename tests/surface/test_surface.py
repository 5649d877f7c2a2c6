from typing import get_type_hints

import pytest

from gangline.plugin import Pod
from tests.surface import listing, python_api

BROKEN = """\
The code no longer offers these lines of docs/public-surface.txt. A program or plugin that was
written against a release must work in every later one (docs/compatibility.md). Put them back, and
add the new form beside the old. Edit a line by hand only if all that it allowed still works, as
when a limit is widened.
"""
UNLISTED = """\
These are public in the code, but not in docs/public-surface.txt. Once released they can never be
removed or changed. If users need them, list them with `python -m tests.surface`. If not, make them
private.
"""


@pytest.fixture(scope="module")
def offered():
    return listing.offered()


def test_nothing_that_was_promised_is_removed_or_changed(offered):
    if gone := listing.lacking(offered, listing.listed()):
        pytest.fail("\n".join([BROKEN, *gone]), pytrace=False)


def test_every_addition_is_listed(offered):
    if new := listing.lacking(listing.listed(), offered):
        pytest.fail("\n".join([UNLISTED, *new]), pytrace=False)


def test_regenerating_cannot_hide_a_removal():
    offered = {"Routes": ["GET /new"]}
    regenerated = listing.merged({"Routes": ["GET /old"]}, offered)
    assert listing.lacking(offered, regenerated) == ["[Routes] GET /old"]


def test_a_private_type_cannot_leak_through_a_signature():
    with pytest.raises(TypeError, match="Attempt is not exported"):
        python_api.spelt(get_type_hints(Pod)["attempt"])
