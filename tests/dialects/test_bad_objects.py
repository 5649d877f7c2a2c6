"""One bad object must not stop a watch, hide used room, or loosen a gang."""

import msgspec
import pytest

from gangline.dialects.cluster import NODES
from gangline.dialects.jobs import JOBS
from gangline.dialects.podgroups import POD_GROUPS
from gangline.dialects.pods import PODS
from gangline.testing import node, pod, pod_group
from tests.driver import Driver
from tests.engine.placement.racks import levels


def read(reader, manifest):
    return reader.read(msgspec.json.encode(manifest))


def watch(driver, reader, manifest):
    record = read(reader, manifest)
    driver.scheduler.observe(reader.kind, record.key, record.value)


@pytest.mark.parametrize(
    ("reader", "manifest", "problem"),
    [
        (PODS, pod("x", cpu="lots"), "spec.containers[0].resources.requests[cpu]: 'lots' is not"),
        (PODS, pod("x", memory="-1Gi"), "requests[memory]: '-1Gi' is negative"),
        (PODS, pod("x", overhead={"cpu": "1K"}), "spec.overhead[cpu]"),
        (PODS, pod("x", containers=[]), "spec.containers"),
        (PODS, pod("x", priority="high"), "spec.priority: expected `int`"),
        (PODS, pod("x", nodeSelector=["a"]), "spec.nodeSelector"),
        (PODS, pod("x") | {"spec": 3, "status": []}, "spec: expected `object`"),
        (NODES, node("x", memory="1GB"), "status.allocatable[memory]"),
        (NODES, node("x", taints=[{"key": "a", "effect": "Never"}]), "spec.taints[0].effect"),
        (POD_GROUPS, pod_group("x", 0), "spec.schedulingPolicy.gang.minCount"),
        (POD_GROUPS, pod_group("x", schedulingPolicy={"gang": {}}), "minCount: is required"),
        (POD_GROUPS, pod_group("x", schedulingPolicy={}), "exactly one of basic and gang"),
        (POD_GROUPS, pod_group("x", 2, schedulingConstraint={}), "schedulingConstraint"),
        (POD_GROUPS, pod_group("x", 2, **levels("a b")), "topology[0]: key 'a b' is not a label"),
        (POD_GROUPS, pod_group("x", 2, **levels("a", "a?")), "each key only once"),
    ],
)
def test_the_problem_names_the_field(reader, manifest, problem):
    record = read(reader, manifest)
    assert record.key == ("x" if reader is NODES else "default/x")
    assert problem in record.problem


def test_nulls_and_unknown_fields_change_nothing():
    dumped = pod("p", affinity=None, tolerations=None, fieldOfTheFuture={"a": 1})
    dumped["metadata"]["creationTimestamp"] = dumped["status"] = None
    assert read(PODS, dumped) == read(PODS, pod("p"))


def test_an_unreadable_pod_fills_its_node_until_it_ends():
    driver = Driver(node("n"), pod("next"))
    watch(driver, PODS, pod("bad", cpu="lots", node="n"))
    assert driver.run() == {}
    watch(driver, PODS, pod("bad", cpu="lots", node="n") | {"status": {"phase": "Failed"}})
    assert driver.run() == {"next": "n"}


def test_an_unreadable_pod_waits_and_is_told_why():
    driver = Driver(node("n"), pod("good"))
    watch(driver, PODS, pod("bad", cpu="lots"))
    assert driver.run() == {"good": "n"}
    assert "'lots' is not a quantity" in driver.condition("bad").message


def test_an_unreadable_node_takes_no_pods():
    driver = Driver(node("n"), pod("p"))
    watch(driver, NODES, node("n", taints=[{"key": "a", "effect": "Never"}]))
    assert driver.run() == {}


def test_the_members_of_an_unreadable_group_wait():
    driver = Driver(node("n"), pod("p", group="g"))
    watch(driver, POD_GROUPS, pod_group("g", 0))
    assert driver.run() == {}
    assert driver.condition("p").reason == "Invalid"


@pytest.mark.parametrize("key", ["gangline.dev/suspended", "gangline.dev/attempt"])
def test_deeply_nested_json_in_an_annotation_is_ignored(key):
    member = pod("p", node="n")
    member["metadata"]["annotations"] = {key: '{"x":' + "[" * 50_000}
    job = {"metadata": member["metadata"], "spec": {"template": {"spec": member["spec"]}}}
    assert read(JOBS, job).value.suspension is None
    assert read(PODS, member).value.attempt is None


@pytest.mark.parametrize("depth", [600, 50_000])
@pytest.mark.parametrize("cpu", ["1", "lots"])
def test_a_deeply_nested_field_changes_nothing(depth, cpu):
    plain = msgspec.json.encode(pod("p", cpu=cpu, tolerations=None, other="DEEP", node="n"))
    deep = b'{"]\\"}":[' * depth + b"]}" * depth
    assert PODS.read(plain.replace(b'"DEEP"', deep)) == PODS.read(plain)
