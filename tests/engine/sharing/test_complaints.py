"""What the users of other schedulers' queues have complained of, each with the right answer."""

from collections import Counter

from gangline.testing import queue
from tests.engine.sharing.teams import (
    MODEL,
    RACK,
    cluster,
    many,
    nodes,
    of_model,
    running_gang,
    runs,
    settled,
    told,
    waiting_gang,
    wants,
)

IN_ONE_RACK = {"schedulingConstraints": {"topology": [{"key": RACK}]}}


def test_the_victim_does_not_return_first():
    running = [*many(runs, "a", 4, "n0"), runs("b0", "n0")]
    driver = cluster(
        nodes(1), queue("a", gpus=3), queue("b", gpus=5), running, waiting_gang("big", 4)
    )
    assert not driver.run()
    (victim,) = driver.evicted
    driver.apply(wants("again"))
    assert not driver.run(1)
    driver.delete("Pod", victim)
    assert set(settled(driver)) == {f"big-{rank}" for rank in range(4)}
    assert driver.evicted == [victim]


def test_shares_are_judged_by_the_final_victims():
    # Without its own lower pod, which it need not evict, a would borrow less than b.
    driver = cluster(
        nodes(2, gpus=4),
        [queue("a", gpus=0), queue("b", gpus=0)],
        [runs("a-low", "n0", 3), *many(runs, "b", 4, "n1")],
        wants("a-high", 2, priority=10, nodeSelector={"kubernetes.io/hostname": "n1"}),
    )
    assert not settled(driver)
    assert not driver.evicted


def test_a_bystander_within_its_quota_does_not_block_reclaim():
    driver = cluster(
        nodes(1),
        [queue("a", gpus=4), queue("b", gpus=0), queue("c", gpus=4)],
        [runs("borrower", "n0", 4, priority=100), runs("cheap", "n0", 4, priority=-10)],
        wants("owed", 4, namespace="a"),
    )
    assert settled(driver) == {"owed": "n0"}
    assert driver.evicted == ["borrower"]


def test_victims_are_taken_from_one_gang():
    gangs = [*running_gang("b1", ["n0", "n1"], 8), *running_gang("b2", ["n2", "n3"], 8)]
    driver = cluster(nodes(4), queue("a", gpus=16), queue("b"), gangs, waiting_gang("a1", 2, 8))
    assert len(settled(driver)) == 2
    assert driver.evicted in (["b1-0", "b1-1"], ["b2-0", "b2-1"])


def test_one_slot_costs_one_member():
    elastic = running_gang("b", ["n0"] * 11, min_count=1)
    driver = cluster(nodes(1, gpus=11), queue("a", gpus=1), queue("b"), elastic, wants("a"))
    assert settled(driver) == {"a": "n0"}
    assert len(driver.evicted) == 1


def test_a_rack_is_cleared_and_not_only_quota():
    racks = [*nodes(2, prefix="x", **{RACK: "x"}), *nodes(2, prefix="y", **{RACK: "y"})]
    hosts = enumerate(["x0", "y0", "x1", "y1"])
    borrowers = [runs(f"b-{host}", host, 8, since) for since, host in hosts]
    owner = waiting_gang("a", 2, 8, group_spec=IN_ONE_RACK)
    driver = cluster(racks, queue("a", gpus=16), queue("b"), borrowers, owner)
    assert sorted(settled(driver).values()) == ["y0", "y1"]
    assert driver.evicted == ["b-y0", "b-y1"]


def test_a_guarantee_that_covered_work_has_cut_up_holds_room_and_says_so():
    scattered = [runs("a0", "n0"), runs("a1", "n1")]
    driver = cluster(
        nodes(2), queue("a", gpus=8), queue("b", gpus=8), queue("c"), scattered, wants("b", 8)
    )
    assert not settled(driver)
    assert not driver.evicted
    assert "room is held for it on 1 node" in told(driver, "b")[1]


def test_borrowing_one_model_costs_no_guarantee_of_another():
    h100 = {"nodeSelector": {MODEL: "h100"}}
    driver = cluster(
        [*nodes(1, 5, "h", model="h100"), *nodes(4, prefix="t", model="a10")],
        [queue("a", quotas=[of_model("h100", guarantee=5), of_model("a10")]), queue("b")],
        [runs(f"a{number}", f"t{number}", 8 if number else 6) for number in range(4)],
        [runs("a-own", "h0", 4), wants("b-first", **h100), wants("a-next", **h100)],
    )
    assert settled(driver) == {"a-next": "h0"}


def test_the_first_to_come_does_not_keep_all():
    driver = cluster(
        nodes(1), queue("a", gpus=0), queue("b"), many(runs, "a", 8, "n0"), many(wants, "b", 8)
    )
    assert len(settled(driver)) == len(driver.evicted) == 4
    driver.apply(*many(wants, "again", 4))
    assert not settled(driver)
    assert len(driver.evicted) == 4


def test_a_borrower_gets_its_minimum_runtime_and_the_owner_holds_the_room():
    driver = cluster(
        nodes(1),
        [queue("a", gpus=8), queue("b", minRuntimeSeconds=600)],
        [runs("b0", "n0", 4, since=990), wants("a", 8)],
    )
    assert not driver.run()
    driver.apply(wants("b1", 4))
    assert not driver.run(589)
    assert not driver.evicted
    assert driver.scheduler.next_due() <= 1590
    assert settled(driver) == {"a": "n0"}
    assert driver.evicted == ["b0"]


def test_nobody_spends_another_queues_quota():
    driver = cluster(
        nodes(1), queue("a"), queue("b", gpus=8), wants("a", labels={"gangline.dev/queue": "b"})
    )
    assert not settled(driver)
    assert told(driver, "a") == ("WaitingForQueue", "Queue b does not list the namespace a")


def test_no_node_is_bought_for_work_over_the_limit():
    for gpus, expected in ((8, {"OverQuota": 4}), (0, {"Unschedulable": 1, "OverQuota": 4})):
        for work in (many(wants, "a-", 5), waiting_gang("a", 5, min_count=1)):
            driver = cluster(nodes(1, gpus), queue("a", limit=1), work)
            waiting = {f"a-{rank}" for rank in range(5)} - set(settled(driver))
            assert Counter(told(driver, name)[0] for name in waiting) == expected
