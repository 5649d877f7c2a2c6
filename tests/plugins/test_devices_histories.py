"""Random histories, in which no device may ever be allocated twice or leak."""

import os
import random

import pytest

from gangline.testing import pod, pod_group
from gangline.testing.devices import device_slice, first_available, named, request
from tests.plugins.allocating import AllocatingDriver, machines, user
from tests.plugins.test_devices import BIG, MIXED, SAME_NUMA

ASKS = [
    ([request()], []),
    ([request(count=2)], []),
    ([request(where=BIG)], []),
    ([request(count=None, where=BIG)], []),
    ([request("a"), request("b", where=BIG)], SAME_NUMA),
    ([first_available("gpu", request("x", 3), request("y", where=BIG))], []),
]


def newcomers(name, rng):
    size, priority, shared = rng.randint(1, 3), rng.choice([0, 0, 5]), rng.random() < 0.3
    yield pod_group(name, size)
    for rank in range(size):
        options = {"group": name, "priority": priority, "gpus": rng.choice([0, 0, 4])}
        requests, constraints = rng.choice(ASKS)
        if shared and rank:
            yield pod(f"{name}-{rank}", resourceClaims=named(f"{name}-0"), **options)
        else:
            yield from user(f"{name}-{rank}", *requests, constraints=constraints, **options)


def claims(driver):
    return [name for kind, name in driver.objects if kind == "ResourceClaim"]


def play_controller(driver):
    for name in claims(driver):
        consumers = driver.status(name).get("reservedFor", ())
        if consumers and not any(each["name"] in driver.pods for each in consumers):
            driver.deallocate(name)


def is_bound(driver, name):
    return name in driver.pods and "nodeName" in driver.pods[name]["spec"]


@pytest.mark.parametrize("seed", range(int(os.environ.get("GANGLINE_SEEDS", 10))))
def test_history(seed):
    rng = random.Random(seed)
    driver = AllocatingDriver(*machines(MIXED, MIXED), device_slice("x", MIXED[1:3], allNodes=True))
    for step in range(25):
        match rng.randrange(9):
            case 0 | 1:
                driver.apply(*newcomers(f"g{step}", rng))
            case 2 if driver.pods:
                driver.delete("Pod", rng.choice(sorted(driver.pods)))
            case 3:
                driver.let_victims_leave()
                play_controller(driver)
            case 4:
                driver.lagging = True
            case 5:
                driver.catch_up()
            case 6 | 7:
                driver.apply(*newcomers(f"g{step}", rng))
                if plan := driver.plan():
                    driver.write(driver.writes(plan)[: rng.randrange(7)])
                    driver.fail(plan)
                    if rng.random() < 0.5:
                        driver.catch_up()
                        driver.restart()
        driver.tidy()
        driver.run()
        devices = [each for name in claims(driver) for each in driver.devices(name)]
        assert len(devices) == len(set(devices))
        for name in filter(lambda name: is_bound(driver, name), driver.pods):
            claim = driver.pods[name]["spec"]["resourceClaims"][0]["resourceClaimName"]
            assert name in [each["name"] for each in driver.status(claim)["reservedFor"]]

    for _ in range(3):
        driver.catch_up()
        driver.run()
        driver.tidy()
    for name in claims(driver):
        for each in driver.status(name).get("reservedFor", ()):
            assert is_bound(driver, each["name"]) or each["name"] not in driver.pods
