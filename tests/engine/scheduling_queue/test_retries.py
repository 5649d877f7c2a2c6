"""Groups that fail again and again get a share of the time, and hold up nobody who could start."""

from collections import Counter

from gangline.plugin import Plugin, hook
from gangline.testing import gang, node, pod
from tests.driver import Driver

HOPELESS = [f"big-{index}" for index in range(200)]
SWEEP = 60
# At this cost, a quarter of the time is two cycles a second, and two can be saved up.
COST = 0.125


def crowded(*manifests):
    """Every group has had its first cycle, and retries have a price."""
    hopeless = [pod(name, gpus=9 + index) for index, name in enumerate(HOPELESS)]
    driver = Driver(*hopeless, *manifests, config={"holds": {"enabled": False}})
    assert driver.run() == {}
    for _ in range(500):
        driver.scheduler.note_futile_cycle(COST)
    return driver


def test_hopeless_groups_are_retried_in_turn_within_their_share():
    driver = crowded(node("n"))
    driver.run(after=SWEEP)
    tried = list(driver.cycles)
    for second in range(1, 211):
        driver.run(after=1)
        tried += driver.cycles
        assert len(tried) <= 7 + 2 * second
    turns = Counter(tried)
    assert {turns[name] for name in HOPELESS} == {2, 3}


def test_a_fresh_group_does_not_wait_behind_retries():
    driver = crowded(node("n"))
    driver.run(after=SWEEP)
    driver.apply(*gang("fresh", 2))
    assert set(driver.run()) == {"fresh-0", "fresh-1"}


def test_freed_room_wakes_a_group_whose_sweep_is_held_back():
    driver = crowded(node("n"), pod("old", gpus=8, node="n"), *gang("g", 2, gpus=4))
    driver.run(after=SWEEP)
    assert "g" not in driver.cycles
    driver.delete("Pod", "old")
    assert set(driver.run()) == {"g-0", "g-1"}


def test_a_group_that_once_failed_beside_free_room_is_not_held_back_for_ever():
    promised = pod("theirs", gpus=8, scheduler="other") | {"status": {"nominatedNodeName": "n"}}
    promised["spec"]["schedulingGates"] = [{"name": "a"}]
    driver = crowded(node("n"), promised, *gang("g", 2, gpus=4))
    driver.delete("Pod", "theirs")
    driver.apply(pod("old", gpus=8, node="n"))
    # A change earns it a cycle, which finds the node plainly full.
    driver.change("Pod", "g-0", metadata={"annotations": {"a": "b"}})
    driver.run(after=1)
    assert driver.cycles == ["g"]
    driver.run(after=SWEEP)
    driver.delete("Pod", "old")
    driver.apply(pod("younger", gpus=8))
    assert set(driver.run()) == {"g-0", "g-1"}


def test_a_gang_that_needs_one_rack_does_not_wait_for_every_sweep():
    rack = {"schedulingConstraints": {"topology": [{"key": "rack"}]}}
    driver = crowded(
        *(node(name, labels={"rack": name}) for name in "ab"),
        *(pod(f"old-{name}", gpus=4, node=name) for name in "ab"),
        *gang("g", 2, gpus=4, group_spec=rack),
    )
    driver.run(after=SWEEP)
    driver.delete("Pod", "old-a")
    assert set(driver.run() | driver.run(after=1)) == {"g-0", "g-1"}


def test_a_gang_with_more_members_than_hosts_has_no_running_pod_lifted():
    lifted = []

    class Watcher(Plugin):
        @hook
        def pods_moved(self, pods, sign):
            lifted.extend(each.name for each in pods if sign < 0 and each.node)

    term = {
        "labelSelector": {"matchLabels": {"app": "g"}},
        "topologyKey": "kubernetes.io/hostname",
    }
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    driver = Driver(
        *(node(name) for name in "abc"),
        *(pod(f"low-{name}", gpus=4, node=name) for name in "abc"),
        *gang("g", 4, gpus=1, priority=9, labels={"app": "g"}, affinity=apart),
        plugins={"watcher": Watcher},
    )
    # The second time, it is old enough for a hold.
    for seconds in (0, 3600):
        assert driver.run(after=seconds) == {}
        assert "g" in driver.cycles
    assert lifted == []
