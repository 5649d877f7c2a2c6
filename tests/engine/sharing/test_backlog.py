"""A backlog in many queues: freed room goes in order, and costs the others no cycle."""

import random

import pytest

from gangline.testing import gang, node, pod, queue
from tests.driver import Driver
from tests.engine.sharing.teams import cluster, many, nodes, running_gang, runs, wants

NEVER = {"preemptionPolicy": "Never"}


def quiet(driver):
    driver.scheduler.let_messages_go_stale()
    driver.run()
    return driver


def finish(driver, name):
    driver.change("Pod", name, status={"phase": "Succeeded"})


@pytest.mark.parametrize("seed", range(5))
def test_each_freed_gpu_goes_to_the_queue_that_borrows_least(seed):
    rng, teams = random.Random(seed), "abcdef"
    used = dict(zip(teams, rng.sample([1, 2, 3, 5, 6, 7], 6), strict=True))
    names = [f"{team}-on{number}" for team in teams for number in range(used[team])]
    running = [runs(name, f"n{number // 8}") for number, name in enumerate(names)]
    backlog = [each for team in teams for each in many(wants, team, 8, **NEVER)]
    driver = quiet(cluster(nodes(3), [queue(x, gpus=0) for x in teams], running, backlog))
    for name in rng.sample(names, 8):
        finish(driver, name)
        used[name[0]] -= 1
        [team] = [started[0] for started in driver.run()]
        assert used[team] == min(used.values())
        assert len(driver.cycles) == 1
        used[team] += 1


def test_a_borrower_too_large_for_a_fair_share_to_evict_causes_no_retries():
    whole = running_gang("a", ["n0"] * 7, disruptionMode="PodGroup")
    others = [runs("b-on", "n0"), *many(runs, "c", 3, "n0", 0)]
    driver = quiet(cluster(nodes(1), [queue(x, gpus=0) for x in "abc"], whole, others, wants("b")))
    for number in range(3):
        finish(driver, f"c{number}")
        assert not driver.run(1)
        assert driver.cycles == []


def test_a_gang_that_loses_its_hold_gets_it_back_when_the_share_is_free():
    running = [x for n in range(4) for x in (node(f"n{n}"), pod(f"on{n}", node=f"n{n}", gpus=7))]
    config = {"holds": {"afterSeconds": 0, "maxShare": 0.5}}
    driver = Driver(*running, *gang("low", 2, gpus=8), config=config)
    driver.now = 1000
    quiet(driver)
    driver.apply(*gang("high", 2, gpus=8, priority=10, **NEVER))
    driver.run()
    assert driver.cycles == ["high"]
    for rank in range(2):
        driver.delete("Pod", f"high-{rank}")
    driver.apply(*(pod(f"small{number}", gpus=1) for number in range(4)))
    assert len(driver.run()) == 2
