"""Quotas on a DeviceClass."""

import random
import re
from itertools import chain

import pytest

from gangline.testing import GPU, pod, pod_group, queue
from gangline.testing.devices import (
    device_claim,
    device_class,
    device_slice,
    first_available,
    named,
    request,
)
from tests.engine.sharing.teams import report, told
from tests.plugins.allocating import (
    AllocatingDriver,
    dra_machines,
    machines,
    mig_machines,
    part,
    share,
    shareable,
)


def team(name, **amounts):
    return queue(name, namespaces=["default"], quotas=[{"deviceClassName": "gpu", **amounts}])


def user(name, count=1, claim=None):
    labels = {"gangline.dev/queue": name[0]}
    wanted = pod(name, labels=labels, resourceClaims=named(claim or name))
    return [wanted] if claim else [device_claim(name, request(count=count)), wanted]


def test_a_limit_counts_devices():
    driver = AllocatingDriver(*machines(8), team("a", limit=3), *user("a0", 2), *user("a1", 2))
    assert list(driver.run()) == ["a0"]
    assert told(driver, "a1")[0] == "OverQuota"
    assert report(driver, "a").quotas[0].used == 2000


def test_a_claim_that_pods_share_is_charged_once():
    driver = AllocatingDriver(*machines(8), team("a", limit=2), *user("a0", 2))
    driver.run()
    driver.apply(*user("a1", claim="a0"))
    assert list(driver.run(1)) == ["a1"]
    for leaver, used in (("a0", 2000), ("a1", 0)):
        assert report(driver, "a").quotas[0].used == 2000
        driver.delete("Pod", leaver)
        assert report(driver, "a").quotas[0].used == used


def test_a_claim_for_all_devices_cannot_pass_the_limit():
    driver = AllocatingDriver(*machines(8), team("a", limit=4), *user("a0", None))
    assert driver.run() == {}
    assert told(driver, "a0")[0] == "OverQuota"


def test_a_guarantee_takes_devices_back():
    teams = team("a", guarantee=2), team("b", guarantee=2)
    driver = AllocatingDriver(*machines(4), *teams, *user("a0", 2), *user("a1", 2))
    assert len(driver.run()) == 2
    driver.apply(*user("b0", 2))
    driver.run(1)
    [victim] = driver.terminating
    driver.delete("Pod", victim)
    driver.deallocate(victim)
    assert list(driver.run(2)) == ["b0"]


@pytest.mark.parametrize("seed", range(20))
def test_each_claim_in_use_is_charged_once_whoever_comes_and_goes(seed):
    rng, sizes = random.Random(seed), {"c0": 1, "c1": 2, "c2": 4}
    claims = [device_claim(name, request(count=count)) for name, count in sizes.items()]
    driver = AllocatingDriver(*machines(8), team("a"), team("b"), pod_group("g"), *claims)
    users = {}
    for step in range(15):
        if users and rng.random() < 0.4:
            driver.delete("Pod", leaver := rng.choice(list(users)))
            del users[leaver]
        else:
            name, group = rng.choice([("a", None), ("a", "g"), ("b", None)])
            users[f"p{step}"] = wanted = rng.sample(list(sizes), rng.randint(1, 2))
            labels = {"gangline.dev/queue": name}
            driver.apply(pod(f"p{step}", group=group, labels=labels, resourceClaims=named(*wanted)))
            assert list(driver.run(1)) == [f"p{step}"]
        used = sum(report(driver, name).quotas[0].used for name in "ab")
        assert used == 1000 * sum(sizes[claim] for claim in set().union(*users.values()))


def asker(name, how):
    labels = {"gangline.dev/queue": "a"}
    if isinstance(how, str):
        containers = [{"name": "main", "resources": {"limits": {how: 1}}}]
        return [pod(name, labels=labels, containers=containers)]
    return [device_claim(name, how), pod(name, labels=labels, resourceClaims=named(name))]


WHOLE = [*dra_machines(8), device_class("any")]


@pytest.mark.parametrize("quota", [{"deviceClassName": "gpu"}, {"resource": GPU}])
@pytest.mark.parametrize(
    ("cluster", "how", "started", "used"),
    [
        (WHOLE, GPU, 2, 2000),
        (WHOLE, "deviceclass.resource.kubernetes.io/gpu", 2, 2000),
        (WHOLE, "deviceclass.resource.kubernetes.io/any", 2, 2000),
        (WHOLE, request(), 2, 2000),
        (WHOLE, request(of="any"), 2, 2000),
        (
            [*WHOLE, device_class("any", selectors=[]), device_slice("x", 1, driver="x")],
            request(of="any"),
            2,
            2000,
        ),
        (mig_machines(8), GPU, 2, 2000),
        (mig_machines(8), part("3g"), 4, 1968),
        (dra_machines([shareable(name) for name in "abc"]), share("20Gi"), 8, 2000),
        (dra_machines([shareable(name, default="20Gi") for name in "abc"]), GPU, 8, 2000),
    ],
)
def test_a_gpu_is_charged_once_however_it_is_reached(quota, cluster, how, started, used):
    limit = queue("a", namespaces=["default"], quotas=[quota | {"limit": 2}])
    driver = AllocatingDriver(*cluster, limit, *chain(*(asker(f"a{i}", how) for i in range(10))))
    assert len(driver.run()) == started
    assert report(driver, "a").quotas[0].used == used
    assert told(driver, "a9")[0] == "OverQuota"


TWO_ELSE_ONE = first_available("gpu", request("two", 2), request("one", 1))


@pytest.mark.parametrize("wanted", [request(count=None), TWO_ELSE_ONE])
@pytest.mark.parametrize(
    ("own", "evicted"),
    [({"guarantee": 2}, ["b0"]), ({"guarantee": 1, "limit": 1}, []), ({"guarantee": 1}, [])],
)
def test_an_eviction_is_judged_by_the_devices_that_the_claim_would_get(wanted, own, evicted):
    theirs = team("b", guarantee=2 - own["guarantee"])
    driver = AllocatingDriver(*machines(2), team("a", **own), theirs, *user("b0", 2))
    driver.run()
    driver.apply(*asker("a0", wanted))
    driver.settle()
    assert driver.evicted == evicted


def test_a_gang_over_its_limit_is_told_what_all_its_devices_would_take():
    claims = [device_claim(name, TWO_ELSE_ONE) for name in ("a0", "a1")]
    members = [pod(name, group="g", resourceClaims=named(name)) for name in ("a0", "a1")]
    driver = AllocatingDriver(
        *machines(8), team("a", limit=3), pod_group("g", 2), *claims, *members
    )
    assert driver.run() == {}
    assert re.search("it needs 4 .* has 3 left of its limit of 3", told(driver, "a0")[1])


def test_gpus_from_dra_back_a_guarantee_before_the_first_cycle():
    driver = AllocatingDriver(*dra_machines(2), queue("a", gpus=2, namespaces=["default"]))
    assert report(driver, "a").faults == []
