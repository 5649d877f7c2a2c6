"""A leader that dies or is cut off, and the requests that it leaves on their way."""

import json

import pytest

from e2e.observing import attempt, pod_condition
from e2e.recovering import binding, configuration, owned_gang, released
from gangline.model.kinds import LEASE, NODE, POD
from gangline.testing import ApiError, node, pod

pytest_plugins = ["e2e.proxy"]

POD_LIST = r"GET /api/v1/pods\?(?!.*watch=true)"
ELECTION = {"leaseSeconds": 3, "renewDeadlineSeconds": 2.5, "retrySeconds": 0.2}


@pytest.fixture
def start(start_scheduler):
    def start(release_after=60, **options):
        binding = {"releaseAfterSeconds": release_after}
        config = configuration(leaderElection=ELECTION, binding=binding)
        process = start_scheduler(leader_elect=True, config=config, **options)
        process.wait_for_log("Waiting to lead", timeout=90)
        return process

    return start


def assert_fenced_off(api, proxy, pattern, **options):
    """The dead leader's request, sent now, is refused for naming an old version."""
    method, path = proxy.seen(pattern)[0].split()
    with pytest.raises(ApiError, match="409"):
        api.transport.request(method, path, json.loads(proxy.bodies(pattern)[0]), **options)


def test_a_new_leader_fences_a_late_bind_and_finishes_the_attempt(api, proxy, start):
    held = proxy.hold(binding("g-1"))
    api.create_all([node("n"), *owned_gang("g", 2)])
    leader = start(kubeconfig=proxy.kubeconfig)
    leader.wait_for(lambda: held.hits and api.bindings())
    leader.kill()
    api.patch(NODE, "n", {"spec": {"unschedulable": True}})
    successor = start()
    successor.wait_for(lambda: pod_condition(api, "g-1").get("reason") == "Unschedulable")
    assert "gangline.dev/fenced-by" in api.get(POD, "g-1")["metadata"]["annotations"]
    assert_fenced_off(api, proxy, binding("g-1"))
    api.create(node("other"))
    successor.wait_for(lambda: api.bindings() == {"g-0": "n", "g-1": "other"})
    assert attempt(api, "g-0") == attempt(api, "g-1")


def test_a_new_leader_fences_a_late_delete_and_mark_and_finishes_the_release(api, proxy, start):
    delete, mark = "DELETE .*/pods/begun-0$", "PATCH .*/pods/spared-0/status"
    faults = [proxy.hold(delete), proxy.hold(mark, times=1)]
    proxy.refuse(binding(r"\w+-1"), 403)
    api.create_all([node("n"), *owned_gang("begun", 2), *owned_gang("spared", 2)])
    leader = start(release_after=0.1, kubeconfig=proxy.kubeconfig)
    leader.wait_for(lambda: all(fault.hits for fault in faults))
    leader.kill()

    # Its own delete is held too, so that only the fence has touched the pod.
    successor = start(kubeconfig=proxy.kubeconfig)
    successor.wait_for(lambda: len(proxy.seen(delete)) == 2)
    assert_fenced_off(api, proxy, delete)
    assert_fenced_off(api, proxy, mark, content_type="application/strategic-merge-patch+json")
    for fault in faults:
        fault.stop()
    successor.wait_for(lambda: released(api) == {"begun-0": "GangHalfStarted"})


def test_a_leader_that_cannot_renew_stops_writing_before_its_lease_ends(api, proxy, start):
    def holder():
        return api.get(LEASE, "gangline", "kube-system")["spec"]["holderIdentity"]

    # The bind is in doubt, so the leader keeps writing for as long as it may.
    busy = proxy.refuse(binding("g-1") + "|PATCH .*/pods/g-1/status", 500)
    api.create_all([node("n"), *owned_gang("g", 2)])
    leader = start(kubeconfig=proxy.kubeconfig)
    leader.wait_for(lambda: busy.hits)
    first, standby = holder(), start()
    standby.wait_for_log("Waiting for the lease")
    proxy.hold("/leases/")
    standby.wait_for(lambda: holder() != first)
    writes = proxy.seen("^(POST|PATCH|DELETE)")
    assert leader.wait_for_exit() == 1
    assert "Lost the lease" in leader.log
    assert "Traceback" not in leader.log
    standby.wait_for(lambda: len(api.bindings()) == 2)
    assert proxy.seen("^(POST|PATCH|DELETE)") == writes
    assert attempt(api, "g-0") == attempt(api, "g-1")


def test_a_standby_writes_nothing_and_takes_over_without_listing_the_pods_again(api, proxy, start):
    api.create_all([node("n"), *owned_gang("first", 2, gpus=4)])
    leader = start()
    leader.wait_for(lambda: len(api.bindings()) == 2)
    standby = start(kubeconfig=proxy.kubeconfig)
    standby.wait_for_log("Standing by")
    api.create_all(owned_gang("second", 2, gpus=4))
    leader.wait_for(lambda: pod_condition(api, "second-1"))
    assert not proxy.seen("^(POST|PUT|PATCH|DELETE) (?!.*selfsubjectaccessreviews)")

    lists = proxy.seen(POD_LIST)
    leader.stop()
    api.create(node("other"))
    standby.wait_for(lambda: len(api.bindings()) == 4)
    assert proxy.seen(POD_LIST) == lists


def test_a_standby_whose_watch_is_stuck_sees_the_last_leaders_binds_first(api, proxy, start):
    leader = start()
    leader.wait_for_log("Scheduling")
    api.create_all([node("n", unschedulable=True), *owned_gang("late", 1, gpus=8)])
    proxy.hold(r"GET /api/v1/pods\?.*watch=true", times=1)
    standby = start(kubeconfig=proxy.kubeconfig)
    standby.wait_for_log("Standing by")
    api.create(pod("urgent", gpus=8, tolerations=[{"operator": "Exists"}]))
    leader.wait_for(lambda: api.bindings())
    leader.stop()
    api.patch(NODE, "n", {"spec": {"unschedulable": False}})
    standby.wait_for(lambda: "lacks nvidia" in pod_condition(api, "late-0").get("message", ""))
    standby.wait_for_log("Scheduling")
    assert api.bindings() == {"urgent": "n"}
