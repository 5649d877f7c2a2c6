"""One rule in `VictimScope` reaches everything that asks who may be evicted."""

import pytest

from gangline.engine.precedence.victim_scope import VictimScope
from gangline.testing import gang, node, pod
from tests.evicting_driver import EvictingDriver


@pytest.fixture(params=[False, True], ids=["as it is", "priority 3 is protected"])
def protected(request, monkeypatch):
    covers = VictimScope.covers
    if request.param:
        monkeypatch.setattr(VictimScope, "covers", lambda *x: covers(*x) & (x[1].priority != 3))
    return request.param


def test_preemption_and_explain(protected):
    driver = EvictingDriver(node("n"), pod("low", gpus=8, priority=3, node="n"))
    driver.apply(pod("high", gpus=8, priority=9))
    driver.run()
    assert driver.evicted == ([] if protected else ["low"])
    (root,) = driver.scheduler.view.queued
    why = driver.scheduler.view.obstacles(root, 0).preemption
    assert why.startswith("it may not evict") == protected


def test_backfill_under_a_hold(protected):
    driver = EvictingDriver(node("a"), node("b"), pod("long", gpus=8, priority=9, node="a"))
    driver.apply(*gang("big", 2, gpus=8, priority=9))
    driver.run(after=1000)
    driver.apply(pod("low", gpus=8, priority=3))
    assert driver.run() == ({} if protected else {"low": "b"})


def test_a_nomination(protected):
    theirs = pod("theirs", gpus=8, priority=3, scheduler="other")
    driver = EvictingDriver(
        node("n"), theirs | {"status": {"nominatedNodeName": "n"}}, names=["gangline"]
    )
    driver.apply(pod("high", gpus=8, priority=9))
    assert driver.run() == ({} if protected else {"high": "n"})


def test_the_queueing_hint(protected):
    running = [pod("low", gpus=4, priority=3, node="n"), pod("top", gpus=4, priority=9, node="n")]
    driver = EvictingDriver(node("n"), *running, pod("high", gpus=8, priority=9))
    driver.run()
    driver.delete("Pod", "top")
    driver.run()
    assert bool(driver.cycles) != protected
