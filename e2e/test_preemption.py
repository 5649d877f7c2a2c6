"""Preemption on the real server. No kubelet runs, so a victim stays until the test removes it."""

import json

import pytest

from e2e.observing import group_condition
from e2e.preempting import CLASSES, HIGH, mark, nominations, refused, terminating
from e2e.proxy import FaultProxy
from gangline.model.kinds import EVENT, POD, POD_GROUP
from gangline.testing import gang, node, pod, pod_group

CONFIG = {
    "apiVersion": "gangline.dev/v1",
    "kind": "SchedulerConfiguration",
    "priorities": {"victimPatienceSeconds": 1},
}


class Restartable:
    def __init__(self, start):
        self._start = start
        self.process = start()

    def crash(self):
        self.process.kill()

    def start(self):
        self.process = self._start()


@pytest.fixture(scope="module")
def proxy(shared_control_plane):
    with FaultProxy(shared_control_plane) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def scheduler(start_shared_scheduler, proxy):
    return Restartable(lambda: start_shared_scheduler(kubeconfig=proxy.kubeconfig, config=CONFIG))


@pytest.fixture
def until(scheduler):
    return lambda condition: scheduler.process.wait_for(condition)


@pytest.fixture
def given(api, until):
    """Creates the cluster, and returns once the scheduler has seen its nodes and pods."""

    def create(*manifests):
        api.create_all([*CLASSES, *manifests, pod("probe", gpus=9)])
        nodes = sum(each["kind"] == "Node" for each in manifests)
        until(lambda: f" {nodes} node" in (refused(api, "probe") or ""))

    return create


def full(prefix, count, **spec):
    """The proxy outlives a test, so each test has pod names of its own."""
    nodes = [node(f"n{i}") for i in range(count)]
    return nodes + [pod(f"{prefix}-{i}", node=f"n{i}", gpus=8, **spec) for i in range(count)]


def whole(name, count):
    return [pod_group(name, count, disruptionMode="PodGroup"), *full(name, count, group=name)]


def deletes(proxy, name):
    """The options of each delete that was no dry run."""
    sent = map(json.loads, proxy.bodies(f"DELETE .*/pods/{name}$"))
    return [options for options in sent if "dryRun" not in options]


def preempted_events(api, name, namespace="default"):
    return [each for each in api.events(name, namespace) if each["reason"] == "Preempted"]


def test_slow_victims_are_told_and_deleted_once_and_their_room_is_kept(api, proxy, given, until):
    given(*full("slow", 3))
    api.create_all(gang("g", 2, gpus=8, **HIGH))
    until(lambda: len(terminating(api)) == 2)
    victims = {name: api.get(POD, name) for name in terminating(api)}
    hosts = sorted(each["spec"]["nodeName"] for each in victims.values())
    assert sorted(nominations(api).values()) == hosts
    held = until(lambda: api.get(POD_GROUP, "g").get("status", {}).get("held"))
    assert held == {"reason": "Preemption", "nodes": 2, "nodeNames": hosts}
    for name, victim in victims.items():
        assert victim["metadata"]["deletionGracePeriodSeconds"] == 30
        assert (
            mark(api, name).items() >= {"status": "True", "reason": "PreemptionByScheduler"}.items()
        )
        (event,) = until(lambda name=name: preempted_events(api, name))
        assert "by PodGroup g " in event["message"]

    first, last = victims
    api.delete(POD, first)
    api.create(pod("rival", gpus=8))
    assert "promised" in until(lambda: refused(api, "rival"))
    assert terminating(api) == [last]
    api.delete(POD, last)
    until(lambda: sorted(api.bindings("g").values()) == hosts)
    until(lambda: "held" not in api.get(POD_GROUP, "g")["status"])
    assert not terminating(api)
    for name, victim in victims.items():
        [options] = deletes(proxy, name)
        assert options["preconditions"].pop("resourceVersion")
        assert options == {"preconditions": {"uid": victim["metadata"]["uid"]}}


def test_the_room_is_kept_across_a_restart(api, proxy, scheduler, given, until):
    given(*full("kept", 3))
    api.create_all(gang("g", 2, gpus=8, **HIGH))
    until(lambda: len(terminating(api)) == 2)
    (first, last), nominated = terminating(api), nominations(api)
    scheduler.crash()
    api.delete(POD, first)
    api.create(
        pod("peer", gpus=1, nodeSelector={"kubernetes.io/hostname": f"n{first[-1]}"}, **HIGH)
    )
    scheduler.start()
    assert "promised" in until(lambda: refused(api, "peer"))
    assert (terminating(api), nominations(api)) == ([last], nominated)
    api.delete(POD, last)
    until(lambda: api.bindings("g") == nominated)
    assert len(deletes(proxy, r"kept-\d")) == 2


def test_nominations_are_cleared_when_the_room_is_lost(api, given, until):
    given(*full("lost", 1))
    api.create(pod("first", gpus=8, priorityClassName="middle"))
    until(lambda: terminating(api) and nominations(api) == {"first": "n0"})
    api.create(pod("second", gpus=8, **HIGH))
    until(lambda: "second" in nominations(api))
    api.delete(POD, "lost-0")
    until(lambda: api.bindings() == {"second": "n0"})
    until(lambda: "first" not in nominations(api) and refused(api, "first"))


def test_a_victim_that_never_leaves_is_given_up_on(api, proxy, given, until):
    given(*full("stuck", 2, terminationGracePeriodSeconds=1))
    api.create(pod("top", gpus=8, **HIGH))
    (stuck,) = until(lambda: terminating(api))
    (other,) = until(lambda: set(terminating(api)) - {stuck})
    api.delete(POD, other)
    until(lambda: api.bindings().get("top") == f"n{other[-1]}")
    assert len(deletes(proxy, stuck)) == 1


@pytest.mark.parametrize(
    ("name", "failing"),
    [
        ("bind", "POST .*/pods/bind-top-1/binding"),
        ("delete", "DELETE .*/pods/delete-1"),
        ("mark", "PATCH .*/pods/mark-1/status"),
    ],
    ids=["a bind's dry run", "a delete's dry run", "a mark"],
)
def test_a_refusal_evicts_nothing_and_leaves_no_mark(api, proxy, given, until, name, failing):
    given(*whole(name, 2))
    refusal = proxy.refuse(failing, 403)
    api.create_all(gang(f"{name}-top", 2, gpus=8, **HIGH))
    until(lambda: "403" in group_condition(api, f"{name}-top").get("message", ""))
    until(lambda: not nominations(api) and not mark(api, f"{name}-0"))
    assert not terminating(api)
    assert f"{name}-1" not in group_condition(api, f"{name}-top")["message"]
    refusal.stop()
    until(lambda: len(terminating(api)) == 2)


def test_nobody_is_evicted_for_a_preemptor_that_goes_at_the_last_moment(api, proxy, given, until):
    given(*whole("spared", 2))
    marking = proxy.hold("PATCH .*/pods/spared-1/status")
    api.create(pod("top", gpus=8, **HIGH))
    until(lambda: marking.hits and mark(api, "spared-0"))
    api.delete(POD, "top")
    api.create(pod("witness"))
    until(lambda: "witness" in api.bindings())
    marking.stop()
    until(lambda: not mark(api, "spared-0") and not mark(api, "spared-1"))
    assert not terminating(api)


def test_an_interrupted_eviction_of_a_whole_group_is_finished(api, proxy, scheduler, given, until):
    given(*whole("torn", 2))
    marking = proxy.hold("PATCH .*/pods/torn-1/status")
    api.create(pod("top", gpus=8, **HIGH))
    until(lambda: marking.hits)
    outage = proxy.refuse("DELETE .*/pods/torn-1")
    marking.stop()
    until(lambda: terminating(api) == ["torn-0"])
    scheduler.crash()
    api.delete(POD, "top")
    api.delete(POD, "torn-0")
    outage.stop()
    scheduler.start()
    until(lambda: terminating(api) == ["torn-1"])


def test_a_tenant_cannot_raise_its_own_priority(api, given, until):
    given(*full("safe", 1, priorityClassName="middle"))
    api.create_all(gang("number", 1, gpus=8, group_spec={"priority": 1000}))
    api.create_all(gang("class", 1, gpus=8, group_spec=HIGH))
    until(lambda: refused(api, "number-0") and refused(api, "class-0"))
    assert not terminating(api) and not nominations(api)


def test_a_disruption_budget_outweighs_priority_but_never_blocks(api, given, until):
    spec = {"selector": {"matchLabels": {"app": "db"}}, "minAvailable": 1}
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "spec": spec}
    given(
        budget | {"metadata": {"name": "db"}},
        *full("guarded", 1, labels={"app": "db"}),
        node("n1"),
        pod("dearer", node="n1", gpus=8, priorityClassName="middle"),
    )
    api.create(pod("first", gpus=8, **HIGH))
    assert until(lambda: terminating(api)) == ["dearer"]
    api.create(pod("second", gpus=8, **HIGH))
    until(lambda: terminating(api) == ["dearer", "guarded-0"])


def test_no_message_names_another_tenants_objects(api, given, until):
    for tenant in ("alpha", "beta"):
        api.create_namespace(tenant)
    given(*full("alpha-job", 1, namespace="alpha"))
    group, _ = api.create_all(gang("beta-job", 1, gpus=8, namespace="beta", **HIGH))
    (event,) = until(lambda: preempted_events(api, "alpha-job-0", "alpha"))
    assert group["metadata"]["uid"] in event["message"]
    api.create(pod("alpha-next", gpus=8, namespace="alpha"))
    until(lambda: api.events("alpha-next", "alpha") and api.events("beta-job", "beta"))
    until(lambda: refused(api, "beta-job-0", "beta"))
    for tenant, other in [("alpha", "beta"), ("beta", "alpha")]:
        assert other not in json.dumps([api.list(k, tenant) for k in (POD, POD_GROUP, EVENT)])
