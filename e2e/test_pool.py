"""An instance that is confined to a pool of nodes."""

from e2e.observing import pod_condition
from gangline.model.kinds import NODE, POD_GROUP
from gangline.testing import gang, node, pod

CONFIG = {
    "apiVersion": "gangline.dev/v1",
    "kind": "SchedulerConfiguration",
    "nodeSelector": {"pool": "a"},
}


def test_it_keeps_to_its_pool_and_counts_the_pods_of_a_node_that_joins(api, start_scheduler):
    theirs = gang("theirs", 2, gpus=3, node="out", scheduler="other")
    api.create_all([node("in", labels={"pool": "a"}), node("out"), *theirs])
    api.create_all([pod("first", gpus=8), pod("large", gpus=4), pod("small", gpus=2)])
    scheduler = start_scheduler(config=CONFIG)
    scheduler.wait_for(lambda: pod_condition(api, "small") and pod_condition(api, "large"))
    scheduler.wait_for(lambda: "first" in api.bindings())
    assert '"nodes":1,"pods":3' in scheduler.log.replace(" ", "")
    assert "status" not in api.get(POD_GROUP, "theirs")

    api.patch(NODE, "out", {"metadata": {"labels": {"pool": "a"}}}, "")

    scheduler.wait_for(lambda: "small" in api.bindings())
    assert api.bindings().keys() == {"first", "small", "theirs-0", "theirs-1"}
