"""Which members of an elastic gang start, and which go."""

import pytest

from gangline.testing import gang, node, pod, pod_group
from tests.engine.sharing.teams import cluster, nodes, settled

HEADS = [
    {"ray.io/node-type": "head"},
    {"training.kubeflow.org/replica-type": "Master"},
    {"training.kubeflow.org/job-role": "launcher"},
    {"spark-role": "driver"},
]


def workers(count, gpus=2, **options):
    return [pod(f"g-{rank}", gpus=gpus, group="g", **options) for rank in range(count)]


def running(name, size, minimum, head=None):
    members = [
        pod(f"{name}-{x}", gpus=8, group=name, node=f"n{x}", labels=HEADS[0] if x == head else {})
        for x in range(size)
    ]
    return [pod_group(name, minimum), *members]


@pytest.mark.parametrize("mark", [{"priority": 1}, *({"labels": each} for each in HEADS)])
@pytest.mark.parametrize(("gpus", "others"), [(2, 3), (4, 2)])
def test_the_member_that_matters_most_is_not_left_out(mark, gpus, others):
    head = pod("z-9", gpus=gpus, group="g", **mark)
    started = cluster(nodes(1), pod_group("g", 3), workers(5), head).run()
    assert set(started) == {"z-9", *(f"g-{rank}" for rank in range(others))}


def test_priority_goes_before_a_label():
    head = pod("z", gpus=4, group="g", labels=HEADS[0])
    assert set(cluster(nodes(1), pod_group("g", 2), workers(3, 4, priority=1), head).run()) == {
        "g-0",
        "g-1",
    }


def test_the_lower_rank_starts_if_as_many_members_do():
    members = [pod(f"g-{x}", gpus=gpus, group="g") for x, gpus in enumerate([6, 5, 2])]
    assert set(cluster(nodes(1), pod_group("g", 2), members).run()) == {"g-0", "g-2"}


@pytest.mark.parametrize("labels", HEADS)
def test_workers_do_not_start_without_their_head(labels):
    head = pod("z", gpus=1, group="g", labels=labels, nodeSelector={"pool": "heads"})
    driver = cluster(nodes(1), pod_group("g", 2), workers(3), head)
    assert driver.run() == {}
    assert "for z," in driver.condition("g-0").message
    driver.apply(node("h", gpus=1, labels={"pool": "heads"}))
    assert len(driver.run(1)) == 4


def test_a_preemptor_makes_room_for_its_head():
    head = pod("z", gpus=6, group="g", labels=HEADS[0], priority=5)
    old = [pod(f"old-{x}", gpus=2, node="n0") for x in range(4)]
    driver = cluster(nodes(1), old, pod_group("g", 2), workers(3, priority=5), head)
    assert set(settled(driver)) == {"z", "g-0"}


@pytest.mark.parametrize("size", [6, 80])
@pytest.mark.parametrize("lost", [1, 3])
def test_the_highest_ranks_go(size, lost):
    driver = cluster(nodes(size), running("e", size, 2), gang("p", lost, gpus=8, priority=1))
    settled(driver)
    assert set(driver.evicted) == {f"e-{rank}" for rank in range(size - lost, size)}


def test_the_head_stays_whatever_its_rank():
    driver = cluster(nodes(4), running("e", 4, 2, head=3), pod("p", gpus=8, priority=1))
    settled(driver)
    assert driver.evicted == ["e-2"]


def test_losing_rank_0_counts_as_breaking_the_gang():
    pool = [node(name, labels={"pool": "p"}) for name in ("n0", "x")]
    small = [pod(f"s-{x}", gpus=4, node="x") for x in range(2)]
    wanted = pod("p", gpus=8, priority=1, nodeSelector={"pool": "p"})
    driver = cluster(nodes(3)[1:], pool, running("e", 3, 2), small, wanted)
    assert settled(driver) == {"p": "x"}


def test_minimums_go_before_an_older_gangs_optional_members():
    driver = cluster(nodes(5), gang("a", 4, gpus=8, min_count=2), gang("b", 2, gpus=8))
    assert set(driver.run()) == {"a-0", "a-1", "a-2", "b-0", "b-1"}


@pytest.mark.parametrize(("priority", "grows"), [(0, 1), (1, 3)])
def test_a_gang_regrows_only_after_its_equals_have_their_minimums(priority, grows):
    elastic = gang("a", 8, gpus=8, min_count=4, priority=priority)
    driver = cluster(nodes(5), elastic)
    driver.run()
    driver.apply(*gang("b", 2, gpus=8))
    driver.run(1)
    driver.apply(*nodes(3, prefix="m"))
    started = driver.run(1)
    assert (len(started), sum(name.startswith("a") for name in started)) == (3, grows)
