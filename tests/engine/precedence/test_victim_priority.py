"""The priority at which a running pod is a victim, and at which its group preempts."""

import pytest

from gangline.testing import composite, node, pod, pod_group
from tests.evicting_driver import EvictingDriver

NATIVE = {"apiVersion": "scheduling.k8s.io/v1beta1"}
IN_TREE = {"parentCompositePodGroupName": "tree"}


def member(name, group, **spec):
    if group["apiVersion"] == NATIVE["apiVersion"]:
        return pod(name, gpus=8, schedulingGroup={"podGroupName": "g"}, **spec)
    return pod(name, gpus=8, group="g", **spec)


@pytest.mark.parametrize(
    ("groups", "evictable"),
    [
        ([pod_group("g", 1)], {"b"}),
        ([pod_group("g", 1, disruptionMode="PodGroup")], set()),
        ([pod_group("g", 1, priority=0)], {"a", "b"}),
        ([pod_group("g", 1, priority=600)], set()),
        ([pod_group("g", 1, priority=0) | NATIVE], set()),
        ([pod_group("g", 1) | NATIVE], {"b"}),
        (
            [
                pod_group("g", 1, **IN_TREE),
                pod_group("h", priority=0, **IN_TREE),
                composite("tree"),
            ],
            {"b"},
        ),
        ([pod_group("g", 1, **IN_TREE), composite("tree", priority=0)], {"a", "b"}),
    ],
)
@pytest.mark.parametrize("host", "ab")
def test_a_group_with_members_of_1000_and_0_meets_a_pod_of_500(groups, evictable, host):
    members = [member(x, groups[0], node=x, priority=at) for x, at in (("a", 1000), ("b", 0))]
    middle = pod("middle", gpus=8, priority=500, nodeSelector={"kubernetes.io/hostname": host})
    driver = EvictingDriver(node("a"), node("b"), *groups, *members, middle)
    driver.run()
    assert driver.evicted == sorted(evictable & {host})


@pytest.mark.parametrize(("stated", "own", "evicts"), [(9, 9, True), (9, 0, False), (0, 9, False)])
def test_a_native_group_preempts_at_the_lower_of_its_priority_and_its_pods(stated, own, evicts):
    group = pod_group("g", 1, priority=stated) | NATIVE
    low = pod("low", gpus=8, node="n", priority=5)
    driver = EvictingDriver(node("n"), low, group, member("m", group, priority=own))
    driver.run()
    assert bool(driver.evicted) == evicts


def test_a_running_group_whose_priority_is_lowered_wakes_a_preemptor():
    group = pod_group("g", 1, priority=9)
    driver = EvictingDriver(node("n"), group, member("m", group, node="n"))
    driver.apply(pod("top", gpus=8, priority=5))
    driver.run()
    driver.change("PodGroup", "g", spec={"priority": 0})
    driver.run()
    assert driver.evicted == ["m"]
