"""Starts, stops and restarts, of the scheduler and of the API server."""

import signal

from e2e.observing import event_reasons, group_condition, pod_condition
from gangline.model.kinds import LEASE, POD, POD_GROUP
from gangline.testing import gang, node, pod

pytest_plugins = ["e2e.proxy"]


def test_a_restart_waits_for_every_list_and_repeats_no_write(api, proxy, start_scheduler):
    def told(name):
        return event_reasons(api, POD, name) == ["FailedScheduling"]

    api.create_all([node("n"), *gang("a", 2, gpus=4), *gang("b", 2, gpus=4)])
    config = {"apiVersion": "gangline.dev/v1", "kind": "SchedulerConfiguration"}
    config["queue"] = {"sweepSeconds": 0.05}
    first = start_scheduler(config=config)
    first.wait_for(lambda: group_condition(api, "a").get("status") == "True")
    first.wait_for(lambda: told("b-0") and told("b-1") and event_reasons(api, POD_GROUP, "b"))
    assert first.stop() == 0

    # Without the nodes, a cycle would tell the pods that the cluster has none.
    nodes = proxy.hold(r"GET /api/v1/nodes\?limit=500")
    second = start_scheduler(config=config, kubeconfig=proxy.kubeconfig)
    second.wait_for(lambda: nodes.hits and proxy.seen(r"/pods\?.*watch"))
    nodes.stop()
    # Reports go out in order, so those of `a` and `b` were due before each of these.
    for name in ("marker-0", "marker-1"):
        api.create(pod(name, gpus=9))
        second.wait_for(lambda name=name: told(name))
    assert [line for line in proxy.seen("^PATCH") if "marker" not in line] == []
    assert len(proxy.seen("^PATCH")) == len(proxy.seen("^POST .*/events")) == 2
    assert told("b-0")


def test_a_leader_finishes_its_gang_on_sigterm_and_hands_over(api, proxy, start_scheduler):
    def holder():
        return api.get(LEASE, "gangline", "kube-system")["spec"].get("holderIdentity")

    held = proxy.hold("POST .*/pods/a-1/binding")
    api.create_all([node("n"), *gang("a", 2)])
    leader = start_scheduler(leader_elect=True, kubeconfig=proxy.kubeconfig)
    leader.wait_for(lambda: held.hits)
    first = holder()
    standby = start_scheduler(leader_elect=True)
    standby.wait_for_log("Waiting for the lease")

    leader.send_signal(signal.SIGTERM)
    leader.wait_for_log("Stopping")
    api.create_all(gang("b", 2))
    assert (holder(), set(api.bindings())) == (first, {"a-0"})
    held.stop()
    assert leader.wait_for_exit() == 0
    assert holder() != first
    standby.wait_for(lambda: len(api.bindings()) == 4)
    assert len(proxy.seen("/binding")) == 2
    assert "Traceback" not in leader.log


def test_scheduling_goes_on_after_the_api_server_restarts(api, control_plane, scheduler):
    api.create_all([node("n"), *gang("a", 2, gpus=4), *gang("b", 2, gpus=4)])
    scheduler.wait_for(lambda: pod_condition(api, "b-0").get("reason") == "Unschedulable")
    control_plane.restart_api_server()
    api.delete(POD, "a-0")
    api.delete(POD, "a-1")
    scheduler.wait_for(lambda: len(api.bindings("b")) == 2, timeout=60)
    assert "Traceback" not in scheduler.log
