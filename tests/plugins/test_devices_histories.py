"""Random histories, in which no device may ever be given out beyond what it has, or leak."""

import os
import random

import pytest

from gangline.testing import node, pod, pod_group
from gangline.testing.devices import device_slice, first_available, named, request
from tests.plugins.allocating import (
    AllocatingDriver,
    dra_machines,
    machines,
    mig_machines,
    part,
    share,
    shareable,
    user,
)
from tests.plugins.device_oracle import overdrawn
from tests.plugins.test_devices import BIG, MIXED, SAME_NUMA

EXTENDED = None
# Each world has a cluster, and what a pod may ask there: requests with constraints, or a GPU.
WORLDS = {
    "whole": (
        [*machines(MIXED, MIXED), device_slice("x", MIXED[1:3], allNodes=True)],
        [
            ([request()], []),
            ([request(count=2)], []),
            ([request(where=BIG)], []),
            ([request(count=None, where=BIG)], []),
            ([request("a"), request("b", where=BIG)], SAME_NUMA),
            ([first_available("gpu", request("x", 3), request("y", where=BIG))], []),
        ],
    ),
    "extended": ([*dra_machines(3, 3), node("plugin", gpus=2)], [EXTENDED, ([request()], [])]),
    "partitions": (
        mig_machines(2, 1),
        [EXTENDED, *(([part(name)], []) for name in ("1g", "2g", "3g", "4g", "whole"))],
    ),
    "shares": (
        dra_machines([shareable("a"), shareable("b")], [shareable()]),
        [EXTENDED, *(([share(f"{size}Gi")], []) for size in (10, 30, 50))],
    ),
}


def newcomers(name, asks, rng):
    size, priority, shared = rng.randint(1, 3), rng.choice([0, 0, 5]), rng.random() < 0.3
    yield pod_group(name, size)
    for rank in range(size):
        options = {"group": name, "priority": priority, "cpu": rng.choice(["1", "1", "48"])}
        if (ask := rng.choice(asks)) is EXTENDED:
            shared = shared and rank
            yield pod(f"{name}-{rank}", gpus=rng.choice([1, 2]), **options)
        elif shared and rank:
            yield pod(f"{name}-{rank}", resourceClaims=named(f"{name}-0"), **options)
        else:
            yield from user(f"{name}-{rank}", *ask[0], constraints=ask[1], **options)


def is_bound(driver, name):
    return name in driver.pods and "nodeName" in driver.pods[name]["spec"]


def claim_of(driver, name):
    entries = driver.pods[name]["spec"].get("resourceClaims", [driver.extended_claim(name)])
    return entries[0].get("resourceClaimName")


def check_bound_pods(driver):
    bound = [name for name in driver.pods if is_bound(driver, name)]
    for name in bound:
        spec, claim = driver.pods[name]["spec"], claim_of(driver, name)
        if spec["nodeName"] == "plugin":
            assert not claim
        else:
            assert name in [each["name"] for each in driver.status(claim)["reservedFor"]]
    # A claim that a failed attempt has left for extended resources is never used, only deleted.
    left = {x for x in driver.claims if "extended" in x} - {claim_of(driver, x) for x in bound}
    assert not overdrawn([x for (_, name), x in driver.objects.items() if name not in left])


@pytest.mark.parametrize("seed", range(int(os.environ.get("GANGLINE_SEEDS", 6))))
@pytest.mark.parametrize("world", WORLDS)
def test_history(world, seed):
    rng, (cluster, asks) = random.Random(seed), WORLDS[world]
    driver = AllocatingDriver(*cluster)
    for step in range(25):
        match rng.randrange(9):
            case 0 | 1:
                driver.apply(*newcomers(f"g{step}", asks, rng))
            case 2 if driver.pods:
                driver.delete("Pod", rng.choice(sorted(driver.pods)))
            case 3:
                driver.let_victims_leave()
                driver.play_controller()
            case 4:
                driver.lagging = True
            case 5:
                driver.catch_up()
            case 6 | 7:
                driver.apply(*newcomers(f"g{step}", asks, rng))
                if plan := driver.plan():
                    driver.write(driver.writes(plan)[: rng.randrange(7)])
                    driver.fail(plan)
                    if rng.random() < 0.5:
                        driver.catch_up()
                        driver.restart()
        driver.tidy()
        driver.run()
        check_bound_pods(driver)

    for _ in range(6):
        driver.catch_up()
        driver.run()
        driver.tidy()
    check_bound_pods(driver)
    for name in driver.claims:
        for each in driver.status(name).get("reservedFor", ()):
            assert is_bound(driver, each["name"]) or each["name"] not in driver.pods
        for owner in driver.objects["ResourceClaim", name]["metadata"].get("ownerReferences", ()):
            assert owner["name"] not in driver.pods or claim_of(driver, owner["name"]) == name
