import base64
import hashlib
import re

import pytest

from gangline.simulation.replay.history import Job
from tests.reports.inputs import MARKUP, data_of, marked_up_cluster, replayed, simulated


@pytest.fixture(params=["simulate", "replay"])
def page(request, tmp_path):
    if request.param == "simulate":
        return simulated(tmp_path, marked_up_cluster())
    return replayed([Job(MARKUP, 0, 10, 3, 8)])


def test_markup_in_names_stays_data(page):
    assert "<img" not in page
    assert "<!--" not in page
    assert page.count("</script>") == 2
    data = data_of(page)
    assert (data.get("racks") or data["neverStarted"])[0]["name"] == MARKUP


def test_the_policy_allows_only_the_pages_own_style_and_script(page):
    policy = re.search(r'"Content-Security-Policy" content="(.*?)"', page)[1].split("; ")
    assert "default-src 'none'" in policy
    for tag, attributes in (("style", ""), ("script", ' type="module"')):
        text = re.search(f"<{tag}{attributes}>(.*?)</{tag}>", page, re.DOTALL)[1]
        digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
        assert f"{tag}-src 'sha256-{digest}'" in policy
    assert not re.search("https?://", page.replace("http://www.w3.org/2000/svg", ""))
