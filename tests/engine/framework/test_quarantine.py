"""A plugin that fails between cycles: its consent stops counting, but only where that matters."""

import msgspec
import pytest

from gangline.errors import InputError
from gangline.inputs.pollers import sources
from gangline.plugin import Kind, Plugin, Poller, Watch, hook
from gangline.testing import node, pod, simulate
from tests.driver import Driver

NODES = [node("a"), node("b")]
CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps")


def mine(**methods):
    return {"mine": type("Mine", (Plugin,), {name: hook(each) for name, each in methods.items()})}


def consent(self):
    return None


class Metadata(msgspec.Struct):
    labels: dict[str, str] = {}


class Labelled(msgspec.Struct):
    metadata: Metadata


def watching(kind=CONFIG_MAP, cluster_wide=False, **methods):
    def object_changed(self, value):
        if "bad" in value.metadata.labels:
            raise KeyError("secret")
        return False

    watch = Watch(kind, Labelled, cluster_wide=cluster_wide)
    return mine(watches=lambda self: [watch], object_changed=object_changed, **methods)


def settings(**labels):
    metadata = {"name": "settings", "namespace": "default", "labels": labels}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}


def test_a_missed_object_holds_its_namespace_back_until_it_is_mended():
    driver = Driver(*NODES, settings(bad=""), pod("p"), plugins=watching(filter_static=consent))
    assert driver.run() == {}
    message = "plugin mine failed: object_changed raised KeyError on ConfigMap settings"
    assert driver.condition("p").message == message
    driver.apply(settings())
    assert driver.run(after=1) == {"p": "a"}


@pytest.mark.parametrize("cluster_wide", [False, True])
def test_other_namespaces_wait_only_for_a_cluster_wide_object(cluster_wide):
    plugins = watching(cluster_wide=cluster_wide, filter_static=consent)
    outcome = simulate([*NODES, settings(bad=""), pod("p", namespace="other")], plugins=plugins)
    assert bool(outcome.pending) == cluster_wide
    assert "settings" not in str(outcome.pending)


def test_pods_that_the_plugin_has_no_stake_in_go_on():
    def classify(self, pods):
        return [each.name == "p" or None for each in pods]

    plugins = watching(classify=classify, filter=consent)
    outcome = simulate([*NODES, settings(bad=""), pod("p"), pod("q")], plugins=plugins)
    assert list(outcome.bindings) == ["default/q"]


def test_a_plugin_that_only_scores_holds_nobody_back():
    plugins = watching(score_static=consent)
    assert simulate([*NODES, settings(bad=""), pod("p")], plugins=plugins).bindings


def test_a_missed_node_is_closed():
    plugins = watching(Kind("v1", "Node", "nodes", namespaced=False), filter_static=consent)
    driver = Driver(node("a", labels={"bad": ""}), node("b"), pod("p", gpus=8), plugins=plugins)
    assert driver.run() == {"p": "b"}
    driver.apply(node("a"), pod("q", gpus=8))
    assert driver.run() == {"q": "a"}


def test_a_plugin_that_is_behind_on_a_victim_evicts_nobody():
    pods = [pod("low", gpus=8, node="a"), pod("high", gpus=8, priority=9, namespace="other")]
    plugins = watching(victim_cost=consent)
    assert simulate([node("a"), settings(), *pods], plugins=plugins).evictions
    outcome = simulate([node("a"), settings(bad=""), *pods], plugins=plugins)
    assert outcome.evictions == []
    assert "plugin mine failed" in outcome.pending["other/high"]


def test_a_plan_under_way_does_not_outlive_a_quarantine():
    driver = Driver(*NODES, pod("p"), plugins=watching(filter_static=consent))
    plan = driver.scheduler.step(0).outcome
    driver.apply(settings(bad=""))
    assert "plugin mine failed" in driver.scheduler.recheck(plan)


def stumbling(*signs):
    def pods_moved(self, pods, sign):
        assert not (sign in signs and pods[0].name == "odd")

    return mine(pods_moved=pods_moved, filter_static=consent)


def test_a_missed_pod_closes_its_node_until_it_leaves():
    driver = Driver(*NODES, pod("p", gpus=8), plugins=stumbling(1, -1))
    assert driver.run() == {"p": "a"}
    driver.apply(pod("odd", node="b"), pod("q", gpus=8), pod("small"))
    assert driver.run() == {"small": "a"}
    assert "closed because plugin mine failed" in driver.condition("q").message
    driver.delete("Pod", "odd")
    assert driver.run(after=1) == {"q": "b"}


def test_a_missed_departure_keeps_the_node_closed():
    driver = Driver(*NODES, pod("odd", node="a"), plugins=stumbling(-1))
    driver.delete("Pod", "odd")
    driver.apply(pod("p"))
    assert driver.run() == {"p": "b"}


def polling(*answers):
    left = list(answers)

    async def fetch():
        if isinstance(answer := left.pop(0), Exception):
            raise answer
        return answer

    def polled(self, data):
        assert data == "good"
        return False

    return mine(poller=lambda self: Poller(fetch, 60), polled=polled, filter_static=consent)


@pytest.mark.parametrize(
    ("first", "what"), [(OSError(), "poller raised OSError"), ("bad", "polled raised Assertion")]
)
async def test_groups_wait_until_outside_data_is_taken_in(first, what):
    driver = Driver(*NODES, pod("p"), plugins=polling(first, "good"))
    assert driver.run() == {}
    assert driver.condition("p").message.startswith(f"plugin mine failed: {what}")
    await sources(driver.scheduler)[0].poll(driver.scheduler)
    assert driver.run(after=1) == {"p": "a"}


def test_data_that_is_handed_in_replaces_the_fetch():
    cluster = [*NODES, pod("p")]
    assert simulate(cluster, plugins=polling(OSError()), polled={"mine": "good"}).bindings
    with pytest.raises(InputError, match="Did you mean 'mine'"):
        simulate(cluster, plugins=polling(), polled={"mien": "good"})


def test_a_poller_must_pause():
    plugins = mine(poller=lambda self: Poller(consent, 0), polled=consent)
    with pytest.raises(InputError, match="plugin mine failed: poller gave an interval"):
        simulate([], plugins=plugins)
