"""Who is covered, who may evict whom, and the brakes on that."""

import pytest

from gangline.dialects.wire import timestamp
from gangline.testing import composite, queue
from tests.engine.sharing.teams import (
    cluster,
    many,
    nodes,
    of_model,
    report,
    running_gang,
    runs,
    settled,
    told,
    waiting_gang,
    wants,
)

CRITICAL = 2_000_000_000
OWNER_AND_GUEST = [queue("a", gpus=8), queue("b")]
STRICT = {"plugins": [{"name": "preemption", "args": {"disruptionBudgets": "Strict"}}]}
FAMILIES = [
    queue("p", gpus=8),
    queue("a", gpus=4, parent="p"),
    queue("b", gpus=4, parent="p"),
    queue("c", gpus=8),
    queue("d"),
]


@pytest.mark.parametrize(
    ("running", "victims"),
    [
        ([runs("b-old", "n0", 4, 1), runs("b-new", "n0", 4, 2)], ["b-new"]),
        ([runs("b-old", "n0", 4, 1), runs("b-high", "n0", 4, 2, priority=5)], ["b-old"]),
        (running_gang("b", ["n0"] * 4, 2, min_count=2), ["b-2", "b-3"]),
        (
            [*running_gang("b", ["n0"] * 3, 2, min_count=1), runs("b-new", "n0", 2, 9)],
            ["b-1", "b-2"],
        ),
        (
            running_gang("b", ["n0"] * 4, 2, min_count=1, disruptionMode="PodGroup"),
            ["b-0", "b-1", "b-2", "b-3"],
        ),
    ],
    ids=["oldest", "priority", "lowest ranks", "minimums first", "whole"],
)
def test_what_borrows(running, victims):
    driver = cluster(nodes(1), queue("a", gpus=4), queue("b", gpus=4), running, wants("a", 4))
    assert settled(driver) == {"a": "n0"}
    assert driver.evicted == victims


@pytest.mark.parametrize("late", [{"startTime": timestamp(12)}, {"phase": "Pending"}])
def test_the_order_in_which_kubelets_start_pods_scatters_no_covered_work(late):
    sweep = [runs(f"b{number}", f"n{number // 2}", 4, since=11) for number in range(6)]
    bound = {"type": "PodScheduled", "status": "True", "lastTransitionTime": timestamp(10)}
    for number, each in enumerate(sweep):
        each["status"] |= {"conditions": [bound]} | (late if number % 2 else {})
    queues = [queue("a", gpus=16), queue("b", gpus=8)]
    driver = cluster(nodes(3), queues, sweep, waiting_gang("a", 2, 8))
    assert sorted(settled(driver).values()) == ["n1", "n2"]


def test_a_minimum_that_straddles_the_guarantee_borrows_whole():
    gang = running_gang("b", ["n0", "n1"], 8)
    pinned = wants("a", 8, nodeSelector={"kubernetes.io/hostname": "n0"})
    driver = cluster(nodes(2), queue("a", gpus=8), queue("b", gpus=8), gang, pinned)
    assert settled(driver) == {"a": "n0"}


@pytest.mark.parametrize(
    ("victim", "taker", "evicts"),
    [
        (runs("b", "n0", 8, priority=10**9), wants("a", 8, priority=-5), True),
        (runs("b", "n0", 8, priority=CRITICAL), wants("a", 8), True),
        (runs("b", "n0", 8), wants("a", 8, preemptionPolicy="Never"), False),
        (runs("b", "n0", 8), wants("a", 0, cpu="96"), False),
        (runs("a", "n0", 8), wants("b", 8, priority=10**9), False),
        (runs("a", "n0", 8), wants("b", 8, priority=CRITICAL), False),
        (runs("a", "n0", 8), wants("z", 8, priority=10**9), False),
        (runs("a", "n0", 8), wants("k", 8, priority=CRITICAL, namespace="kube-system"), True),
        (runs("b", "n0", 8), wants("z", 8, priority=1), True),
        (runs("b", "n0", 8), wants("z", 8), False),
        (runs("z", "n0", 8), wants("a", 8), False),
        (runs("z", "n0", 8), wants("b", 8, priority=1), True),
        (runs("a0", "n0", 8), wants("a1", 8, priority=1), True),
    ],
)
def test_who_evicts_whom(victim, taker, evicts):
    driver = cluster(nodes(1), OWNER_AND_GUEST, victim, taker)
    assert bool(settled(driver)) == bool(driver.evicted) == evicts


def test_an_idle_share_stays_in_the_family():
    running = [runs("a0", "n0", 4), runs("a1", "n0", 4), runs("d", "n1", 8, since=1)]
    driver = cluster(nodes(2), FAMILIES, running, wants("c", 8))
    assert settled(driver) == {"c": "n1"}
    driver.apply(wants("b", 4))
    assert settled(driver) == {"b": "n0"}
    assert driver.evicted == ["a1", "d"]


def test_a_queue_reclaims_its_siblings_idle_share_from_outside():
    driver = cluster(nodes(1), FAMILIES, runs("d", "n0", 8), wants("a", 8))
    assert settled(driver) == {"a": "n0"}


@pytest.mark.parametrize(
    "work",
    [
        many(wants, "a", 8),
        waiting_gang("a", 8, min_count=1),
        [*waiting_gang("a", 8, group_spec={"schedulingPolicy": {"basic": {}}})],
        [each for x in range(4) for each in waiting_gang(f"a{x}", 2)],
    ],
    ids=["lone", "elastic", "basic", "pairs"],
)
def test_no_way_of_splitting_work_gets_more_or_less(work):
    queues = [queue("a", gpus=4, weight=0.01), queue("b")]
    driver = cluster(nodes(1), queues, many(runs, "b", 8, "n0"), work)
    assert len(settled(driver)) == len(driver.evicted) == 4


def test_a_tree_reclaims_for_its_minimum():
    child = {"parentCompositePodGroupName": "a"}
    tree = [composite("a", 2, namespace="a")]
    tree += [each for x in range(3) for each in waiting_gang(f"a{x}", 2, 2, group_spec=child)]
    driver = cluster(
        nodes(2),
        queue("a", gpus=8, weight=0.01),
        queue("b"),
        [runs(f"b{x}", f"n{x // 4}", 2) for x in range(8)],
        tree,
    )
    assert len(settled(driver)) == len(driver.evicted) == 4


def test_reclaim_keeps_to_the_model_that_is_guaranteed():
    hosts = [*nodes(1, prefix="h", model="h100"), *nodes(1, prefix="t", model="a10")]
    running = [*many(runs, "b", 2, "h0", 4), runs("b-cheap", "t0", 8, since=999)]
    owner = queue("a", quotas=[of_model("h100", guarantee=8), of_model("a10")])
    driver = cluster(hosts, owner, queue("b"), running, wants("a", 8))
    assert settled(driver) == {"a": "h0"}


def test_free_room_of_the_guaranteed_model_is_preferred():
    hosts = [*nodes(1, prefix="x", model="h100"), *nodes(1, prefix="t", model="a10")]
    driver = cluster(
        hosts, queue("a", quotas=[of_model("h100", guarantee=8), of_model("a10")]), wants("a")
    )
    assert settled(driver) == {"a": "x0"}


def test_covered_work_is_packed_as_if_the_borrowers_were_not_there():
    running = [runs("b", "n0", 7), runs("a0", "n1", 2)]
    assert settled(cluster(nodes(2), OWNER_AND_GUEST, running, wants("a1"))) == {"a1": "n1"}


def test_covered_work_reclaims_beside_covered_work():
    running = [runs("b-new", "n0", 8, since=999), runs("a0", "n1", 2), runs("b-old", "n1", 6)]
    assert settled(cluster(nodes(2), OWNER_AND_GUEST, running, wants("a1"))) == {"a1": "n1"}


def test_a_borrower_goes_before_the_queues_own_lower_priority():
    running = [runs("a-low", "n0", 4), runs("b", "n0", 4, priority=100)]
    driver = cluster(nodes(1), OWNER_AND_GUEST, running, wants("a-high", 4, priority=5))
    assert settled(driver)
    assert driver.evicted == ["b"]


def _budgeted():
    spec = {"selector": {}, "maxUnavailable": 0}
    metadata = {"name": "keep", "namespace": "b"}
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata}
    return [runs("b", "n0", 8), budget | {"spec": spec}]


def _daemon():
    forged = runs("b", "n0", 8)
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "x", "uid": "x"}
    forged["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    return [forged]


@pytest.mark.parametrize("borrower", [_budgeted(), _daemon()], ids=["budget", "daemon"])
def test_a_borrower_cannot_dig_in(borrower):
    driver = cluster(nodes(1), OWNER_AND_GUEST, wants("a", 8), borrower, config=STRICT, now=10)
    driver.run()
    driver.run(290)
    assert not driver.evicted
    driver.run(5)
    assert driver.rounds[0].reclaimed == {"b/b"}


def test_a_borrower_that_is_slow_to_terminate_is_hurried():
    lingering = runs("b", "n0", 8)
    lingering["metadata"]["deletionTimestamp"] = timestamp(10**6)
    driver = cluster(nodes(1), OWNER_AND_GUEST, lingering, wants("a", 8))
    driver.run()
    assert [pod.name for pod in driver.rounds[0].hurried] == ["b"]


def test_report_only_evicts_no_borrower_and_priority_still_preempts():
    config = {"sharing": {"reclaim": "ReportOnly"}}
    driver = cluster(
        nodes(1),
        OWNER_AND_GUEST,
        runs("b", "n0", 4),
        runs("a0", "n0", 4),
        wants("a1", 4),
        config=config,
    )
    assert not settled(driver)
    assert "reclaim only reports, and would evict 1 pod" in told(driver, "a1")[1]
    assert driver.scheduler.view.statistics().reclaims == {"evicted": 0, "withheld": 1}
    driver.apply(wants("a2", 4, priority=1))
    assert settled(driver) == {"a2": "n0"}
    assert driver.evicted == ["a0"]


def test_reclaim_keeps_to_its_rate():
    config = {"sharing": {"maxReclaimedPodsPerMinute": 2}}
    driver = cluster(
        nodes(1), OWNER_AND_GUEST, many(runs, "b", 8, "n0"), many(wants, "a", 5), config=config
    )
    started = []
    for _ in range(3):
        started.append(len(settled(driver)))
        driver.now += 60
    assert started == [2, 2, 1]


def test_used_and_lost_accelerator_seconds_are_counted():
    driver = cluster(nodes(1), OWNER_AND_GUEST, runs("b", "n0", 8, since=1000))
    driver.run()
    driver.apply(wants("a", 2))
    driver.run(100)
    history = report(driver, "b").history
    assert history.used_seconds == history.lost_seconds == {"nvidia.com/gpu": 800}


def test_pods_that_started_in_the_same_second_are_covered_node_by_node():
    hosts = {f"a-bcdf{suffix}": f"n{number % 3}" for number, suffix in enumerate("bc2456")}
    burst = [runs(name, host, 4) for name, host in hosts.items()]
    teams = [queue("a", gpus=8), queue("b", gpus=16)]
    driver = cluster(nodes(3), teams, burst, waiting_gang("b", 2, 8))
    assert set(settled(driver).values()) == {"n1", "n2"}
