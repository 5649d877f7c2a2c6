"""Which Jobs are gangs, and what happens to them over time."""

import pytest

from gangline.testing import GPU, pod, pod_group, priority_class, simulate
from tests.dialects.workloads import job, nodes, notes, owned_by
from tests.driver import Driver

PLAIN = {"completionMode": "NonIndexed"}
PARTIAL = {"kueue.x-k8s.io/job-min-parallelism": "2"}
RACK = {"topology": [{"key": "rack"}]}


def policy(**chosen):
    return {"scheduling": {"schedulingPolicy": chosen}}


def start(manifest, room):
    driver = Driver(*nodes(room), manifest)
    return driver, driver.objects["Job", "j"]


def pods(owner, *suffixes, **options):
    return [owned_by(owner, f"j-{suffix}", **options) for suffix in suffixes]


@pytest.mark.parametrize(
    ("annotations", "spec", "bound"),
    [
        pytest.param({}, {}, 0, id="indexed"),
        pytest.param({}, PLAIN, 2, id="not indexed"),
        pytest.param({}, {"completions": 9}, 2, id="more completions"),
        pytest.param({}, PLAIN | {"completions": None}, 2, id="work queue"),
        pytest.param(notes(gang="false"), {}, 2, id="opted out"),
        pytest.param(notes(gang="False", min_count="3"), {}, 2, id="opting out wins"),
        pytest.param(notes(gang="true"), PLAIN, 0, id="opted in"),
        pytest.param(notes(gang="true"), PLAIN | {"completions": 2}, 2, id="fewer completions"),
        pytest.param(notes(disruption_mode="Pod"), PLAIN, 0, id="a setting opts in"),
        pytest.param(notes(min_count="2"), {}, 2, id="minimum"),
        pytest.param(notes(min_count="9"), {"parallelism": 2}, 2, id="minimum is capped"),
        pytest.param(PARTIAL, {"completions": 9}, 0, id="partly admitted by Kueue"),
        pytest.param({}, {"scheduling": {}}, 2, id="no policy"),
        pytest.param({}, policy(basic={}), 2, id="basic"),
        pytest.param({}, PLAIN | policy(gang={}), 0, id="gang follows parallelism"),
        pytest.param({}, policy(gang={"minCount": 2}), 2, id="gang of two"),
        pytest.param(notes(min_count="3"), policy(basic={}), 0, id="annotations win"),
    ],
)
def test_a_job_of_three_on_two_nodes(annotations, spec, bound):
    assert len(simulate([*nodes(2), job("j", 3, annotations, **spec)]).bindings) == bound


def test_a_job_that_names_a_group_is_left_to_it():
    outcome = simulate([*nodes(2), pod_group("g", 2), job("j", 3, pods={"group": "g"})])
    assert len(outcome.bindings) == 2


@pytest.mark.parametrize(
    ("annotations", "spec", "bound"),
    [
        (notes(topology="rack"), {}, 0),
        (notes(topology="rack:Required"), {}, 0),
        (notes(topology="example.com/zone:preferred, rack:preferred"), {}, 3),
        ({}, {"scheduling": {"schedulingPolicy": {"gang": {}}, "schedulingConstraints": RACK}}, 0),
        ({}, {"scheduling": {"schedulingConstraints": RACK}}, 2),
    ],
)
def test_topology_across_two_racks_of_two(annotations, spec, bound):
    cluster = [*nodes(2), *nodes(2, "b")]
    assert len(simulate([*cluster, job("j", 3, annotations, **spec)]).bindings) == bound


@pytest.mark.parametrize(
    ("annotations", "spec", "evicted"),
    [
        ({}, {}, 1),
        (notes(disruption_mode="PodGroup"), {}, 2),
        ({}, {"scheduling": {"schedulingPolicy": {"gang": {}}, "disruptionMode": {"all": {}}}}, 2),
    ],
)
def test_disruption_mode(annotations, spec, evicted):
    owner = job("j", 2, annotations, **spec)
    owner["metadata"]["uid"] = "u"
    running = [owned_by(owner, f"j-{index}", node=f"a{index}") for index in range(2)]
    urgent = [priority_class("high", 9), pod("p", gpus=8, priorityClassName="high")]
    assert len(simulate([*nodes(2), owner, *running, *urgent]).evictions) == evicted


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("gang", "yes"),
        *(("min-count", each) for each in ("0", "-1", "two", "", "9" * 5000)),
        *(("topology", each) for each in ("rack:soft", "rack,rack", "a/", "A/b", "a/b/c", "a b")),
        ("topology", "r" * 64),
        ("topology", ",".join("abcdefghi")),
        ("disruption-mode", "all"),
    ],
    ids=lambda each: each[:20],
)
def test_a_wrong_annotation_keeps_the_pods_waiting(setting, value):
    outcome = simulate([*nodes(2), job("j", 2, {f"gangline.dev/{setting}": value})])
    assert set(outcome.reasons.values()) == {"Invalid"}
    assert f"annotation gangline.dev/{setting}: " in outcome.pending["default/j-0"]


@pytest.mark.parametrize(("spec", "bound"), [({}, 0), (PLAIN, 1)])
def test_no_pod_binds_before_its_job_is_seen(spec, bound):
    owner = job("j", 2, **spec)
    owner["metadata"]["uid"] = "u"
    driver = Driver(*nodes(2), *pods(owner, 0))
    assert not driver.run()
    assert "waiting for Job j" in driver.condition("j-0").message
    driver.apply(owner)
    assert len(driver.run()) == bound


@pytest.mark.parametrize("status", [None, {"succeeded": 2}, {"failedIndexes": "0-1"}])
def test_a_retried_index_starts_alone_once_its_siblings_are_done(status):
    driver, owner = start(job("j", 3), room=3)
    driver.apply(*pods(owner, 0, 1, 2))
    assert len(driver.run()) == 3
    for name, phase in (("j-0", "Succeeded"), ("j-1", "Succeeded"), ("j-2", "Failed")):
        driver.change("Pod", name, status={"phase": phase})
    if status:
        driver.delete("Pod", "j-0")
        driver.delete("Pod", "j-1")
        driver.change("Job", "j", status=status)
    driver.apply(*pods(owner, "2b"))
    assert list(driver.run()) == ["j-2b"]


def test_a_resumed_job_starts_what_is_left_together():
    driver, owner = start(job("j", 3), room=3)
    driver.apply(*pods(owner, 0, 1, 2))
    driver.run()
    driver.change("Pod", "j-0", status={"phase": "Succeeded"})
    driver.change("Job", "j", spec={"suspend": True}, status={"succeeded": 1})
    for name in ("j-1", "j-2"):
        driver.change("Pod", name, metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"})
    driver.change("Job", "j", spec={"suspend": False})
    driver.apply(*pods(owner, "1b", "2b"))
    assert not driver.run()
    driver.delete("Pod", "j-1")
    assert set(driver.run()) == {"j-1b", "j-2b"}


def test_a_job_that_shrinks_starts_and_one_that_grows_adds_its_pods_together():
    driver, owner = start(job("j", 3), room=2)
    driver.apply(*pods(owner, 0, 1, 2))
    assert not driver.run()
    driver.delete("Pod", "j-2")
    driver.change("Job", "j", spec={"parallelism": 2, "completions": 2})
    assert len(driver.run()) == 2

    driver.change("Job", "j", spec={"parallelism": 4, "completions": 4})
    driver.apply(*nodes(1, "b"), *pods(owner, 2, 3))
    assert not driver.run()
    driver.apply(*nodes(2, "b"))
    assert set(driver.run()) == {"j-2", "j-3"}


def test_opting_out_frees_pods_that_wait():
    driver, owner = start(job("j", 2), room=1)
    driver.apply(*pods(owner, 0, 1))
    assert not driver.run()
    driver.change("Job", "j", metadata={"annotations": notes(gang="false")})
    assert len(driver.run()) == 1


def test_a_recreated_job_does_not_count_the_pods_of_the_old_one():
    driver, old = start(job("j", 2), room=3)
    driver.apply(*pods(old, 0, 1))
    driver.run()
    driver.delete("Job", "j")
    driver.apply(job("j", 2))
    driver.apply(*pods(driver.objects["Job", "j"], "0b", "1b"), *pods(old, "late"))
    assert not driver.run()
    driver.delete("Pod", "j-0")
    assert set(driver.run()) == {"j-0b", "j-1b"}


def test_the_progress_of_a_plain_job_wakes_none_of_its_pods():
    driver, owner = start(job("j", 2, completions=9), room=0)
    driver.apply(*pods(owner, 0, 1))
    driver.run()
    driver.change("Job", "j", status={"succeeded": 1})
    driver.run(after=20)
    assert not driver.cycles


def test_kueue_lifts_gates_one_by_one_and_pins_each_pod_to_a_host():
    driver, owner = start(job("j", 3, PARTIAL, suspend=True), room=4)
    driver.change("Job", "j", spec={"suspend": False, "parallelism": 2})
    driver.apply(*pods(owner, 0, 1, schedulingGates=[{"name": "kueue.x-k8s.io/topology"}]))

    def admit(name, host):
        pinned = {"nodeSelector": {"kubernetes.io/hostname": host}}
        driver.change("Pod", name, spec={"schedulingGates": [], **pinned})

    admit("j-0", "a3")
    assert not driver.run()
    assert "1 more held by gates" in driver.condition("j-0").message
    admit("j-1", "a1")
    assert driver.run() == {"j-0": "a3", "j-1": "a1"}


def test_pinned_pods_all_wait_for_the_host_that_is_taken():
    driver, owner = start(job("j", 2), room=3)
    driver.apply(pod("other", node="a1", gpus=1))
    for index in range(2):
        driver.apply(*pods(owner, index, nodeSelector={"kubernetes.io/hostname": f"a{index}"}))
    assert not driver.run()
    assert GPU in driver.condition("j-0").message
    driver.delete("Pod", "other")
    assert driver.run() == {"j-0": "a0", "j-1": "a1"}
