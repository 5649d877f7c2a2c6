"""The dashboard as a user meets it, on a real API server: `./task check:browser`."""

import os
import signal

import pytest

from e2e.crds import minimal_crd
from e2e.dashboard import VOLCANO, Dashboard, volcano_gang
from gangline.model.kinds import NODE, POD
from gangline.testing import ControlPlane, gang, node, pod, queue, wait_for
from tests.reports.inputs import MARKUP, RACK

DEAD = [{"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"}]
FOCUSED = "document.activeElement.textContent"


@pytest.fixture(scope="module")
def cluster(server_binaries):
    """No scheduler runs, so everything stays where it is put."""
    with ControlPlane(with_rbac=False) as cluster:
        api = cluster.api
        cluster.install_crds()
        api.install_crds([minimal_crd(VOLCANO, ["v1beta1"], "PodGroup")])
        api.create_namespace("vision")
        api.create_all([queue("default", gpus=8), queue("vision", gpus=16)])
        api.create_all(node(f"n{n}", labels={RACK: f"r{n // 3}"}) for n in range(6))
        api.create(node("n6", labels={RACK: "r2"}, taints=DEAD))
        api.create_all(gang("train", 2, gpus=4, node="n0", namespace="vision"))
        api.create_all([pod("greedy", cpu="96", gpus=2, node="n1"), *gang("huge", 9, gpus=8)])
        api.create_all([*volcano_gang("stuck", 9, ["n3"]), *volcano_gang("fits", 2)])

        hostile = pod("hostile")
        hostile["metadata"]["annotations"] = {"gangline.dev/pod-group": MARKUP}
        api.create(hostile)
        told = {"type": "PodScheduled", "status": "False", "reason": "Odd", "message": MARKUP}
        api.patch(POD, "hostile", {"status": {"conditions": [told]}}, subresource="status")
        event = {"apiVersion": "v1", "kind": "Event", "metadata": {"name": "evicted"}}
        about = {"kind": "Pod", "namespace": "default", "name": MARKUP}
        api.create(event | {"involvedObject": about, "reason": "Evict", "message": MARKUP})
        yield cluster


@pytest.fixture(scope="module")
def dashboard(cluster):
    return Dashboard(cluster)


@pytest.fixture
def show(tab, dashboard):
    """Opens the page, which must raise no error and ask no other server."""

    def show(query="", url=dashboard.url, **window):
        tab.open(url + query, **window)
        wait_for(lambda: tab.texts(".figures b"))

    yield show
    assert tab.problems == []
    assert {each.split("/")[2].split(":")[0] for each in tab.requests} == {"127.0.0.1"}


def shows(tab, selector, text):
    wait_for(lambda: text in "".join(tab.texts(selector)), explain=lambda: tab.texts(selector))


def test_it_shows_racks_queues_and_gangs(tab, show):
    show()
    assert tab.texts(".figures b") == ["18", "24", "0", "6", "8", "8", "2"]
    assert tab.texts(".rack h3") == ["r0", "r1", "r2"]
    assert tab.texts(".node.dead .name") == ["n6"]
    assert tab.texts(".node:has(i.stranded) .name") == ["n1"]
    assert tab.texts(".queues tbody tr:first-child td")[3:6] == ["8", "10", "2"]
    assert tab.texts(".list-waiting b")[0] == "huge"
    shows(tab, ".notes", "--scheduler-name volcano")


def test_a_click_explains_a_gang_and_its_url_can_be_shared(tab, show):
    show()
    tab.click(".list-waiting .gang")
    shows(tab, ".detail", "of 9 pods fit")
    tab.click(".map i.running")
    assert tab.texts(".member") == ["n0r0train-0, train-1"]
    show(tab.evaluate("location.search"))
    assert (tab.texts(".detail h2"), tab.texts(".node.lit .name")) == (["train"], ["n0"])
    tab.click(".close")
    assert tab.texts(".lit") == []
    tab.evaluate("history.back()")
    shows(tab, ".detail h2", "train")


@pytest.mark.parametrize(
    ("query", "lit", "running"),
    [
        ("?q=TRAIN", ["n0"], ["train"]),
        ("?q=train-1", ["n0"], ["train"]),
        ("?q=r2", ["n6"], []),
        ("?queue=vision", ["n0"], ["train"]),
        ("?namespace=default&q=r0", ["n1"], ["greedy"]),
        ("?show=stranded", ["n1"], ["train", "greedy"]),
        ("?show=idle", ["n2", "n4", "n5"], ["train", "greedy"]),
        ("?q=nothing&colour=odd&show=odd&gang=odd", [], []),
    ],
)
def test_filters_come_from_the_url(tab, show, query, lit, running):
    show(query)
    assert (tab.texts(".node.lit .name"), tab.texts(".list-running b")) == (lit, running)


def test_the_keyboard_is_enough(tab, show, cluster):
    show()
    tab.press("/")
    tab.call("Input.insertText", text="r0")
    assert (tab.evaluate("location.search"), tab.texts(".rack h3")) == ("?q=r0", ["r0"])
    tab.press("Escape")
    for _ in range(30):
        if tab.evaluate(FOCUSED) != "n0":
            tab.press("Tab")
    for key, name in [("ArrowRight", "n3"), ("ArrowLeft", "n0"), ("ArrowDown", "n1")]:
        tab.press(key)
        assert tab.evaluate(FOCUSED) == name
    assert "6 stranded" in tab.evaluate("document.activeElement.ariaLabel")
    for key in ("Enter", "Tab", "Tab", "Enter"):
        tab.press(key)
    assert tab.texts(".detail h2") == ["greedy"]
    tab.press("Escape")
    assert (tab.texts(".detail h2"), tab.evaluate(FOCUSED)) == ([], "n1")

    cluster.api.patch(NODE, "n1", {"spec": {"unschedulable": True}})
    shows(tab, ".node.cordoned", "n1")
    assert tab.evaluate(FOCUSED) == "n1"
    cluster.api.patch(NODE, "n1", {"spec": {"unschedulable": False}})
    wait_for(lambda: not tab.texts(".node.cordoned"))


def test_markup_stays_text(tab, show):
    show()
    tab.click(".list-waiting .gang:last-of-type")
    for place in (".list-waiting b", ".list-waiting .why", ".list-evicted .why", ".detail .line"):
        shows(tab, place, MARKUP)
    show(tab.evaluate("location.search"))
    assert tab.texts(".detail h2") == [MARKUP]
    assert (tab.texts("img"), tab.evaluate("document.title")) == ([], "gangline dashboard")


def test_a_trial_shows_what_gangline_would_change(tab, show, cluster):
    beside = Dashboard(cluster, "--scheduler-name=volcano")
    show(url=beside.url)
    shows(tab, ".list-startable", "fits")
    shows(tab, ".list-short", "holds 8 GPUsHas 1 of the 9 pods")
    tab.click(".list-startable .gang")
    assert len(tab.texts(".node.lit")) == 2


def test_it_fits_a_phone_in_light_and_dark(tab, show):
    backgrounds = set()
    for theme in ("light", "dark"):
        show("?node=n0", width=360, theme=theme)
        assert tab.evaluate("document.documentElement.scrollWidth") == 360
        assert not any(word in tab.texts("main")[0] for word in ("NaN", "undefined", "null"))
        backgrounds.add(tab.style("body", "background-color"))
    assert len(backgrounds) == 2


def test_it_says_when_it_is_stale_and_recovers(tab, cluster):
    first = Dashboard(cluster)
    tab.open(first.url)
    shows(tab, ".health", "Live")

    server = cluster._api_server.pid
    os.kill(server, signal.SIGSTOP)
    try:
        shows(tab, ".stale", "The API server does not answer")
    finally:
        os.kill(server, signal.SIGCONT)
    shows(tab, ".health", "Live")

    cluster.stop_api_server()
    shows(tab, ".stale", "The API server")
    assert len(tab.texts(".node")) == 7
    cluster.start_api_server()
    shows(tab, ".health", "Live")

    assert first.process.stop() == 0
    shows(tab, ".stale", "has stopped")
    cluster.api.create(node("n7"))
    Dashboard(cluster, port=first.port)
    shows(tab, ".map", "n7")
    assert tab.texts(".stale") == [""]
    cluster.api.delete(NODE, "n7")
    assert tab.events("Runtime.exceptionThrown") == []
