"""Preemption together with volumes, mixed shapes and members that depend on each other."""

import pytest

from gangline.testing import gang, node, pod, pod_group
from gangline.testing.storage import claim, csi_node, mounts, volume
from tests.evicting_driver import EvictingDriver
from tests.plugins.peers import HOST, apart, near, term


def disk(name, modes=("ReadWriteOnce",), **options):
    reference = {"namespace": "default", "name": name}
    return [
        claim(name, modes=modes, volumeName=f"pv-{name}"),
        volume(f"pv-{name}", modes=modes, claimRef=reference, **options),
    ]


def member(name, app="g", **spec):
    return pod(name, group="g", priority=10, labels={"app": app}, **spec)


def settle(*manifests):
    """The victims of the one round, and the bindings once they have left."""
    driver = EvictingDriver(*manifests)
    assert driver.run() == driver.run(after=10) == {}
    assert len(driver.rounds) <= 1
    driver.let_victims_leave()
    return driver.evicted, driver.run(after=10)


@pytest.mark.parametrize(("priority", "victims"), [(0, ["user"]), (10, [])])
def test_the_user_of_a_read_write_once_pod_claim_goes_even_from_another_node(priority, victims):
    evicted, bindings = settle(
        node("n0", gpus=0),
        node("n1"),
        *disk("data", ["ReadWriteOncePod"]),
        pod("user", node="n0", volumes=mounts("data"), priority=priority),
        pod("bystander", node="n1"),
        pod("top", gpus=1, volumes=mounts("data"), priority=10),
    )
    assert evicted == victims
    assert bindings == ({"top": "n1"} if victims else {})


def test_an_attach_limit_is_freed_along_with_the_room():
    evicted, bindings = settle(
        node("n0"),
        csi_node("n0", 1),
        *disk("old"),
        *disk("new"),
        pod("attached", node="n0", volumes=mounts("old")),
        pod("wide", node="n0", gpus=8),
        pod("bystander", node="n0"),
        pod("top", gpus=1, volumes=mounts("new"), priority=10),
    )
    assert (evicted, bindings) == (["attached", "wide"], {"top": "n0"})


def test_victims_are_taken_where_the_volume_is():
    evicted, bindings = settle(
        *map(node, ["n0", "n1"]),
        *disk("data", on="n1"),
        pod("cheap", node="n0", gpus=8),
        *(pod(name, node="n1", gpus=4) for name in "ab"),
        pod("top", gpus=8, volumes=mounts("data"), priority=10),
    )
    assert (evicted, bindings) == (["a", "b"], {"top": "n1"})


def test_nobody_is_evicted_for_a_pod_whose_claim_is_missing():
    top = pod("top", gpus=8, volumes=mounts("missing"), priority=10)
    assert settle(node("n0"), pod("low", node="n0", gpus=8), top) == ([], {})


def test_mixed_members_share_the_nodes_that_are_cleared():
    names = [f"n{i}" for i in range(4)]
    evicted, bindings = settle(
        *map(node, names),
        *(pod(f"low-{name}", node=name, gpus=8) for name in names),
        pod_group("g", 6),
        *(member(f"g-{i}", gpus=gpus) for i, gpus in enumerate([4, 3, 3, 2, 2, 2])),
    )
    assert (len(evicted), len(bindings)) == (2, 6)


def test_workers_follow_their_leader_to_the_zone_that_can_be_cleared():
    priorities = {"a0": 0, "a1": 99, "b0": 5, "b1": 5}
    evicted, bindings = settle(
        *(node(name, labels={"zone": name[0]}) for name in priorities),
        *(pod(name, node=name, gpus=8, priority=value) for name, value in priorities.items()),
        pod_group("g", 3),
        member("leader", "leader"),
        *(member(f"w-{i}", gpus=8, affinity=near(term("zone", "leader"))) for i in range(2)),
    )
    assert evicted == ["b0", "b1"]
    assert [host[0] for host in bindings.values()] == ["b"] * 3


def test_members_that_repel_each_other_clear_a_node_each():
    names = [f"n{i}" for i in range(3)]
    shy = {"labels": {"app": "g"}, "affinity": apart(term(HOST, "g"))}
    evicted, bindings = settle(
        *map(node, names),
        *(pod(f"low-{name}", node=name, gpus=8) for name in names),
        *gang("g", 2, gpus=1, priority=10, **shy),
    )
    assert len(evicted) == len(set(bindings.values())) == 2


def test_a_pod_that_the_preemptor_must_be_near_is_spared():
    evicted, bindings = settle(
        node("n0"),
        pod("cache", node="n0", gpus=4, labels={"app": "cache"}),
        *(pod(name, node="n0", gpus=2) for name in "ab"),
        pod("top", gpus=4, priority=10, affinity=near(term(HOST, "cache"))),
    )
    assert (evicted, bindings) == (["a", "b"], {"top": "n0"})
