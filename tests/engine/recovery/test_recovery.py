"""Which attempts count as half-started, in virtual time and across restarts."""

import pytest

from gangline.testing import composite, node, pod, pod_group
from tests.recovering_driver import RecoveringDriver, owned, owned_gang

LONG = 1000
with_restarts = pytest.mark.parametrize("restart", [False, True], ids=["same leader", "new leader"])


def started(*manifests, refused=(), **options):
    driver = RecoveringDriver(*manifests, **options)
    driver.refused = set(refused)
    driver.run()
    return driver


def set_minimum(driver, name, count):
    driver.change("PodGroup", name, spec={"schedulingPolicy": {"gang": {"minCount": count}}})


def add_member(driver, name, group="g"):
    driver.apply(*owned([pod(name, group=group)]))


def refuse(driver):
    driver.refused = {"g-2"}
    driver.run()


def reject(driver):
    driver.run()
    driver.reject("g-2")


def lose_node(driver):
    driver.apply(node("other", labels={"last": "yes"}))
    for name, host in (("g-0", "n"), ("g-1", "n"), ("g-2", "other")):
        driver.change("Pod", name, spec={"nodeSelector": {"kubernetes.io/hostname": host}})
    driver.run()
    driver.delete("Node", "other")


@with_restarts
@pytest.mark.parametrize(
    ("fault", "doomed"),
    [(refuse, ["g-0", "g-1"]), (reject, ["g-0", "g-1"]), (lose_node, ["g-0", "g-1", "g-2"])],
)
def test_a_half_started_gang_is_released_at_its_deadline(fault, doomed, restart):
    driver = RecoveringDriver(*owned_gang("g", 3))
    fault(driver)
    driver.wait(30)
    if restart:
        driver.restart()
    driver.wait(29)
    assert driver.deleted == []
    assert driver.degraded("g").startswith("HalfStarted")
    driver.wait(1)
    assert driver.deleted == doomed
    assert not driver.degraded("g")


@with_restarts
def test_a_repair_keeps_the_attempt_and_ends_the_matter(restart):
    driver = started(*owned_gang("g", 3), refused=["g-2"])
    driver.refused = set()
    if restart:
        driver.restart()
    driver.wait(LONG)
    assert driver.attempt("g-2") == driver.attempt("g-0")
    assert (driver.deleted, driver.scheduler._recovery.gangs) == ([], {})


@pytest.mark.parametrize(("restart", "doomed"), [(False, ["g-0", "g-1"]), (True, [])])
def test_a_loss_that_left_no_trace_is_evidence_only_for_who_saw_it(restart, doomed):
    driver = started(*owned_gang("g", 3), refused=["g-2"])
    driver.delete("Pod", "g-2")
    if restart:
        driver.restart()
    driver.wait(LONG)
    assert driver.deleted == doomed
    assert driver.degraded("g").startswith("BelowMinimum") == restart


@pytest.mark.parametrize("fault", [refuse, reject, lose_node])
def test_a_new_leader_remembers_a_witness_that_is_then_deleted(fault):
    driver = RecoveringDriver(*owned_gang("g", 3))
    fault(driver)
    driver.restart()
    driver.delete("Pod", "g-2")
    driver.wait(60)
    assert driver.deleted == ["g-0", "g-1"]


def test_a_loss_is_kept_until_the_watch_shows_the_binds():
    driver = RecoveringDriver(*owned_gang("g", 3))
    driver.refused = {"g-2"}
    driver.run(slow_watch=True)
    driver.delete("Pod", "g-2")
    driver.wait(70)
    driver.show_binds()
    driver.wait(1)
    assert driver.deleted == ["g-0", "g-1"]


@with_restarts
def test_a_replacement_that_is_rejected_too_is_fresh_evidence(restart):
    driver = RecoveringDriver(*owned_gang("g", 3))
    reject(driver)
    add_member(driver, "g-3")
    driver.wait(5)
    driver.reject("g-3")
    if restart:
        driver.restart()
    driver.wait(55)
    assert driver.deleted == ["g-0", "g-1"]


def shrink(driver):
    driver.delete("Pod", "g-0")


def crash(driver):
    driver.change("Pod", "g-0", status={"phase": "Failed"})


def raise_minimum(driver):
    set_minimum(driver, "g", 9)


def shrink_with_a_replacement_that_waits(driver):
    driver.delete("Pod", "g-0")
    driver.refused.add("late")
    add_member(driver, "late")


def reject_after_a_day(driver):
    driver.now += 86_400
    driver.reject("g-0")


def at_once():
    return started(*owned_gang("g", 3))


def without_an_extra():
    return started(*owned_gang("g", 4, min_count=3), refused=["g-3"])


def without_an_extra_on_a_slow_watch():
    driver = RecoveringDriver(*owned_gang("g", 4, min_count=3))
    driver.refused = {"g-3"}
    driver.run(slow_watch=True)
    driver.show_binds()
    return driver


def after_a_rejection():
    driver = RecoveringDriver(*owned_gang("g", 3))
    reject(driver)
    add_member(driver, "g-3")
    driver.run()
    return driver


def by_a_lower_minimum():
    driver = started(*owned_gang("g", 4), refused=["g-3"])
    set_minimum(driver, "g", 3)
    driver.run()
    return driver


@with_restarts
@pytest.mark.parametrize(
    "change",
    [shrink, crash, raise_minimum, shrink_with_a_replacement_that_waits, reject_after_a_day],
)
@pytest.mark.parametrize(
    "completed",
    [
        at_once,
        without_an_extra,
        without_an_extra_on_a_slow_watch,
        after_a_rejection,
        by_a_lower_minimum,
    ],
)
def test_a_completed_attempt_is_reported_and_never_released(completed, change, restart):
    driver = completed()
    change(driver)
    if restart:
        driver.restart()
    driver.wait(200)
    assert driver.deleted == []
    assert driver.degraded("g") == "BelowMinimum: it runs with fewer members than it needs"


def test_a_pod_that_two_completed_attempts_left_behind_is_no_witness_to_either():
    driver = started(*owned_gang("g", 4, min_count=3), refused=["g-3"])
    for name in ("g-1", "g-2"):
        driver.delete("Pod", name)
        add_member(driver, f"new-{name}")
    driver.wait(15)
    driver.delete("Pod", "new-g-1")
    driver.restart()
    driver.wait(200)
    assert driver.deleted == []


def test_a_pod_that_has_run_is_no_witness():
    driver = at_once()
    driver.change("Pod", "g-0", status={"phase": "Running"})
    driver.reject("g-0")
    driver.wait(LONG)
    assert driver.deleted == []


@with_restarts
def test_succeeded_members_count(restart):
    driver = at_once()
    driver.change("Pod", "g-0", status={"phase": "Succeeded"})
    if restart:
        driver.restart()
    driver.wait(LONG)
    assert (driver.deleted, driver.degraded("g")) == ([], "")


@with_restarts
def test_a_failed_replacement_has_its_own_deadline_and_spares_the_old_members(restart):
    driver = started(*owned_gang("g", 4))
    for name in ("g-2", "g-3"):
        driver.delete("Pod", name)
    driver.wait(LONG)
    driver.refused = {"g-5"}
    for name in ("g-4", "g-5"):
        add_member(driver, name)
    driver.wait(59)
    if restart:
        driver.restart()
    assert driver.deleted == []
    driver.wait(1)
    assert driver.deleted == ["g-4"]


def tree(minimum, a=2, **options):
    parent = {"group_spec": {"parentCompositePodGroupName": "tree"}}
    return [
        composite("tree", minimum),
        *owned_gang("a", a, **parent, **options),
        *owned_gang("b", 2, **parent),
    ]


@with_restarts
@pytest.mark.parametrize(
    ("manifests", "refused", "reported", "doomed"),
    [
        (tree(2), ["b-1"], "tree", ["a-0", "a-1", "b-0"]),
        (tree(2), ["b-0", "b-1"], "tree", ["a-0", "a-1"]),
        (tree(2, a=3, min_count=1), ["b-1"], "tree", ["a-0", "a-1", "a-2", "b-0"]),
        (tree(1), ["b-1"], "b", ["b-0"]),
        (tree(None), ["b-1"], "b", ["b-0"]),
    ],
    ids=["a pod", "a child", "another's extras are no help", "an extra child", "basic"],
)
def test_a_composite_loses_what_cannot_run(manifests, refused, reported, doomed, restart):
    driver = started(*manifests, refused=refused)
    if restart:
        driver.restart()
    assert driver.degraded(reported).startswith("HalfStarted")
    driver.wait(200)
    assert driver.deleted == doomed


@with_restarts
def test_a_child_that_shrank_is_not_released_with_its_half_started_sibling(restart):
    extra = owned_gang("c", 2, group_spec={"parentCompositePodGroupName": "tree"})
    driver = started(*tree(1), *extra, refused=["b-1"])
    driver.delete("Pod", "a-0")
    if restart:
        driver.restart()
    driver.wait(200)
    assert driver.deleted == ["b-0"]
    assert driver.degraded("a").startswith("BelowMinimum")


@with_restarts
def test_an_attempt_of_an_earlier_group_of_the_same_name_is_left_alone(restart):
    driver = started(*owned_gang("g", 3), refused=["g-2"])
    driver.delete("PodGroup", "g")
    driver.apply(pod_group("g", 3))
    if restart:
        driver.restart()
    driver.wait(200)
    assert driver.deleted == []
    assert driver.degraded("g").startswith("BelowMinimum")
