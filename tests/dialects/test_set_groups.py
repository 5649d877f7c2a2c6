"""The gangs that JobSets, LeaderWorkerSets and StatefulSets make."""

from collections import Counter

import pytest

from gangline.testing import node, pod, pod_group, simulate
from tests.dialects.workloads import job, manifest, nodes, notes, template
from tests.driver import Driver

IN_ORDER = {"startupPolicy": {"startupPolicyOrder": "InOrder"}}
AFTER_A = {"dependsOn": [{"name": "a", "status": "Ready"}]}


def part(name, replicas, size, pods=None, **fields):
    spec = job("", size, pods=pods)["spec"]
    return {"name": name, "replicas": replicas, "template": {"spec": spec}, **fields}


def job_set(*parts, annotations=None, **spec):
    parts = list(parts or (part("a", 1, 1), part("b", 2, 2)))
    version = "jobset.x-k8s.io/v1alpha2"
    return manifest(version, "JobSet", "s", annotations, replicatedJobs=parts, **spec)


def job_set_pods(name, count, **options):
    labels = {"jobset.sigs.k8s.io/jobset-name": "s", "jobset.sigs.k8s.io/replicatedjob-name": name}
    return [pod(f"{name}-{index}", gpus=8, labels=labels, **options) for index in range(count)]


def leader_worker_set(annotations=None, leader=None, **spec):
    replica = {"size": 3, "workerTemplate": template(), "leaderTemplate": leader}
    version, spec = "leaderworkerset.x-k8s.io/v1", {"leaderWorkerTemplate": replica, **spec}
    return manifest(version, "LeaderWorkerSet", "s", annotations, **spec)


def replica_pod(index):
    labels = {"name": "s", "group-index": "0", "worker-index": str(index)}
    labels = {f"leaderworkerset.sigs.k8s.io/{key}": value for key, value in labels.items()}
    return pod(f"s-{index}", gpus=8, labels=labels)


def stateful_set(name, replicas, **spec):
    pods = template(group="g")
    return manifest("apps/v1", "StatefulSet", name, replicas=replicas, template=pods, **spec)


@pytest.mark.parametrize(
    ("annotations", "room", "bound"),
    [
        ({}, 4, 0),
        ({}, 5, 5),
        (notes(gang="false"), 4, 4),
        (notes(min_count="3"), 2, 0),
        (notes(min_count="3"), 3, 3),
    ],
)
def test_a_job_set_is_one_gang(annotations, room, bound):
    assert len(simulate([*nodes(room), job_set(annotations=annotations)]).bindings) == bound


@pytest.mark.parametrize(
    "ordered", [job_set(**IN_ORDER), job_set(part("a", 1, 1), part("b", 2, 2, **AFTER_A))]
)
def test_the_parts_of_an_ordered_job_set_are_gangs_of_their_own(ordered):
    driver = Driver(*nodes(4), ordered, *job_set_pods("a", 1))
    assert list(driver.run()) == ["a-0"]
    driver.apply(*job_set_pods("b", 4))
    assert not driver.run()
    driver.apply(*nodes(1, "b"))
    assert len(driver.run()) == 4


def test_a_leader_whose_followers_wait_for_its_node_starts_alone():
    exclusive = job_set(annotations={"alpha.jobset.sigs.k8s.io/exclusive-topology": "rack"})
    driver = Driver(*nodes(1), *nodes(1, "b"), exclusive, *job_set_pods("b", 1))
    assert not driver.run()
    driver.apply(*nodes(2, "b"))
    assert driver.run(15)["b-0"].startswith("b")


def test_a_part_for_the_default_scheduler_does_not_split_the_others():
    theirs = {"scheduler": "default-scheduler"}
    mixed = job_set(part("a", 1, 1, theirs), part("b", 1, 2), part("c", 1, 2))
    members = [*job_set_pods("a", 1, **theirs), *job_set_pods("b", 2), *job_set_pods("c", 2)]
    driver = Driver(*nodes(3), mixed, *members, names=["gangline"])
    assert not driver.run()
    driver.apply(*nodes(1, "b"))
    assert len(driver.run()) == 4


def test_the_pods_of_a_job_set_wait_for_it():
    driver = Driver(*nodes(1), *job_set_pods("a", 1))
    assert not driver.run()
    assert "waiting for JobSet s" in driver.condition("a-0").message


def test_a_retried_part_does_not_wait_for_parts_that_have_succeeded():
    status = {"replicatedJobsStatus": [{"name": "b", "succeeded": 2}]}
    assert Driver(*nodes(1), job_set() | {"status": status}, *job_set_pods("a", 1)).run()


@pytest.mark.parametrize(("room", "sizes"), [(2, []), (5, [3]), (6, [3, 3])])
def test_each_replica_of_a_leader_worker_set_is_a_gang(room, sizes):
    bindings = simulate([*nodes(room), leader_worker_set(replicas=2)]).bindings
    assert list(Counter(name.split("-")[1] for name in bindings).values()) == sizes


@pytest.mark.parametrize(
    "ordered",
    [
        leader_worker_set(startupPolicy="LeaderReady"),
        leader_worker_set({"leaderworkerset.sigs.k8s.io/exclusive-topology": "rack"}),
    ],
)
def test_a_leader_that_must_go_first_does_and_its_workers_follow_together(ordered):
    driver = Driver(*nodes(2), ordered, replica_pod(0))
    assert not driver.run()
    driver.apply(*nodes(3))
    assert list(driver.run(15)) == ["s-0"]
    driver.apply(replica_pod(1))
    assert not driver.run()
    driver.apply(replica_pod(2))
    assert len(driver.run()) == 2


@pytest.mark.parametrize("leader", [template(scheduler="other"), template(group="g")])
def test_workers_do_not_wait_for_a_leader_that_is_scheduled_elsewhere(leader):
    members = [replica_pod(1), replica_pod(2)]
    assert len(Driver(*nodes(2), leader_worker_set(leader=leader), *members).run()) == 2


PARALLEL = stateful_set("a", 2, podManagementPolicy="Parallel")


@pytest.mark.parametrize(
    ("sets", "blamed"),
    [
        ([stateful_set("s", 4)], True),
        ([PARALLEL, stateful_set("s", 2)], True),
        ([PARALLEL, stateful_set("s", 1)], False),
    ],
)
def test_a_stateful_set_that_holds_its_pods_back_is_named(sets, blamed):
    outcome = simulate([*nodes(4), pod_group("g", 4), *sets])
    assert outcome.reasons["default/s-0"] == "WaitingForMembers"
    assert ("StatefulSet s is OrderedReady" in outcome.pending["default/s-0"]) == blamed


def test_a_parallel_stateful_set_starts():
    assert len(simulate([*nodes(2), pod_group("g", 2), PARALLEL]).bindings) == 2


def test_a_hard_rule_in_a_job_sets_job_template_is_not_ignored():
    confined = part("a", 1, 1)
    topology = {"topology": [{"key": "rack"}]}
    confined["template"]["spec"]["scheduling"] = {"schedulingConstraints": topology}
    outcome = simulate([node("n"), job_set(confined)])
    assert list(outcome.reasons.values()) == ["Unsupported"]


def test_a_restarted_job_set_does_not_count_the_last_attempts_pods():
    """JobSet replaces its Jobs one by one, so new pods wait beside old ones that still run."""

    def attempt(number, job_index, nodes=(None, None)):
        pods = job_set_pods("w", 2)
        for index, (each, on) in enumerate(zip(pods, nodes, strict=True)):
            each["metadata"]["name"] = f"w-{job_index}-{index}-try{number}"
            each["metadata"]["labels"]["jobset.sigs.k8s.io/restart-attempt"] = str(number)
            each["spec"] |= {"nodeName": on} if on else {}
        return pods

    driver = Driver(*nodes(4), job_set(part("w", 2, 2)), *attempt(0, 1, ("a2", "a3")))
    driver.apply(*attempt(1, 0))
    assert not driver.run()
    for index in range(2):
        driver.delete("Pod", f"w-1-{index}-try0")
    assert not driver.run(5)
    driver.apply(*attempt(1, 1))
    assert len(driver.run(5)) == 4
