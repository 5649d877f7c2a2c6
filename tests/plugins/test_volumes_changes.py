"""The plugin's state as objects change, and while a plan waits for its volumes."""

import pytest

from gangline.inputs.feeds import feeds
from gangline.testing import node, pod
from gangline.testing.storage import SELECTED_NODE, claim, csi_node, mounts, storage_class, volume
from tests.driver import Driver

DRIVER = "disk.example.com"
BASICS = [node("a"), storage_class("local"), storage_class("made", DRIVER)]
USER = pod("p", volumes=mounts("data"))
ATTACHMENT = {
    "apiVersion": "storage.k8s.io/v1",
    "kind": "VolumeAttachment",
    "metadata": {"name": "va"},
    "spec": {"nodeName": "a", "source": {"persistentVolumeName": "old"}},
}
LATER = 11


def delete(driver, kind, key):
    (feed,) = (feed for feed in feeds(driver.scheduler) if feed.reader.kind.name == kind)
    feed.deliver(key, None)


def planned(*objects):
    """A plan whose writes are on their way."""
    driver = Driver(*BASICS, *objects, USER)
    plan = driver.scheduler.step(0).outcome
    return driver, plan, driver.scheduler.writes_for(plan, driver.now)["default/p"]


def versioned(manifest, version="1"):
    return manifest | {"metadata": manifest["metadata"] | {"resourceVersion": version}}


def test_a_new_volume_wakes_the_pod():
    driver = Driver(*BASICS, claim("data", "local"), USER)
    assert not driver.run()
    driver.apply(volume("v", "local", on="b"))
    assert not driver.run(LATER)
    driver.apply(node("b"))
    assert driver.run(LATER) == {"p": "b"}


def test_a_deleted_volume_is_not_offered():
    driver = Driver(*BASICS, volume("v", "local"), claim("data", "local", size="2Gi"), USER)
    assert not driver.run()
    delete(driver, "PersistentVolume", "v")
    driver.apply(claim("data", "local"))
    assert not driver.run(LATER)


def test_a_disk_counts_until_its_pod_and_its_attachment_are_gone():
    old = [pod("u", node="a", volumes=mounts("old")), claim("old", volumeName="old"), volume("old")]
    driver = Driver(ATTACHMENT, *old, *BASICS, csi_node("a", 1), claim("data", "made"), USER)
    assert not driver.run()
    driver.delete("Pod", "u")
    assert not driver.run(LATER)
    delete(driver, "VolumeAttachment", "va")
    assert driver.run(LATER) == {"p": "a"}


def test_a_claim_that_one_pod_may_use_passes_to_the_next():
    only = [claim("data", modes=["ReadWriteOncePod"], volumeName="v"), volume("v")]
    driver = Driver(*BASICS, *only, pod("u", node="a", volumes=mounts("data")), USER)
    assert not driver.run()
    driver.delete("Pod", "u")
    assert driver.run(LATER) == {"p": "a"}


def test_changes_that_do_not_matter_wake_nobody():
    objects = [claim("data", "made"), volume("old"), csi_node("a", 1), ATTACHMENT, BASICS[1]]
    driver = Driver(*objects)
    version = driver.scheduler.view.cluster.version
    for each in objects:
        noise = {"resourceVersion": "2", "annotations": {"note": "x"}}
        driver.change(each["kind"], each["metadata"]["name"], metadata=noise, status={"a": True})
    assert driver.scheduler.view.cluster.version == version


def test_a_plan_holds_through_each_step_of_provisioning():
    driver, plan, (write,) = planned(versioned(claim("data", "made")), csi_node("a", 1))
    assert (write.name, write.version) == ("data", "1")
    chosen = claim("data", "made", annotations={SELECTED_NODE: "a"})
    named = chosen | {"spec": chosen["spec"] | {"volumeName": "v"}}
    for step in (chosen, named | {"status": {"phase": "Pending"}}, named):
        driver.apply(versioned(step, "2"))
        assert "waiting for PersistentVolumeClaim data" in driver.scheduler.awaited(plan)
        assert not driver.scheduler.recheck(plan)
    driver.apply(volume("v", "made", on="a"))
    assert driver.scheduler.awaited(plan) is None
    assert not driver.scheduler.recheck(plan)


def test_a_volume_that_was_set_aside_is_never_taken_back():
    aside = volume("v", "local", claimRef={"namespace": "default", "name": "data"})
    _, _, (write,) = planned(claim("data", "local"), aside)
    assert write.patch["spec"]["claimRef"]["uid"] and write.undo is None


OTHERS = {"namespace": "other", "name": "data"}
NAMESAKE = {"namespace": "default", "name": "data", "uid": "new"}
SPOILT = {
    "could not be provisioned for node a": ("made", claim("data", "made")),
    "is being provisioned for another node": (
        "made",
        claim("data", "made", annotations={SELECTED_NODE: "b"}),
    ),
    "lost the volume that was chosen for it": ("local", volume("v", "local", claimRef=OTHERS)),
    "was replaced": ("made", claim("data", "made") | {"metadata": NAMESAKE}),
}


@pytest.mark.parametrize(("why", "case"), SPOILT.items(), ids=SPOILT)
def test_a_choice_that_cannot_take_effect_ends_the_wait(why, case):
    class_name, change = case
    driver, plan, _ = planned(versioned(claim("data", class_name)), versioned(volume("v", "local")))
    driver.apply(versioned(change, "2"))
    assert driver.scheduler.awaited(plan).reason == f"PersistentVolumeClaim data {why}"


def test_a_failed_attempt_frees_its_volume():
    driver, plan, _ = planned(claim("data", "local"), volume("v", "local"))
    driver.apply(claim("late", "local"), pod("q", volumes=mounts("late")))
    assert not driver.run()
    driver.scheduler.settle(plan, [plan.placements[0].pod], "failed", 0)
    driver.delete("Pod", "p")
    assert driver.run(LATER) == {"q": "a"}
