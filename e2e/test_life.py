"""A Job's whole life, beside the real Job, quota, node lifecycle and eviction controllers."""

import math
import time
from threading import Event, Thread

import pytest

from e2e.crds import minimal_crd
from e2e.observing import event_reasons
from e2e.preempting import CLASSES, HIGH, terminating
from gangline.dialects.wire import timestamp
from gangline.model.attempts import MOVABLE, RELEASE_AFTER
from gangline.model.kinds import JOB, JOB_SET, LEADER_WORKER_SET, NODE, POD, RESOURCE_QUOTA
from gangline.model.suspensions import SUSPENDED
from gangline.testing import GPU, Kubelet, commands, node, pod, wait_for
from tests.dialects.workloads import job, manifest, nodes, notes
from tests.engine.test_followers import RACKS, led_set, member

URGENT = pod("urgent", gpus=8, **HIGH)
NODE_CONTROLLERS = ("job-controller", "node-lifecycle-controller", "taint-eviction-controller")
UNREACHABLE = {"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}
IMPATIENT = [{"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 3}]


def running(api, name):
    """The node of each running pod of a Job."""
    pods = (x for x in api.list(POD) if x["metadata"]["name"].startswith(f"{name}-"))
    live = (x for x in pods if "deletionTimestamp" not in x["metadata"])
    return sorted(x["spec"]["nodeName"] for x in live if x["status"]["phase"] == "Running")


def suspended(api, name, kind=JOB):
    return api.get(kind, name)["spec"].get("suspend", False)


def is_unharmed(api, name):
    found = api.get(JOB, name)
    marked = SUSPENDED in found["metadata"].get("annotations", {})
    return not (found["status"].get("failed") or found["spec"]["suspend"] or marked)


def said(api, name, reason):
    return " ".join(each["message"] for each in api.events(name) if each["reason"] == reason)


@pytest.fixture
def fragile(api, controller_manager, start_scheduler):
    """Yields the scheduler and the kubelet, once a Job that bears no failure fills two nodes."""
    api.create_all([*CLASSES, *nodes(2), job("train", 2, backoffLimit=0)])
    scheduler = start_scheduler()
    with Kubelet(api, stop_delay=0.5) as kubelet:
        scheduler.wait_for(lambda: len(running(api, "train")) == 2)
        yield scheduler, kubelet


def test_a_preempted_job_does_not_fail_and_keeps_its_place(api, fragile):
    scheduler, _ = fragile
    time.sleep(1 - time.time() % 1)  # Places in the queue go by whole seconds.
    api.create_all([job("later", 2), URGENT])
    scheduler.wait_for(lambda: "urgent" in api.bindings())
    scheduler.wait_for(lambda: "Unschedulable" in event_reasons(api, JOB, "train"))
    api.delete(POD, "urgent")
    scheduler.wait_for(lambda: len(running(api, "train")) == 2)
    assert is_unharmed(api, "train")
    scheduler.wait_for(lambda: event_reasons(api, JOB, "train").count("Started") == 2)
    story = {"Preempted", "SuspendedByScheduler", "ResumedByScheduler"}
    assert story <= set(event_reasons(api, JOB, "train"))


@pytest.mark.parametrize("successor", ["scheduler", "uninstall"])
def test_it_is_resumed_after_a_crash(api, fragile, start_scheduler, gangline, successor):
    scheduler, kubelet = fragile
    kubelet.stop_delay = math.inf
    api.create(URGENT)
    scheduler.wait_for(lambda: len(terminating(api)) == 2)
    scheduler.kill()
    api.create(job("paused", 2, suspend=True))
    if successor == "uninstall":
        assert "suspension of 1 workload" in gangline("remove-finalizers")
    else:
        scheduler, kubelet.stop_delay = start_scheduler(), 0
        scheduler.wait_for(lambda: not suspended(api, "train") and "urgent" in api.bindings())
    assert is_unharmed(api, "train")
    assert suspended(api, "paused")


@pytest.mark.parametrize("user_suspends", [False, True])
def test_a_reverted_suspension_is_no_longer_ours(api, fragile, user_suspends):
    scheduler, kubelet = fragile
    kubelet.stop_delay = math.inf
    api.create(URGENT)
    scheduler.wait_for(lambda: len(terminating(api)) == 2)
    for suspend in [False, True][: 1 + user_suspends]:
        api.patch(JOB, "train", {"spec": {"suspend": suspend}})
    kubelet.stop_delay = 0
    scheduler.wait_for(lambda: "urgent" in api.bindings())
    scheduler.wait_for(lambda: SUSPENDED not in api.get(JOB, "train")["metadata"]["annotations"])
    assert suspended(api, "train") == user_suspends
    assert not api.get(JOB, "train")["status"].get("failed")


def test_kueues_job_has_its_pods_deleted(api, fragile):
    scheduler, _ = fragile
    api.patch(JOB, "train", {"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "q"}}})
    api.create(URGENT)
    scheduler.wait_for(lambda: "urgent" in api.bindings())
    assert api.get(JOB, "train")["metadata"]["generation"] == 1


def test_a_released_job_is_suspended_and_starts_again(api, fragile):
    scheduler, _ = fragile
    api.patch(JOB, "train", {"metadata": {"annotations": {RELEASE_AFTER: "0"}}})
    api.create(node("spare"))
    api.patch(NODE, "a1", {"spec": {"taints": [UNREACHABLE]}})
    scheduler.wait_for(lambda: running(api, "train") == ["a0", "spare"])
    assert is_unharmed(api, "train")


def test_a_leader_keeps_a_rack_for_its_workers(api, start_scheduler, kubelet):
    """The test plays LeaderWorkerSet's controller, which makes workers once their leader runs."""
    api.install_crds([minimal_crd(LEADER_WORKER_SET.group, ["v1"], LEADER_WORKER_SET.name)])
    api.create_all([*RACKS, led_set(topology="rack"), member(0)])
    scheduler = start_scheduler()
    scheduler.wait_for(lambda: api.get(POD, "s-0-0")["status"]["phase"] == "Running")
    api.create_all(pod(f"other-{n}", gpus=8) for n in range(2))
    scheduler.wait_for(lambda: api.condition(POD, "other-1", "PodScheduled"))
    api.create_all([member(1), member(2)])
    scheduler.wait_for(lambda: len(api.bindings()) == 4)
    assert {api.bindings()[f"s-0-{n}"] for n in range(3)} == {"b0", "b1", "b2"}


def test_a_job_set_is_suspended_as_a_whole(api, start_scheduler, kubelet):
    """The test plays JobSet's controller."""
    api.install_crds([minimal_crd(JOB_SET.group, ["v1alpha2"], JOB_SET.name)])
    parts = [{"name": "w", "template": {"spec": job("", 1)["spec"]}}]
    top = api.create(manifest(JOB_SET.api_version, JOB_SET.name, "top", replicatedJobs=parts))
    child = api.create(owned(job("top-w-0", 1), top))
    worker = pod("top-w-0-0", gpus=8, labels={"jobset.sigs.k8s.io/jobset-name": "top"})
    api.create_all([*CLASSES, *nodes(1), owned(worker, child)])
    scheduler = start_scheduler()
    scheduler.wait_for(lambda: running(api, "top"))
    api.create(URGENT)
    scheduler.wait_for(lambda: suspended(api, "top", JOB_SET))
    assert not suspended(api, "top-w-0") and terminating(api) == []
    api.delete(POD, "top-w-0-0")
    scheduler.wait_for(lambda: "urgent" in api.bindings() and not suspended(api, "top", JOB_SET))
    scheduler.wait_for(lambda: {"Started", "Preempted"} <= {*event_reasons(api, JOB_SET, "top")})


def owned(made, owner):
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    made["metadata"]["ownerReferences"] = [reference]
    return made


def test_consolidation_moves_a_job_that_consents(api, controller_manager, start_scheduler):
    small = job("small", 1, {MOVABLE: "true"}, backoffLimit=0)
    small["spec"]["template"]["spec"]["containers"] = pod("", gpus=4)["spec"]["containers"]
    api.create_all([*nodes(1), small])
    scheduler = start_scheduler(config={"holds": {"afterSeconds": 1}})
    with Kubelet(api, stop_delay=0.5):
        scheduler.wait_for(lambda: running(api, "small") == ["a0"])
        api.create_all([node("b"), pod("fixed", gpus=4, node="b"), job("big", 1)])
        scheduler.wait_for(lambda: [running(api, x) for x in ("big", "small")] == [["a0"], ["b"]])
        assert is_unharmed(api, "small")
        scheduler.wait_for(lambda: "from node a0 to b" in said(api, "small", "Moved"))


def test_two_jobs_do_not_split_a_resource_quota(control_plane, api, start_scheduler, kubelet):
    hard = {f"requests.{GPU}": "32"}
    with control_plane.start_controller_manager(["job-controller", "resourcequota-controller"]):
        api.create_all([*nodes(4), manifest("v1", "ResourceQuota", "gpus", hard=hard)])
        wait_for(lambda: api.get(RESOURCE_QUOTA, "gpus")["status"].get("used"))
        api.create_all(job(name, 3, parallelism=2) for name in "ab")
        wait_for(lambda: len(api.list(POD)) == 4)
        for name in "ab":
            api.patch(JOB, name, {"spec": {"parallelism": 3}})
        scheduler = start_scheduler()
        scheduler.wait_for(lambda: len(running(api, "a")) == 3 and not suspended(api, "b"))
        assert "until Job a has its pods" in said(api, "b", "SuspendedByScheduler")
        assert all("ResourceQuota gpus" in said(api, x, "WaitingForMembers") for x in "ab")


class Nodes:
    """Kubelets that report to the real node lifecycle controller, until they are switched off."""

    def __init__(self, api):
        self.kubelet = Kubelet(api)
        self._api, self._done = api, Event()
        self._thread = Thread(target=self._report, daemon=True)

    def __enter__(self):
        self.kubelet.__enter__()
        self._thread.start()
        return self.kubelet

    def __exit__(self, *_):
        self._done.set()
        self._thread.join()
        self.kubelet.__exit__()

    def _report(self):
        while not self._done.wait(0.5):
            ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": timestamp(time.time())}
            for name in {x["metadata"]["name"] for x in self._api.list(NODE)} - self.kubelet.dead:
                self._api.patch(
                    NODE, name, {"status": {"conditions": [ready]}}, subresource="status"
                )


def test_a_gang_that_loses_a_node_says_so_and_moves_to_another_rack(
    control_plane, api, start_scheduler
):
    command = commands.controller_manager(control_plane.kubeconfig, NODE_CONTROLLERS)
    quick = ["--node-monitor-period=1s", "--node-monitor-grace-period=6s"]
    settings = notes(topology="rack", release_degraded_after_seconds="600")
    api.create_all([*nodes(2), job("train", 2, settings, pods={"tolerations": IMPATIENT})])
    with Nodes(api) as kubelet, control_plane.spawn([*command, *quick]):
        scheduler = start_scheduler()
        scheduler.wait_for(lambda: running(api, "train") == ["a0", "a1"])
        api.create_all(nodes(2, "b"))
        kubelet.dead.add("a1")
        scheduler.wait_for(lambda: "node a1 cannot be reached" in said(api, "train", "Degraded"))
        scheduler.wait_for(lambda: running(api, "train") == ["b0", "b1"])
        scheduler.wait_for(lambda: said(api, "train", "Moved"))
        [stuck] = terminating(api)
        assert api.get(POD, stuck)["spec"]["nodeName"] == "a1"
