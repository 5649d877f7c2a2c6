"""`gangline run` on a healthy cluster: what it binds, and what it says."""

import json
import subprocess
from http.client import HTTPConnection

import pytest

from e2e.observing import attempt, event_reasons, group_condition, pod_condition
from e2e.otlp import OtlpReceiver
from gangline.model.kinds import POD, POD_GROUP
from gangline.testing import gang, node, pod, pod_group
from gangline.testing.tools import LOOPBACK, find_tool, free_port


@pytest.fixture(scope="module")
def traces():
    with OtlpReceiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def port():
    return free_port()


@pytest.fixture(scope="module")
def scheduler(start_shared_scheduler, traces, port):
    return start_shared_scheduler(f"--listen={LOOPBACK}:{port}", env=traces.environment)


@pytest.fixture
def until(scheduler):
    return scheduler.wait_for


def test_two_gangs_take_turns_and_say_why(api, until, control_plane, tmp_path):
    def table():
        flags = [f"--kubeconfig={control_plane.kubeconfig}", f"--cache-dir={tmp_path}"]
        printed = subprocess.check_output([find_tool("kubectl"), *flags, "get", "gangs"], text=True)
        return [line.split()[:4] for line in printed.splitlines()]

    api.create_all([node("n0"), node("n1"), node("n2"), *gang("a", 2, gpus=8)])
    until(lambda: group_condition(api, "a").get("status") == "True")
    api.create_all(gang("b", 2, gpus=8))
    why = "1 of 2 pods fit: 3 nodes lack nvidia.com/gpu"
    until(lambda: group_condition(api, "b").get("message") == why)
    until(lambda: all(pod_condition(api, name).get("message") == why for name in ("b-0", "b-1")))
    assert {pod_condition(api, name)["reason"] for name in ("b-0", "b-1")} == {"Unschedulable"}
    assert set(api.bindings()) == {"a-0", "a-1"}
    assert table() == [
        ["NAME", "MIN", "BOUND", "STATUS"],
        ["a", "2", "2", "Scheduled"],
        ["b", "2", "0", "Unschedulable"],
    ]

    api.patch(POD, "a-0", {"status": {"phase": "Succeeded"}}, subresource="status")
    until(lambda: len(api.bindings("b")) == 2)
    until(lambda: event_reasons(api, POD_GROUP, "b")[-2:] == ["Unschedulable", "Scheduled"])
    until(lambda: event_reasons(api, POD, "b-0")[-2:] == ["FailedScheduling", "Scheduled"])
    first = attempt(api, "b-0")
    assert first == attempt(api, "b-1")
    assert first["id"] != attempt(api, "a-0")["id"]
    group = api.get(POD_GROUP, "b")["metadata"]
    assert (first["required"], first["groupUid"]) == (2, group["uid"])
    assert first["started"] >= group["creationTimestamp"]


def test_a_gang_waits_for_its_group_its_members_and_their_gates(api, until):
    def told(reason, words):
        condition = pod_condition(api, "g-0")
        return condition.get("reason") == reason and words in condition["message"]

    api.create_all([node("n"), pod("g-0", group="g")])
    until(lambda: told("WaitingForPodGroup", "PodGroup g"))
    api.create(pod_group("g", 2))
    until(lambda: told("WaitingForMembers", "1 of 2 pods exist"))
    api.create(pod("g-1", group="g", schedulingGates=[{"name": "example.com/quota"}]))
    until(lambda: told("WaitingForMembers", "held by gates"))
    assert pod_condition(api, "g-1")["reason"] == "SchedulingGated"
    assert api.bindings() == {}
    api.patch(POD, "g-1", {"spec": {"schedulingGates": None}})
    until(lambda: len(api.bindings()) == 2)


@pytest.mark.parametrize("minimum", [2, None], ids=["gang", "basic"])
def test_members_beyond_the_minimum_join_when_they_fit(api, until, minimum):
    members = [pod(f"g-{rank}", group="g", gpus=4) for rank in range(3)]
    api.create_all([node("n0"), pod_group("g", minimum), *members])
    until(lambda: "waiting to join" in group_condition(api, "g").get("message", ""))
    until(lambda: pod_condition(api, "g-2").get("reason") == "Unschedulable")
    assert group_condition(api, "g")["status"] == "True"
    assert len(api.bindings()) == 2
    api.create(node("n1"))
    until(lambda: api.get(POD_GROUP, "g")["status"]["bound"] == 3)
    assert "waiting" not in group_condition(api, "g")["message"]


def test_lone_pods_share_nodes_with_those_of_other_schedulers(api, until):
    theirs = [pod("running", gpus=8, node="n", scheduler="other"), pod("waits", scheduler="other")]
    api.create_all([node("n"), *theirs, pod("big", gpus=1), pod("small")])
    until(lambda: "lacks nvidia.com/gpu" in pod_condition(api, "big").get("message", ""))
    until(lambda: "small" in api.bindings())
    api.delete(POD, "running")
    until(lambda: set(api.bindings()) == {"big", "small"})
    assert pod_condition(api, "waits") == {}


def test_members_that_disagree_on_the_scheduler_are_told(api, until):
    api.create_all([node("n"), pod("stray", group="g", scheduler="other"), *gang("g", 2)])
    why = "members disagree on spec.schedulerName: gangline, other"
    until(lambda: group_condition(api, "g").get("message") == why)
    until(lambda: pod_condition(api, "g-0").get("reason") == "SchedulerError")
    assert (api.bindings(), pod_condition(api, "stray")) == ({}, {})


def test_a_cycle_is_one_trace_and_the_log_names_it(api, scheduler, until, traces):
    api.create_all([node("n"), *gang("traced", 2)])

    def placed():
        wanted = {"group": "default/traced", "outcome": "Scheduled"}.items()
        return [span for span in traces.named("cycle") if wanted <= span.attributes.items()]

    [cycle] = until(placed)
    until(lambda: "apply" in [span.name for span in traces.children(cycle)])
    phases = {span.name: span for span in traces.children(cycle)}
    assert (cycle.parent_id, cycle.service) == ("", "gangline")
    assert {"classify", "place", "apply"} <= set(phases)
    names = {span.name for span in traces.spans if span.trace_id == cycle.trace_id}
    assert {"taints.filter_static", "resources.filter_additive", "packing.score_additive"} <= names
    binds = [span for span in traces.children(phases["apply"]) if span.name == "bind"]
    assert {span.attributes["pod"] for span in binds} == {"default/traced-0", "default/traced-1"}
    lines = [json.loads(line) for line in scheduler.log.splitlines()]
    assert "Bound" in [line["message"] for line in lines if line.get("trace_id") == cycle.trace_id]


def test_no_span_is_a_trace_of_its_own(api, until, traces):
    api.create_all([node("n", gpus=0), pod("woken", gpus=1)])
    until(lambda: pod_condition(api, "woken"))
    api.create(node("m"))
    until(lambda: "default/woken" in [span.attributes["pod"] for span in traces.named("bind")])
    assert {span.name for span in traces.spans if not span.parent_id} == {"cycle"}


def test_probes_and_metrics(api, until, port):
    def get(path):
        connection = HTTPConnection(LOOPBACK, port, timeout=10)
        try:
            connection.request("GET", path)
            reply = connection.getresponse()
            return reply.status, reply.read().decode()
        finally:
            connection.close()

    def metric(name):
        lines = get("/metrics")[1].splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name))

    assert get("/livez") == get("/readyz") == (200, "ok\n")
    binds = 'gangline_bind_seconds_count{result="bound"}'
    before = metric(binds)
    api.create_all([node("n"), *gang("g", 2), pod("huge", gpus=9)])
    until(lambda: metric(binds) == before + 2 and metric("gangline_queued_groups") == 1)
    assert metric('gangline_cycles_total{outcome="Scheduled"}') >= 1
