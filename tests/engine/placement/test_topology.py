"""Where a group goes among zones, blocks and racks, and what it is told when it goes nowhere."""

import numpy as np
import pytest

from gangline.plugin import Domains, Plugin, hook
from gangline.testing import node, pod, pod_group, simulate
from tests.driver import Driver
from tests.engine.placement.racks import job, levels, mixed, places, racks
from tests.plugins.peers import apart, near, term

APP = {"app": "db"}
WHOLE = {"gpus": 8}


def placed(*manifests, **options):
    return places(simulate(manifests, **options).bindings)


def verdict(*manifests):
    outcome = simulate(manifests)
    assert not outcome.bindings
    ((reason, message),) = {(outcome.reasons[key], why) for key, why in outcome.pending.items()}
    return reason, message


@pytest.mark.parametrize(
    ("sizes", "keys", "size", "minimum", "expected"),
    [
        ({"a": 8, "b": 4, "c": 5, "d": 3}, "rack", 4, 4, {"b": 4}),
        ({"a": 2, "b": 5, "c": 3}, "rack", 6, 2, {"b": 5}),
        ({"a": 2, "b": 9, "c": 6}, "rack", 6, 2, {"c": 6}),
        ({"a": 3, "b": 3}, "rack", 4, 4, {}),
        ({"a": 3, "b": 9, "c": 4}, "rack?", 4, 4, {"c": 4}),
        ({"a": 1, "b": 5, "c": 2, "d": 4}, "rack?", 7, 7, {"b": 5, "c": 2}),
        ({"A.r": 2, "B.r": 2}, "rack", 4, 4, {"A.r": 2, "B.r": 2}),
        ({"A.r": 2, "B.r": 2}, "block rack", 4, 4, {}),
        ({"A.r": 2, "B.r": 2}, "block? rack", 4, 4, {}),
        ({"A.r": 2, "A.s": 2, "B.r": 9}, "block rack?", 4, 4, {"B.r": 4}),
        ({"A.r": 3, "B.r": 2, "B.s": 2, "C.r": 3}, "block? rack?", 4, 4, {"B.r": 2, "B.s": 2}),
        (
            {"x.A.r": 3, "y.A.r": 1, "y.B.r": 2, "y.C.r": 1, "y.C.s": 2},
            "zone block? rack?",
            4,
            4,
            {"y.B.r": 2, "y.C.s": 2},
        ),
    ],
    ids=[
        "the tightest",
        "the most members",
        "the most members, then the tightest",
        "no rack fits",
        "one preferred rack",
        "the fewest racks, and the tightest for the rest",
        "one key takes equal values as one domain",
        "a name in two blocks is two racks",
        "also under a preferred block",
        "fewer racks before a tighter block",
        "a wider level before a narrower",
        "three levels",
    ],
)
def test_the_choice_of_domains(sizes, keys, size, minimum, expected):
    assert placed(*racks(sizes), *job("g", size, *keys.split(), min_count=minimum)) == expected


def test_no_rack_is_skipped_among_many():
    sizes = {f"r{number}": 3 if number == 371 else 1 for number in range(500)}
    assert placed(*racks(sizes), *job("g", 3, "rack")) == {"r371": 3}


def test_a_basic_group_takes_the_rack_that_holds_the_most():
    pods = job("g", 4)[1:]
    assert placed(*racks({"a": 1, "b": 3}), pod_group("g", **levels("rack")), *pods) == {"b": 3}


@pytest.mark.parametrize(
    ("key", "size", "expected"),
    [
        ("rack", 2, {"a": 2}),
        ("rack", 3, {}),
        ("rack?", 2, {"a": 2}),
        ("rack?", 5, {"a": 2, "x": 3}),
    ],
)
def test_unlabelled_nodes_are_in_no_domain(key, size, expected):
    bare = [node(f"x-{number}") for number in range(3)]
    assert placed(*racks({"a": 2}), *bare, *job("g", size, key)) == expected


@pytest.mark.parametrize("key", ["rack", "rack?"])
def test_a_replacement_returns_to_its_rack(key):
    members = [WHOLE | {"node": "b-0"}, WHOLE]
    assert placed(*racks({"a": 1, "b": 5}), *mixed("g", members, key)) == {"b": 1}


def test_a_replacement_waits_for_its_rack_and_a_whole_restart_does_not():
    driver = Driver(*racks({"a": 2, "b": 3}), *job("g", 2, "rack"))
    assert driver.run() == {"g-0": "a-0", "g-1": "a-1"}
    driver.delete("Pod", "g-1")
    driver.apply(pod("other", node="a-1", gpus=8), pod("g-2", group="g", gpus=8))
    assert driver.run(after=1) == {}
    assert driver.condition("g-2").message.startswith("rack=a has room for 1 of 2 pods")
    driver.delete("Pod", "g-0")
    driver.apply(pod("g-3", group="g", gpus=8))
    assert places(driver.run(after=1)) == {"b": 2}


@pytest.mark.parametrize(
    ("running", "conflict"),
    [
        (["a-0", "b-0"], "already span rack=a and rack=b"),
        (["x"], "are on node x, which is in no rack"),
        (["a-0", "gone"], "are on node gone, which does not exist"),
    ],
)
def test_running_members_outside_one_domain_are_a_conflict(running, conflict):
    members = [*({"node": name} for name in running), {}]
    found = verdict(*racks({"a": 2, "b": 2}), node("x"), *mixed("g", members, "rack"))
    assert found == ("TopologyConflict", f"running members of PodGroup g {conflict}")


LACK = "lack nvidia.com/gpu"
FOLLOWER = {"affinity": near(term("rack"))}
MISSES = {
    f"rack=b has room for 6 of 8 pods: 6 nodes {LACK}": ({"a": 4, "b": 6}, job("g", 8, "rack")),
    f"block=B,rack=r has room for 2 of 3 pods: 2 nodes {LACK}": (
        {"A.r": 1, "B.r": 2},
        job("g", 3, "block", "rack"),
    ),
    f"rack=b has room for 0 of 2 pods: 2 nodes {LACK}": (
        {"a": 2, "b": 2},
        job("g", 2, "rack", gpus=9, nodeSelector={"rack": "b"}),
    ),
    f"block=B has room for 2 of 3 pods: 2 nodes {LACK}": (
        {"A.a": 5, "B.b": 1, "B.c": 1},
        job("g", 3, "block", labels=APP, affinity=apart(term("rack"))),
    ),
    f"rack=a has room for 2 of 3 pods: for g-2, 2 nodes {LACK}": (
        {"a": 2},
        mixed("g", [{"gpus": 5}, {"gpus": 5}, {"gpus": 4}], "rack"),
    ),
    "0 of 2 pods fit: for g-1, 2 nodes lack cpu": (
        {"a": 2},
        mixed("g", [FOLLOWER, {"labels": APP, "cpu": "100"}]),
    ),
    "no node has the label row": ({"a": 2}, job("g", 2, "row")),
    "no node has the label block": ({"a": 2}, job("g", 2, "block", "rack")),
    "the cluster has no nodes": ({}, job("g", 2, "rack")),
}


@pytest.mark.parametrize("message", MISSES)
def test_the_message_names_the_nearest_miss(message):
    sizes, group = MISSES[message]
    assert verdict(*racks(sizes), *group) == ("Unschedulable", message)


class Halves(Plugin):
    """Even and odd nodes are on separate power feeds, and node 0 is on none."""

    @hook
    def placement_generate(self, nodes):
        numbers = np.array([int(name[-1]) for name in nodes.names])
        return Domains("feed", np.where(numbers > 0, numbers % 2, -1), ["even", "odd"])


def test_generators_intersect():
    cluster, plugins = racks({"a": 5, "b": 6}), {"halves": Halves}
    bindings = simulate([*cluster, *job("g", 3, "rack")], plugins=plugins).bindings
    assert set(bindings.values()) == {"b-1", "b-3", "b-5"}
    (why,) = set(simulate([*cluster, *job("g", 4, "rack")], plugins=plugins).pending.values())
    assert set(why.partition(" has room for 3 of 4")[0].split(",")) == {"feed=odd", "rack=b"}


class FewRacks(Plugin):
    @hook
    def placement_generate(self, nodes):
        rack = nodes.label("rack")
        return Domains("rack", rack.ids, rack.values, required=False)


def test_one_generators_preference_stays_one_before_anothers_requirement():
    cluster = racks({"A.r": 2, "A.s": 3, "B.r": 3})
    outcome = simulate([*cluster, *job("g", 4, "block")], plugins={"few-racks": FewRacks})
    assert places(outcome.bindings).keys() == {"A.r", "A.s"}


class Roomiest(Plugin):
    weight = 10

    @hook
    def placement_score(self, candidates):
        return 100 * candidates.headroom / candidates.headroom.max()


class Smallest(Plugin):
    weight = 1000

    @hook
    def placement_score(self, candidates):
        return 100.0 * (candidates.members == candidates.members.min())


@pytest.mark.parametrize(
    ("plugin", "weight", "expected"),
    [(Roomiest, 10, {"c": 3}), (Roomiest, 0, {"b": 3}), (Smallest, 1000, {"b": 3})],
    ids=["it picks", "unless it has no weight", "but never fewer members"],
)
def test_placement_scores_choose_among_domains(plugin, weight, expected):
    manifests = [*racks({"a": 2, "b": 3, "c": 6}), *job("g", 3, "rack", min_count=2)]
    config = {"plugins": [{"name": "mine", "weight": weight}]}
    assert placed(*manifests, plugins={"mine": plugin}, config=config) == expected
