"""Holds as time passes: they begin, stall, are shared and end."""

from gangline.testing import gang, node, pod
from tests.evicting_driver import EvictingDriver

AFTER, STALL = 300, 3600
# Objects are created in the driver's first seconds.
DUE = AFTER + 100


def busy(**used):
    return [*map(node, used), *(pod(f"on-{n}", node=n, gpus=gpus) for n, gpus in used.items())]


def run_for(driver, seconds):
    bindings = {}
    for _ in range(seconds // 60):
        bindings |= driver.run(after=60)
    return bindings


def test_a_hold_begins_at_the_threshold_and_collects_nodes_until_the_gang_starts():
    driver = EvictingDriver(*busy(n0=8, n1=8), *gang("g", 2, gpus=8))
    driver.run()
    assert driver.held("g") is None
    driver.run(after=DUE)
    assert driver.held("g").node_names == ("n0", "n1")
    driver.apply(pod("small", gpus=1))
    driver.delete("Pod", "on-n0")
    assert driver.run(after=1) == {}
    driver.delete("Pod", "on-n1")
    assert set(driver.run(after=1)) == {"g-0", "g-1"}


def test_a_hold_that_stalls_moves():
    driver = EvictingDriver(*busy(n0=1, n1=1, n2=2, n3=2), *gang("g", 2, gpus=8))
    driver.run(after=DUE)
    run_for(driver, STALL - 120)
    assert driver.held("g").node_names == ("n0", "n1")
    run_for(driver, 240)
    assert driver.held("g").node_names == ("n2", "n3")


def test_a_hold_that_stalls_and_cannot_move_is_dropped_for_a_while():
    driver = EvictingDriver(*busy(n0=1), *gang("g", 2, gpus=4), pod("small", gpus=1))
    assert driver.run(after=DUE) == run_for(driver, STALL - 120) == {}
    assert run_for(driver, 240) == {"small": "n0"}
    assert driver.held("g") is None
    run_for(driver, STALL + 120)
    assert driver.held("g").node_names == ("n0",)


def test_a_hold_that_makes_progress_stays():
    driver = EvictingDriver(*busy(n0=1, n1=7), pod("brief", node="n0", gpus=1))
    driver.apply(*gang("g", 2, gpus=4))
    driver.run(after=DUE)
    run_for(driver, STALL // 2)
    driver.delete("Pod", "brief")
    run_for(driver, STALL - 300)
    assert driver.held("g").node_names == ("n0",)


def test_namespaces_share_the_holds():
    gangs = {"a1": "a", "a2": "a", "a3": "a", "b1": "b"}
    driver = EvictingDriver(*busy(**{f"n{i}": 1 for i in range(16)}))
    for name, namespace in gangs.items():
        driver.apply(*gang(name, 2, gpus=8, namespace=namespace))
    driver.run(after=DUE)
    run_for(driver, 120)
    assert [name for name in gangs if driver.held(name, gangs[name])] == ["a1", "b1"]


def test_the_share_is_offered_on_when_a_hold_ends():
    driver = EvictingDriver(*busy(n0=5, n1=6, n2=7, n3=8))
    for name in "xyz":
        driver.apply(*gang(name, 2, gpus=4))
    driver.run(after=DUE)
    assert [name for name in "xyz" if driver.held(name)] == ["x"]
    driver.delete("Pod", "on-n0")
    assert driver.run() == {"x-0": "n0", "x-1": "n0"}
    assert [name for name in "yz" if driver.held(name)] == ["y"]
    driver.delete("Pod", "y-0")
    driver.run()
    assert driver.held("z")


def test_a_holder_preempts_its_backfill_once_the_rest_is_free():
    blocker = pod("blocker", node="n0", gpus=8, priority=99)
    driver = EvictingDriver(node("n0"), node("n1"), blocker, *gang("g", 2, gpus=8, priority=10))
    driver.run(after=DUE)
    driver.apply(pod("peer", gpus=1, priority=10), pod("filler", gpus=1))
    assert run_for(driver, 120) == {"filler": "n1"}
    assert driver.evicted == []
    driver.delete("Pod", "blocker")
    assert driver.run(after=1) == {}
    assert driver.evicted == ["filler"]
    driver.let_victims_leave()
    assert set(driver.run()) == {"g-0", "g-1"}
