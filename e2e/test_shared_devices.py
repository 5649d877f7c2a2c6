"""Extended resources, partitions, shares and binding conditions, with their gates switched on."""

import json
import subprocess

import pytest

from e2e.device_driver import GATES, report
from e2e.device_site import Site, bound
from gangline.model.kinds import POD
from gangline.testing import ControlPlane, Kubelet, gang, node, pod, priority_class
from gangline.testing.devices import claim_template, device, templated
from gangline.testing.tools import gangline_command
from tests.plugins.allocating import (
    dra_machines,
    machines,
    mig_machines,
    part,
    share,
    shareable,
)

CONFIG = {
    "queue": {"initialBackoffSeconds": 0.2, "maxBackoffSeconds": 0.5},
    "binding": {"prepareTimeoutSeconds": 4},
}
CONDITIONS = {"bindingConditions": ["Ready"], "bindingFailureConditions": ["Broken"]}
URGENT = {"priorityClassName": "urgent"}


@pytest.fixture(scope="module")
def gated(server_binaries):
    with ControlPlane(feature_gates=GATES) as control_plane:
        control_plane.install_crds()
        control_plane.api.create(priority_class("urgent", 10))
        control_plane.start_controller_manager()
        control_plane.start_kube_scheduler()
        with Kubelet(control_plane.api, stop_delay=0.5):
            yield control_plane


@pytest.fixture(scope="module")
def scheduler(gated):
    return gated.start_gangline(config=CONFIG)


@pytest.fixture
def site(gated, request):
    return Site(gated.api, f"t{request.node.session.items.index(request.node)}")


def asking(name, size, template, **options):
    return gang(name, size, resourceClaims=templated(template), **options)


def allocated(site):
    return [claim for claim in site.claims() if "allocation" in claim["status"]]


def test_a_gang_gets_gpus_from_dra_and_from_a_device_plugin(gated, site, scheduler):
    site.create(*dra_machines(2, 4), node("plugin", gpus=2), *gang("g", 3, gpus=2))
    for name, host in bound(site, scheduler, 3).items():
        status = site.api.get(POD, name, site.name)["status"].get("extendedResourceClaimStatus")
        assert bool(status) == (host != "plugin")
        if status:
            [consumer] = site.claim(status["resourceClaimName"])["status"]["reservedFor"]
            assert consumer["name"] == name

    command = [gangline_command(), "status", "-o", "json", f"--kubeconfig={gated.kubeconfig}"]
    free = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["free"]
    assert [(x["free"], x["total"]) for x in free if x["resource"] == site.gpu] == [(2, 8)]

    for rank in range(3):
        site.api.delete(POD, f"g-{rank}", site.name)
    scheduler.wait_for(lambda: not site.claims())


def test_pods_that_kube_scheduler_gave_gpus_are_counted_and_evicted(site, scheduler):
    theirs = [pod(f"low-{i}", gpus=1, scheduler="default-scheduler") for i in range(3)]
    site.create(*dra_machines(4), *theirs)
    bound(site, scheduler, 3)
    site.create(*gang("equal", 2, gpus=1))
    scheduler.wait_for(lambda: "1 of 2 pods fit" in site.why("equal-0"))
    site.create(*gang("g", 3, gpus=1, **URGENT))
    scheduler.wait_for(lambda: "g-2" in site.bindings())
    assert len([name for name in site.bindings() if name.startswith("low")]) == 1
    assert len(set(site.devices())) == len(site.devices()) == 4


def test_partitions_leave_a_whole_gpu_free(site, scheduler):
    cluster = mig_machines(2)
    site.create(*cluster, claim_template("small", part("1g")), claim_template("half", part("3g")))
    site.create(*asking("small", 3, "small"), *asking("half", 1, "half"))
    bound(site, scheduler, 4)
    site.create(pod("whole", gpus=1))
    bound(site, scheduler, 5)

    site.create(pod("urgent", resourceClaims=templated("half"), **URGENT))
    scheduler.wait_for(lambda: "urgent" in site.bindings())
    assert len(site.bindings()) == 5


def test_a_shared_device_is_freed_only_as_far_as_needed(site, scheduler):
    templates = [claim_template(f"t{size}", share(f"{size}Gi")) for size in (20, 40)]
    site.create(*machines([shareable()]), *templates)
    site.create(*(pod(f"low-{i}", resourceClaims=templated("t20")) for i in range(4)))
    bound(site, scheduler, 4)
    site.create(*asking("g", 1, "t40", **URGENT))
    scheduler.wait_for(lambda: "g-0" in site.bindings())
    results = [x["status"]["allocation"]["devices"]["results"][0] for x in allocated(site)]
    assert sorted(x["consumedCapacity"]["memory"] for x in results) == ["20Gi", "20Gi", "40Gi"]
    assert len({each["shareID"] for each in results}) == 3


def test_nobody_is_bound_until_every_device_is_ready(site, scheduler):
    site.create(*machines(*[[device("d", **CONDITIONS)]] * 2), claim_template("t"))
    site.create(*asking("g", 2, "t"))
    scheduler.wait_for(lambda: len(allocated(site)) == 2)
    first, second = allocated(site)
    assert first["status"]["allocation"]["allocationTimestamp"]
    report(site.api, first, "Ready")
    scheduler.wait_for(lambda: f"{second['metadata']['name']} to be Ready" in site.why("g-0"))
    assert not site.bindings()
    report(site.api, second, "Ready")
    bound(site, scheduler, 2)


def test_a_failed_device_is_given_back_and_another_is_taken(site, scheduler):
    site.create(*dra_machines([device(name, **CONDITIONS) for name in "ab"]), pod("p", gpus=1))
    [claim] = scheduler.wait_for(lambda: allocated(site))
    failed = site.devices()
    report(site.api, claim, "Broken")
    scheduler.wait_for(lambda: site.devices() not in ([], failed))
    report(site.api, allocated(site)[0], "Ready")
    bound(site, scheduler, 1)
    scheduler.wait_for(lambda: len(site.claims()) == 1)


def test_all_is_given_back_after_the_timeout(site, scheduler):
    site.create(*dra_machines([device("slow", **CONDITIONS), device("d")]), *gang("g", 2, gpus=1))
    scheduler.wait_for(lambda: len(allocated(site)) == 2)
    site.create(pod("p", gpus=1))
    assert bound(site, scheduler, 1) == {"p": "n0"}
    scheduler.wait_for(lambda: len(site.claims()) == 1)
