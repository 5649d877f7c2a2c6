"""The accounts, which are kept up change by change, against a count from scratch."""

import random

import pytest

from gangline.testing import queue
from tests.engine.sharing.teams import cluster, nodes, runs

PARENTS = {"a": "p", "b": "p", "p": "r", "c": "r"}


def path_of(name):
    return [*path_of(PARENTS[name]), name] if name in PARENTS else [name]


def borrowing(pods, guarantees):
    """For each queue, the pods that it does not cover."""
    found = {}
    for name in sorted(guarantees, key=lambda each: -len(path_of(each))):
        depth, left, found[name] = len(path_of(name)), guarantees[name], set()
        own = [x for x in pods if name in path_of(x[0])]
        below = {x for x in own if x in found.get("".join(path_of(x[0])[depth : depth + 1]), ())}
        for each in sorted(own, key=lambda x: (x in below, -pods[x][1], pods[x][2])):
            if pods[each][0] <= left:
                left -= pods[each][0]
            else:
                found[name].add(each)
    return found


@pytest.mark.parametrize("seed", range(30))
def test_coverage_follows_arrivals_and_departures(seed):
    rng = random.Random(seed)
    guarantees = {name: rng.randrange(12) for name in "abcdpr"}
    queues = [queue(x, gpus=gpus, parent=PARENTS.get(x, "")) for x, gpus in guarantees.items()]
    driver, pods = cluster(nodes(1, 1000), queues), {}
    ages = rng.sample(range(500), 60)
    for number, age in enumerate(ages):
        if len(pods) > rng.randrange(25):
            del pods[gone := rng.choice(sorted(pods))]
            driver.delete("Pod", gone)
        name, gpus, priority = f"{rng.choice('abcd')}{number}", rng.randint(1, 5), rng.randrange(3)
        pods[name] = gpus, priority, age
        driver.apply(runs(name, "n0", gpus, age, priority=priority))
        driver.run()
        expected, sharing = borrowing(pods, guarantees), driver.scheduler._sharing
        for each in driver.scheduler.view.pods.values():
            bits, path = sharing.traits(each, 0, True).borrows, path_of(each.namespace)
            found = [bool(bits >> depth & 1) for depth in range(len(path))]
            assert found == [each.name in expected[x] for x in path]
