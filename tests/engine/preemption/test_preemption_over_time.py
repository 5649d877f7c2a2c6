"""Preemption while victims take their time, rivals arrive and the scheduler restarts."""

import pytest

from gangline.testing import gang, node, pod, pod_group
from tests.evicting_driver import GRACE_SECONDS, EvictingDriver

PATIENCE_SECONDS = 30


def full(count, gpus=8):
    names = [f"n{i}" for i in range(count)]
    return [*map(node, names), *(pod(f"low-{name}", node=name, gpus=gpus) for name in names)]


def preempting(*manifests, **options):
    driver = EvictingDriver(*manifests, **options)
    assert driver.run() == {}
    assert len(driver.rounds) == 1
    return driver


def test_no_second_round_begins_while_victims_leave_and_the_gang_then_binds_at_once():
    driver = preempting(*full(4), *gang("g", 2, gpus=8, priority=10))
    assert driver.held("g").reason == "Preemption"
    driver.delete("Pod", driver.terminating[0])
    for _ in range(GRACE_SECONDS):
        assert driver.run(after=1) == {}
    driver.let_victims_leave()
    assert len(driver.run()) == len(driver.evicted) == 2


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("rival", [0, 5, 10])
@pytest.mark.parametrize(
    "preemptor",
    [{"priority": 10}, {"group_spec": {"priority": 10}}],
    ids=["its pods' priority", "its own priority"],
)
def test_the_freed_room_is_kept_from_a_rival(preemptor, rival, restart):
    trusted = {"priorities": {"trustedNamespaces": ["default"]}}
    driver = preempting(*full(2), *gang("g", 2, gpus=8, **preemptor), config=trusted)
    driver.delete("Pod", "low-n0")
    driver.apply(pod("rival", gpus=8, priority=rival))
    if restart:
        driver.restart()
    assert driver.run(after=1) == {}
    driver.let_victims_leave()
    assert set(driver.run(after=1)) == {"g-0", "g-1"}
    assert len(driver.rounds) == 1


def steal_the_room(driver, **spec):
    (placement,) = driver.rounds[-1].plan.placements
    driver.let_victims_leave()
    name = f"thief-{len(driver.rounds)}"
    driver.apply(pod(name, node=placement.node, gpus=8, priority=99, **spec))
    return name


def test_room_that_is_lost_is_evicted_for_once_more_and_then_after_pauses_that_double():
    driver, pauses = preempting(*full(8), pod("top", gpus=8, priority=10)), []
    for number in range(4):
        steal_the_room(driver)
        assert driver.run(after=2) == {}
        lost_at = driver.now
        while len(driver.rounds) == number + 1:
            assert driver.run(after=10) == {}
        pauses.append(driver.now - lost_at)
    assert pauses == [10, 600, 1200, 2400]
    driver.let_victims_leave()
    assert list(driver.run()) == ["top"]


def test_the_scheduler_that_took_the_room_is_named_and_the_pause_ends_with_its_work():
    driver = preempting(*full(3), pod("top", gpus=8, priority=10), names=["gangline"])
    for _ in range(2):
        thief = steal_the_room(driver, scheduler="other")
        driver.run(after=2)
        driver.run(after=2)
    assert driver.condition("top").message.endswith(
        "(it evicted pods and did not start, because pods of the scheduler other took the room; "
        "it stops evicting for 10 minutes)"
    )
    assert len(driver.rounds) == 2
    host = driver.pods[thief]["spec"]["nodeName"]
    driver.delete("Pod", thief)
    driver.apply(pod("ours", node=host, gpus=8))
    driver.run(after=60)
    assert len(driver.rounds) == 3


def test_a_victim_that_never_leaves_is_given_up_on():
    driver = preempting(*full(2), pod("top", gpus=8, priority=10))
    (stuck,) = driver.terminating
    driver.run(after=GRACE_SECONDS + PATIENCE_SECONDS - 1)
    assert driver.evicted == [stuck]
    for _ in range(5):
        driver.run(after=1)
    (other,) = set(driver.terminating) - {stuck}
    driver.delete("Pod", other)
    assert driver.run() == {"top": other.removeprefix("low-")}


def test_a_preemptor_that_is_deleted_gives_its_room_up():
    driver = preempting(*full(2), *gang("g", 2, gpus=8, priority=10), pod("rival", gpus=8))
    driver.delete("Pod", "low-n0")
    assert driver.run(after=1) == {}
    driver.delete("Pod", "g-1")
    assert driver.run(after=1) == {"rival": "n0"}


def test_a_pod_whose_bind_was_not_seen_yet_is_evicted_as_soon_as_it_is():
    driver = EvictingDriver(node("n0"), pod("low", gpus=8))
    assert driver.run(slow_watch=True) == {"low": "n0"}
    driver.apply(pod("top", gpus=8, priority=10))
    driver.run()
    driver.bind("low", "n0")
    driver.run(after=1)
    assert driver.evicted == ["low"]


@pytest.mark.parametrize("slow_solver", [False, True])
@pytest.mark.parametrize(("gpus", "victims"), [(8, 24), (2, 6)])
def test_many_lone_preemptors_take_one_search_each(gpus, victims, slow_solver):
    driver = EvictingDriver(*full(30), *(pod(f"t{i}", gpus=gpus, priority=10) for i in range(24)))
    driver.run(slow_solver=slow_solver)
    assert len(driver.evicted) == victims
    assert driver.searches == 24
    driver.let_victims_leave()
    assert len(driver.run()) == 24


def test_a_preemptor_that_goes_during_its_search_holds_up_none_like_it():
    driver = EvictingDriver(*full(3), *(pod(name, gpus=8, priority=10) for name in "abc"))
    first = driver.scheduler.step(0)
    driver.run()
    driver.delete("Pod", "a")
    driver.delete("Pod", "b")
    driver.scheduler.answer(first.key, first.outcome.solve())
    driver.run()
    driver.let_victims_leave()
    assert list(driver.run()) == ["c"]


def test_members_that_start_after_a_whole_group_was_evicted_are_not_its_remains():
    running = [pod(f"w-{i}", group="w", node="n0", gpus=4) for i in range(2)]
    spare = [pod(f"w-{i}", group="w", gpus=4) for i in range(2, 4)]
    driver = EvictingDriver(node("n0"), pod_group("w", 2, disruptionMode="PodGroup"), *running)
    driver.apply(*spare, pod("top", gpus=8, priority=10))
    driver.run(after=100)
    driver.apply(node("n1", gpus=4), node("n2", gpus=4))
    for name, host in driver.run(after=1, slow_watch=True).items():
        driver.change("Pod", name, spec={"nodeName": host})
    driver.change("Pod", "w-0", metadata={"annotations": {"touched": "yes"}})
    driver.run(after=1)
    assert "nodeName" in driver.pods["w-2"]["spec"]
    assert driver.evicted == ["w-0", "w-1"]


def test_work_behind_a_searching_preemptor_is_not_started_only_to_be_evicted():
    driver = EvictingDriver(node("n"), pod("low", node="n", gpus=4))
    driver.apply(pod("top", gpus=8, priority=10), pod("filler", gpus=4), pod("unrelated"))
    assert driver.run(slow_solver=True) == {"unrelated": "n"}
    assert driver.cycles[:2] == ["top", "unrelated"]
    assert driver.evicted == ["low"]
