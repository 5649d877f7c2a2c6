"""What a plugin's author can count on, and what a faulty plugin cannot do."""

import msgspec
import numpy as np
import pytest

from gangline.errors import InputError
from gangline.inputs.pollers import sources
from gangline.plugin import Demand, Domains, Kind, Mask, Plugin, Poller, Refusal, Slope, Watch, hook
from gangline.testing import gang, node, pod, simulate
from tests.driver import Driver

NODES = [node("a"), node("b")]


def mine(**methods):
    hooks = {name: hook(method) for name, method in methods.items()}
    return {"mine": type("Mine", (Plugin,), hooks)}


def named(nodes, name):
    return np.arange(nodes.size) == nodes.row(name)


@pytest.mark.parametrize(
    "name",
    [
        *("filter_static", "score_static", "filter_additive", "score_additive", "classify"),
        *("filter", "score", "placement_generate", "reserve", "pods_moved"),
    ],
)
def test_a_hook_that_raises_fails_that_group_alone(name):
    broken = True

    def method(self):
        if broken:
            raise KeyError("oops")

    driver = Driver(*NODES, *gang("g", 2, gpus=8), plugins=mine(**{name: method}))
    assert driver.run() == {}
    condition = driver.condition("g-0")
    assert condition.reason == "SchedulerError"
    assert condition.message == f"plugin mine failed: {name} raised KeyError: 'oops'"
    broken = False
    driver.apply(*gang("next", 2, gpus=8))
    assert set(driver.run()) == {"next-0", "next-1"}


def test_a_generator_that_raises_midway_is_no_pass():
    def findings(self, nodes):
        yield Mask(nodes.present, "are absent")
        raise OSError

    outcome = simulate([*NODES, pod("p")], plugins=mine(filter_static=findings))
    assert "plugin mine failed" in outcome.pending["default/p"]


@pytest.mark.parametrize(
    ("name", "result", "complaint"),
    [
        ("filter_static", True, "returned bool, not Mask"),
        ("filter_static", np.ones(2, bool), "returned ndarray, not Mask"),
        ("filter_static", Mask([True, True], "x"), "gave list in place of an array"),
        ("filter_static", Mask(np.ones(1, bool), "x"), "shape (1,), not (2,)"),
        ("filter_static", Mask(np.ones(2), "x"), "float64, not of booleans"),
        ("filter_additive", Demand("x", 1, np.ones(2), "x"), "not of integers"),
        ("filter_additive", Demand("x", -1, np.ones(2, int), "x"), "not a count"),
        ("filter_additive", Demand("x", 0.5, np.ones(2, int), "x"), "not a count"),
        ("filter", False, "returned bool"),
        ("filter", "", "returned str"),
        ("score_static", np.array([1, np.nan]), "not finite"),
        ("score", np.ones((2, 1)), "shape (2, 1)"),
        ("score_additive", np.ones(2), "returned ndarray, not Slope"),
        ("score_additive", Slope(np.ones(2), 0), "gave int in place of an array"),
        ("classify", [], "one key per pod"),
        ("classify", [[]], "not hashable"),
        ("classify", [([],)], "not hashable"),
        ("placement_generate", Domains("x", np.array([0, 1]), ["only"]), "has no name"),
    ],
)
def test_a_wrong_answer_is_named(name, result, complaint):
    outcome = simulate([*NODES, pod("p")], plugins=mine(**{name: lambda self: result}))
    assert outcome.pending["default/p"].startswith(f"plugin mine failed: {name}")
    assert complaint in outcome.pending["default/p"]


@pytest.mark.parametrize(
    "array",
    [
        lambda cluster: cluster.free("cpu"),
        lambda cluster: cluster.free("unheard-of"),
        lambda cluster: cluster.nodes.allocatable("cpu"),
        lambda cluster: cluster.nodes.present,
        lambda cluster: cluster.nodes.cordoned,
        lambda cluster: cluster.nodes.label("kubernetes.io/hostname").ids,
    ],
)
def test_the_state_cannot_be_written_to(array):
    plugins = mine(filter=lambda self, cluster: array(cluster).fill(0))
    assert "read-only" in simulate([*NODES, pod("p")], plugins=plugins).pending["default/p"]


async def coroutine(self):
    pass


@pytest.mark.parametrize(
    ("plugins", "complaint"),
    [
        (mine(filter_statik=lambda self: None), "Did you mean 'filter_static'?"),
        (mine(filter=coroutine), "filter is async"),
        (mine(filter=lambda self, pods: None), "pods"),
        (mine(watches=lambda self: []), "but not object_changed"),
        (mine(watches=lambda self: [3], object_changed=lambda self: None), "not Watch"),
        ({"mine": type("Mine", (Plugin,), {"filter": lambda self: None})}, "not marked @hook"),
        ({"mine": type("Mine", (Plugin,), {"__init__": lambda *_: 1 / 0})}, "cannot be started"),
        ({"mine": dict}, "not a subclass"),
    ],
)
def test_a_malformed_plugin_stops_start_up(plugins, complaint):
    with pytest.raises(InputError, match="plugin mine") as caught:
        simulate([], plugins=plugins)
    assert complaint in str(caught.value)


class Favourite(Plugin):
    class Args(msgspec.Struct, rename="camel"):
        node_name: str = "b"

    @hook
    def score_static(self, nodes):
        return named(nodes, self.args.node_name) * 100.0


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ({"name": "pakcing"}, "Did you mean 'packing'?"),
        ({"name": "resources", "enabled": False}, "no enabled plugin evaluates resource requests"),
        ({"name": "mine", "args": {"nodename": "a"}}, "Did you mean 'nodeName'?"),
        ({"name": "mine", "args": {"nodeName": 3}}, "nodeName"),
        ({"name": "cordons", "args": {"a": 1}}, "None is expected here"),
    ],
)
def test_a_mistake_in_the_configuration_stops_start_up(entry, complaint):
    with pytest.raises(InputError) as caught:
        simulate([], config={"plugins": [entry]}, plugins={"mine": Favourite})
    assert complaint in str(caught.value)


@pytest.mark.parametrize(
    ("entry", "chosen"),
    [
        ({}, "b"),
        ({"args": {"nodeName": "c"}}, "c"),
        ({"weight": 0.1}, "a"),
        ({"weight": 0}, "a"),
        ({"enabled": False}, "a"),
    ],
)
def test_arguments_and_weights_decide(entry, chosen):
    cluster = [*NODES, node("c"), pod("old", gpus=4, node="a"), pod("p", gpus=1)]
    config = {"plugins": [{"name": "mine", **entry}]}
    outcome = simulate(cluster, config=config, plugins={"mine": Favourite})
    assert outcome.bindings == {"default/p": chosen}


@pytest.mark.parametrize(
    ("order", "winner"), [(["mine", "queue-order"], "young"), (["queue-order", "mine"], "old")]
)
def test_the_configuration_sets_the_order(order, winner):
    plugins = mine(queue_key=lambda self, queued: (-queued.arrival,))
    config = {"plugins": [{"name": name} for name in order]}
    cluster = [node("a"), pod("old", gpus=8), pod("young", gpus=8)]
    assert list(simulate(cluster, config=config, plugins=plugins).bindings) == [f"default/{winner}"]


@pytest.mark.parametrize("option", ["tryfirst", "wrapper"])
def test_a_hook_takes_no_option_that_the_engine_would_ignore(option):
    with pytest.raises(TypeError, match=option):
        hook(**{option: True})


def test_a_rejection_reaches_the_pod():
    def refuse(self, pod, cluster):
        if pod.name == "p":
            return Refusal("its licence has run out")
        return Mask(~cluster.nodes.present, "are too warm")

    assert simulate([*NODES, pod("p"), pod("q")], plugins=mine(filter=refuse)).pending == {
        "default/p": "0 of 1 pods fit: its licence has run out",
        "default/q": "0 of 1 pods fit: 2 nodes are too warm",
    }


def test_a_stateful_filter_sees_the_members_placed_so_far():
    def one_per_node(self, cluster):
        return Mask(cluster.free("pods") == cluster.nodes.allocatable("pods"), "are taken")

    outcome = simulate([*NODES, *gang("g", 3), *gang("h", 2)], plugins=mine(filter=one_per_node))
    assert outcome.bindings == {"default/h-0": "a", "default/h-1": "b"}


def test_reservations_end_with_a_failed_trial_and_with_the_bind():
    held, ever = set(), set()

    def reserve(self, pod):
        held.add(pod.name)
        ever.add(pod.name)

    plugins = mine(reserve=reserve, unreserve=lambda self, pod: held.discard(pod.name))
    driver = Driver(*NODES, *gang("big", 3, gpus=8), *gang("g", 2), plugins=plugins)
    assert len(driver.run()) == 2
    assert {"big-0", "g-0", "g-1"} <= ever
    assert held == set()


@pytest.mark.parametrize("name", ["filter_static", "score_static"])
def test_static_answers_are_reused_until_a_node_changes(name):
    asked = []
    plugins = mine(**{name: lambda self, shape: asked.append(shape.request("cpu"))})
    driver = Driver(*NODES, *gang("g", 8), *gang("h", 8), pod("p", cpu="2"), plugins=plugins)
    assert len(driver.run()) == 17
    driver.apply(node("a"), pod("after-a-heartbeat"))
    assert driver.run()
    assert asked == [1000, 2000]
    driver.apply(node("a", labels={"a": "b"}), pod("after-a-change"))
    assert driver.run()
    assert asked == [1000, 2000, 1000]


@pytest.mark.parametrize("name", ["filter_additive", "score_additive"])
def test_equal_members_share_one_pass(name):
    asked = []
    driver = Driver(*NODES, *gang("g", 100), plugins=mine(**{name: lambda self: asked.append(1)}))
    assert len(driver.run()) == 100
    assert len(asked) == 1


class Allowed(msgspec.Struct):
    data: dict[str, str]


class OneOpenNode(Plugin):
    open = ""

    @hook
    def filter_static(self, nodes):
        return Mask(named(nodes, self.open), "are closed")

    def learn(self, name):
        changed, self.open = name != self.open, name
        return changed


def test_a_watched_object_drops_cached_answers_and_wakes_groups():
    class Watching(OneOpenNode):
        @hook
        def watches(self):
            yield Watch(Kind("v1", "ConfigMap", "configmaps"), Allowed)

        @hook
        def object_changed(self, key, value):
            assert key == "default/open"
            return self.learn(value.data["node"])

    def opening(name):
        metadata = {"name": "open", "namespace": "default"}
        return {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": metadata,
            "data": {"node": name},
        }

    driver = Driver(*NODES, pod("p"), opening("nowhere"), plugins={"mine": Watching})
    assert driver.run() == {}
    driver.apply(opening("b"))
    assert driver.run() == {"p": "b"}


async def test_polled_data_wakes_groups_and_outlasts_a_failed_fetch():
    answers = ["b", "nowhere"]

    async def fetch():
        return answers.pop()

    class Polling(OneOpenNode):
        @hook
        def poller(self):
            return Poller(fetch, 60)

        @hook
        def polled(self, data):
            return self.learn(data)

    driver = Driver(*NODES, pod("p"), plugins={"mine": Polling})
    [source] = sources(driver.scheduler)
    assert driver.run() == {}
    await source.poll(driver.scheduler)
    assert driver.run() == {"p": "b"}
    await source.poll(driver.scheduler)
    driver.apply(pod("q"))
    assert driver.run() == {"q": "b"}
