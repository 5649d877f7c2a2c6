"""Extended resources that a DeviceClass serves."""

from collections import Counter

import pytest

from gangline.dialects.wire import timestamp
from gangline.plugin import Plugin, hook
from gangline.testing import GPU, gang, node, pod, simulate
from gangline.testing.devices import claim_template, device_class, device_slice, request, templated
from tests.plugins.allocating import (
    AllocatingDriver,
    allocated,
    dra_machines,
    machines,
    mig_machines,
    part,
    user,
)

BY_CLASS = "deviceclass.resource.kubernetes.io/gpu"


def container(name, amounts, **fields):
    return {"name": name, "resources": {"limits": amounts}, **fields}


def asking(name, amounts, **options):
    return pod(name, containers=[container("main", amounts)], **options)


def devices_of(driver, name):
    return driver.devices(driver.extended_claim(name)["resourceClaimName"])


def given_by_kube_scheduler(name, *devices, **options):
    claim = allocated(f"{name}-x", "n0", *devices)
    owner = {"apiVersion": "v1", "kind": "Pod", "name": name, "uid": name, "controller": True}
    claim["metadata"]["ownerReferences"] = [owner]
    claim["metadata"]["annotations"] = {"resource.kubernetes.io/extended-resource-claim": "true"}
    claim["status"]["reservedFor"] = [{"resource": "pods", "name": name, "uid": name}]
    running = pod(name, gpus=len(devices), node="n0", scheduler="default-scheduler", **options)
    running["metadata"]["uid"] = name
    running["status"] = {"extendedResourceClaimStatus": {"resourceClaimName": f"{name}-x"}}
    return [claim, running]


def test_the_pod_gets_a_claim_that_it_owns():
    driver = AllocatingDriver(*dra_machines(2), pod("p", gpus=2))
    assert driver.run() == {"p": "n0"}
    [name] = driver.claims
    claim, uid = driver.objects["ResourceClaim", name], driver.pods["p"]["metadata"]["uid"]
    assert claim["metadata"]["annotations"] == {
        "resource.kubernetes.io/extended-resource-claim": "true"
    }
    assert [each["uid"] for each in claim["metadata"]["ownerReferences"]] == [uid]
    assert [each["uid"] for each in claim["status"]["reservedFor"]] == [uid]
    assert devices_of(driver, "p") == ["n0/d0", "n0/d1"]
    mapping = {"containerName": "main", "resourceName": GPU, "requestName": "container-0-request-0"}
    assert driver.extended_claim("p")["requestMappings"] == [mapping]


@pytest.mark.parametrize(
    ("init", "main", "expected"),
    [
        ([], [1, 2], {"m0": 1, "m1": 2}),
        ([2], [2], {"i0": 2, "m0": 2}),
        ([3, 4], [1], {"i0": 3, "i1": 4, "m0": 1}),
        (["sidecar", 3], [1], {"i0": 1, "i1": 3, "m0": 1}),
    ],
)
def test_init_containers_borrow_devices(init, main, expected):
    before = [
        container(f"i{i}", {GPU: 1}, restartPolicy="Always")
        if n == "sidecar"
        else container(f"i{i}", {GPU: n})
        for i, n in enumerate(init)
    ]
    containers = [container(f"m{i}", {GPU: n}) for i, n in enumerate(main)]
    driver = AllocatingDriver(
        *dra_machines(4), pod("p", initContainers=before, containers=containers)
    )
    assert driver.run()
    results = driver.status(driver.claims[0])["allocation"]["devices"]["results"]
    per_request, seen = Counter(each["request"] for each in results), Counter()
    for each in driver.extended_claim("p")["requestMappings"]:
        seen[each["containerName"]] += per_request[each["requestName"]]
    assert seen == expected
    assert len(results) == driver.scheduler.view.pods["default/p"].shape.request(GPU)


@pytest.mark.parametrize(("size", "fits"), [(7, True), (8, False)])
def test_a_gang_spans_device_plugins_and_dra(size, fits):
    # A node that advertises the resource uses its device plugin, whatever it publishes.
    cluster = [*dra_machines(2, 2, 4), node("n2", gpus=1), node("plugin", gpus=2)]
    driver = AllocatingDriver(*cluster, *gang("g", size, gpus=1))
    bindings = driver.run()
    assert len(bindings) == size * fits
    for name, host in bindings.items():
        assert bool(driver.extended_claim(name)) == (host in ("n0", "n1"))


def test_each_resource_of_a_pod_goes_its_own_way():
    nics = [device_class("nic", "nic.example.com", extendedResourceName="example.com/nic")]
    nics += [
        device_slice(f"nic-{x}", 1, driver="nic.example.com", nodeName=x) for x in ("n0", "plugin")
    ]
    pods = [asking(name, {GPU: 1, "example.com/nic": 1}) for name in "abc"]
    driver = AllocatingDriver(*dra_machines(2), node("plugin", gpus=2), *nics, *pods)
    given = {host: len(devices_of(driver, name)) for name, host in driver.run().items()}
    assert given == {"n0": 2, "plugin": 1}


@pytest.mark.parametrize(("name", "fits"), [(BY_CLASS, True), (BY_CLASS + "s", False)])
def test_every_class_answers_to_its_own_name(name, fits):
    assert bool(simulate([*machines(1), asking("p", {name: 1})]).bindings) == fits


@pytest.mark.parametrize(
    ("created", "expected"), [((1, 2), "b/d0"), ((2, 1), "a/d0"), ((1, 1), "a/d0")]
)
def test_the_newest_class_wins(created, expected):
    cluster = [node("n0", gpus=0)]
    for name, when in zip("ab", created, strict=True):
        rival = device_class(name, f"{name}.example.com", extendedResourceName=GPU)
        rival["metadata"]["creationTimestamp"] = timestamp(when)
        cluster += [rival, device_slice(name, 1, driver=f"{name}.example.com", nodeName="n0")]
    driver = AllocatingDriver(*cluster, pod("p", gpus=1))
    assert driver.run() and devices_of(driver, "p") == [expected]


@pytest.mark.parametrize(
    ("before", "gpus", "claimed"),
    [
        (user("a", request(count=2)), 1, 1),
        (given_by_kube_scheduler("a", "d0", "d2"), 1, 1),
        (given_by_kube_scheduler("a", "d0", "d2")[1:], 1, 1),
        ([pod("a", gpus=2, node="n0")], 1, 1),
    ],
)
def test_both_ways_of_asking_draw_on_the_same_devices(before, gpus, claimed):
    for fits, last in (
        (True, [pod("p", gpus=gpus)]),
        (False, [pod("p", gpus=gpus + 1)]),
        (True, user("p", request(count=claimed))),
        (False, user("p", request(count=claimed + 1))),
    ):
        driver = AllocatingDriver(*dra_machines(3), *before)
        driver.run()
        driver.apply(*last)
        assert ("p" in driver.run()) == fits


def test_a_waiting_pod_starts_when_its_devices_or_its_class_come():
    for late in range(3):
        cluster = dra_machines(1)
        driver = AllocatingDriver(*cluster[:late], *cluster[late + 1 :], pod("p", gpus=1))
        assert not driver.run()
        driver.apply(cluster[late])
        assert driver.run() == {"p": "n0"}


def test_a_node_that_begins_to_advertise_uses_its_device_plugin():
    driver = AllocatingDriver(*dra_machines(1), pod("p", gpus=2))
    assert not driver.run()
    driver.apply(node("n0", gpus=2))
    assert driver.run() == {"p": "n0"} and not driver.claims


def test_a_gang_keeps_to_one_rack():
    racks = [node(f"n{i}", gpus=0, labels={"rack": rack}) for i, rack in enumerate("aabb")]
    spec = {"schedulingConstraints": {"topology": [{"key": "rack"}]}}
    result = simulate([*dra_machines(2, 1, 2, 2), *racks, *gang("g", 4, gpus=1, group_spec=spec)])
    assert sorted(result.bindings.values()) == ["n2", "n2", "n3", "n3"]


@pytest.mark.parametrize(
    "urgent", [[pod("p", gpus=2, priority=9)], user("p", request(count=2), priority=9)]
)
def test_a_pod_of_kube_scheduler_can_be_a_victim(urgent):
    running = [*given_by_kube_scheduler("a", "d0", "d1"), *given_by_kube_scheduler("b", "d2")]
    driver = AllocatingDriver(*dra_machines(3), *running, *urgent)
    assert driver.settle() == {"p": "n0"} and driver.evicted == ["a"]
    assert simulate([*dra_machines(3), *running, *urgent]).evictions == ["default/a"]


def test_a_whole_gpu_is_cleared_of_its_partitions():
    driver = AllocatingDriver(*mig_machines(1), *user("a", part("1g")), *user("b", part("2g")))
    driver.run()
    driver.apply(pod("p", gpus=1, priority=9))
    assert driver.settle() == {"p": "n0"} and driver.evicted == ["a", "b"]


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("landed", range(4))
def test_a_failed_attempt_leaves_no_claim(landed, restart):
    driver = AllocatingDriver(*dra_machines(1), pod("p", gpus=1))
    plan = driver.plan()
    driver.write(driver.writes(plan)[:landed])
    driver.fail(plan)
    driver.apply(pod("hog", cpu="96", node="n0"))
    if restart:
        driver.restart()
    driver.settle()
    assert not driver.claims and not driver.extended_claim("p")
    driver.delete("Pod", "hog")
    assert driver.settle() == {"p": "n0"} and len(driver.claims) == 1


def test_a_pod_is_moved_to_make_room():
    movable = pod("m", gpus=1, nodeSelector={"kubernetes.io/hostname": "n0"})
    owner = {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "name": "r",
        "uid": "r",
        "controller": True,
    }
    movable["metadata"] |= {
        "annotations": {"gangline.dev/movable": "true"},
        "ownerReferences": [owner],
    }
    driver = AllocatingDriver(*dra_machines(2, 1), movable)
    driver.run()
    driver.change("Pod", "m", spec={"nodeSelector": {}})
    driver.apply(*gang("g", 1, gpus=2))
    driver.run(10_000)
    assert driver.settle() == {"g-0": "n0"} and driver.evicted == ["m"]


@pytest.mark.parametrize("asks", [{"gpus": 1}, {"resourceClaims": templated("t")}])
@pytest.mark.parametrize("cluster", [dra_machines(*[8] * 8), mig_machines(*[8] * 8)])
def test_whole_gpus_are_placed_all_at_once(cluster, asks):
    batches = []

    class Watcher(Plugin):
        @hook
        def pods_moved(self, pods):
            batches.append(len(pods))

    manifests = [*cluster, claim_template("t"), *gang("g", 64, **asks)]
    assert len(simulate(manifests, plugins={"watcher": Watcher}).bindings) == 64
    assert set(batches) == {64}
