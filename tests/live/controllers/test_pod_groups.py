"""What is written for Jobs and finalizers, in the cases that a real server rarely shows."""

import msgspec
import pytest

from gangline.dialects.links import NATIVE
from gangline.dialects.podgroups import FINALIZER, POD_GROUPS
from gangline.live.controllers.pod_groups import requests_for
from gangline.model.kinds import POD_GROUP
from gangline.testing import pod, pod_group
from tests.dialects.workloads import job, nodes, notes, owned_by
from tests.driver import Driver

LEAVING = {"deletionTimestamp": "2026-01-01T00:00:00Z"}


def cluster(*manifests, native=False):
    driver = Driver(*manifests, names=["gangline"])
    if not native:
        for resource in list(driver.scheduler.view.known_resources):
            driver.scheduler.set_known(resource, not resource.endswith(".scheduling.k8s.io"))
    return driver


def due(driver):
    groups = driver.scheduler.view.groups.all()
    return [each for group in groups for each in requests_for(group, driver.scheduler.view, {})]


def mirrored():
    driver = cluster(job("j", 2))
    _, made = (each.body for each in due(driver))
    made["metadata"]["namespace"] = "default"
    driver.apply(made)
    return driver, made


@pytest.mark.parametrize(
    "sections",
    [
        {"metadata": LEAVING},
        {"metadata": {"annotations": notes(gang="false")}},
        {"status": {"conditions": [{"type": "Complete", "status": "True"}]}},
        {"spec": job("j", 2, pods={"scheduler": "other"})["spec"]},
        {"spec": job("j", 2, pods={"group": "g"})["spec"]},
    ],
    ids=["being deleted", "opted out", "complete", "another scheduler", "names a group"],
)
def test_nothing_is_made_for_a_job(sections):
    driver = cluster(job("j", 2))
    assert [each.body["kind"] for each in due(driver)] == ["Workload", "PodGroup"]
    driver.change("Job", "j", **sections)
    assert not due(driver)


@pytest.mark.parametrize(("link", "made"), [(None, 2), ({"podGroupName": "theirs"}, 0)])
def test_the_first_pod_shows_whether_the_cluster_makes_the_group(link, made):
    driver = cluster(job("j", 2), native=True)
    assert NATIVE in driver.scheduler.view.known_resources
    assert not due(driver)
    driver.apply(owned_by(driver.objects["Job", "j"], "j-0", schedulingGroup=link))
    assert len(due(driver)) == made


def test_a_pod_group_that_is_seen_before_its_job_is_not_deleted():
    assert not due(cluster(mirrored()[1]))


def test_a_pod_group_goes_when_its_job_opts_out():
    driver, _ = mirrored()
    driver.change("Job", "j", metadata={"annotations": notes(gang="false")})
    assert [each.method for each in due(driver)] == ["DELETE", "DELETE"]


@pytest.mark.parametrize(("scheduler", "writes"), [("gangline", 1), ("other", 0)])
def test_only_our_groups_get_the_finalizer(scheduler, writes):
    assert len(due(cluster(pod_group("g", 1), pod("p", group="g", scheduler=scheduler)))) == writes


def test_a_pod_that_is_being_bound_keeps_the_finalizer():
    driver = cluster(*nodes(1), pod_group("g", 1), pod("p", group="g"))
    driver.simulator.drain(0)
    driver.change("PodGroup", "g", metadata={"finalizers": [FINALIZER], **LEAVING})
    assert not due(driver)


@pytest.mark.parametrize(
    ("metadata", "left"),
    [
        ({"finalizers": ["a/b"]}, ["a/b", FINALIZER]),
        ({"finalizers": ["a/b", FINALIZER], **LEAVING}, ["a/b"]),
    ],
)
def test_the_finalizers_of_a_group_that_cannot_be_read(metadata, left):
    body, driver = pod_group("g", 1, newerField=1), cluster()
    body["metadata"] |= metadata
    record = POD_GROUPS.read(msgspec.json.encode(body))
    driver.scheduler.observe(POD_GROUP, record.key, record.value)
    assert [each.body["metadata"]["finalizers"] for each in due(driver)] == [left]
