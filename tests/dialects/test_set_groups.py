"""The gangs that JobSets, LeaderWorkerSets and StatefulSets make."""

from collections import Counter

import pytest

from gangline.testing import node, pod, pod_group, simulate
from tests.dialects.workloads import job, manifest, nodes, notes, owned_by, template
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


def confined(way, replicas):
    made = part("a", replicas, 2)
    if way == "field":
        topology = {"topology": [{"key": "rack"}]}
        made["template"]["spec"]["scheduling"] = {"schedulingConstraints": topology}
    else:
        made["template"]["metadata"] = {"annotations": {way: "rack"}}
    return made


WAYS = ["field", "gangline.dev/topology", "kai.scheduler/topology-required-placement"]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("annotations", [{}, notes(gang="false")])
def test_the_topology_of_a_job_sets_only_job_is_the_gangs(way, annotations):
    cluster = [*nodes(1, "a"), *nodes(1, "b"), job_set(confined(way, 1), annotations=annotations)]
    assert not simulate(cluster).bindings
    bindings = simulate([*cluster, node("b1", labels={"rack": "b"})]).bindings
    assert sorted(bindings.values()) == ["b0", "b1"]


@pytest.mark.parametrize("way", WAYS)
def test_a_topology_for_each_of_several_jobs_is_not_ignored(way):
    outcome = simulate([*nodes(4), job_set(confined(way, 2))])
    assert list(outcome.reasons.values()) == ["Unsupported"] * 4


def test_each_subgroup_of_a_replica_gets_a_domain_of_its_own():
    made = leader_worker_set({"leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology": "rack"})
    made["spec"]["leaderWorkerTemplate"] |= {"size": 4, "subGroupPolicy": {"subGroupSize": 2}}
    assert not simulate([*nodes(4), made]).bindings
    bindings = simulate([*nodes(2, "a"), *nodes(2, "b"), made]).bindings
    assert "".join(node[0] for _, node in sorted(bindings.items())) in ("aabb", "bbaa")


def of_run(prefix, count, labels, **options):
    pods = job_set_pods("w", count, **options)
    for each in pods:
        each["metadata"]["name"] = prefix + each["metadata"]["name"]
        each["metadata"]["labels"] = each["metadata"]["labels"] | {
            f"jobset.sigs.k8s.io/{key}": value for key, value in labels.items()
        }
    return pods


@pytest.mark.parametrize(
    ("old", "new", "phase"),
    [
        ({"jobset-uid": "earlier"}, {"jobset-uid": "u"}, "Running"),
        ({"jobset-uid": "earlier", "restart-attempt": "1"}, {"jobset-uid": "u"}, "Running"),
        ({"restart-attempt": "1"}, {}, "Failed"),
        ({}, {"job-restart-attempt": "1"}, "Running"),
    ],
)
def test_the_pods_of_an_earlier_run_neither_count_nor_block(old, new, phase):
    owner = job_set(part("w", 1, 2))
    owner["metadata"]["uid"] = "u"
    [left] = of_run("old-", 1, old, node="elsewhere")
    driver = Driver(*nodes(1), owner, left | {"status": {"phase": phase}}, *of_run("new-", 2, new))
    assert not driver.run()
    driver.apply(*nodes(2))
    assert len(driver.run(15)) == 2


def test_a_resumed_job_set_does_not_wait_for_an_index_whose_pod_is_gone():
    child = job("s-w-0", 3) | {"status": {"succeeded": 1}}
    labels = job_set_pods("w", 1)[0]["metadata"]["labels"]
    child["metadata"] |= {"uid": "j", "labels": labels}
    pods = [owned_by(child, f"w-{index}", labels=labels) for index in (1, 2)]
    assert len(Driver(*nodes(2), job_set(part("w", 1, 3)), child, *pods).run()) == 2


@pytest.mark.parametrize(
    ("version", "spec", "link"),
    [
        ("scheduling.run.ai/v2alpha2", {"minMember": 1}, {}),
        ("scheduling.k8s.io/v1beta1", {"schedulingPolicy": {"basic": {}}}, {"podGroupName": "g"}),
    ],
)
def test_a_group_that_was_made_for_a_set_keeps_the_sets_rules(version, spec, link):
    owner = job_set(part("w", 1, 3), annotations=notes(topology="rack"))
    owner["metadata"]["uid"] = "u"
    group = manifest(version, "PodGroup", "g", **spec)
    group["metadata"]["ownerReferences"] = owned_by(owner, "")["metadata"]["ownerReferences"]
    pods = job_set_pods("w", 3, schedulingGroup=link)
    for each in pods:
        each["metadata"]["annotations"] = {} if link else {"pod-group-name": "g"}
    driver = Driver(*nodes(2, "a"), *nodes(2, "b"), group, owner, *pods)
    assert not driver.run()
    driver.apply(*nodes(3, "b"))
    assert sorted(driver.run(15).values()) == ["b0", "b1", "b2"]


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
