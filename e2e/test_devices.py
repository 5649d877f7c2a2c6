"""Gangs with device claims, against the real claim controller and garbage collector.

One scheduler serves the module, so each test has its own namespace, nodes and driver.
"""

import asyncio

import pytest

from e2e.device_site import Site, bound
from e2e.native_proxy import NativeProxy, backing_kind
from gangline.model.kinds import POD, POD_GROUP
from gangline.testing import gang, node, pod, pod_group, priority_class
from gangline.testing.devices import (
    claim_template,
    device_claim,
    device_class,
    device_slice,
    named,
    request,
    templated,
)
from gangline_plugins.devices.claims import FINALIZER
from gangline_plugins.devices.wire import CLAIM
from tests.scenarios import checker

CONTROLLERS = ["resourceclaim-controller", "garbage-collector-controller"]
QUICK = {
    "apiVersion": "gangline.dev/v1",
    "kind": "SchedulerConfiguration",
    "queue": {"initialBackoffSeconds": 0.2, "maxBackoffSeconds": 0.5},
}


class LaggingProxy(NativeProxy):
    claims_lag = False

    async def _outbound(self, request, reply):
        watches_claims = request.path.endswith("/resourceclaims") and "watch" in request.query
        async for chunk in super()._outbound(request, reply):
            while watches_claims and self.claims_lag:
                await asyncio.sleep(0.01)
            yield chunk


@pytest.fixture(scope="module")
def proxy(shared_control_plane, baseline):
    with LaggingProxy(shared_control_plane, "v1alpha2") as proxy:
        yield proxy


@pytest.fixture(scope="module")
def scheduler(shared_control_plane, proxy, start_shared_scheduler):
    controllers = shared_control_plane.start_controller_manager(CONTROLLERS)
    yield start_shared_scheduler(kubeconfig=proxy.kubeconfig, config=QUICK)
    controllers.kill()


@pytest.fixture
def site(shared_control_plane, scheduler, request):
    return Site(shared_control_plane.api, f"t{request.node.session.items.index(request.node)}")


@pytest.mark.parametrize("scenario", [x for x in checker.NAMES if x.startswith("devices-")])
def test_scenario(site, scheduler, scenario):
    site.create(*checker.manifests(scenario))
    checker.check(scenario, bound(site, scheduler, 2))
    for claim in site.api.list(CLAIM, site.name):
        assert claim["status"]["reservedFor"] and claim["metadata"]["finalizers"] == [FINALIZER]


def test_a_refused_write_binds_nobody_and_leaks_nothing(site, scheduler, proxy):
    site.machines(2)
    refusal = proxy.refuse(f"PATCH .*/{site.name}/resourceclaims/b/status", 403)
    members = [pod(name, group="g", resourceClaims=named(name)) for name in "ab"]
    site.create(device_claim("a"), device_claim("b"), pod_group("g", 2), *members)
    scheduler.wait_for(lambda: refusal.hits > 1)
    site.api.delete(POD_GROUP, "g", site.name)
    site.create(device_claim("p", request(count=2)), pod("p", resourceClaims=named("p")))
    assert bound(site, scheduler, 1) == {"p": "n0"}
    assert len(site.devices()) == 2


def test_no_device_is_allocated_twice_while_the_claim_watch_lags(site, scheduler, proxy):
    site.machines(2, 2)
    site.create(*(device_claim(f"p{i}") for i in range(6)), device_claim("last", request(of="x")))
    site.create(pod("last", resourceClaims=named("last")))
    scheduler.wait_for(lambda: "DeviceClass" in site.why("last"))
    proxy.claims_lag = True
    try:
        site.create(*(pod(f"p{i}", resourceClaims=named(f"p{i}")) for i in range(6)))
        waiting = {f"p{i}" for i in range(6)} - set(bound(site, scheduler, 4))
        scheduler.wait_for(lambda: all("lack free devices" in site.why(x) for x in waiting))
    finally:
        proxy.claims_lag = False
    assert len(set(site.devices())) == len(site.devices()) == 4


def test_what_a_crash_left_is_used_or_given_back(site, scheduler):
    site.machines(1, 1)
    site.create(
        *(pod(name, resourceClaims=named(name), schedulingGates=[{"name": "x"}]) for name in "ab")
    )
    for name, where in (("a", "n1"), ("b", "n0")):
        claim = device_claim(name)
        claim["metadata"]["finalizers"] = [FINALIZER]
        site.create(claim)
        where, uid = f"{site.name}.{where}", site.api.get(POD, name, site.name)["metadata"]["uid"]
        result = {"request": "gpu", "driver": "gpu.example.com", "pool": where, "device": "d0"}
        field = {"key": "metadata.name", "operator": "In", "values": [where]}
        nodes = {"nodeSelectorTerms": [{"matchFields": [field]}]}
        status = {
            "allocation": {"devices": {"results": [result]}, "nodeSelector": nodes},
            "reservedFor": [{"resource": "pods", "name": name, "uid": uid}],
        }
        site.api.patch(CLAIM, name, {"status": status}, site.name, subresource="status")
    site.create(pod("hog", cpu="96", node=f"{site.name}.n0"))
    for name in "ab":
        site.api.patch(POD, name, {"spec": {"schedulingGates": None}}, site.name)
    scheduler.wait_for(lambda: site.bindings().get("a") == "n1")
    scheduler.wait_for(lambda: not site.claim("b")["status"])
    assert "b" not in site.bindings()


def test_pods_join_a_claim_that_is_in_use(site, scheduler):
    site.machines(1, 1)
    site.create(device_claim("c"), *(pod(f"p{i}", resourceClaims=named("c")) for i in range(5)))
    assert len(set(bound(site, scheduler, 5).values())) == 1
    assert len(site.claim("c")["status"]["reservedFor"]) == 5


def test_preemption_frees_devices(site, scheduler):
    site.machines(2, 2)
    site.api.create(priority_class("urgent", 10))
    options = {"resourceClaims": templated("t"), "terminationGracePeriodSeconds": 0}
    site.create(claim_template("t"), *(pod(f"low-{i}", **options) for i in range(4)))
    bound(site, scheduler, 4)
    site.create(*gang("g", 2, priorityClassName="urgent", **options))
    scheduler.wait_for(lambda: {"g-0", "g-1"} <= set(site.bindings()))
    assert len(site.bindings()) == len(set(site.devices())) == len(site.devices()) == 4


def test_our_group_gets_one_claim_that_goes_with_it(site, scheduler):
    site.machines(1, 1)
    spec = {"resourceClaims": templated("link")}
    [group, *_] = site.create(*gang("g", 3, group_spec=spec, resourceClaims=named("g-link")))
    scheduler.wait_for(lambda: "g-link does not exist" in site.why("g-0"))
    site.create(claim_template("link"))
    assert len(set(bound(site, scheduler, 3).values())) == 1
    [owner] = site.claim("g-link")["metadata"]["ownerReferences"]
    assert owner["uid"] == group["metadata"]["uid"]
    made = [{"name": "link", "resourceClaimName": "g-link"}]
    scheduler.wait_for(
        lambda: (
            site.api.get(POD_GROUP, "g", site.name)["status"].get("resourceClaimStatuses") == made
        )
    )

    site.api.delete(POD_GROUP, "g", site.name)
    for rank in range(3):
        site.api.delete(POD, f"g-{rank}", site.name)
    scheduler.wait_for(lambda: not site.claim("g-link"))


def test_a_native_gang_of_300_shares_one_claim(site, scheduler):
    site.create(device_class(), *(node(f"n{i}") for i in range(4)))
    entries = templated("link")
    native = pod_group("g", 300, resourceClaims=entries) | {
        "apiVersion": "scheduling.k8s.io/v1alpha2"
    }
    _, group = site.create(device_slice("fabric", 1, allNodes=True), native)
    link = {"schedulingGroup": {"podGroupName": "g"}, "resourceClaims": entries}
    site.api.bulk_create(site.adopt(pod(f"g-{i}", **link)) for i in range(300))

    # As the controller of Kubernetes 1.36 would.
    owner = {key: group[key] for key in ("apiVersion", "kind")} | {"controller": True}
    owner |= {key: group["metadata"][key] for key in ("name", "uid")}
    claim = device_claim("g-link-x7k2p")
    claim["metadata"]["ownerReferences"] = [owner]
    site.create(claim)
    status = {"resourceClaimStatuses": [{"name": "link", "resourceClaimName": "g-link-x7k2p"}]}
    site.api.patch(
        backing_kind("PodGroup"), "g", {"status": status}, site.name, subresource="status"
    )

    bound(site, scheduler, 300)
    assert len(site.devices()) == 1
    assert site.claim("g-link-x7k2p")["status"]["reservedFor"] == [
        {"apiGroup": "scheduling.k8s.io", "resource": "podgroups", "name": "g", "uid": owner["uid"]}
    ]
