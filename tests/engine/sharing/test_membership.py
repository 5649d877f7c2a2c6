"""Which queue work is in, and what a faulty Queue does to it."""

import pytest

from gangline.documents import Document
from gangline.model.kinds import QUEUE
from gangline.testing import pod_group, queue
from tests.engine.sharing.teams import cluster, nodes, report, runs, settled, told, wants

LABEL = "gangline.dev/queue"
KAI = "kai.scheduler/queue"
QUEUES = [
    queue("a", gpus=1),
    queue("x", namespaces=["m"]),
    queue("y", namespaces=["m"]),
    queue("top", namespaces=[]),
    queue("selecting", parent="top", namespaceSelector={"matchLabels": {"team": "s"}}),
    {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "s", "labels": {"team": "s"}}},
]


def queue_of(driver, name):
    view = driver.scheduler.view
    return view.queue_of(view.groups.root_of(view.pods[f"{name[0]}/{name}"]))


@pytest.mark.parametrize(
    ("name", "labels", "expected"),
    [
        ("a", {}, "a"),
        ("s", {}, "selecting"),
        ("z", {}, ""),
        ("m", {LABEL: "y"}, "y"),
        ("m", {KAI: "y"}, "y"),
        ("m", {LABEL: "x", KAI: "y"}, "x"),
        ("a", {KAI: "no-such-queue"}, "a"),
    ],
)
def test_work_is_charged_to(name, labels, expected):
    driver = cluster(nodes(1), QUEUES, wants(name, labels=labels))
    assert settled(driver) == {name: "n0"}
    assert queue_of(driver, name) == expected


@pytest.mark.parametrize(
    ("name", "labels", "message"),
    [
        ("m", {}, "several queues list the namespace m: choose one of x, y"),
        ("a", {LABEL: "gone"}, "there is no Queue gone"),
        ("z", {LABEL: "a"}, "Queue a does not list the namespace z"),
        ("z", {KAI: "a"}, "Queue a does not list the namespace z"),
        ("s", {LABEL: "top"}, "Queue top has children"),
    ],
)
def test_work_waits_for_its_queue(name, labels, message):
    driver = cluster(nodes(1), QUEUES, wants(name, labels=labels))
    assert not settled(driver)
    reason, said = told(driver, name)
    assert reason == "WaitingForQueue"
    assert message in said


def test_a_label_on_the_group_counts_and_its_pods_may_not_disagree():
    group = pod_group("g", 1, namespace="m")
    group["metadata"]["labels"] = {LABEL: "y"}
    driver = cluster(nodes(1), QUEUES, group, wants("m", group="g", labels={LABEL: "x"}))
    assert not settled(driver)
    assert "several queues: x, y" in told(driver, "m")[1]
    driver.apply(wants("m", group="g"))
    assert settled(driver)
    assert queue_of(driver, "m") == "y"


def test_with_no_queue_the_labels_mean_nothing():
    labels = {LABEL: "gone", "gangline.dev/borrow": "false"}
    assert settled(cluster(nodes(1), wants("a", labels=labels)))


def test_work_starts_when_its_queue_is_made():
    driver = cluster(nodes(1), QUEUES, wants("z", labels={LABEL: "z"}))
    assert not settled(driver)
    driver.apply(queue("z"))
    assert settled(driver)


def test_a_catch_all_takes_only_what_no_other_queue_lists():
    driver = cluster(nodes(1), QUEUES, queue("rest", namespaceSelector={}), wants("a"), wants("z"))
    assert len(settled(driver)) == 2
    assert (queue_of(driver, "a"), queue_of(driver, "z")) == ("a", "rest")


def test_no_label_moves_running_work_out_of_its_limit():
    limited = [queue("x", namespaces=["m"], limit=1), queue("y", namespaces=["m"])]
    driver = cluster(nodes(1), limited, wants("m0", labels={LABEL: "x"}))
    assert settled(driver)
    driver.change("Pod", "m0", metadata={"labels": {LABEL: "y"}})
    driver.apply(wants("m1", labels={LABEL: "x"}))
    assert not settled(driver)


def test_another_schedulers_pod_is_charged_whatever_it_names():
    foreign = runs("a0", "n0", 2, scheduler="other", labels={LABEL: "gone"})
    driver = cluster(nodes(1), queue("a", limit=2), foreign, wants("a1"), names=["gangline"])
    assert not settled(driver)
    assert told(driver, "a1")[0] == "OverQuota"


@pytest.mark.parametrize(
    ("queues", "reason", "starts"),
    [
        ([queue("a", parent="gone")], "ParentMissing", False),
        ([queue("a", parent="p"), queue("p", parent="a")], "ParentCycle", False),
        ([queue("a", gpus=9)], "GuaranteeOverCluster", True),
        ([queue("a", gpus=4, parent="p"), queue("p", gpus=2)], "GuaranteeOverParent", True),
        ([queue("a", gpus=4, limit=2)], "GuaranteeOverLimit", True),
    ],
)
def test_a_fault_is_reported_and_stalls_no_other_queue(queues, reason, starts):
    driver = cluster(nodes(1), queues, queue("b"), wants("a"), wants("b"))
    assert set(settled(driver)) == ({"a", "b"} if starts else {"b"})
    assert report(driver, "a").faults[0][0] == reason
    assert not report(driver, "b").faults


def test_an_unreadable_queue_is_not_an_absent_one():
    driver = cluster(nodes(1), queue("a", gpus=4), queue("b", gpus=8), runs("a0", "n0", 4))
    driver.run()
    broken = queue("a") | {"spec": {"namespaces": 7}}
    broken["metadata"]["uid"] = driver.objects["Queue", "a"]["metadata"]["uid"]
    driver.simulator.load([Document("test", broken)], tolerant=True)
    driver.apply(wants("a1"), wants("b", 8))
    assert not settled(driver)
    assert not driver.evicted
    assert "spec.namespaces" in told(driver, "a1")[1]


def test_while_queues_cannot_be_listed_only_work_in_none_starts():
    driver = cluster(nodes(1), queue("a"), wants("a"), wants("z"))
    driver.scheduler.set_doubtful(QUEUE.resource, True)
    assert set(settled(driver)) == {"z"}
    driver.scheduler.set_doubtful(QUEUE.resource, False)
    assert set(settled(driver)) == {"a"}


def test_nothing_starts_until_it_is_known_whether_there_are_queues():
    driver = cluster(nodes(1), wants("z"))
    driver.scheduler.set_known(QUEUE.resource, False)
    driver.scheduler.set_doubtful(QUEUE.resource, True)
    assert not settled(driver)
    driver.scheduler.set_doubtful(QUEUE.resource, False)
    assert settled(driver)
