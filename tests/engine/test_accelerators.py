"""The account of what each accelerator is doing."""

import os
import random
from collections import Counter

import pytest

from gangline.engine.queries.accelerators import STATES
from gangline.testing import GPU, gang, node, pod
from gangline.testing.devices import device_claim, device_class, device_slice, named, request
from tests.evicting_driver import EvictingDriver

SEEDS = int(os.environ.get("GANGLINE_SEEDS", "12"))
CONFIG = {"holds": {"afterSeconds": 20, "maxShare": 1}}
BY_CLASS = "deviceclass.resource.kubernetes.io/gpu"


def states(driver, name="n0", resource=GPU):
    view = driver.scheduler.view
    [use] = [each for each in view.accelerators() if each.resource == resource]
    row = view.cluster.nodes.row(name)
    return {state: count for state in STATES if (count := getattr(use, state)[row])}


def taint(key, effect="NoSchedule"):
    return {"taints": [{"key": key, "effect": effect}]}


@pytest.mark.parametrize(
    ("machine", "user", "rest"),
    [
        ({}, {}, "idle"),
        ({}, {"cpu": "95"}, "idle"),
        ({}, {"cpu": "95001m"}, "stranded"),
        ({}, {"memory": "767Gi"}, "idle"),
        ({}, {"memory": "767.5Gi"}, "stranded"),
        ({"pods": 1}, {}, "stranded"),
        ({"unschedulable": True}, {"cpu": "96"}, "unavailable"),
        (taint("node.kubernetes.io/not-ready"), {}, "unavailable"),
        (taint("node.kubernetes.io/unreachable", "NoExecute"), {}, "unavailable"),
        (taint(GPU), {}, "idle"),
    ],
)
def test_what_is_free_on_a_node(machine, user, rest):
    driver = EvictingDriver(node("n0", **machine), pod("user", node="n0", gpus=3, **user))
    assert states(driver) == {"allocated": 3, rest: 5}


def test_a_node_that_has_lost_gpus_has_no_more_allocated_than_are_left():
    driver = EvictingDriver(node("n0", gpus=6), pod("user", node="n0", gpus=8))
    assert states(driver) == {"allocated": 6}


def test_a_victim_has_its_gpus_until_it_is_gone():
    victim, urgent = pod("victim", node="n0", gpus=4), pod("urgent", gpus=6, priority=9)
    driver = EvictingDriver(node("n0"), victim, urgent)
    driver.run()
    assert states(driver) == {"allocated": 4, "nominated": 4}
    driver.let_victims_leave()
    assert states(driver) == {"nominated": 6, "idle": 2}
    driver.run()
    assert states(driver) == {"allocated": 6, "idle": 2}


def test_a_hold_keeps_only_what_its_pods_ask_for():
    busy = pod("busy", node="n0", gpus=4)
    driver = EvictingDriver(node("n0"), node("n1"), busy, *gang("g", 2, gpus=6), config=CONFIG)
    driver.run(after=60)
    assert states(driver, "n0") == {"allocated": 4, "held": 4}
    assert states(driver, "n1") == {"held": 6, "idle": 2}


@pytest.mark.parametrize("way", ["claim", "extended resource"])
def test_devices_of_dra_are_counted_and_kept(way):
    cluster = [node("n0", gpus=0), device_class(), device_slice("n0", 4)]
    cluster += [device_class("nic", "nic.example.com")]
    cluster += [device_slice("nics", 2, driver="nic.example.com", nodeName="n0")]
    cluster += [device_claim("three", request(count=3))]
    asks = {"containers": [{"name": "main", "resources": {"limits": {BY_CLASS: "3"}}}]}
    spec = {"resourceClaims": named("three")} if way == "claim" else asks
    nominee = pod("nominee", **spec) | {"status": {"nominatedNodeName": "n0"}}
    driver = EvictingDriver(*cluster, nominee)
    assert [each.resource for each in driver.scheduler.view.accelerators()] == [BY_CLASS]
    assert states(driver, resource=BY_CLASS) == {"nominated": 3, "idle": 1}


def test_a_cluster_without_accelerators_has_no_account():
    waiting = pod("p", gpus=1)
    assert EvictingDriver(node("n0", gpus=0), waiting).scheduler.view.accelerators() == []


def random_step(driver, rng, name):
    machine = f"n{rng.randrange(6)}"
    match rng.choice(["gang", "gang", "gang", "end", "leave", "node", "lose"]):
        case "gang":
            asks = {"gpus": rng.choice([1, 2, 4, 8]), "cpu": rng.choice(["1", "48", "96"])}
            driver.apply(*gang(name, rng.randint(1, 3), priority=rng.randrange(3), **asks))
        case "end" if driver.pods:
            driver.delete("Pod", rng.choice(sorted(driver.pods)))
        case "leave":
            driver.let_victims_leave()
        case "node":
            driver.apply(node(machine, gpus=rng.choice([4, 8]), unschedulable=rng.random() < 0.5))
        case "lose" if ("Node", machine) in driver.objects:
            driver.delete("Node", machine)


def test_the_states_add_up_on_every_node_through_any_history():
    seen = Counter()
    for seed in range(SEEDS):
        rng = random.Random(seed)
        driver = EvictingDriver(*(node(f"n{i}") for i in range(7)), config=CONFIG)
        for step in range(25):
            random_step(driver, rng, f"g{step}")
            driver.run(after=10)
            used = Counter()
            for each in driver.pods.values():
                limits = each["spec"]["containers"][0]["resources"]["limits"]
                used[each["spec"].get("nodeName")] += int(limits[GPU])
            for (kind, name), each in driver.objects.items():
                if kind == "Node":
                    found, total = states(driver, name), int(each["status"]["allocatable"][GPU])
                    assert sum(found.values()) == total, (seed, step)
                    assert min(found.values()) > 0, (seed, step)
                    assert found.get("allocated", 0) == min(used[name], total), (seed, step)
                    seen.update(found)
    assert seen.keys() == set(STATES)
