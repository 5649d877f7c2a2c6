"""Moving consenting work, so that a gang gets room in one piece."""

import random
from itertools import combinations

import pytest

from gangline import plugin as api
from gangline.dialects.wire import timestamp
from gangline.model.attempts import MOVABLE
from gangline.testing import gang, node, pod, pod_group, queue, simulate
from tests.dialects.workloads import job, owned_by
from tests.engine.moves.moving import LONG_AFTER, come_back, movable, waited
from tests.engine.sharing.teams import cluster, nodes
from tests.recovering_driver import owned

HALVES = [*nodes(2), movable("a", "n0", 4), movable("b", "n1", 3), pod("c", gpus=1, node="n1")]
BIG = pod("big", gpus=8)


def test_a_pod_moves_to_its_destination_and_the_gang_starts():
    driver = waited(HALVES, BIG)
    driver.run()
    assert driver.evicted == ["a"]
    assert come_back(driver) == {"big": "n0", "new-a": "n1"}


def test_simulate_names_the_destination():
    clock = node("clock", gpus=0)
    clock["metadata"]["creationTimestamp"] = timestamp(LONG_AFTER)
    old = pod("big", gpus=8)
    old["metadata"]["creationTimestamp"] = timestamp(0)
    outcome = simulate([*HALVES, clock, old])
    assert (outcome.evictions, outcome.moves) == (["default/a"], {"default/a": "n1"})


def test_nothing_moves_before_the_gang_has_waited():
    driver = cluster(HALVES, BIG, now=10)
    driver.run()
    driver.run(280)
    assert driver.evicted == []
    driver.run(20)
    assert driver.evicted == ["a"]


def test_the_destination_is_kept_from_others_until_it_lapses():
    driver = waited(HALVES, BIG)
    driver.run()
    driver.let_victims_leave()
    driver.apply(pod("other", gpus=4))
    assert driver.run(1) == {"big": "n0"}
    assert driver.run(140) == {}
    assert driver.run(10) == {"other": "n1"}


def test_a_mover_of_a_higher_priority_does_not_take_its_old_room_back():
    parts = nodes(2), movable("a", "n0", 4, priority=9), pod("c", gpus=4, node="n1", priority=9)
    driver = waited(*parts, BIG)
    driver.run()
    assert come_back(driver) == {"big": "n0", "new-a": "n1"}


def test_another_queues_covered_work_moves_too():
    teams = queue("a", gpus=8), queue("default")
    parts = movable("a", "n0", 4, namespace="a"), pod("c", gpus=4, node="n1", namespace="a")
    driver = waited(nodes(2), *teams, *parts, BIG)
    driver.run()
    assert come_back(driver) == {"big": "n0", "new-a": "n1"}


def budget(name):
    spec = {"selector": {"matchLabels": {"app": name}}, "minAvailable": 1}
    header = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget"}
    return header | {"metadata": {"name": name, "namespace": "default"}, "spec": spec}


def without(manifest, field):
    return manifest | {"metadata": {k: v for k, v in manifest["metadata"].items() if k != field}}


A, C = movable("a", "n0", 4), pod("c", gpus=4, node="n1")


@pytest.mark.parametrize(
    ("parts", "options"),
    [
        pytest.param([without(A, "annotations"), C, BIG], {}, id="no consent"),
        pytest.param([without(A, "ownerReferences"), C, BIG], {}, id="no controller"),
        pytest.param([A, pod("c", gpus=5, node="n1"), BIG], {}, id="no destination"),
        pytest.param(
            [movable("a", "n0", 4, labels={"app": "a"}), budget("a"), C, BIG], {}, id="pdb"
        ),
        pytest.param([A, C, pod("big", gpus=8, preemptionPolicy="Never")], {}, id="never"),
        pytest.param([A, C, BIG], {"config": {"moves": {"consolidate": False}}}, id="off"),
        pytest.param([A, C, BIG, queue("default", limit=12)], {}, id="over its limit"),
        pytest.param(
            [movable("a", "n0", 4, scheduler="other"), C, BIG],
            {"names": ["gangline"]},
            id="another scheduler's",
        ),
    ],
)
def test_nothing_is_moved(parts, options):
    driver = waited(nodes(2), parts, **options)
    driver.run()
    assert driver.evicted == []


@pytest.mark.parametrize(("priority", "moved"), [(0, []), (-1, ["a"])])
def test_a_plugin_that_has_not_opted_in_is_shown_only_lower_priorities(priority, moved):
    class Old(api.Plugin):
        @api.hook
        def preempt(self, victims):
            assert (victims.priority < 0).all()
            return api.EvictionPolicy(
                [api.Total(victims.size)], eligible=victims.size * victims.moving > 0
            )

    driver = waited(nodes(2), movable("a", "n0", 4, priority=priority), C, BIG, plugins={"x": Old})
    driver.run()
    assert driver.evicted == moved


def test_nothing_moves_twice_within_the_cooldown():
    driver = waited(nodes(2), A, C, BIG)
    driver.run()
    come_back(driver)
    driver.delete("Pod", "big")
    driver.delete("Pod", "c")
    driver.apply(pod("c", gpus=4, node="n0"), pod("next", gpus=8))
    driver.run(3500)
    assert driver.evicted == ["a"]
    driver.run(160)
    assert driver.evicted == ["a", "new-a"]


def test_a_gang_that_goes_whole_moves_whole_and_within_one_rack():
    racks = [node(name, labels={"rack": name[0]}) for name in ("a0", "a1", "b0", "b1", "c0")]
    level = {"schedulingConstraints": {"topology": [{"key": "rack"}]}}
    group = pod_group("g", 2, disruptionMode="PodGroup", **level)
    group["metadata"]["annotations"] = {MOVABLE: "true"}
    members = owned([pod(f"g-{x}", gpus=4, group="g", node=f"a{x}") for x in range(2)])
    fixed = [pod(f"f-{x}", gpus=4, node=x) for x in ("a1", "b0", "b1", "c0")]
    driver = waited(racks, group, members, fixed, BIG)
    driver.run()
    assert come_back(driver) == {"big": "a0", "new-g-0": "b0", "new-g-1": "b1"}


@pytest.mark.parametrize(("suspend", "moved"), [(True, ["j-0"]), (False, [])])
def test_a_job_is_not_moved_if_that_would_fail_it(suspend, moved):
    owner = job("j", 1, {MOVABLE: "true"}, backoffLimit=0)
    owner["metadata"]["uid"] = "j"
    member = owned_by(owner, "j-0", node="n0")
    member["spec"]["containers"] = A["spec"]["containers"]
    driver = waited(nodes(2), owner, member, C, BIG, config={"jobs": {"suspend": suspend}})
    driver.run()
    assert driver.evicted == moved


def test_a_gang_of_8_gets_whole_nodes_among_small_jobs():
    rng, running = random.Random(0), []
    for number in range(64):
        running += [movable(f"s{number}-{x}", f"n{number}", 1) for x in range(rng.randint(3, 7))]
    driver = waited(nodes(64), running, gang("g", 8, gpus=8))
    driver.run()
    assert len(driver.evicted) == 24
    assert len(come_back(driver)) == 8 + 24


def packs(sizes, rooms):
    return not sizes or any(
        packs(sizes[1:], [*rooms[:at], room - sizes[0], *rooms[at + 1 :]])
        for at, room in enumerate(rooms)
        if room >= sizes[0] and room not in rooms[:at]
    )


def fewest_moves(free, movers, wanted):
    for count in range(len(movers) + 1):
        for chosen in combinations(movers, count):
            rooms = [
                room + sum(x for at, x in chosen if at == row) for row, room in enumerate(free)
            ]
            if packs(sorted([*wanted, *(gpus for _, gpus in chosen)], reverse=True), rooms):
                return count
    return None


@pytest.mark.parametrize("seed", range(150))
def test_it_moves_as_few_as_brute_force(seed):
    rng = random.Random(seed)
    free, movers, running = [8] * rng.randint(2, 5), [], []
    for row in range(len(free)):
        for number in range(rng.randint(1, 3)):
            if (gpus := rng.choice([1, 1, 2, 2, 3, 4])) <= free[row]:
                free[row] -= gpus
                consents = rng.random() < 0.85
                made = movable(f"p{row}-{number}", f"n{row}", gpus)
                running.append(made if consents else without(made, "annotations"))
                movers += [(row, gpus)] * consents
    wanted = [rng.choice([6, 8, 8])] * rng.randint(1, 2)
    driver = waited(nodes(len(free)), running, gang("g", len(wanted), gpus=wanted[0]))
    started = driver.run() | come_back(driver)
    fewest = fewest_moves(free, movers, wanted)
    assert len(driver.evicted) == (fewest or 0)
    assert len(started) == (0 if fewest is None else fewest + len(wanted))
