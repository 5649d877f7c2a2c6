"""What holds after any history. The oracles read the manifests, not the engine's own sums."""

from collections import Counter
from random import Random

import pytest

from gangline.state.trial import Trial
from gangline.testing import GPU, GROUP_LABEL
from tests.driver import Driver
from tests.state.histories import change_something, snapshot

# No sweep, so that a wake-up that was missed shows as a difference.
CONFIG = {"queue": {"sweepSeconds": 86_400}}
PAST_BACKOFF = 11

pytestmark = pytest.mark.parametrize("seed", range(25))


def history(seed, rounds=20):
    rng, driver = Random(seed), Driver(config=CONFIG)
    for _ in range(rounds):
        for _ in range(rng.randint(1, 10)):
            change_something(driver, rng)
        yield driver


def pods(driver):
    return {name: body for (kind, name), body in driver.objects.items() if kind == "Pod"}


def phase(pod):
    return pod.get("status", {}).get("phase")


def requests(pod):
    asked = pod["spec"]["containers"][0]["resources"]["requests"]
    return Counter({"pods": 1, "cpu": int(asked["cpu"]), GPU: int(asked.get(GPU, 0))})


def test_no_bind_overfills_a_node_or_breaks_its_rules(seed):
    for driver in history(seed):
        for name, host in driver.run(PAST_BACKOFF).items():
            node, pod = driver.objects["Node", host], driver.objects["Pod", name]
            there = [each for each in pods(driver).values() if each["spec"].get("nodeName") == host]
            used = sum((requests(each) for each in there if not phase(each)), Counter())
            for resource in +requests(pod):
                assert used[resource] <= int(node["status"]["allocatable"].get(resource, 0))
            closed = node["spec"]["unschedulable"] or node["spec"].get("taints")
            assert pod["spec"].get("tolerations") or not closed
            assert pod["spec"].get("nodeSelector", {}).items() <= node["metadata"]["labels"].items()
            assert not pod["spec"].get("schedulingGates")


def test_no_plan_is_partial(seed):
    for driver in history(seed):
        bound = driver.run(PAST_BACKOFF)
        groups = {
            n: each["metadata"]["labels"].get(GROUP_LABEL) for n, each in pods(driver).items()
        }
        seats = Counter(
            groups[name]
            for name, pod in pods(driver).items()
            if phase(pod) == "Succeeded"
            or (
                pod["spec"].get("nodeName")
                and not (phase(pod) or pod["metadata"].get("deletionTimestamp"))
            )
        )
        for group in {groups[name] for name in bound} - {None}:
            policy = driver.objects["PodGroup", group]["spec"]["schedulingPolicy"]
            assert seats[group] >= policy.get("gang", {}).get("minCount", 1)


def test_incremental_state_and_decisions_equal_those_rebuilt_from_scratch(seed):
    for driver in history(seed):
        manifests = list(driver.objects.values())
        Random(seed).shuffle(manifests)
        rebuilt = Driver(*manifests, config=CONFIG)
        clusters = driver.scheduler.view.cluster, rebuilt.scheduler.view.cluster
        assert snapshot(clusters[0]) == snapshot(clusters[1])
        assert driver.run(PAST_BACKOFF) == rebuilt.run()
        assert snapshot(clusters[0]) == snapshot(clusters[1])


def test_the_undo_log_restores_every_checkpoint(seed):
    *_, driver = history(seed)
    rng, store = Random(seed), driver.scheduler.view
    cluster, reserved = store.cluster, []
    rows = [cluster.nodes.row(name) for name in snapshot(cluster)]

    def state():
        return snapshot(cluster), dict(cluster.placed), cluster.version, list(reserved)

    before, saved = state(), []
    with Trial(cluster, reserved.remove) as trial:
        for _ in range(40):
            saved.append((trial.checkpoint(), state()))
            placed = rng.random() < 0.5
            pool = [pod for pod in store.pods.values() if (pod.key in cluster.placed) == placed]
            chosen = rng.sample(pool, rng.randint(0, len(pool)))
            if placed:
                trial.remove(chosen)
            else:
                if chosen and chosen[0] not in reserved:
                    trial.reserving(chosen[0])
                    reserved.append(chosen[0])
                trial.add(chosen, rng.choices(rows, k=len(chosen)))
            if rng.random() < 0.3:
                del saved[rng.randrange(len(saved)) + 1 :]
                checkpoint, expected = saved.pop()
                trial.rollback(checkpoint)
                assert state() == expected
    assert state() == before
