"""What plugins can add to queues, and what those written before them are still promised."""

import numpy as np
import pytest

from gangline import plugin as api
from gangline.live.monitoring.queue_gauges import plugin_metrics
from gangline.plugin import Plugin, hook
from gangline.testing import queue
from tests.engine.sharing.teams import cluster, nodes, runs, settled, told, wants

TEAMS = [queue("a"), queue("b", gpus=8)]


class Budget(Plugin):
    spent = True

    @hook
    def admit(self):
        return (
            api.HoldBack("OutOfBudget", "the month's hours are spent", 60) if self.spent else None
        )


def test_a_group_that_is_held_back_evicts_nobody_until_it_is_let_in(monkeypatch):
    driver = cluster(nodes(1), TEAMS, runs("a0", "n0", 8), wants("b0", 8), plugins={"x": Budget})
    assert (driver.run(), list(driver.evicted)) == ({}, [])
    reason, message = told(driver, "b0")
    assert (reason, "the month's hours are spent" in message) == ("OutOfBudget", True)
    monkeypatch.setattr(Budget, "spent", False)
    driver.now += 60
    assert settled(driver) == {"b0": "n0"}


class Reversible(Plugin):
    sign, changed = 1, False

    @hook
    def queue_key(self, queued):
        return (self.sign * queued.arrival,)

    @hook
    def order_changed(self):
        changed, Reversible.changed = Reversible.changed, False
        return changed


@pytest.mark.parametrize(("announced", "first"), [(True, "a2"), (False, "a1")])
def test_the_order_is_worked_out_again_on_request(monkeypatch, announced, first):
    pods = runs("a0", "n0", 8), wants("a1", 8), wants("a2", 8)
    driver = cluster(nodes(1), *pods, plugins={"x": Reversible})
    driver.run()
    monkeypatch.setattr(Reversible, "sign", -1)
    monkeypatch.setattr(Reversible, "changed", announced)
    driver.delete("Pod", "a0")
    assert list(driver.run(1)) == [first]


def protector(opted_in, shown):
    class Protector(Plugin):
        sees_reclaim = opted_in

        @hook
        def preempt(self, victims):
            shown.extend(victims.priority)
            return api.EvictionPolicy([api.Total(victims.size)])

    return Protector


@pytest.mark.parametrize(
    ("opted_in", "priority", "starts"), [(False, 9, False), (False, 1, True), (True, 9, True)]
)
def test_reclaim_keeps_to_the_victims_that_a_plugin_can_be_shown(
    opted_in, priority, starts, caplog
):
    shown, pods = [], [runs("a0", "n0", 8, priority=priority), wants("b0", 8, priority=5)]
    driver = cluster(nodes(1), TEAMS, pods, plugins={"x": protector(opted_in, shown)})
    assert bool(settled(driver)) == starts
    assert opted_in or all(each < 5 for each in shown)
    assert ("have not opted in" in caplog.text) != opted_in


def test_a_plugin_that_only_prices_victims_does_not_stop_reclaim():
    shown = []

    class Prices(Plugin):
        @hook
        def victim_cost(self, victims):
            shown.extend(victims.priority)
            return np.ones(len(victims))

    pods = [runs("a0", "n0", 4, priority=9), runs("a1", "n0", 4), wants("b0", 8, priority=5)]
    assert settled(cluster(nodes(1), TEAMS, pods, plugins={"x": Prices})) == {"b0": "n0"}
    assert set(shown) == {0}


def exporter(*samples):
    class Exporter(Plugin):
        @hook
        def metrics(self):
            return list(samples)

    return Exporter


def test_a_bad_sample_loses_only_the_metrics_of_its_plugin():
    good = exporter(api.Metric("asked", 3, labels={"team": "a"}, counter=True))
    driver = cluster(plugins={"bad": exporter(api.Metric("no name", 1)), "good": good})
    [family] = plugin_metrics(driver.scheduler.plugins.metrics)
    assert [x[:3] for x in family.samples] == [
        ("gangline_plugin_asked_total", {"team": "a", "plugin": "good"}, 3)
    ]
