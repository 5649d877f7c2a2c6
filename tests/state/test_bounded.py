"""Whatever a gang or a node brings into the engine's containers, it takes away again."""

from collections import Counter, deque
from itertools import chain

from cachetools import Cache

from gangline.testing import gang, node, pod
from tests.driver import Driver

ROUNDS = 200
GANGS_PER_ROUND = 10
NODES = 4
# What these may keep of things that are gone, whatever the number of rounds.
CACHES = {
    "Columns._arrays": 2 * 80,
    "Columns._views": 2 * 80,
    "Evaluator._additive": 128,
    "Evaluator._static": 128,
    "RunningPods._needs": 300,
    "RunningPods._shapes": 300,
    "PodIndex._tallies": 256,
    "SelectorIndex._filed": 256,
    "ReadyGroups._heap": 80,
    "SchedulingQueue._timers": 80,
}


def container_sizes(root):
    """The items in the containers of Gangline's objects, by the attribute that holds them."""
    sizes, seen, pending = Counter(), set(), [(root, "")]
    while pending:
        value, owner = pending.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, dict | Cache | list | set | deque | tuple):
            items = list(value.values() if isinstance(value, dict | Cache) else value)
            sizes[owner] += 0 if isinstance(value, tuple) else len(items)
            if owner not in CACHES:
                pending += [(item, owner) for item in items]
        elif type(value).__module__.startswith("gangline"):
            names = getattr(value, "__dict__", None) or getattr(value, "__slots__", ())
            prefix = type(value).__name__
            pending += [(getattr(value, name, None), f"{prefix}.{name}") for name in names]
    return sizes


def unique_node(serial):
    manifest = node(f"node-{serial}", labels={f"label-{serial}": "yes"})
    manifest["status"]["allocatable"][f"example.com/of-node-{serial}"] = "1"
    return manifest


def visitors(serial):
    """Gangs that run, one that waits and looks for victims, and another scheduler's pod."""
    labels = {"job": f"job-{serial}", "team": f"team-{serial}"}
    terms = [
        {"labelSelector": {"matchLabels": {key: value}}, "topologyKey": "kubernetes.io/hostname"}
        for key, value in labels.items()
    ]
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
    foreign = pod(f"foreign-{serial}", node=f"node-{serial}", scheduler="other")
    foreign["spec"]["containers"][0]["resources"]["limits"] = {f"example.com/of-pod-{serial}": "1"}
    small = [
        gang(f"small-{serial}-{at}", 1, memory=f"{serial * GANGS_PER_ROUND + at + 1}Ki")
        for at in range(GANGS_PER_ROUND - 2)
    ]
    return [
        foreign,
        *chain.from_iterable(small),
        *gang(f"runs-{serial}", 2, memory=f"{serial + 1}Mi", labels=labels, affinity=apart),
        *gang(f"waits-{serial}", 1, gpus=9, priority=1, memory=f"{serial + 1}Ki"),
    ]


def come_and_go(driver, serial):
    manifests = visitors(serial)
    driver.apply(unique_node(serial + NODES), *manifests)
    assert len(driver.run(after=1)) == GANGS_PER_ROUND
    driver.delete("Node", f"node-{serial}")
    for manifest in manifests:
        driver.delete(manifest["kind"], manifest["metadata"]["name"])
    driver.run()


def test_containers_return_to_their_size_after_thousands_of_gangs():
    driver = Driver(*map(unique_node, range(NODES)))
    for serial in range(10):
        come_and_go(driver, serial)
    before = container_sizes(driver.scheduler)
    assert before["NodeTable._rows"] == NODES

    for serial in range(10, ROUNDS):
        come_and_go(driver, serial)

    after = container_sizes(driver.scheduler)
    grown = {name: size for name, size in after.items() if size > CACHES.get(name, before[name])}
    assert grown == {}


def test_a_standby_keeps_nothing_of_the_gangs_that_have_gone():
    driver = Driver(*map(unique_node, range(NODES)))

    def watch(serials):
        for serial in serials:
            driver.apply(*(manifests := visitors(serial)))
            driver.scheduler.stand_by(serial)
            for manifest in manifests:
                driver.delete(manifest["kind"], manifest["metadata"]["name"])
            driver.scheduler.stand_by(serial)
        return container_sizes(driver.scheduler)

    before, after = watch(range(10)), watch(range(10, 60))
    assert {name: x for name, x in after.items() if x > CACHES.get(name, before[name])} == {}
