"""Small random gangs start exactly if some choice of nodes and devices exists for them."""

import os
import random
from itertools import chain

import pytest

from gangline.testing import node, pod_group
from gangline.testing.devices import (
    DRIVER,
    counters,
    device,
    device_class,
    device_slice,
    first_available,
    request,
)
from tests.plugins.allocating import AllocatingDriver, user
from tests.plugins.device_oracle import gang_fits, overdrawn

KIND = f'device.attributes["{DRIVER}"].kind == '


def random_slice(rng, name, **where):
    devices, sets = [], []
    for card in range(rng.randint(1, 2)):
        style = rng.choice(["whole", "parts", "shared", "shared parts"])
        if "parts" in style:
            sets.append({"name": f"s{card}", "counters": counters(c0=1, c1=1, c2=1, c3=1)})
        for number in range(1 if style == "shared" else rng.randint(1, 4)):
            made = device(
                f"d{card}-{number}", {"kind": rng.choice("ab")}, capacity=counters(memory=4)
            )
            made["attributes"]["numa"] = rng.choice([{"int": 0}, {"int": 1}, {"ints": [1, 2]}])
            made["allowMultipleAllocations"] = "shared" in style
            if "parts" in style:
                cells = counters(**{f"c{x}": 1 for x in rng.sample(range(4), rng.randint(1, 2))})
                made["consumesCounters"] = [{"counterSet": f"s{card}", "counters": cells}]
            devices.append(made)
    return device_slice(name, devices, sharedCounters=sets, **where)


def random_claim(rng):
    def ask(name, count):
        where = rng.choice(["", "", f"{KIND}'a'", f"{KIND}'b'"])
        capacity = {"requests": {"memory": str(rng.choice([1, 2, 3, 4]))}}
        return request(name, count, where=where, capacity=capacity)

    rule = {rng.choice(["matchAttribute", "distinctAttribute"]): f"{DRIVER}/numa"}
    return rng.choice(
        [
            {"requests": [ask("r", 1)]},
            {"requests": [ask("r", 1)]},
            {"requests": [ask("r", 2)], "constraints": rng.choice([[], [rule]])},
            {"requests": [ask("r", 1), ask("s", 1)], "constraints": rng.choice([[], [rule]])},
            {"requests": [first_available("r", ask("x", 2), ask("y", 1))]},
        ]
    )


def suits(given, ask):
    kind = given["attributes"]["kind"]["string"]
    return all(each["cel"]["expression"] == f"{KIND}'{kind}'" for each in ask["selectors"])


@pytest.mark.parametrize("seed", range(int(os.environ.get("GANGLINE_SEEDS", 60))))
def test_a_gang_starts_if_it_can(seed):
    rng = random.Random(seed)
    names, per_node = [f"n{i}" for i in range(rng.randint(1, 2))], rng.choice([2, 4])
    cluster = [device_class(), *(node(name, pods=per_node) for name in names)]
    cluster += [random_slice(rng, name, nodeName=name) for name in names]
    if rng.random() < 0.25:
        cluster.append(random_slice(rng, "fabric", allNodes=True))
    kinds = [random_claim(rng) for _ in range(rng.randint(1, 3))]
    claims = [rng.choice(kinds) for _ in range(rng.randint(2, 4))]
    members = (
        user(f"g-{i}", *each["requests"], constraints=each.get("constraints", ()), group="g")
        for i, each in enumerate(claims)
    )
    driver = AllocatingDriver(*cluster, pod_group("g", len(claims)), *chain(*members))
    fits = gang_fits(claims, cluster, suits, per_node=per_node)
    assert len(driver.run()) == fits * len(claims)
    assert not overdrawn(driver.objects.values())
