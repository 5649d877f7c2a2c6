"""A cycle that outlasts its slice is moved off the loop. The clock counts checks, not seconds."""

from itertools import count
from random import Random

import pytest

from e2e.bench.heavy_inputs import INPUTS
from gangline.engine.decisions import Pause, Plan, SolveRequest
from gangline.engine.scheduler import Decision
from gangline.testing import gang, node, pod
from tests.driver import Driver
from tests.plugins.peers import HOST, apart, term

ONE_PER_HOST = {"affinity": apart(term(HOST, "g")), "labels": {"app": "g"}, "gpus": 8}


def sliced(*manifests, checks=3):
    driver = Driver(*manifests)
    driver.scheduler.limit_slices(checks, count().__next__)
    return driver


def hook_calls(driver):
    return sum(call.count for call in driver.scheduler.plugins.calls)


def decided_off_the_loop(driver):
    decision = driver.scheduler.step(0)
    assert isinstance(decision.outcome, SolveRequest)
    assert decision.outcome.whole_cycle
    return decision.key, decision.outcome.solve()


@pytest.mark.parametrize("name", INPUTS)
def test_slices_do_not_change_what_starts(name):
    heavy = INPUTS[name](0.07)
    started = sliced(*heavy.cluster, *heavy.work).run()
    assert len(started) == heavy.placed
    assert started == Driver(*heavy.cluster, *heavy.work).run()


@pytest.mark.parametrize("name", ["repelled-preemptor", "exclusive-replicas", "spread"])
def test_work_grows_in_proportion(name):
    def calls(scale):
        heavy = INPUTS[name](scale)
        driver = Driver(*heavy.cluster, *heavy.work)
        before = hook_calls(driver)
        assert len(driver.run()) == heavy.placed
        return (hook_calls(driver) - before) / heavy.placed

    assert calls(0.2) <= 1.5 * calls(0.05)


def test_no_step_does_more_than_a_slice_of_a_large_gang():
    driver = sliced(
        *(node(f"n{n}") for n in range(200)), *gang("g", 200, **ONE_PER_HOST), checks=10
    )
    driver.scheduler.answer(*decided_off_the_loop(driver))
    # A change makes it ask every filter again.
    driver.apply(node("late"))
    filters, most, outcome = driver.scheduler.plugins.filter, 0, None
    while not isinstance(outcome, Plan):
        before = sum(call.count for call in filters)
        outcome = driver.scheduler.step(0).outcome
        most = max(most, sum(call.count for call in filters) - before)
    assert len({node for _, node in outcome.placements}) == 200
    # The check that ends a slice is the first one past its length.
    assert 0 < most <= 10 + 1


def test_work_that_wants_other_resources_starts_meanwhile():
    driver = sliced(*(node(f"n{n}") for n in range(9)), *gang("g", 8, **ONE_PER_HOST), pod("lone"))
    decided_off_the_loop(driver)
    assert driver.run().keys() == {"lone"}


@pytest.mark.parametrize(("nodes", "starts"), [(9, True), (8, False)])
def test_a_node_that_is_taken_meanwhile(nodes, starts):
    driver = sliced(*(node(f"n{n}") for n in range(nodes)), *gang("g", 8, **ONE_PER_HOST))
    answer = decided_off_the_loop(driver)
    driver.apply(pod("taker", node="n7", gpus=1))
    driver.scheduler.answer(*answer)
    assert set(driver.run().values()) == ({f"n{n}" for n in range(9)} - {"n7"} if starts else set())
    assert len(driver.scheduler.view.assumed) == 0


def test_a_member_that_goes_while_the_plan_is_confirmed_gives_all_room_back():
    driver = sliced(*(node(f"n{n}") for n in range(20)), *gang("g", 20, **ONE_PER_HOST))
    driver.scheduler.answer(*decided_off_the_loop(driver))
    assert driver.scheduler.step(0).outcome is Pause.CONFIRMING
    driver.delete("Pod", "g-19")
    assert driver.run() == {}
    assert not driver.scheduler.view.assumed


def test_a_slow_namespace_takes_turns_with_the_others():
    slow = [pod(f"slow-{n}", namespace="slow", cpu="1m") for n in range(20)]
    driver = Driver(node("n"), *slow, pod("quick", gpus=1))
    now = 0
    while (decision := driver.scheduler.step(now)).key.name != "quick":
        now += 0.1
        driver.scheduler.note_cost(decision, 0.1, now)
    assert now < 1


@pytest.mark.parametrize("seed", range(20))
def test_slow_namespaces_wait_for_a_search_ahead_of_them_and_then_start(seed):
    rng, namespaces = Random(seed), ["default", "b", "c", "d"]
    later = [pod(f"p{n}", namespace=rng.choice(namespaces), gpus=1) for n in range(12)]
    driver = sliced(*(node(f"n{n}") for n in range(22)), *gang("g", 20, **ONE_PER_HOST))
    key, answer = decided_off_the_loop(driver)
    driver.apply(*later)
    for namespace in rng.sample(namespaces, rng.randint(1, 4)):
        slow = Decision(key._replace(namespace=namespace), Pause.SLICE_OVER)
        driver.scheduler.note_cost(slow, rng.uniform(0.3, 0.5), rng.uniform(0.1, 0.2))
    assert driver.scheduler.step(0) is None
    driver.scheduler.answer(key, answer)
    assert len(driver.run(after=1)) == 32
