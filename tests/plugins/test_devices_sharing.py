"""Partitions, shares, binding conditions and what devices cost their node."""

from itertools import chain

import pytest

from gangline.plugin import Refusal
from gangline.testing import gang, node, pod, pod_group, simulate
from gangline.testing.devices import (
    DRIVER,
    claim_template,
    counters,
    device,
    device_class,
    device_slice,
    first_available,
    request,
    templated,
)
from tests.plugins.allocating import (
    AllocatingDriver,
    allocated,
    machines,
    mig_machines,
    part,
    share,
    shareable,
    user,
)
from tests.plugins.test_devices import outcome

SLOW = {"bindingConditions": ["Attached"], "bindingFailureConditions": ["Broken"]}
HOLDS_AT_ONCE = {"holds": {"afterSeconds": 1, "minMembers": 1}}


def one_by_one(driver, *requests, prefix="p", **options):
    """Returns the devices that each pod gets."""
    for number, wanted in enumerate(requests):
        driver.apply(*user(f"{prefix}{number}", wanted, **options))
        driver.run()
    return [" ".join(driver.devices(f"{prefix}{number}")) for number in range(len(requests))]


def members(*requests, **options):
    users = (user(f"g-{i}", each, group="g", **options) for i, each in enumerate(requests))
    return [pod_group("g", len(requests)), *chain(*users)]


# Partitions


@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize(
    ("profiles", "started"),
    [
        ("whole 1g", 1),
        ("1g whole", 1),
        ("1g " * 8, 7),
        ("3g 4g", 2),
        ("1g 4g 2g", 3),
        ("2g 4g", 2),
        ("3g 3g 1g", 2),
    ],
)
def test_partitions_take_turns_on_one_gpu(profiles, started, apart):
    driver = AllocatingDriver(*mig_machines(1, apart=apart))
    assert sum(map(bool, one_by_one(driver, *map(part, profiles.split())))) == started


def test_partitions_go_to_gpus_that_are_split_already():
    driver = AllocatingDriver(*mig_machines(2, 2))
    driver.apply(*user("first", part("1g"), nodeSelector={"kubernetes.io/hostname": "n1"}))
    driver.apply(pod("busy", cpu="50", node="n0"))
    driver.run()
    given = one_by_one(driver, *map(part, ["2g", "1g", "2g", "1g"]))
    assert {each[: len("n1/gpu-0")] for each in given} == {"n1/gpu-0"}
    assert all(one_by_one(driver, *[part("whole")] * 3, prefix="w"))


def test_a_set_of_1_34_belongs_to_its_slice():
    def card(name):
        drawn = [{"counterSet": "s", "counters": counters(x=1)}]
        sets = [{"name": "s", "counters": counters(x=1)}]
        devices = [device(f"{name}{i}", consumesCounters=drawn) for i in range(2)]
        return device_slice(name, devices, pool="p", slices=2, nodeName="n0", sharedCounters=sets)

    driver = AllocatingDriver(device_class(), node("n0"), card("a"), card("b"))
    assert one_by_one(driver, *[request()] * 3) == ["p/a0", "p/b0", ""]


def test_counters_hold_across_nodes():
    drawn = [{"counterSet": "s", "counters": counters(x=1)}]
    devices = [device(name, nodeName=name, consumesCounters=drawn) for name in ("n0", "n1")]
    sets = [{"name": "s", "counters": counters(x=1)}]
    pool = device_slice("p", devices, perDeviceNodeSelection=True, sharedCounters=sets)
    cluster = [device_class(), node("n0"), node("n1"), pool]
    assert one_by_one(AllocatingDriver(*cluster), request(), request()) == ["p/n0", ""]
    assert not AllocatingDriver(*cluster, *members(request(), request())).run()


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"consumesCounters": [{"counterSet": "gone"}]}, "set gone, which the pool lacks"),
        ({"consumesCounters": [{"counterSet": "s", "counters": counters(y=1)}]}, "the counter y"),
        ({"consumesCounters": [{"counterSet": "s", "compatibilityGroups": ["a"]}]}, "compatib"),
        ({"consumesCounters": [{"counterSet": "s", "later": 1}]}, "unknown field `later`"),
        ({"capacity": counters(memory="much")}, "'much' is not a quantity"),
        ({"capacity": {"x": {"value": 1, "requestPolicy": {"later": 1}}}}, "`later`"),
        ({"nodeAllocatableResources": {"cpu": {"mapping": {"capacityKey": "x"}}}}, "no capacity x"),
    ],
)
def test_what_cannot_be_honoured_excludes_only_its_device(fields, expected):
    sets = [{"name": "s", "counters": counters(x=1)}]
    pool = device_slice(
        "n0", [device("odd", **fields), device("d")], nodeName="n0", sharedCounters=sets
    )
    driver = AllocatingDriver(device_class(), node("n0"), pool)
    assert one_by_one(driver, request(), request()) == ["n0/d", ""]
    assert expected in driver.why("p1")


# Shares


@pytest.mark.parametrize(
    ("policy", "asked", "expected"),
    [
        ({}, None, "80Gi"),
        ({}, "1500m", "1500m"),
        ({}, "81Gi", None),
        ({"default": "10Gi"}, None, "10Gi"),
        ({"default": "10Gi", "validValues": ["10Gi", "40Gi"]}, "11Gi", "40Gi"),
        ({"default": "10Gi", "validValues": ["10Gi", "40Gi"]}, "41Gi", None),
        ({"validRange": {"min": "5Gi"}}, "1Gi", "5Gi"),
        ({"validRange": {"min": "5Gi", "step": "10Gi"}}, "6Gi", "15Gi"),
        ({"validRange": {"min": "5Gi", "step": "10Gi"}}, "76Gi", None),
        ({"validRange": {"min": "5Gi", "max": "20Gi"}}, "21Gi", None),
    ],
)
def test_what_a_share_consumes(policy, asked, expected):
    wanted = share(asked) if asked else request()
    driver = AllocatingDriver(*machines([shareable(**policy)]), *user("p", wanted))
    assert bool(driver.run()) == bool(expected)
    if expected:
        [result] = driver.status("p")["allocation"]["devices"]["results"]
        assert result["consumedCapacity"] == {"memory": expected} and result["shareID"]


@pytest.mark.parametrize(
    ("requests", "constraints", "expected"),
    [
        ([share("1Gi", "a"), share("1Gi", "b")], [], "n0/a n0/a"),
        (
            [share("1Gi", "a"), share("1Gi", "b")],
            [{"distinctAttribute": f"{DRIVER}/id"}],
            "n0/a n0/b",
        ),
        ([share("1Gi", count=2)], [], "n0/a n0/b"),
        ([share("50Gi", "a"), share("50Gi", "b")], [], "n0/a n0/b"),
        ([request(capacity={"requests": {f"{DRIVER}/memory": "1Gi"}})], [], "n0/a"),
    ],
)
def test_which_devices_shares_are_of(requests, constraints, expected):
    devices = [shareable(name) | {"attributes": {"id": {"string": name}}} for name in "ab"]
    assert outcome(*machines(devices), *user("p", *requests, constraints=constraints)) == expected


@pytest.mark.parametrize(
    ("given", "result", "fits"),
    [
        (shareable(), {"shareID": "x", "consumedCapacity": {"memory": "50Gi"}}, True),
        (shareable(), {"shareID": "x", "consumedCapacity": {"memory": "51Gi"}}, False),
        (shareable(), {}, False),
        (device("d", capacity=counters(memory="80Gi")), {"shareID": "x"}, False),
    ],
)
def test_a_share_beside_what_another_scheduler_gave(given, result, fits):
    manifests = [*machines([given]), allocated("x", "n0", "d", **result), *user("p", share("30Gi"))]
    assert bool(simulate(manifests).bindings) == fits


# Choices across members


@pytest.mark.parametrize(
    ("cluster", "requests", "expected"),
    [
        (machines(2), [first_available("r", request("x", 2), request("y"))] * 2, [1, 1]),
        (machines(3), [first_available("r", request("x", 2), request("y"))] * 2, [2, 1]),
        (machines(2, 2), [first_available("r", request("x", 2), request("y"))] * 2, [2, 2]),
        (machines(*[8] * 10), [first_available("r", request("x", 2), request("y"))] * 80, [1] * 80),
        (
            machines([shareable("a"), shareable("b")]),
            [share(f"{n}Gi") for n in (30, 30, 50, 50)],
            [1] * 4,
        ),
        (mig_machines(2), list(map(part, ["1g", "2g", "3g", "4g", "4g"])), [1] * 5),
    ],
)
def test_members_choose_together(cluster, requests, expected):
    driver = AllocatingDriver(*cluster, *members(*requests))
    assert len(driver.run()) == len(requests)
    assert [len(driver.devices(f"g-{i}")) for i in range(len(requests))] == expected


@pytest.mark.parametrize(("size", "fits"), [(112, True), (113, False)])
def test_a_large_gang_of_partitions_fits_or_is_proven_not_to(size, fits):
    pods = gang("g", size, cpu="1m", resourceClaims=templated("t"))
    result = simulate([*mig_machines(8, 8), claim_template("t", part("1g")), *pods])
    assert len(result.bindings) == size * fits
    assert set(result.reasons.values()) <= {"Unschedulable"}


# Victims and holds


@pytest.mark.parametrize(
    ("cluster", "running", "wanted", "victims"),
    [
        (machines([shareable()]), [share("20Gi")] * 4, share("30Gi"), 2),
        (machines([shareable()]), [share("10Gi")] * 7, share("30Gi"), 2),
        (machines([shareable()]), [share("10Gi"), share("60Gi"), share("10Gi")], share("30Gi"), 1),
        (machines([shareable("a"), shareable("b")]), [share("40Gi")] * 4, request(), 2),
        (
            machines([shareable("a"), shareable("b")]),
            [*[share("20Gi")] * 4, *[share("40Gi")] * 2],
            request(),
            2,
        ),
        (
            machines([shareable("a"), shareable("b")]),
            [*[share("40Gi")] * 2, *[share("20Gi")] * 4],
            request(),
            2,
        ),
        (mig_machines(2), [*[part("1g")] * 7, part("4g"), part("3g")], part("whole"), 2),
        (mig_machines(2), [part("4g"), part("3g"), *[part("1g")] * 7], part("whole"), 2),
        (mig_machines(1, 1), [*[part("1g")] * 7, part("4g"), part("3g")], part("whole"), 2),
        (mig_machines(1, 1), [part("4g"), part("3g"), *[part("1g")] * 7], part("whole"), 2),
        (mig_machines(1), [part("1g")] * 7, part("2g"), 2),
        (mig_machines(1), [part("whole")], part("1g"), 1),
    ],
)
def test_only_the_users_that_are_in_the_way_are_evicted(cluster, running, wanted, victims):
    driver = AllocatingDriver(*cluster)
    assert all(one_by_one(driver, *running))
    driver.apply(*user("urgent", wanted, priority=9))
    assert list(driver.settle()) == ["urgent"]
    assert len(driver.evicted) == victims


def test_nobody_is_evicted_from_a_device_that_another_user_keeps():
    driver = AllocatingDriver(*machines([shareable()]))
    one_by_one(driver, share("60Gi"))
    one_by_one(driver, share("10Gi"), prefix="high", priority=99)
    driver.apply(*user("urgent", share("75Gi"), priority=9))
    assert not driver.settle() and not driver.evicted


def test_a_gang_that_must_choose_together_evicts_once():
    driver = AllocatingDriver(*machines(2))
    one_by_one(driver, request(), request())
    driver.apply(*members(*[first_available("r", request("x", 2), request("y"))] * 2, priority=9))
    assert sorted(driver.settle()) == ["g-0", "g-1"]


@pytest.mark.parametrize(("priority", "config"), [(9, {}), (0, HOLDS_AT_ONCE)])
def test_a_gpu_that_is_being_cleared_takes_no_new_partition(priority, config):
    driver = AllocatingDriver(*mig_machines(1), config=config)
    one_by_one(driver, part("3g"), part("3g"))
    driver.apply(*members(part("whole"), priority=priority))
    driver.run(100)
    driver.apply(*user("late", part("1g")))
    started = {}
    for name in ("p0", "p1"):
        driver.delete("Pod", name)
        started |= driver.run(1)
        driver.play_controller()
        started |= driver.run(1)
    assert list(started) == ["g-0"]


# Binding conditions


def report(driver, claim, condition):
    [result] = driver.status(claim)["allocation"]["devices"]["results"]
    status = {key: result[key] for key in ("driver", "pool", "device")}
    status["conditions"] = [{"type": condition, "status": "True"}]
    driver.change("ResourceClaim", claim, status={"devices": [status]})


def attaching(*slices):
    driver = AllocatingDriver(*machines(*slices), *members(request(), request()))
    plan = driver.plan()
    driver.write(driver.writes(plan))
    return driver, plan


@pytest.mark.parametrize(
    "cluster",
    [machines([device("a", **SLOW), device("b")]), machines([device("a", **SLOW)], [device("b")])],
)
def test_a_device_without_conditions_is_preferred(cluster):
    assert outcome(*cluster, *user("p")).endswith("/b")


@pytest.mark.parametrize("restart", [False, True])
def test_a_gang_waits_for_every_members_device(restart):
    driver, plan = attaching([device("a", **SLOW), device("b", **SLOW)])
    allocation = driver.status("g-0")["allocation"]
    assert (
        allocation["allocationTimestamp"]
        and SLOW.keys() < allocation["devices"]["results"][0].keys()
    )
    if restart:
        driver.restart()
        plan = driver.plan()
    for claim in ("g-0", "g-1"):
        assert f"of ResourceClaim {claim} to be Attached" in driver.scheduler.awaited(plan)
        report(driver, claim, "Attached")
    assert driver.scheduler.awaited(plan) is None


def test_after_a_failure_all_is_given_back_and_another_device_is_tried():
    driver, plan = attaching([device("a", **SLOW), device("b", **SLOW)], [device("c", **SLOW)])
    broken = driver.devices("g-1")
    report(driver, "g-0", "Attached")
    report(driver, "g-1", "Broken")
    refusal = driver.scheduler.awaited(plan)
    assert isinstance(refusal, Refusal) and "reports Broken" in refusal.reason
    driver.fail(plan)
    assert driver.plan() is None
    driver.tidy()
    assert driver.status("g-0") == driver.status("g-1") == {}
    driver.write(driver.writes(driver.plan()))
    assert broken not in (driver.devices("g-0"), driver.devices("g-1"))


# What devices cost their node


def costing(name="d", **cpu):
    return device(name, nodeAllocatableResources={"cpu": cpu})


CORES = shareable(memory="96", default="1")
COSTS = {
    "1.37": costing(mapping={"deviceMultiplier": "60"}),
    "1.36": device("d", nodeAllocatableResourceMappings={"cpu": {"allocationMultiplier": "60"}}),
    "overhead": costing(overhead={"perPod": "50", "perContainer": "10"}),
    "share": CORES
    | {
        "nodeAllocatableResources": {
            "cpu": {"mapping": {"capacityKey": "memory", "capacityMultiplier": "60"}}
        }
    },
}


def costly_user(cpu, **options):
    claim, wanted = user("p", cpu=cpu, **options)
    wanted["spec"]["containers"][0]["resources"]["claims"] = [{"name": "c0"}]
    return [claim, wanted]


@pytest.mark.parametrize("form", COSTS)
def test_a_device_takes_cpu_from_its_pod_and_its_neighbours(form):
    cluster = machines([COSTS[form]])
    assert not simulate([*cluster, *costly_user("37")]).bindings
    others = [pod("q", cpu="7"), pod("r", cpu="6")]
    assert set(simulate([*cluster, *costly_user("30"), *others]).bindings) == {
        "default/p",
        "default/r",
    }
    together = [pod_group("g", 2), *costly_user("30", group="g"), pod("q", cpu="7", group="g")]
    assert not simulate([*cluster, *together]).bindings


@pytest.mark.parametrize("form", COSTS)
def test_a_cost_that_the_pod_records_counts_once_and_is_freed_by_evicting(form):
    driver = AllocatingDriver(*machines([COSTS[form]]), *costly_user("30"))
    driver.run()
    [record] = driver.pods["p"]["status"]["nodeAllocatableResourceClaimStatuses"]
    assert (record["resourceClaimName"], record["containers"]) == ("p", ["main"])
    driver.apply(pod("q", cpu="7"), pod("r", cpu="6"))
    assert list(driver.run()) == ["r"]
    driver.apply(pod("urgent", cpu="80", priority=9))
    assert "urgent" in driver.settle() and driver.evicted == ["p"]


def test_a_dearer_device_is_taken_only_if_the_node_can_pay():
    devices = [costing(name, mapping={"deviceMultiplier": n}) for name, n in (("a", 90), ("b", 9))]
    assert one_by_one(AllocatingDriver(*machines(devices)), request(), request()) == ["n0/b", ""]


@pytest.mark.parametrize(
    ("cluster", "victim", "members"),
    [
        (mig_machines(2), part("whole"), (part("3g"), part("whole"))),
        (machines([shareable()]), share("20Gi"), (share("20Gi"), share("50Gi"))),
    ],
)
def test_unlike_members_evict_although_each_would_fit_alone(cluster, victim, members):
    driver = AllocatingDriver(*cluster, *user("victim", victim))
    driver.run()
    ranks = (user(f"g-{i}", each, group="g", priority=9) for i, each in enumerate(members))
    driver.apply(pod_group("g", 2), *chain(*ranks))
    assert set(driver.settle()) >= {"g-0", "g-1"}
    assert driver.evicted == ["victim"]


# Versions


@pytest.mark.parametrize("version", ["v1beta1", "v1beta2"])
@pytest.mark.parametrize(("memory", "fits"), [("80Gi", True), ("81Gi", False)])
def test_files_may_hold_the_beta_forms(version, memory, fits):
    device_class, host, pool = machines([shareable()])
    template = claim_template("t", share(memory))
    if version == "v1beta1":
        [given], [wanted] = pool["spec"]["devices"], template["spec"]["spec"]["devices"]["requests"]
        pool["spec"]["devices"] = [{"name": given.pop("name"), "basic": given}]
        wanted |= wanted.pop("exactly")
    older = [
        x | {"apiVersion": f"resource.k8s.io/{version}"} for x in (device_class, pool, template)
    ]
    assert bool(simulate([host, *older, pod("p", resourceClaims=templated("t"))]).bindings) == fits
