"""Runs the code of docs/plugins.md. What needs pip or a server is in e2e/test_plugins.py."""

import runpy

import pytest

from gangline.engine.framework.loading import HOOKS, hooks_of
from gangline.plugin import Plugin
from gangline.testing import node, pod
from tests.driver import Driver
from tests.guide import write_guide_files

SHOWN_BY_DEVICES = {"tidy", "claim_devices", "class_devices"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_guide_files(folder := tmp_path_factory.mktemp("guide"))
    return folder


@pytest.fixture(scope="module")
def tour(folder):
    """Each example ends in an assertion of its own."""
    return runpy.run_path(str(folder / "tour.py"))


def test_the_first_plugin_passes_its_test(folder, monkeypatch):
    monkeypatch.syspath_prepend(folder)
    defined = runpy.run_path(str(folder / "test_maintenance.py"))
    [test] = [each for name, each in defined.items() if name.startswith("test_")]
    test()


def test_the_tour_shows_every_hook(tour):
    plugins = [x for x in tour.values() if isinstance(x, type) and issubclass(x, Plugin)]
    assert {hook for each in plugins for hook in hooks_of(each)} == set(HOOKS) - SHOWN_BY_DEVICES


def test_the_poller_reads_its_file(tour, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "celsius.json").write_text('{"a1": 95, "b1": 60}')
    assert tour["placed"](tour["Coolest"], [pod("p")]) == {"p": "a2"}


def test_the_relation_serves_a_search(tour):
    """Taking a1 for one member leaves no rack for the other."""
    pods = tour["gang"]("g", 2, labels={"replica": ""})
    pods[2]["spec"]["nodeSelector"] = {"rack": "a"}
    assert tour["placed"](tour["OneReplicaPerRack"], pods)["g-0"] == "b1"


def test_the_reservation_writes_and_waits(tour):
    driver = Driver(node("a"), pod("p", labels={"prefetch": ""}), plugins={"x": tour["Prefetch"]})
    plan = driver.scheduler.step(0).outcome
    [write] = driver.scheduler.writes_for(plan, driver.now)["default/p"]
    assert write.patch == {"data": {"copyTo": "a"}}
    assert driver.scheduler.awaited(plan)
    order = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"copiedTo": "a"}}
    driver.apply(order | {"metadata": {"name": "p", "namespace": "default"}})
    assert driver.scheduler.awaited(plan) is None
