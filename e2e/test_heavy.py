"""A heavy gang on the real server: it is decided in another process, and others go on."""

from e2e.bench.clusters import HOST_LABEL, one_per, racked_nodes
from e2e.observing import group_condition
from gangline.model.kinds import POD
from gangline.testing import gang, pod
from tests.plugins.peers import apart, term

CONFIG = {"apiVersion": "gangline.dev/v1", "kind": "SchedulerConfiguration"}


def test_a_heavy_gang_starts_and_one_past_a_limit_stops_nobody(api, start_scheduler):
    too_many = apart(*(term(HOST_LABEL, f"app-{number}") for number in range(300)))
    api.bulk_create(racked_nodes(600))
    api.bulk_create(gang("heavy", 600, gpus=1, affinity=one_per(HOST_LABEL, "heavy")))
    api.create_all([*gang("past", 2, affinity=too_many), pod("lone")])
    scheduler = start_scheduler()
    scheduler.wait_for(lambda: "lone" in api.bindings())
    scheduler.wait_for(lambda: len(set(api.bindings("heavy").values())) == 600)
    condition = scheduler.wait_for(lambda: group_condition(api, "past"))
    assert "300 affinity and spread terms in one pod" in condition["message"]
    assert "A search failed" not in scheduler.log


def test_a_lone_pod_does_not_wait_for_all_the_binds_of_a_large_gang(api, start_scheduler):
    api.bulk_create([*racked_nodes(20), *gang("large", 1000)])
    scheduler = start_scheduler(config=CONFIG | {"binding": {"concurrency": 2}})
    scheduler.wait_for(lambda: api.get(POD, "large-0")["spec"].get("nodeName"))
    api.create(pod("lone"))
    scheduler.wait_for(lambda: len(api.bindings()) == 1001)
    written = {x["metadata"]["name"]: int(x["metadata"]["resourceVersion"]) for x in api.list(POD)}
    assert written["lone"] < max(written.values())
