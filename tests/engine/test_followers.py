"""A first pod goes only where its whole gang fits, and that room is kept for the others."""

from gangline.testing import gang, pod, priority_class, queue, simulate
from tests.dialects.workloads import manifest, nodes, notes, template
from tests.driver import Driver

LWS = "leaderworkerset.sigs.k8s.io"
RACKS = [*nodes(1, "a"), *nodes(3, "b")]


def led_set(size=3, replicas=1, policy="LeaderReady", **settings):
    spec = {"replicas": replicas, "startupPolicy": policy}
    spec["leaderWorkerTemplate"] = {"size": size, "workerTemplate": template()}
    version = "leaderworkerset.x-k8s.io/v1"
    return manifest(version, "LeaderWorkerSet", "s", notes(**settings), **spec)


def member(index, replica=0, revision="1", size=3, name=None, **options):
    marks = {"name": "s", "group-index": replica, "worker-index": index}
    marks["template-revision-hash"] = revision
    labels = {f"{LWS}/{key}": str(value) for key, value in marks.items()}
    made = pod(name or f"s-{replica}-{index}", gpus=8, labels=labels, **options)
    made["metadata"]["annotations"] = {f"{LWS}/size": str(size)}
    return made


def test_a_leader_avoids_the_rack_that_is_too_small_for_its_workers():
    driver = Driver(*RACKS, led_set(topology="rack"), member(0))
    assert driver.run()["s-0-0"].startswith("b")
    driver.apply(*(pod(f"other-{n}", gpus=8) for n in range(3)))
    assert list(driver.run(5).values()) == ["a0"]
    driver.apply(member(1), member(2))
    assert sorted(driver.run(5)) == ["s-0-1", "s-0-2"]


def test_of_two_replicas_with_room_for_one_only_one_leader_starts():
    outcome = simulate([*nodes(4), led_set(replicas=2)])
    assert sorted(outcome.bindings) == ["default/s-0", "default/s-0-1", "default/s-0-2"]
    assert outcome.reasons["default/s-1"] == "Unschedulable"


def test_the_room_lapses_if_no_workers_come():
    driver = Driver(*nodes(3), led_set(), member(0), config={"holds": {"followerSeconds": 100}})
    driver.run()
    driver.apply(pod("other", gpus=8))
    assert not driver.run(50)
    assert list(driver.run(70)) == ["other"]


def test_the_room_goes_with_the_leader():
    driver = Driver(*nodes(3), led_set(), member(0))
    driver.run()
    driver.delete("Pod", "s-0-0")
    driver.apply(*gang("other", 3, gpus=8))
    assert len(driver.run(5)) == 3


def test_a_new_scheduler_finds_the_room_again():
    driver = Driver(*nodes(3), led_set(), member(0, node="a0"), pod("other", gpus=8))
    assert not driver.run(10)


def test_a_higher_priority_takes_the_room():
    driver = Driver(*nodes(3), priority_class("high", 10), led_set(), member(0))
    driver.run()
    driver.apply(pod("urgent", gpus=8, priority=10))
    assert list(driver.run(5)) == ["urgent"]


def test_the_room_is_charged_to_the_queue():
    assert not Driver(*nodes(5), queue("default", limit=16), led_set(), member(0)).run()
    driver = Driver(*nodes(5), queue("default", limit=24), led_set(), member(0))
    assert list(driver.run()) == ["s-0-0"]
    driver.apply(pod("other", gpus=8))
    assert not driver.run(5)
    assert driver.condition("other").reason == "OverQuota"


def test_the_workers_of_the_last_leader_give_the_next_one_no_quorum():
    for revision in ("1", "2"):
        old = [member(n, node=f"a{n}", name=f"old-{n}") for n in (1, 2)]
        driver = Driver(*nodes(3), led_set(policy="LeaderCreated"), *old)
        driver.apply(member(0, revision=revision))
        assert not driver.run()
        driver.delete("Pod", "old-1")
        driver.delete("Pod", "old-2")
        driver.apply(member(1, revision=revision), member(2, revision=revision))
        assert len(driver.run(30)) == 3


def test_a_replica_of_an_old_revision_keeps_its_size():
    members = [member(n) for n in range(3)]
    assert not Driver(*nodes(2), led_set(size=2, policy="LeaderCreated"), *members).run()
    assert len(Driver(*nodes(3), led_set(size=4, policy="LeaderCreated"), *members).run()) == 3


def test_workers_are_not_judged_by_their_leaders_own_tolerations():
    owner, tolerations = led_set(), [{"key": "head", "operator": "Exists"}]
    owner["spec"]["leaderWorkerTemplate"]["leaderTemplate"] = template(tolerations=tolerations)
    cluster = nodes(3)
    for each in cluster:
        each["spec"] = {"taints": [{"key": "head", "effect": "NoSchedule"}]}
    driver = Driver(*cluster, owner, member(0, tolerations=tolerations))
    assert not driver.run()
    driver.apply(*nodes(2, "b"))
    assert list(driver.run(15)) == ["s-0-0"]


def test_an_old_replica_keeps_its_minimum_when_the_set_shrinks_below_that():
    owner = led_set(size=2, policy="LeaderCreated", min_count="4")
    driver = Driver(*nodes(3), owner, *(member(index, size=4) for index in range(4)))
    assert not driver.run()
    driver.apply(*nodes(4))
    assert len(driver.run(15)) == 4
