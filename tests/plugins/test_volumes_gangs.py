"""Members that compete for volumes, or share them."""

from collections import Counter

import pytest

from gangline.testing import node, pod, pod_group, simulate
from gangline.testing.storage import claim, csi_node, mounts, storage_class, volume

ZONE = "topology.kubernetes.io/zone"
CLASSES = [storage_class("local"), storage_class("made", "disk.example.com")]
MANY = ["ReadWriteMany"]
# With no steps to backtrack in, "impossible" must come from a bound or from the solver.
NO_BACKTRACKING = {"search": {"backtrackSteps": 0}}


def nodes(count, **options):
    return [node(f"n{i}", labels={ZONE: f"z{i % 2}"}, **options) for i in range(count)]


def members(*claims_of_each, minimum=None, **options):
    pods = [
        pod(f"g-{rank}", group="g", volumes=mounts(*claims.split()), **options)
        for rank, claims in enumerate(claims_of_each)
    ]
    return [pod_group("g", minimum or len(pods)), *pods]


def private(count, class_name, minimum=None, **options):
    names = [f"c{rank}" for rank in range(count)]
    return [*(claim(n, class_name) for n in names), *members(*names, minimum=minimum, **options)]


def local(*hosts, **options):
    return [volume(f"v{i}-{host}", "local", on=host, **options) for i, host in enumerate(hosts)]


def zonal(*zones):
    return [volume(f"v{i}", "local", on={ZONE: zone}) for i, zone in enumerate(zones)]


def placed(*objects):
    return Counter(simulate([*CLASSES, *objects]).bindings.values())


def test_each_member_gets_a_volume_of_its_own():
    assert placed(*nodes(4), *local("n1", "n3", "n3"), *private(3, "local")) == {"n1": 1, "n3": 2}


def test_members_beyond_the_minimum_wait_for_volumes():
    assert placed(*nodes(4), *local("n1", "n3"), *private(3, "local", 2)) == {"n1": 1, "n3": 1}


def test_volumes_of_a_zone_serve_any_of_its_nodes():
    where = placed(*nodes(6), *zonal("z0", "z1", "z1"), *private(3, "local", gpus=8))
    assert sorted(int(name[1]) % 2 for name in where) == [0, 1, 1]


def test_the_large_volume_is_left_for_the_large_claim():
    volumes = [volume("big", "local", size="5Gi", on="n0"), *local("n1")]
    claims = [claim("small", "local"), claim("large", "local", size="5Gi")]
    outcome = simulate([*CLASSES, *nodes(2), *volumes, *claims, *members("small", "large")])
    assert outcome.bindings == {"default/g-0": "n1", "default/g-1": "n0"}


def test_attach_limits_spread_the_members():
    limits = [csi_node(f"n{i}", 2) for i in range(3)]
    assert placed(*nodes(3), *limits, *private(6, "made")) == {"n0": 2, "n1": 2, "n2": 2}


def test_a_shared_volume_is_attached_once():
    shared = [claim("data", volumeName="v"), volume("v")]
    assert placed(*nodes(1), csi_node("n0", 1), *shared, *members(*["data"] * 3)) == {"n0": 3}


def test_a_shared_claim_takes_one_volume_where_all_fit():
    hosts = [node("n0", gpus=1), node("n1", gpus=3)]
    gang = [claim("data", "local"), *members(*["data"] * 3, gpus=1)]
    assert placed(*hosts, *local("n0", "n1"), *gang) == {"n1": 3}


def test_a_new_volume_for_one_node_keeps_its_users_together():
    hosts = [node("n0", gpus=1), node("n1", gpus=3)]
    assert placed(*hosts, claim("data", "made"), *members(*["data"] * 3, gpus=1)) == {"n1": 3}


def test_a_new_volume_for_many_nodes_lets_its_users_spread():
    gang = [claim("data", "made", modes=MANY), *members(*["data"] * 3, gpus=8)]
    assert len(placed(*nodes(3), *gang)) == 3


def test_a_volume_reserved_by_one_group_is_not_offered_to_the_next():
    late = [claim("late", "local"), pod("late", volumes=mounts("late"))]
    outcome = simulate([*CLASSES, *nodes(2), *local("n0"), *private(1, "local"), *late])
    assert "2 nodes have no free volume for PersistentVolumeClaim late" in str(outcome.pending)


def test_a_gang_that_fails_keeps_no_volume():
    late = [claim("late", "local"), pod("late", volumes=mounts("late"))]
    assert placed(*nodes(2), *local("n1"), *private(2, "local"), *late) == {"n1": 1}


HOSTS = [f"n{i}" for i in range(30)]
SIZED = [claim(f"c{i}", "local", size=f"{i % 2 + 1}Gi") for i in range(30)]
IMPOSSIBLE = {
    "local volumes": [*local(*HOSTS[1:]), *private(30, "local")],
    "zonal volumes": [*zonal(*["z0", "z1"] * 14), *private(29, "local")],
    "overlapping volumes": [*zonal(*["z0"] * 9), volume("all", "local"), *private(11, "local")],
    "sizes that compete": [
        *local(*HOSTS[1:], size="2Gi"),
        *SIZED,
        *members(*[f"c{i}" for i in range(30)]),
    ],
    "attach limits": [*(csi_node(host, 1) for host in HOSTS), *private(31, "made")],
    "ReadWriteOncePod": [
        claim("data", "made", modes=["ReadWriteOncePod"]),
        *members("data", "data", "", "", "", ""),
    ],
    "one node's volume": [claim("data", "made"), *members(*["data"] * 3, gpus=4)],
}


@pytest.mark.parametrize("objects", IMPOSSIBLE.values(), ids=IMPOSSIBLE)
def test_an_impossible_gang_is_proved_so(objects):
    outcome = simulate([*CLASSES, *nodes(30), *objects], config=NO_BACKTRACKING)
    assert not outcome.bindings
    assert set(outcome.reasons.values()) == {"Unschedulable"}, outcome.pending


def test_a_large_gang_among_thousands_of_local_volumes():
    hosts = [f"n{i}" for i in range(5000)]
    assert len(placed(*nodes(5000), *local(*hosts), *private(500, "local"))) == 500
