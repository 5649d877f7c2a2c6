"""Limits, and work that must not borrow."""

import pytest

from gangline.engine.decisions import Plan
from gangline.testing import GPU, queue
from tests.engine.sharing.teams import (
    cluster,
    many,
    nodes,
    of_model,
    runs,
    settled,
    told,
    waiting_gang,
    wants,
)

NO_BORROWING = {"gangline.dev/borrow": "false"}
MODELS = [*nodes(1, prefix="h", model="h100"), *nodes(1, prefix="t", model="a10")]


def test_a_parents_limit_holds_for_its_children_together():
    family = [queue("p", limit=3), queue("a", parent="p"), queue("b", parent="p")]
    driver = cluster(nodes(1), family, many(wants, "a", 4), many(wants, "b", 4))
    assert len(settled(driver)) == 3
    assert told(driver, "b3") == (
        "OverQuota",
        f"it needs 1 {GPU}, and Queue p has 0 left of its limit of 3",
    )


@pytest.mark.parametrize(("minimum", "started"), [(2, 5), (5, 5), (6, 0)])
def test_an_elastic_gang_starts_with_what_fits(minimum, started):
    driver = cluster(nodes(2), queue("a", limit=5), waiting_gang("a", 8, min_count=minimum))
    assert len(settled(driver)) == started
    assert told(driver, "a-7")[0] == "OverQuota"


@pytest.mark.parametrize(("size", "on_h100"), [(4, 2), (5, 2), (6, None)])
def test_a_gang_spans_models_within_the_limit_of_each(size, on_h100):
    limits = [of_model("h100", limit=2), of_model("a10", limit=3)]
    driver = cluster(MODELS, queue("a", quotas=limits), waiting_gang("a", size))
    hosts = list(settled(driver).values())
    if on_h100 is None:
        assert told(driver, "a-0")[0] == "OverQuota"
    else:
        assert len(hosts) == size
        assert hosts.count("h0") <= on_h100
        assert hosts.count("t0") <= 3


def test_work_starts_as_soon_as_the_limit_has_room():
    driver = cluster(nodes(1), queue("a", limit=1), many(wants, "a", 3))
    assert set(driver.run()) == {"a0"}
    driver.delete("Pod", "a0")
    assert set(driver.run()) == {"a1"}
    driver.apply(queue("a", limit=2))
    assert set(driver.run()) == {"a2"}


def test_lowering_a_limit_evicts_nobody_and_stops_a_plan_that_is_not_bound_yet():
    driver = cluster(nodes(1), queue("a", limit=8), runs("a0", "n0", 4), wants("a1", 4))
    plan = driver.scheduler.step(driver.now).outcome
    assert isinstance(plan, Plan)
    assert not driver.scheduler.recheck(plan)
    driver.apply(queue("a", limit=2))
    assert "limit of 2" in driver.scheduler.recheck(plan)
    assert driver.scheduler.step(driver.now) is None


def test_priority_preempts_within_the_queue_to_get_under_its_limit():
    running = [
        runs("a-low", "n0", 2),
        runs("a-mid", "n0", 2, priority=5),
        runs("b", "n0", 2, priority=-1),
    ]
    driver = cluster(
        nodes(2), queue("a", limit=4), queue("b"), running, wants("a-top", 2, priority=9)
    )
    assert not driver.run()
    assert driver.evicted == ["a-low"]
    driver.apply(wants("a-again", 2))
    assert not driver.run(5)
    assert set(settled(driver)) == {"a-top"}
    assert driver.evicted == ["a-low"]


def test_nominated_pods_count_against_the_limit():
    driver = cluster(
        [*nodes(1), *nodes(1, 1, "small")],
        [queue("a", gpus=8, limit=8), queue("b")],
        [runs("b", "n0", 8), wants("a-big", 8)],
    )
    driver.run()
    driver.apply(wants("a-small"))
    assert not driver.run(1)
    assert told(driver, "a-small")[0] == "OverQuota"


def test_work_over_a_limit_holds_no_room():
    driver = cluster(nodes(2), queue("a", limit=8), runs("z", "n0"), waiting_gang("a", 2, 8))
    driver.run(1000)
    assert driver.scheduler.view.statistics().holds == 0


def test_work_that_must_not_borrow_waits_until_it_is_covered():
    driver = cluster(nodes(2), queue("a", gpus=4), many(wants, "a", 3, 2, labels=NO_BORROWING))
    assert set(settled(driver)) == {"a0", "a1"}
    assert told(driver, "a2")[0] == "OverQuota"


def test_it_is_covered_first_and_its_label_shields_nothing_beyond_the_guarantee():
    running = [
        runs("a-old", "n0", 4),
        *(runs(f"a{x}", "n0", 2, 10 + x, labels=NO_BORROWING) for x in (0, 1)),
    ]
    driver = cluster(nodes(1), queue("a", gpus=2), queue("b", gpus=6), running, wants("b", 6))
    assert settled(driver) == {"b": "n0"}
    assert driver.evicted == ["a-old", "a1"]


def test_a_limit_on_cpu_does_not_make_work_on_gpus_borrow():
    quotas = [{"resource": GPU, "guarantee": 8}, {"resource": "cpu", "limit": "1500m"}]
    driver = cluster(
        nodes(1), queue("a", quotas=quotas), queue("b"), runs("b", "n0", 8), many(wants, "a", 2, 4)
    )
    assert settled(driver) == {"a0": "n0"}
    assert "1 cpu, and Queue a has 500m left" in told(driver, "a1")[1]
