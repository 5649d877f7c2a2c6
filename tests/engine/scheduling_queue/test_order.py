"""Free room goes to the first group that can use it, however its retries are paced."""

import random

import pytest

from gangline.engine.framework.quarantine import POLLED
from gangline.plugin import Plugin, hook
from gangline.testing import gang, node, pod
from tests.driver import Driver

ONE_RACK = {"schedulingConstraints": {"topology": [{"key": "rack"}]}}
NO_HOLDS = {"holds": {"enabled": False}}


def in_one_rack(name, **spec):
    return gang(name, 2, gpus=8, group_spec=ONE_RACK, **spec)


def apart(name, **spec):
    """The hints count free GPUs, and cannot tell that these need two hosts."""
    term = {
        "labelSelector": {"matchLabels": {"app": name}},
        "topologyKey": "kubernetes.io/hostname",
    }
    rule = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    return gang(name, 2, gpus=4, labels={"app": name}, affinity=rule, **spec)


def make_retries_dear(driver):
    for _ in range(500):
        driver.scheduler.note_futile_cycle(10)


def churn(driver, host):
    driver.apply(pod("churn", node=host))
    driver.delete("Pod", "churn")
    return driver.run(after=0.1)


def test_racks_go_at_once_and_in_order_with_a_thousand_gangs_waiting():
    racks = [str(number) for number in range(6)]
    driver = Driver(
        *(node(rack + side, labels={"rack": rack}) for rack in racks for side in "ab"),
        *(pod(f"old-{rack}", gpus=8, node=f"{rack}a") for rack in racks),
        *(x for at in range(1000) for x in in_one_rack(f"g{at}", memory=f"{1000 + at}Mi")),
        config=NO_HOLDS,
    )
    assert driver.run() == {}
    make_retries_dear(driver)
    for rack in racks:
        assert (churn(driver, "0a"), driver.cycles) == ({}, [])
        driver.delete("Pod", f"old-{rack}")
        assert set(driver.run()) == {f"g{rack}-0", f"g{rack}-1"}
        assert driver.cycles == [f"g{rack}"]


@pytest.mark.parametrize("later", [[pod("later", gpus=8)], apart("later")], ids=["new", "alike"])
def test_a_group_whose_retry_is_put_off_is_tried_before_a_later_one_takes_its_room(later):
    driver = Driver(
        node("a"), node("b"), pod("old", gpus=8, node="b"), *apart("first"), config=NO_HOLDS
    )
    assert driver.run() == {}
    make_retries_dear(driver)
    for _ in range(3):
        churn(driver, "a")
    driver.delete("Pod", "old")
    assert driver.run() == {}
    driver.apply(*later)
    assert {"first-0", "first-1"} <= set(driver.run())
    assert "first" in driver.cycles


def test_a_plan_does_not_wait_for_groups_that_cannot_use_its_nodes():
    pool = {"nodeSelector": {"pool": "small"}}
    driver = Driver(
        node("a", labels={"pool": "small"}),
        node("b", labels={"pool": "big"}),
        *apart("stuck", **pool),
    )
    driver.run()
    make_retries_dear(driver)
    for _ in range(3):
        churn(driver, "a")
    driver.apply(pod("p", nodeSelector={"pool": "big"}))
    assert (driver.run(), driver.cycles) == ({"p": "b"}, ["p"])


@pytest.mark.parametrize("seed", range(20))
def test_a_rack_bound_gang_starts_exactly_when_a_rack_has_room(seed):
    rng, hosts = random.Random(seed), [f"{rack}{side}" for rack in "012" for side in "ab"]
    driver = Driver(*(node(x, labels={"rack": x[0]}) for x in hosts), config=NO_HOLDS)
    busy = set(hosts)
    driver.apply(*(pod(f"on-{x}", gpus=8, node=x) for x in hosts), *in_one_rack("g"))
    driver.run()
    make_retries_dear(driver)
    started = False
    while not started:
        for host in rng.sample(hosts, rng.randint(1, 3)):
            if host in busy:
                driver.delete("Pod", f"on-{host}")
            else:
                driver.apply(pod(f"on-{host}", gpus=8, node=host))
            busy ^= {host}
        started = bool(driver.run())
        assert started == (len({host[0] for host in busy}) < 3)


class Favourite(Plugin):
    favourite = ""

    @hook
    def polled(self, data):
        self.favourite = data

    @hook
    def queue_key(self, queued):
        return (queued.group.key.name != self.favourite, queued.arrival)


def test_the_queue_is_sorted_again_when_a_plugins_data_changes():
    driver = Driver(
        node("n"),
        pod("old", gpus=8, node="n"),
        *(pod(name, gpus=8) for name in "abc"),
        plugins={"favourite": Favourite},
        config={"plugins": [{"name": "favourite"}]},
    )
    driver.run()
    driver.scheduler.tell_plugin(driver.scheduler.plugins.polled[0], POLLED, "c")
    assert driver.run() == {}
    driver.delete("Pod", "old")
    assert driver.run() == {"c": "n"}


def test_a_plugins_data_may_change_just_as_an_attempt_ends():
    driver = Driver(
        node("n"),
        *gang("g", 3, min_count=1, gpus=4),
        plugins={"favourite": Favourite},
        config={"plugins": [{"name": "favourite"}]},
    )
    driver.scheduler.settle(driver.scheduler.step(0).outcome, (), "", 0)
    driver.scheduler.tell_plugin(driver.scheduler.plugins.polled[0], POLLED, "g")
    assert driver.run() == {}
    assert driver.cycles == ["g"]
