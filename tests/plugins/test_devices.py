"""Which devices one pod's claims get."""

import pytest

from gangline.testing import node, pod, simulate
from gangline.testing.devices import (
    DRIVER,
    device,
    device_claim,
    device_class,
    device_slice,
    first_available,
    named,
    request,
    templated,
)
from tests.plugins.allocating import AllocatingDriver, allocated, machines, user

BIG = f'device.attributes["{DRIVER}"].big'
SAME_NUMA = [{"matchAttribute": f"{DRIVER}/numa"}]
TAINT = {"key": "broken", "value": "fan", "effect": "NoSchedule"}
# d0 and d1 are small and on different sockets. d2 and d3 are big, and on the second.
MIXED = [device(f"d{i}", {"big": i > 1, "numa": min(i, 1)}) for i in range(4)]


def in_rack(rack):
    term = {"matchExpressions": [{"key": "rack", "operator": "In", "values": [rack]}]}
    return {"nodeSelectorTerms": [term]}


def taint_rule(**selector):
    spec = {"deviceSelector": selector, "taint": TAINT}
    header = {"apiVersion": "resource.k8s.io/v1alpha3", "kind": "DeviceTaintRule"}
    return header | {"metadata": {"name": "rule"}, "spec": spec}


def outcome(*manifests):
    """The devices of the claim `p`, or why its pod waits."""
    driver = AllocatingDriver(*manifests)
    return " ".join(driver.devices("p")) if "p" in driver.run() else driver.why("p")


@pytest.mark.parametrize(
    ("requests", "constraints", "expected"),
    [
        ([request(count=2)], [], "d0 d1"),
        ([request(count=5)], [], None),
        ([request(where=BIG)], [], "d2"),
        ([request(count=None, where=BIG)], [], "d2 d3"),
        ([request(count=None), request("more")], [], None),
        ([request("any", 2), request("small", 2, where=f"!{BIG}")], [], "d2 d3 d0 d1"),
        ([request("any", 3), request("small", 2, where=f"!{BIG}")], [], None),
        ([request(count=2)], SAME_NUMA, "d1 d2"),
        ([request(count=4)], SAME_NUMA, None),
        ([request(count=None)], SAME_NUMA, None),
        ([request("a"), request("b", where=BIG)], SAME_NUMA, "d1 d2"),
        ([request("a"), request("b", 2)], [SAME_NUMA[0] | {"requests": ["b"]}], "d0 d1 d2"),
        ([request()], [{"matchAttribute": "other.example.com/numa"}], None),
        ([request(count=2, where=BIG)], [{"distinctAttribute": f"{DRIVER}/numa"}], None),
        ([request(count=2)], [{"distinctAttribute": f"{DRIVER}/big"}], "d0 d2"),
        ([first_available("gpu", request("x", where=BIG), request("y"))], [], "d2"),
        ([first_available("gpu", request("x", 3, where=BIG), request("y"))], [], "d0"),
        ([first_available("a", request("x", 4), request("y")), request("b")], [], "d0 d1"),
        (
            [first_available("gpu", request("x", 4), request("y", 2))],
            [SAME_NUMA[0] | {"requests": ["gpu/x"]}],
            "d0 d1",
        ),
    ],
)
def test_requests(requests, constraints, expected):
    found = outcome(*machines(MIXED), *user("p", *requests, constraints=constraints))
    if expected:
        assert found.replace("n0/", "") == expected
    else:
        assert "1 node lacks free devices of class gpu" in found


@pytest.mark.parametrize(
    ("slices", "asked", "expected"),
    [
        ([device_slice("a", 1, pool="x", nodeName="n0", slices=2)], {}, "pool that is incomplete"),
        (
            [device_slice(name, 1, pool="x", nodeName="n0", slices=2) for name in "ab"],
            {},
            "lists a device twice",
        ),
        (
            [
                device_slice("old", 4, pool="x", nodeName="n0"),
                device_slice("new", [device("fresh")], pool="x", nodeName="n0", generation=2),
            ],
            {"count": None},
            "x/fresh",
        ),
        (
            [device_slice("n0", 1), device_slice("half", 0, nodeName="n0", slices=2)],
            {"count": None},
            "lacks free devices",
        ),
        ([device_slice("n0", 1), device_slice("half", 0, nodeName="n0", slices=2)], {}, "n0/d0"),
        ([device_slice("n0", 1, driver="other")], {}, "no device matches request gpu"),
        ([device_slice("gone", 1)], {}, "lacks free devices"),
        ([device_slice("n0", 33)], {"count": None}, "lacks free devices"),
        ([device_slice("n0", 33)], {"count": 33}, "at most 32 devices"),
        ([device_slice("n0", 1)], {"of": "tpu"}, "DeviceClass tpu does not exist"),
        ([device_slice("n0", 1)], {"where": "1 +"}, "a selector of request gpu is invalid"),
        ([device_slice("n0", 1)], {"where": BIG}, f"fails on the device {DRIVER}/n0/d0"),
        ([device_slice("n0", 1)], {"capacity": {"requests": {"memory": "1"}}}, "lack the capacity"),
        ([device_slice("n0", 1)], {"capacity": {"requests": {"memory": "x"}}}, "not a quantity"),
        ([device_slice("n0", 1)], {"derivedAttributes": [{"name": "x"}]}, "derivedAttributes"),
        ([device_slice("n0", [device("d", taints=[TAINT])])], {}, "have the taint broken"),
        ([device_slice("n0", [device("d", taints=[TAINT | {"effect": "None"}])])], {}, "n0/d"),
        ([device_slice("n0", [device("d", taints=[TAINT])])], {"tolerations": [TAINT]}, "n0/d"),
        (
            [device_slice("n0", [device("d", taints=[TAINT])])],
            {"tolerations": [{"key": "broken", "value": "cable"}]},
            "have the taint broken",
        ),
        (
            [device_slice("n0", [device("a", taints=[TAINT]), device("b")])],
            {"count": None},
            "(some have the taint broken)",
        ),
        ([device_slice("n0", 2), taint_rule(device="d0")], {}, "n0/d1"),
        ([device_slice("n0", 2), taint_rule()], {}, "have the taint broken"),
        ([device_slice("n0", 2), taint_rule(pool="other")], {}, "n0/d0"),
        ([device_slice("n0", 2), allocated("x", "n0", "d0")], {}, "n0/d1"),
        ([device_slice("n0", 2), allocated("x", "n0", "d0")], {"count": None}, "lacks free"),
        ([device_slice("n0", 1), allocated("x", "n0", "d0", adminAccess=True)], {}, "n0/d0"),
        ([device_slice("n0", 1), allocated("x", "n0", "d0")], {"adminAccess": True}, "n0/d0"),
    ],
)
def test_what_is_offered(slices, asked, expected):
    assert expected in outcome(device_class(), node("n0"), *slices, *user("p", request(**asked)))


@pytest.mark.parametrize(
    ("where", "devices", "expected"),
    [
        ({"nodeName": "b"}, 1, "b"),
        ({"nodeSelector": in_rack("b")}, 1, in_rack("b")),
        ({"allNodes": True}, 1, None),
        ({"allNodes": True}, [device("d", bindsToNode=True)], "a"),
        ({"perDeviceNodeSelection": True}, [device("d", nodeName="b")], "b"),
    ],
)
def test_the_allocation_says_which_nodes_reach_it(where, devices, expected):
    nodes = [node(name, labels={"rack": name}) for name in "ab"]
    slice_ = device_slice("s", devices, **where)
    driver = AllocatingDriver(device_class(), *nodes, slice_, *user("p"))
    assert driver.run() == {"p": "a" if expected in (None, "a") else "b"}
    selector = driver.status("p")["allocation"].get("nodeSelector")
    if isinstance(expected, str):
        assert selector["nodeSelectorTerms"][0]["matchFields"][0]["values"] == (expected,)
    elif expected:
        assert selector["nodeSelectorTerms"][0]["matchExpressions"][0]["values"] == ("b",)
    else:
        assert selector is None


def test_configuration_is_copied_for_the_chosen_requests():
    def opaque(value):
        return {"opaque": {"driver": DRIVER, "parameters": {"from": value}}}

    config = [opaque("all"), *({"requests": [x], **opaque(x)} for x in ("gpu", "gpu/x", "gpu/y"))]
    claim = device_claim("p", first_available("gpu", request("x", 2), request("y")), config=config)
    driver = AllocatingDriver(*machines(1), device_class(config=[opaque("class")]), claim)
    driver.apply(pod("p", resourceClaims=named("p")))
    driver.run()
    result = driver.status("p")["allocation"]["devices"]
    assert [each["request"] for each in result["results"]] == ["gpu/y"]
    assert [(x["source"], x["opaque"]["parameters"]["from"]) for x in result["config"]] == [
        ("FromClass", "class"),
        ("FromClaim", "all"),
        ("FromClaim", "gpu"),
        ("FromClaim", "gpu/y"),
    ]


def test_a_node_with_the_first_choice_wins():
    choice = first_available("gpu", request("x", where=BIG), request("y"))
    assert outcome(*machines(MIXED[:2], MIXED), *user("p", choice)) == "n1/d2"


def test_admin_access_leaves_the_device_free():
    driver = AllocatingDriver(*machines(1), *user("a", request(adminAccess=True)), *user("b"))
    assert driver.run() == {"a": "n0", "b": "n0"}


def test_a_selector_fails_only_its_own_pod_and_only_on_nodes_that_it_would_take():
    only_second = {"kubernetes.io/hostname": "n1"}
    pods = [*user("bad", request(where=BIG)), *user("plain")]
    pods += user("careful", request(where=BIG), nodeSelector=only_second)
    assert set(AllocatingDriver(*machines(1, MIXED), *pods).run()) == {"plain", "careful"}


def test_a_search_that_explodes_is_cut_short():
    devices = [device(f"d{i}", {"id": i, "numa": i}) for i in range(31)]
    rules = [{"distinctAttribute": f"{DRIVER}/id"}, SAME_NUMA[0] | {"requests": ["b"]}]
    claim = user("p", request("a", 15), request("b", 2), constraints=rules)
    assert "too many combinations" in outcome(*machines(devices), *claim)


@pytest.mark.parametrize(
    ("claims", "entries", "status", "expected"),
    [
        ([], named("c"), {}, "ResourceClaim c does not exist"),
        ([], templated("t"), {}, "waiting for a ResourceClaim from the template t"),
        ([device_claim("c")], templated("t"), {"resourceClaimName": "c"}, "not made for pod p"),
        ([], templated("t"), {"resourceClaimName": None}, None),
        ([device_claim("c")], named("c", "c"), {}, None),
        ([allocated("c", "n9", "d0")], named("c"), {}, "cannot reach the devices of Resource"),
    ],
)
def test_entries(claims, entries, status, expected):
    statuses = {"resourceClaimStatuses": [{"name": "t", **status}] if status else []}
    result = simulate(
        [*machines(1), *claims, pod("p", resourceClaims=entries) | {"status": statuses}]
    )
    assert expected in result.pending["default/p"] if expected else result.bindings
