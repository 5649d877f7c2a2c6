"""Jobs as victims, their suspension, and the cluster's defaults for them."""

import json

import pytest

from gangline.dialects.wire import timestamp
from gangline.model.suspensions import QUEUED_SINCE, SUSPENDED
from gangline.testing import GPU, pod, queue, simulate
from tests.dialects.workloads import job, manifest, nodes, notes, owned_by
from tests.engine.sharing.teams import cluster, settled

IGNORING = {"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]}
URGENT = pod("p", gpus=8, priority=1)


def running(name, hosts, annotations=None, metadata=None, group=None, **spec):
    owner = job(name, len(hosts), annotations, pods={"group": group}, **spec)
    owner["metadata"] |= {"uid": name, "generation": 1} | (metadata or {})
    return [owner, *(owned_by(owner, f"{name}-{x}", node=x, group=group) for x in hosts)]


def suspended_for(driver, *names):
    view = driver.scheduler.view
    pods = [view.pods[f"default/{name}"] for name in names]
    return [str(each.owner) for each in view.suspensions_for(pods)]


def controlled_by(kind, name="top"):
    return {"ownerReferences": [{"kind": kind, "name": name, "uid": name, "controller": True}]}


@pytest.mark.parametrize(
    ("spec", "evicted"),
    [
        ({}, 1),
        ({"backoffLimit": 0}, 3),
        ({"backoffLimitPerIndex": 0}, 3),
        ({"backoffLimit": 0, "podFailurePolicy": IGNORING}, 1),
        ({"backoffLimit": 0, "completionMode": "NonIndexed"}, 3),
        ({"backoffLimit": 0, "group": "g"}, 3),
    ],
)
def test_a_job_that_one_eviction_would_fail_goes_whole(spec, evicted):
    group = manifest("gangline.dev/v1", "PodGroup", "g", schedulingPolicy={"basic": {}})
    driver = cluster(nodes(3), group, running("j", ["a0", "a1", "a2"], **spec), URGENT)
    assert "p" in settled(driver)
    assert len(driver.evicted) == evicted


@pytest.mark.parametrize("mode", ["Indexed", "NonIndexed"])
def test_it_costs_the_whole_job(mode):
    small = [pod(f"s-{x}", gpus=4, node="a3") for x in range(2)]
    fragile = running("j", ["a0", "a1", "a2"], backoffLimit=0, completionMode=mode)
    assert settled(cluster(nodes(4), fragile, small, URGENT)) == {"p": "a3"}


def test_such_a_job_borrows_whole():
    fragile = running("j", ["a0", "a1"], backoffLimit=0, completionMode="NonIndexed")
    teams = [queue("default", gpus=8), queue("b", gpus=8)]
    driver = cluster(nodes(2), teams, fragile, pod("p", gpus=8, namespace="b"))
    assert "p" in settled(driver)
    assert len(driver.evicted) == 2


@pytest.mark.parametrize(
    ("options", "suspends"),
    [
        ({}, True),
        ({"metadata": controlled_by("CronJob")}, True),
        ({"metadata": controlled_by("MPIJob")}, False),
        ({"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "q"}}}, False),
        ({"managedBy": "kueue.x-k8s.io/multikueue"}, False),
    ],
)
def test_only_a_job_that_is_nobody_elses_business_is_suspended(options, suspends):
    driver = cluster(nodes(2), running("j", ["a0", "a1"], **options))
    assert suspended_for(driver, "j-a0", "j-a1") == ["Job j"] * suspends
    assert suspended_for(driver, "j-a0") == []


def test_it_can_be_switched_off():
    driver = cluster(nodes(1), running("j", ["a0"]), config={"jobs": {"suspend": False}})
    assert suspended_for(driver, "j-a0") == []


def test_a_job_set_is_suspended_and_not_its_jobs():
    top = manifest("jobset.x-k8s.io/v1alpha2", "JobSet", "top", replicatedJobs=[])
    top["metadata"]["uid"] = "top"
    top["spec"]["replicatedJobs"] = [{"name": "w", "replicas": 2, "template": job("", 1)}]
    jobs = [running(x, [y], metadata=controlled_by("JobSet")) for x, y in ("j0", "k1")]
    driver = cluster(top, *jobs)
    assert suspended_for(driver, "j-0", "k-1") == ["JobSet top"]
    assert suspended_for(driver, "j-0") == []


@pytest.mark.parametrize("namespace", ["default", "other"])
def test_a_forged_owner_suspends_nobody(namespace):
    owner, member = running("j", ["a0"], backoffLimit=0)
    forged = owned_by(owner, "forged", node="a1", namespace=namespace, group="mine")
    view = cluster(nodes(2), owner, member, forged).scheduler.view
    assert view.suspensions_for([view.pods[f"{namespace}/forged"]]) == []


def marked(generation, by="gangline", hosts=(), **spec):
    mark = {SUSPENDED: json.dumps({"by": by, "generation": 2})}
    owner, *pods = running("j", hosts, mark, {"generation": generation}, **spec)
    return [owner, *pods]


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        pytest.param(marked(2, suspend=True), [(True, False)], id="its pods are gone"),
        pytest.param(marked(2, hosts=["a0"], suspend=True), [], id="they are not"),
        pytest.param(marked(3, hosts=["a0"], suspend=True), [(False, True)], id="it was edited"),
        pytest.param(marked(3), [(False, False)], id="it was reverted"),
        pytest.param(marked(4, suspend=True), [(False, False)], id="and suspended by its user"),
        pytest.param(marked(2, "other", suspend=True), [], id="another instance's"),
        pytest.param(running("j", [], suspend=True), [], id="its user's"),
        pytest.param(running("j", [], {SUSPENDED: "?"}, suspend=True), [], id="a bad mark"),
    ],
)
def test_what_is_resumed(objects, expected):
    view = cluster(nodes(1), objects).scheduler.view
    assert [(each.resume, each.renew) for each in view.resumptions(1000)] == expected


@pytest.mark.parametrize(("created", "first"), [(1, "j-0"), (500, "p")])
def test_a_resumed_job_keeps_its_place_but_none_before_its_creation(created, first):
    owner = job("j", 1, {QUEUED_SINCE: "0"})
    owner["metadata"] |= {"uid": "j", "creationTimestamp": timestamp(created)}
    member = owned_by(owner, "j-0")
    member["metadata"]["creationTimestamp"] = timestamp(900)
    assert list(cluster(nodes(1), owner, pod("p", gpus=8), member).run()) == [first]


def split(quota, *counts):
    """Jobs of 6 pods, each with so many of them."""
    objects = [manifest("v1", "ResourceQuota", "gpus", hard={f"requests.{GPU}": 8 * quota})]
    objects[0]["status"] = {"used": {f"requests.{GPU}": 8 * sum(counts)}}
    for name, count in zip("abc", counts, strict=False):
        owner = job(name, 6)
        owner["metadata"]["uid"] = name
        objects += [owner, *(owned_by(owner, f"{name}-{x}") for x in range(count))]
    driver = cluster(nodes(8), objects)
    driver.run()
    return driver


@pytest.mark.parametrize(
    ("quota", "counts", "losers"),
    [(8, (4, 4), "b"), (9, (4, 4), ""), (5, (3, 2), ""), (8, (4, 2, 2), "c"), (8, (2, 3, 3), "cb")],
)
def test_the_later_gangs_give_way_to_the_first_if_that_helps(quota, counts, losers):
    view = split(quota, *counts).scheduler.view
    found = [(each.owner.key.name, each.yields_to.key.name) for each in view.tie_breaks()]
    assert found == [(name, "a") for name in losers]


def test_both_gangs_are_told_of_the_quota():
    driver = split(8, 4, 4)
    for name in ("a-0", "b-0"):
        assert "ResourceQuota gpus keeps 2 of its pods" in driver.condition(name).message
    driver.change("ResourceQuota", "gpus", spec={"hard": {f"requests.{GPU}": 99}})
    driver.run()
    assert "ResourceQuota" not in driver.condition("a-0").message


@pytest.mark.parametrize(("own", "starts"), [({}, False), ({"topology": ""}, True)])
def test_the_default_topology(own, starts):
    config = {"defaults": {"topology": [{"key": "rack"}]}}
    outcome = simulate([*nodes(1), *nodes(1, "b"), job("j", 2, notes(**own))], config=config)
    assert bool(outcome.bindings) == starts


@pytest.mark.parametrize(("own", "evicted"), [({}, 2), ({"disruption_mode": "Pod"}, 1)])
def test_the_default_disruption_mode(own, evicted):
    config = {"defaults": {"disruptionMode": "PodGroup"}}
    driver = cluster(nodes(2), running("j", ["a0", "a1"], notes(**own)), URGENT, config=config)
    settled(driver)
    assert len(driver.evicted) == evicted
