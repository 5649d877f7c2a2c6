"""Who goes first, what wakes a group that waits, and how failures back off."""

import pytest

from gangline.plugin import Plugin, hook
from gangline.testing import gang, node, pod, pod_group, priority_class
from tests.driver import Driver


def rival(name, priority=0, **group_spec):
    return gang(name, 2, gpus=4, priority=priority, group_spec=group_spec)


@pytest.mark.parametrize(
    ("manifests", "order"),
    [
        pytest.param([*rival("b"), *rival("a")], "ba", id="older"),
        pytest.param([*rival("a"), *rival("b", 1)], "ba", id="priority before age"),
        pytest.param([*rival("a", -1), pod("b", gpus=8)], "ba", id="lone pods queue alike"),
        pytest.param(
            [*gang("a", 2, priority=9, group_spec={"priority": 1}), *rival("b", 5)],
            "ba",
            id="a group may rank itself lower",
        ),
        pytest.param(
            [priority_class("low", 1), *rival("a", 9, priorityClassName="low"), *rival("b", 5)],
            "ba",
            id="also by class",
        ),
        pytest.param(
            [*rival("b"), *gang("a", 2, group_spec={"priority": 9})],
            "ba",
            id="but not above its members",
        ),
        pytest.param(
            [*rival("a", 9), pod("a-2", group="a", priority=1), *rival("b", 5)],
            "ba",
            id="the lowest member decides",
        ),
    ],
)
def test_order(manifests, order):
    driver = Driver(node("n", gpus=64), *manifests)
    driver.run()
    assert "".join(driver.cycles) == order


def test_freed_room_goes_to_the_first_in_order_and_wakes_no_one_else():
    driver = Driver(node("n"), pod("old", gpus=8, node="n", priority=9), *rival("a"))
    driver.run()
    driver.apply(*rival("b", 1), *rival("c", 1))
    driver.run()
    driver.delete("Pod", "old")
    assert set(driver.run()) == {"b-0", "b-1"}
    assert driver.cycles == ["b"]


TAINT = {"key": "a", "effect": "NoSchedule"}
GANG = gang("g", 2, gpus=4)
FULL = [node("n"), pod("old", gpus=8, node="n"), *GANG]
GATED = pod("g-1", group="g", gpus=4, schedulingGates=[{"name": "a"}])
ENDED = pod("old", gpus=8, node="n") | {"status": {"phase": "Succeeded"}}


@pytest.mark.parametrize(
    ("before", "changes"),
    [
        pytest.param(GANG, [node("n")], id="a node arrives"),
        pytest.param([node("n", gpus=4), *GANG], [node("n")], id="a node grows"),
        pytest.param([node("n", unschedulable=True), *GANG], [node("n")], id="uncordoned"),
        pytest.param([node("n", taints=[TAINT]), *GANG], [node("n")], id="untainted"),
        pytest.param(
            [node("n"), *gang("g", 2, nodeSelector={"a": "b"})],
            [node("n", labels={"a": "b"})],
            id="labelled",
        ),
        pytest.param(
            [node("n", taints=[TAINT]), *GANG],
            gang("g", 2, gpus=4, tolerations=[{"operator": "Exists"}]),
            id="members gain a toleration",
        ),
        pytest.param(FULL, [ENDED], id="a pod ends"),
        pytest.param(
            [node("n"), pod("old", cpu="96", node="n"), *GANG],
            [pod("old", cpu="1", node="n")],
            id="a pod is resized",
        ),
        pytest.param([node("n"), *GANG[1:]], GANG[:1], id="the group arrives"),
        pytest.param([node("n"), *GANG[:2]], GANG[2:], id="the last member arrives"),
        pytest.param([node("n"), *GANG[:2], GATED], GANG[2:], id="a gate is lifted"),
        pytest.param([node("n"), pod_group("g", 3), *GANG[1:]], GANG[:1], id="the minimum falls"),
    ],
)
def test_what_helps_wakes_the_group_at_once(before, changes):
    driver = Driver(*before)
    assert driver.run() == {}
    driver.apply(*changes)
    assert set(driver.run()) == {"g-0", "g-1"}


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(node("n"), id="a heartbeat"),
        pytest.param(node("small", gpus=4), id="too little room"),
        pytest.param(pod("other", node="n"), id="another pod"),
        pytest.param(GANG[0] | {"status": {"members": 2}}, id="the group's status"),
        pytest.param(
            GANG[1] | {"status": {"conditions": [{"type": "PodScheduled", "status": "False"}]}},
            id="a member's status",
        ),
    ],
)
def test_what_cannot_help_costs_no_cycle(change):
    driver = Driver(*FULL)
    driver.run()
    driver.apply(change)
    driver.run()
    assert driver.cycles == []


def test_a_message_catches_up_with_the_cluster():
    driver = Driver(*FULL)
    driver.run()
    driver.apply(node("small", gpus=4))
    driver.run()
    driver.run(after=2)
    assert driver.condition("g-0").message.startswith("1 of 2 pods fit")


def test_the_sweep_retries_a_group_that_nothing_woke():
    driver = Driver(*FULL, config={"queue": {"sweepSeconds": 30}})
    driver.run()
    driver.run(after=29)
    assert driver.cycles == []
    driver.run(after=1)
    assert driver.cycles == ["g"]


def test_a_deleted_group_leaves_the_queue():
    driver = Driver(*FULL)
    driver.run()
    for name in ("g-0", "g-1"):
        driver.delete("Pod", name)
    driver.run(after=3600)
    assert (driver.cycles, list(driver.scheduler.view.queued)) == ([], [])


def test_failures_back_off_to_a_ceiling_however_much_happens():
    class Broken(Plugin):
        @hook
        def filter(self):
            raise RuntimeError

    config = {"queue": {"initialBackoffSeconds": 1, "maxBackoffSeconds": 4}}
    driver = Driver(pod("p"), config=config, plugins={"broken": Broken})
    tried = []
    for second in range(16):
        driver.apply(node(f"n{second}"), pod("p", labels={"tick": str(second)}))
        driver.run(after=1)
        tried += [second] * len(driver.cycles)
    assert tried == [0, 1, 3, 7, 11, 15]


def test_a_preemptor_is_woken_by_the_bind_of_a_group_that_ranks_itself_below_its_pods():
    modest = gang("modest", 1, gpus=8, priority=9, group_spec={"priority": 1})
    driver = Driver(node("n"), *modest)
    driver.simulator.drain(0)
    driver.apply(pod("urgent", gpus=8, priority=5))
    assert driver.simulator.drain(0) == []
    driver.change("Pod", "modest-0", spec={"nodeName": "n"})
    eviction, _ = driver.simulator.drain(0)
    assert [victim.name for victim in eviction.victims] == ["modest-0"]
