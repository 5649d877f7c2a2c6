"""The reports as a user meets them: `./task check:browser`."""

import pytest

from e2e.browser.picture import SAMPLES
from gangline.documents import read_documents
from gangline.simulation.replay.history import Job
from gangline.testing import node, pod
from tests.reports.inputs import MARKUP, large_cluster, marked_up_cluster, replayed, simulated

BUSY = [document.body for document in read_documents(list(map(str, SAMPLES)))]
HISTORY = [Job("first", 0, 600, 2, 8), Job(MARKUP, 60, 60, 1, 8), Job(MARKUP, 90, 1, 3, 8)]


@pytest.fixture
def show(tab, tmp_path):
    """Opens a page, which must raise no error and ask for nothing else."""
    file = tmp_path / "report.html"

    def show(page, **window):
        file.write_bytes(page.encode())
        tab.open(file, **window)

    yield show
    assert tab.problems == []
    assert tab.requests == [file.resolve().as_uri()]


def test_a_simulation_shows_racks_victims_and_reasons(tab, show, tmp_path):
    show(simulated(tmp_path, BUSY))
    assert tab.texts(".figures b") == ["9", "2", "3", "38% → 77%"]
    assert tab.texts(".rack h3") == ["a1", "a2", "b1", "b2"]
    assert tab.texts(".preempted .name") == ["b1-0", "b1-2"]
    assert "has room for 2 of 3 pods" in tab.texts(".gangs-waiting .why")[0]
    tab.hover(".preempted .bar")
    assert tab.style("#tooltip", "display") == "block"
    assert "default/sweep · 6 GPUs, evicted" in tab.texts("#tooltip")[0]


def test_picking_a_gang_highlights_it(tab, show, tmp_path):
    show(simulated(tmp_path, BUSY))
    colour = tab.style(".map i.before", "background-color")
    tab.click(".gangs-new .gang")
    assert tab.texts(".node.lit .name") == ["b1-0", "b1-1", "b1-2", "b1-3"]
    assert tab.style(".map i.before", "background-color") != colour
    tab.click(".map i.before")
    assert tab.texts("[aria-pressed=true] b") == ["serving"]
    tab.call("Input.dispatchKeyEvent", type="keyDown", key="Escape")
    assert tab.texts(".lit") == []


def test_a_replay_shows_utilisation_and_waits(tab, show):
    show(replayed(HISTORY))
    assert tab.texts(".waits tr:nth-child(4) td")[:3] == ["8–15 GPUs", "1", "9 min"]  # noqa: RUF001
    tab.hover(".plot")
    assert tab.texts("#tooltip b") == ["100.0%: 16 GPUs in use"]
    assert tab.texts(".jobs td:first-child") == [MARKUP, MARKUP]
    assert tab.texts("img") == []


def test_markup_stays_text(tab, show, tmp_path):
    show(simulated(tmp_path, marked_up_cluster()))
    tab.click(".map i.new")
    for place in (".rack h3", ".name", ".gangs-new b", ".why", "#tooltip"):
        assert MARKUP in tab.texts(place)[0]
    assert tab.texts("img") == []
    assert tab.evaluate("document.title") == "gangline simulate"


def test_the_policy_refuses_what_is_not_the_pages_own(tab, tmp_path):
    file = tmp_path / "report.html"
    extra = "<script>document.title = 'run'</script><img src='data:,'></body>"
    file.write_bytes(replayed(HISTORY).replace("</body>", extra).encode())
    tab.open(file)
    assert tab.evaluate("document.title") == "gangline replay"
    assert [each["entry"]["source"] for each in tab.problems] == ["security"] * 2


def test_the_theme_follows_the_system_until_it_is_switched(tab, show):
    show(replayed(HISTORY), theme="light")
    light = tab.style("body", "background-color")
    show(replayed(HISTORY), theme="dark")
    assert tab.style("body", "background-color") != light
    tab.click(".theme")
    assert tab.style("body", "background-color") == light


@pytest.mark.parametrize(
    "page",
    [
        lambda folder: simulated(folder, BUSY),
        lambda folder: simulated(folder, marked_up_cluster()),
        lambda folder: simulated(folder, [pod("no-nodes")]),
        lambda folder: simulated(
            folder, [node("a", gpus=0), node("b", unschedulable=True), pod("p")]
        ),
        lambda folder: replayed(HISTORY),
        lambda folder: replayed([Job("no-time", 0, 0, 1, 0)]),
    ],
)
def test_pages_fit_a_phone(tab, show, tmp_path, page):
    show(page(tmp_path), width=360)
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    assert not any(word in tab.texts("main")[0] for word in ("NaN", "undefined", "null"))


def test_5000_nodes_are_quick(tab, show, tmp_path):
    # Processor time, which a busy machine does not stretch.
    tab.call("Performance.enable", timeDomain="threadTicks")
    show(simulated(tmp_path, large_cluster()))
    assert len(tab.texts(".compact .node")) == 5000
    tab.click("input")
    tab.call("Input.insertText", text="urgent")
    tab.click(".gang")
    tab.click(".zoom")
    assert len(tab.texts(".node.lit")) == 32
    metrics = {
        each["name"]: each["value"] for each in tab.call("Performance.getMetrics")["metrics"]
    }
    assert metrics["TaskDuration"] < 5
