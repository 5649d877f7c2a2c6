"""Devices in a gang's one decision, and claims that a group shares."""

from itertools import chain

import pytest

from gangline.testing import gang, node, pod, pod_group, simulate
from gangline.testing.devices import (
    claim_template,
    device,
    device_claim,
    device_class,
    device_slice,
    named,
    request,
    templated,
)
from tests.plugins.allocating import AllocatingDriver, machines, user
from tests.plugins.test_devices import BIG, MIXED, SAME_NUMA, in_rack

ONE_RACK = {"schedulingConstraints": {"topology": [{"key": "rack"}]}}


def racks(**sizes):
    return [
        node(f"{rack}{i}", labels={"rack": rack})
        for rack, size in sizes.items()
        for i in range(size)
    ]


def nodes_of(result):
    return sorted(result.bindings.values())


def native_gang(size, entries, **options):
    group = pod_group("g", size, resourceClaims=entries)
    link = {"schedulingGroup": {"podGroupName": "g"}, "resourceClaims": entries}
    pods = [pod(f"g-{i}", cpu="1m", **link, **options) for i in range(size)]
    return [group | {"apiVersion": "scheduling.k8s.io/v1alpha2"}, *pods]


def own_gang(size, minimum=None, entries=None, **options):
    spec = {"resourceClaims": templated("link")}
    entries = entries or named("g-link")
    return gang("g", size, min_count=minimum, group_spec=spec, resourceClaims=entries, **options)


def fabric(count=20):
    return [device_class(), *racks(a=count), device_slice("s", 1, allNodes=True)]


@pytest.mark.parametrize(
    ("cluster", "template", "size", "fits"),
    [
        (machines(*[3] * 20), claim_template("t", request(count=2)), 20, True),
        (machines(*[3] * 20), claim_template("t", request(count=2)), 21, False),
        (machines(*[3] * 20), claim_template("t", request(count=None)), 21, False),
        (
            machines(*[MIXED] * 20),
            claim_template("t", request(count=2), constraints=SAME_NUMA),
            20,
            True,
        ),
        (
            machines(*[MIXED] * 20),
            claim_template("t", request(count=2), constraints=SAME_NUMA),
            21,
            False,
        ),
        ([*fabric(), device_slice("more", 9, allNodes=True)], claim_template("t"), 10, True),
        ([*fabric(), device_slice("more", 9, allNodes=True)], claim_template("t"), 11, False),
    ],
)
def test_a_gang_fits_or_is_proven_not_to(cluster, template, size, fits):
    result = simulate([*cluster, template, *gang("g", size, resourceClaims=templated("t"))])
    assert len(result.bindings) == size * fits
    assert set(result.reasons.values()) <= {"Unschedulable"}


def test_a_gang_that_does_not_fit_keeps_no_device():
    members = gang("g", 3, resourceClaims=templated("t"))
    result = simulate([*machines(2), claim_template("t"), *members, *user("p", request(count=2))])
    assert result.bindings == {"default/p": "n0"}
    assert result.pending["default/g-0"].startswith("0 of 3 pods fit: 1 node lacks free devices")


def test_mixed_counts_are_packed_by_the_solver():
    members = [
        user(f"g-{i}", request(count=n), group="g") for i, n in enumerate([4, 3, 3, 2, 2, 2])
    ]
    driver = AllocatingDriver(*machines(8, 8), pod_group("g", 6), *chain(*members))
    assert len(driver.run()) == 6
    assert len({each for i in range(6) for each in driver.devices(f"g-{i}")}) == 16


def test_a_modest_member_spares_the_device_that_another_needs():
    members = [*user("g-0", request(count=2), group="g", cpu="60")]
    members += user("g-1", request(count=2, where=f"!{BIG}"), group="g")
    assert len(AllocatingDriver(*machines(MIXED), pod_group("g", 2), *members).run()) == 2


def test_topology_counts_devices():
    slices = [device_slice(name, n) for name, n in {"a0": 2, "a1": 1, "b0": 2, "b1": 2}.items()]
    members = gang("g", 4, group_spec=ONE_RACK, resourceClaims=templated("t"))
    result = simulate([device_class(), *racks(a=2, b=2), *slices, claim_template("t"), *members])
    assert nodes_of(result) == ["b0", "b0", "b1", "b1"]


def test_a_shared_local_device_needs_a_node_for_all():
    members = gang("g", 3, cpu="4", resourceClaims=named("c"))
    cluster = [*machines(1, 1, 1), node("n0", cpu="8"), node("n1", cpu="8"), device_claim("c")]
    assert nodes_of(simulate([*cluster, *members])) == ["n2"] * 3
    assert set(simulate([*cluster, node("n2", cpu="8"), *members]).reasons.values()) == {
        "Unschedulable"
    }


@pytest.mark.parametrize(
    "members", [own_gang(3, gpus=8), native_gang(3, templated("link"), gpus=8)]
)
def test_a_group_claim_confines_all_members(members):
    slices = [device_slice(rack, 1, nodeSelector=in_rack(rack)) for rack in "ab"]
    cluster = [device_class(), *racks(a=2, b=3, c=4), *slices, claim_template("link")]
    assert nodes_of(simulate([*cluster, *members])) == ["b0", "b1", "b2"]


def test_a_shared_claim_takes_the_device_that_most_nodes_reach():
    cluster = [*machines(1, 1), device_slice("wide", [device("d")], allNodes=True)]
    members = gang("g", 2, gpus=8, resourceClaims=named("c"))
    driver = AllocatingDriver(*cluster, device_claim("c"), *members)
    assert len(driver.run()) == 2
    assert driver.devices("c") == ["wide/d"]
    assert [each["name"] for each in driver.status("c")["reservedFor"]] == ["g-0", "g-1"]


def test_our_groups_reserve_per_pod_so_256_is_the_limit():
    cluster = [*fabric(), claim_template("link")]
    result = simulate([*cluster, *own_gang(300)])
    assert set(result.reasons.values()) == {"Unschedulable"}
    assert "g-link can be reserved for at most 256 pods" in result.pending["default/g-0"]
    assert len(simulate([*cluster, *own_gang(300, minimum=200)]).bindings) == 256


@pytest.mark.parametrize("entries", [templated("link"), named("c")])
def test_a_native_group_reserves_once_for_any_number(entries):
    cluster = [*fabric(), claim_template("link"), device_claim("c")]
    assert len(simulate([*cluster, *native_gang(300, entries)]).bindings) == 300


def test_a_native_reservation_names_the_group():
    driver = AllocatingDriver(*fabric(), device_claim("c"), *native_gang(2, named("c")))
    driver.run()
    [consumer] = driver.status("c")["reservedFor"]
    uid = driver.objects["PodGroup", "g"]["metadata"]["uid"]
    assert consumer == {
        "apiGroup": "scheduling.k8s.io",
        "resource": "podgroups",
        "name": "g",
        "uid": uid,
    }


def test_an_entry_that_differs_from_the_groups_is_the_pods_own():
    group, *members = native_gang(2, templated("link"))
    members[1]["spec"]["resourceClaims"] = [{"name": "mine", "resourceClaimTemplateName": "link"}]
    manifests = [*fabric(), claim_template("link"), group, *members]
    assert not simulate(manifests).bindings
    assert simulate([*manifests, device_slice("more", 1, allNodes=True)]).bindings


def test_a_job_shares_its_claim():
    template = {"spec": pod("", resourceClaims=templated("link"))["spec"]}
    scheduling = {"schedulingPolicy": {"gang": {}}, "resourceClaims": templated("link")}
    spec = {"parallelism": 3, "template": template, "scheduling": scheduling}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "j"}, "spec": spec}
    assert len(simulate([*fabric(), claim_template("link"), job]).bindings) == 3


@pytest.mark.parametrize(
    ("manifests", "expected"),
    [
        (own_gang(2), "ResourceClaim g-link does not exist"),
        ([device_claim("g-link"), *own_gang(2)], "g-link was not made for PodGroup g"),
        (
            [claim_template("link"), *own_gang(2, entries=templated("link"))],
            "give it resourceClaimName: g-link",
        ),
        (native_gang(2, templated("link")), "waiting for a ResourceClaim from the template link"),
    ],
)
def test_why_a_group_claim_is_not_used(manifests, expected):
    assert expected in simulate([*fabric(), *manifests]).pending["default/g-0"]
