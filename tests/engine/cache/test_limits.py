"""A group past a limit waits alone, and no plugin is asked about it."""

import pytest

from gangline.testing import composite, gang, node, pod, pod_group
from tests.driver import Driver
from tests.plugins.peers import HOST, apart, term


def terms(count, prefix=""):
    return apart(*(term(HOST, f"{prefix}{number}") for number in range(count)))


def members(count, settings):
    pods = (pod(f"g-{number}", group="g", **settings(number)) for number in range(count))
    return [pod_group("g", count), *pods]


def with_container(**fields):
    group, member = gang("g", 1)
    member["spec"]["containers"][0] |= fields
    return [group, member]


def tree(children):
    below = (pod_group(f"c{n}", 1, parentCompositePodGroupName="g") for n in range(children))
    return [composite("g", 1), *below, pod("g-0", group="c0")]


PAST = {
    "101 affinity and spread terms in one pod": lambda: gang("g", 2, affinity=terms(101)),
    "8,200 affinity and spread terms": lambda: members(82, lambda n: {"affinity": terms(100, n)}),
    "1,025 distinct shapes of pod": lambda: members(1025, lambda n: {"cpu": f"{n + 1}m"}),
    "2,049 groups below it": lambda: tree(2049),
    "2,049 host ports": lambda: with_container(ports=[{"hostPort": n + 1} for n in range(2049)]),
    "65 kinds of resource in one pod": lambda: with_container(
        resources={"requests": {f"example.com/r{n}": "1" for n in range(64)}}
    ),
    "4,097 node selector entries and tolerations in one pod": lambda: gang(
        "g", 1, tolerations=[{"key": f"k{n}", "operator": "Exists"} for n in range(4097)]
    ),
}


@pytest.mark.parametrize("excess", PAST)
def test_a_group_past_a_limit_waits_with_its_name(excess):
    driver = Driver(node("n"), *PAST[excess]())
    assert driver.run() == {}
    assert driver.condition("g-0").reason == "Unsupported"
    assert f"has {excess}, and Gangline's limit is " in driver.condition("g-0").message
    plugins = driver.scheduler.plugins
    assert not any(call.count for call in plugins.classify + plugins.filter_static)
    driver.apply(pod("other"))
    assert driver.run() == {"other": "n"}


@pytest.mark.parametrize("work", [gang("g", 1, affinity=terms(100)), tree(2048)])
def test_a_group_at_a_limit_starts(work):
    assert Driver(node("n"), *work).run() == {"g-0": "n"}
