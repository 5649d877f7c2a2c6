"""What must not be taken for granted: old answers and demands, holds' victims, and nodes."""

import numpy as np
import pytest

from gangline.engine.decisions import Answer, SolveRequest
from gangline.engine.framework.quarantine import POLLED
from gangline.plugin import Demand, Plugin, hook
from gangline.testing import gang, node, pod, pod_group
from tests.evicting_driver import EvictingDriver


def after_a_useless_answer(driver, answer):
    decision = driver.scheduler.step(0)
    assert isinstance(decision.outcome, SolveRequest)
    driver.scheduler.answer(decision.key, answer)
    assert (driver.run(), driver.evicted) == ({}, [])
    return driver.run(after=2)


@pytest.mark.parametrize(
    "answer",
    [Answer(complete=False), Answer([[0]], evicted=np.array([False]))],
    ids=["failed", "discarded"],
)
def test_a_search_for_victims_that_was_not_complete_is_repeated(answer):
    driver = EvictingDriver(node("n"), pod("low", gpus=8, node="n"), pod("top", gpus=8, priority=1))
    after_a_useless_answer(driver, answer)
    assert driver.evicted == ["low"]


class Licences(Plugin):
    """A node has one licence. It is polled for how many each pod takes."""

    each = 0

    @hook
    def polled(self, data):
        self.each = data

    @hook
    def filter_additive(self, cluster):
        pods = np.array([len(cluster.pods_on(row)) for row in range(cluster.nodes.size)])
        return Demand("licence", self.each, 1 - self.each * pods, "lack a licence")


def test_what_victims_hold_is_asked_again_after_a_plugin_has_changed():
    driver = EvictingDriver(node("n"), pod("low", node="n"), plugins={"licences": Licences})
    driver.apply(pod("huge", gpus=9, priority=1))
    driver.run()
    driver.scheduler.tell_plugin(driver.scheduler.plugins.polled[0], POLLED, 1)
    driver.apply(pod("top", priority=1))
    driver.run()
    assert driver.evicted == ["low"]


def test_a_hold_does_not_count_on_evicting_what_the_policy_forbids():
    own = {"plugins": [{"name": "preemption", "args": {"victims": "OwnSchedulerNames"}}]}
    driver = EvictingDriver(
        *map(node, "abcd"),
        *(pod(f"theirs-{x}", gpus=8, node=x, scheduler="other") for x in "ab"),
        *(pod(f"ours-{x}", gpus=1, node=x, priority=9) for x in "cd"),
        *gang("big", 2, gpus=8, priority=5),
        config=own,
        names=["gangline"],
    )
    driver.run(after=3600)
    assert driver.held("big").node_names == ("c", "d")


def test_a_namespace_avoids_a_node_only_once_the_refused_pod_is_accepted_elsewhere():
    driver = EvictingDriver(node("a"), node("b"), pod("odd"))
    driver.refused = {"odd"}
    driver.run()
    driver.apply(pod("other"))
    assert driver.run()["other"] == "a"

    driver.delete("Pod", "odd")
    driver.apply(pod("first"))
    plan = driver.scheduler.step(driver.now).outcome
    ((first, host),) = plan.placements
    driver.scheduler.note_refusal(plan, first, host, driver.now)
    driver.scheduler.settle(plan, [first], "denied", driver.now)
    assert (host, driver.run()) == ("a", {"first": "b"})
    driver.apply(pod("second", gpus=8), pod("elsewhere", gpus=8, namespace="tenant"))
    assert driver.run() == {"second": "b", "elsewhere": "a"}


def asking_for(**resources):
    spec = {"minMember": 1, "minResources": resources}
    group = pod_group("g") | {"apiVersion": "scheduling.volcano.sh/v1beta1", "spec": spec}
    member = pod("g-0", gpus=8, priority=9)
    member["metadata"]["annotations"] = {"scheduling.k8s.io/group-name": "g"}
    return [*map(node, "abc"), *(pod(f"low-{x}", gpus=8, node=x) for x in "abc"), group, member]


@pytest.mark.parametrize(("gpus", "victims"), [(8, 1), (9, 2), (16, 2), (24, 3), (25, 0)])
def test_a_group_evicts_for_its_min_resources_if_that_is_enough(gpus, victims):
    driver = EvictingDriver(*asking_for(**{"nvidia.com/gpu": gpus}))
    driver.run()
    assert len(driver.evicted) == victims


def test_a_group_starts_although_a_replacement_takes_the_rest_of_its_min_resources():
    driver = EvictingDriver(*asking_for(**{"nvidia.com/gpu": 16}))
    driver.run()
    ((_, host),) = driver.rounds[0].plan.placements
    (other,) = {each.node for each in driver.rounds[0].victims} - {host}
    driver.delete("Pod", f"low-{other}")
    driver.apply(pod("replacement", gpus=8, node=other))
    assert driver.run() == {}
    driver.let_victims_leave()
    assert (driver.run(), len(driver.rounds)) == ({"g-0": host}, 1)


def test_a_preemptor_goes_on_as_soon_as_the_budgets_can_be_read_again():
    driver = EvictingDriver(node("n"), pod("low", gpus=8, node="n"), pod("top", gpus=8, priority=1))
    driver.scheduler.let_messages_go_stale()
    driver.scheduler.set_doubtful("poddisruptionbudgets.policy", True, "preemption")
    driver.run()
    assert "plugin preemption cannot read poddisruptionbudgets" in driver.condition("top").message
    driver.scheduler.set_doubtful("poddisruptionbudgets.policy", False, "preemption")
    driver.run()
    assert driver.evicted == ["low"]


def test_a_plugin_sees_only_real_pods_and_victims_that_have_nodes():
    class Strict(Plugin):
        @hook
        def pods_moved(self, pods):
            assert all(each.uid for each in pods)

        @hook
        def victim_cost(self, victims):
            asked.extend(victims.pods(each)[0].node for each in range(len(victims)))

    asked = []
    driver = EvictingDriver(
        *map(node, "ab"),
        pod("long", gpus=8, node="a", priority=9),
        *gang("big", 2, gpus=8, priority=5),
        plugins={"strict": Strict},
    )
    driver.run(after=3600)
    driver.refused = {"small"}
    driver.apply(pod("small", gpus=1))
    driver.run()
    driver.refused = set()
    assert driver.run(after=1) == {"small": "b"}
    assert asked and all(asked)
