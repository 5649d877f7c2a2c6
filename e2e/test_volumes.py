"""Gangs with claims, against the real volume controller. The tests play the provisioner."""

import pytest

from gangline.model.kinds import POD, POD_GROUP
from gangline.testing import gang, node, pod, pod_group
from gangline.testing.storage import SELECTED_NODE, claim, mounts, storage_class, volume
from gangline_plugins.volumes.wire import CLAIM, VOLUME

DRIVER = "disk.example.com"
# Long enough that a failed attempt stays failed while the test looks at what it left.
NO_RETRY = {"initialBackoffSeconds": 300, "maxBackoffSeconds": 300}


@pytest.fixture(autouse=True)
def cluster(api):
    api.create_all(node(name) for name in ("n0", "n1", "n2"))
    api.create_all([storage_class("local"), storage_class("made", DRIVER)])


@pytest.fixture
def volume_controller(control_plane, supervise):
    return supervise(control_plane.start_controller_manager(["persistentvolume-binder-controller"]))


def settings(**sections):
    return {"apiVersion": "gangline.dev/v1", "kind": "SchedulerConfiguration", **sections}


def members(*claims):
    """A gang `g` that takes a node per member."""
    pods = [
        pod(f"g-{i}", group="g", gpus=8, volumes=mounts(*c.split())) for i, c in enumerate(claims)
    ]
    return [pod_group("g", len(pods)), *pods]


def create_gang(api):
    api.create_all([claim("c0", "made"), claim("c1", "made"), *members("c0", "c1")])


def selected_node(api, name):
    return api.get(CLAIM, name)["metadata"].get("annotations", {}).get(SELECTED_NODE)


def reference_to(api, name):
    return {"namespace": "default", "name": name, "uid": api.get(CLAIM, name)["metadata"]["uid"]}


def provision(api, scheduler, name, on=None, **options):
    chosen = scheduler.wait_for(lambda: selected_node(api, name))
    on = chosen if on is None else on
    api.create(volume(f"pv-{name}", "made", on=on, claimRef=reference_to(api, name), **options))
    return chosen


def wait_for_status(api, scheduler, text):
    def status():
        condition = api.condition(POD_GROUP, "g", "PodGroupScheduled")
        assert text in condition.get("message", ""), condition
        return condition

    return scheduler.wait_for(status)


def wait_for_bindings(api, scheduler, count, group="g"):
    scheduler.wait_for(lambda: len(api.bindings(group)) == count)
    return api.bindings(group)


def test_members_are_nominated_while_their_volumes_are_made(api, scheduler):
    create_gang(api)

    def nominated():
        nodes = [api.get(POD, f"g-{i}")["status"].get("nominatedNodeName") for i in range(2)]
        return all(nodes) and nodes == [selected_node(api, f"c{i}") for i in range(2)]

    scheduler.wait_for(nominated)
    assert not api.bindings()


def test_members_get_local_volumes_and_share_a_new_one(api, volume_controller, scheduler):
    modes = ["ReadWriteMany"]
    api.create_all([volume("small", "local", on="n2"), volume("big", "local", size="5Gi", on="n1")])
    api.create_all([claim("c0", "local"), claim("c1", "local", size="5Gi")])
    api.create_all([claim("data", "made", modes=modes), *members("c0 data", "c1 data")])
    provision(api, scheduler, "data", on="", modes=modes)
    assert wait_for_bindings(api, scheduler, 2) == {"g-0": "n2", "g-1": "n1"}
    assert [api.get(CLAIM, name)["spec"]["volumeName"] for name in ("c0", "c1")] == ["small", "big"]
    assert "An attempt failed" not in scheduler.log


def test_nothing_binds_until_every_volume_is_there(api, volume_controller, scheduler):
    create_gang(api)
    first = provision(api, scheduler, "c0")
    condition = wait_for_status(api, scheduler, "PersistentVolumeClaim c1 to be provisioned")
    assert condition["reason"] == "Preparing"

    api.create_all(gang("other", 1, gpus=8))
    others = wait_for_bindings(api, scheduler, 1, "other")
    assert not api.bindings("g")

    second = provision(api, scheduler, "c1")
    assert wait_for_bindings(api, scheduler, 2) == {"g-0": first, "g-1": second}
    assert others["other-0"] not in (first, second)
    assert "An attempt failed" not in scheduler.log


def test_retries_outlast_a_provisioner_that_gives_up_and_then_strays(
    api, volume_controller, scheduler
):
    api.create_all([claim("c0", "made"), *members("c0")])
    scheduler.wait_for(lambda: selected_node(api, "c0"))
    api.patch(CLAIM, "c0", {"metadata": {"annotations": {SELECTED_NODE: None}}})
    scheduler.wait_for_log("PersistentVolumeClaim c0 could not be provisioned")
    assert provision(api, scheduler, "c0", on="n2") != "n2"
    assert wait_for_bindings(api, scheduler, 1) == {"g-0": "n2"}


def test_a_timeout_gives_back_the_room_and_what_is_not_bound(api, start_scheduler):
    # With no volume controller, the volume that is written to stays Available.
    api.create(volume("v", "local", on="n1"))
    api.patch(VOLUME, "v", {"status": {"phase": "Available"}}, subresource="status")
    api.create_all([claim("c0", "made"), claim("c1", "local"), *members("c0", "c1")])
    config = settings(binding={"prepareTimeoutSeconds": 0.5}, queue=NO_RETRY)
    scheduler = start_scheduler(config=config)
    wait_for_status(api, scheduler, "gave up after 0.5 s: waiting for PersistentVolumeClaim c")
    assert not selected_node(api, "c0")
    restored = api.get(VOLUME, "v")
    assert "claimRef" not in restored["spec"] and "annotations" not in restored["metadata"]

    api.create_all(gang("other", 3, gpus=8))
    wait_for_bindings(api, scheduler, 3, "other")
    assert not api.bindings("g")


def test_a_deleted_member_ends_the_wait_and_bound_claims_stay(api, volume_controller, scheduler):
    api.create_all([volume("v", "local", on="n2"), claim("existing", "local")])
    api.create_all([claim("c0", "made"), claim("c1", "made"), *members("existing", "c0", "c1")])
    chosen = provision(api, scheduler, "c0")
    for name in ("existing", "c0"):
        scheduler.wait_for(lambda name=name: api.get(CLAIM, name)["status"]["phase"] == "Bound")
    assert selected_node(api, "c1")

    api.delete(POD, "g-0")
    scheduler.wait_for_log("pod g-0 is no longer waiting")
    assert not selected_node(api, "c1")
    assert selected_node(api, "c0") == chosen
    assert api.get(VOLUME, "v")["spec"]["claimRef"]["name"] == "existing"
    assert not api.bindings()


def test_stopping_takes_the_writes_back(api, start_scheduler):
    create_gang(api)
    scheduler = start_scheduler()
    wait_for_status(api, scheduler, "to be provisioned")
    assert scheduler.stop() == 0
    assert not (selected_node(api, "c0") or selected_node(api, "c1") or api.bindings())


def test_a_successor_finishes_after_a_crash(api, volume_controller, start_scheduler):
    create_gang(api)
    crashing = start_scheduler()
    wait_for_status(api, crashing, "to be provisioned")
    crashing.kill()
    scheduler = start_scheduler()
    scheduler.wait_for_log("Scheduling")
    chosen = {f"g-{rank}": provision(api, scheduler, f"c{rank}") for rank in range(2)}
    assert wait_for_bindings(api, scheduler, 2) == chosen


def test_start_up_names_the_permissions_that_writes_need(control_plane, start_scheduler):
    scheduler = start_scheduler(kubeconfig=control_plane.unprivileged_kubeconfig)
    assert scheduler.wait_for_exit() != 0
    lines = [set(line.split()) for line in scheduler.log.splitlines()]
    for verb in ("get", "patch"):
        assert {verb, "persistentvolumes"} in lines and {verb, "persistentvolumeclaims"} in lines
