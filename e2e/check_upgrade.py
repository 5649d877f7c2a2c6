"""Upgrades from a running 0.1, and rolls back. It needs git's history: `./task check:upgrade`."""

import math
import signal
import subprocess
import time
from pathlib import Path

import pytest

from e2e.observing import attempt
from e2e.preempting import HIGH, nominations, terminating
from e2e.proxy import FaultProxy
from e2e.recovering import binding
from e2e.upgrading import (
    FIRST_RBAC,
    NAMESPACE,
    USER,
    check_features,
    install,
    job,
    pods_of,
    pool,
    running,
)
from gangline.install import crds, rbac
from gangline.model.kinds import JOB, LEASE, POD, POD_GROUP, QUEUE, WORKLOAD
from gangline.testing import Kubelet, pod_group, queue, wait_for
from gangline.testing.accounts import may
from gangline.testing.tools import find_tool, gangline_command
from tests.checkers import CHART, find_checker

ROOT = Path(__file__).parent.parent
FIRST_RELEASE = "4877fc0"
CONFIG = {"leaderElection": {"leaseSeconds": 6, "renewDeadlineSeconds": 5, "retrySeconds": 0.5}}
# Oldest first, and against the order of their names.
WAITING = ("waits-c", "waits-b", "waits-a")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first-release")
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", FIRST_RELEASE])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


@pytest.fixture(scope="module")
def old_code(source):
    """The environment in which `gangline` is 0.1, with today's libraries."""
    return {"PYTHONPATH": f"{source / 'controller'}:{source / 'plugins'}"}


@pytest.fixture
def upgrade(bare_control_plane, source, old_code):
    with Kubelet(bare_control_plane.api) as kubelet:
        upgrade = Upgrade(bare_control_plane, kubelet, source, old_code)
        with FaultProxy(bare_control_plane) as upgrade.proxy:
            yield upgrade
        for process in upgrade.schedulers:
            print(process.log_tail(60))
            assert "Traceback" not in process.log


class Upgrade:
    def __init__(self, cluster, kubelet, source, old_code):
        self.cluster, self.api, self.kubelet = cluster, cluster.api, kubelet
        self.old_code, self.schedulers = old_code, []
        cluster.start_controller_manager()
        old_crds = [each.read_text() for each in (source / "config" / "crds").glob("*.yaml")]
        manifests = "---\n".join([*old_crds, FIRST_RBAC.read_text()])
        cluster.scheduler_kubeconfig = install(cluster, manifests)

    def start(self, **options):
        process = self.cluster.start_gangline(config=CONFIG, leader_elect=True, **options)
        self.schedulers.append(process)
        return process

    def apply(self, manifests):
        kubectl(self.cluster, manifests, "apply", "--server-side", "--force-conflicts")

    def apply_todays_manifests(self):
        self.apply("---\n".join([crds(), rbac(NAMESPACE)]))
        wait_for(lambda: may(self.api, USER, "list", QUEUE.group, QUEUE.plural))

    def fill(self, leader):
        """Leaves gangs that run, wait, are nominated and are half-bound."""
        api = self.api
        api.create_all(x for name in ("kept", "turns", "taken", "half") for x in pool(name, 2))
        api.create_all([job("kept", "kept"), job("ahead", "turns"), job("victim", "taken")])
        leader.wait_for(lambda: all(len(running(api, x)) == 2 for x in ("kept", "ahead", "victim")))
        for name in WAITING:
            api.create(job(name, "turns"))
            leader.wait_for(lambda name=name: self.is_refused(name))
            # Creation times are in whole seconds.
            time.sleep(1)
        self.kubelet.stop_delay = math.inf
        api.create(job("urgent", "taken", **HIGH))
        leader.wait_for(lambda: len(nominations(api)) == len(terminating(api)) == 2)
        self.held = self.proxy.hold(binding(r"half-1-\w+"))
        api.create(job("half", "half"))
        leader.wait_for(lambda: self.held.hits and running(api, "half"))
        leader.wait_for(lambda: len(self.made_groups()) == len(api.list(JOB)))
        self.before = {name: running(api, name) for name in ("kept", "ahead", "half")}
        self.nominated, self.groups = nominations(api), self.group_uids()

    def check_nothing_is_lost(self, successor):
        api = self.api
        successor.wait_for_log('"Scheduling"', timeout=60)
        successor.wait_for(lambda: len(running(api, "half")) == 2)
        first, second = (attempt(api, x["metadata"]["name"]) for x in pods_of(api, "half"))
        assert first == second
        assert nominations(api) == self.nominated
        assert self.group_uids() == self.groups

        self.kubelet.stop_delay = 0
        successor.wait_for(lambda: self.nominated.items() <= api.bindings().items())
        for name, pods in self.before.items():
            assert pods.items() <= running(api, name).items()
        for index, (ending, starting) in enumerate(zip(("ahead", *WAITING), WAITING, strict=False)):
            for each in pods_of(api, ending):
                self.kubelet.finish(each["metadata"]["name"])
            successor.wait_for(lambda name=starting: len(running(api, name)) == 2)
            assert not any(running(api, name) for name in WAITING[index + 1 :])

        # The victim's Job has not failed, and gets its nodes back.
        api.delete(JOB, "urgent")
        successor.wait_for(lambda: len(running(api, "victim")) == 2, timeout=60)

    def check_running_pods_stayed(self):
        assert running(self.api, "kept") == self.before["kept"]
        assert self.before["half"].items() < running(self.api, "half").items()

    def is_refused(self, name):
        names = [each["metadata"]["name"] for each in pods_of(self.api, name)]
        reasons = [self.api.condition(POD, each, "PodScheduled").get("reason") for each in names]
        return reasons == ["Unschedulable"] * 2

    def made_groups(self):
        return [x for x in self.api.list(POD_GROUP) if "ownerReferences" in x["metadata"]]

    def group_uids(self):
        return {x["metadata"]["uid"] for kind in (POD_GROUP, WORKLOAD) for x in self.api.list(kind)}

    def was_suspended(self, name):
        return "SuspendedByScheduler" in [each["reason"] for each in self.api.events(name)]

    def check_queues_work(self, scheduler):
        self.api.create_all([queue("default", limit=0), *pool("free", 2)])
        scheduler.wait_for(lambda: self.api.condition(QUEUE, "default", "Valid"))
        self.api.create(job("limited", "free"))
        scheduler.wait_for(lambda: "quota" in str(pods_of(self.api, "limited")).lower())
        assert not running(self.api, "limited")
        self.api.delete(QUEUE, "default")
        scheduler.wait_for(lambda: len(running(self.api, "limited")) == 2)


def kubectl(cluster, manifests, *arguments):
    flags = [f"--kubeconfig={cluster.kubeconfig}", f"--cache-dir={cluster.directory}"]
    command = [find_tool("kubectl"), *flags, "--warnings-as-errors", *arguments, "-f", "-"]
    subprocess.run(command, input=manifests, text=True, check=True)


def printed(cluster, command, environment=None):
    process = cluster.spawn(command, environment)
    assert process.wait_for_exit(90) == 0, process.log
    return process.log


@pytest.mark.parametrize("manifests", ["old", "new"])
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL], ids=lambda each: each.name)
def test_a_handover_loses_nothing(upgrade, stop, manifests):
    api = upgrade.api
    leader = upgrade.start(env=upgrade.old_code, kubeconfig=upgrade.proxy.kubeconfig)
    leader.wait_for_log('"Scheduling"', timeout=60)
    if manifests == "new":
        upgrade.apply_todays_manifests()
    standby = upgrade.start()
    standby.wait_for_log("Standing by", timeout=60)
    upgrade.fill(leader)
    assert "labels" not in api.get(LEASE, "gangline", NAMESPACE)["metadata"], "0.1 must lead"

    # The bind stays held, so even after SIGTERM the gang is left half-bound.
    leader.send_signal(stop)
    leader.wait_for_exit(60)
    upgrade.check_nothing_is_lost(standby)
    upgrade.held.stop()
    check_features(api, standby, "after")
    assert upgrade.was_suspended("after-low") == (manifests == "new")

    if manifests == "old":
        upgrade.apply_todays_manifests()
    upgrade.check_queues_work(standby)
    if manifests == "old":
        check_features(api, standby, "later")
        assert not upgrade.was_suspended("later-low"), "docs/upgrading.md says it takes a restart"
    upgrade.check_running_pods_stayed()


def test_a_leader_that_can_finish_its_binds_gives_up_the_lease(upgrade):
    leader = upgrade.start(env=upgrade.old_code, kubeconfig=upgrade.proxy.kubeconfig)
    leader.wait_for_log('"Scheduling"', timeout=60)
    standby = upgrade.start()
    standby.wait_for_log("Standing by", timeout=60)
    upgrade.fill(leader)
    leader.send_signal(signal.SIGTERM)
    leader.wait_for_log("Stopping")
    upgrade.held.stop()
    assert leader.wait_for_exit() == 0
    upgrade.check_nothing_is_lost(standby)
    upgrade.check_running_pods_stayed()
    assert "Fencing" not in standby.log


def test_the_queue_crd_without_its_permissions_stops_scheduling_until_they_come(upgrade):
    api, scheduler = upgrade.api, upgrade.start()
    scheduler.wait_for_log('"Scheduling"', timeout=60)
    upgrade.apply(crds())
    scheduler.wait_for_log("list queues")
    refused = upgrade.start()
    assert refused.wait_for_exit() == 1
    assert "list queues" in refused.log
    api.create_all([*pool("a", 2), job("j", "a")])
    scheduler.wait_for(lambda: "queues.gangline.dev cannot be read" in str(pods_of(api, "j")))
    upgrade.apply(rbac(NAMESPACE))
    scheduler.wait_for(lambda: len(running(api, "j")) == 2)


def test_a_rollback_loses_nothing(upgrade):
    def is_protected():
        return api.get(POD_GROUP, "own")["metadata"].get("finalizers")

    api = upgrade.api
    upgrade.apply_todays_manifests()
    leader = upgrade.start(kubeconfig=upgrade.proxy.kubeconfig)
    leader.wait_for_log('"Scheduling"', timeout=60)
    api.create(pod_group("own", 2))
    leader.wait_for(is_protected)
    upgrade.fill(leader)
    leader.kill()
    # 0.1 would leave the victim suspended.
    assert api.get(JOB, "victim")["spec"]["suspend"]
    flag = f"--kubeconfig={upgrade.cluster.kubeconfig}"
    printed(upgrade.cluster, [gangline_command(), "remove-finalizers", flag])
    assert not is_protected()
    successor = upgrade.start(env=upgrade.old_code)
    upgrade.check_nothing_is_lost(successor)
    upgrade.check_running_pods_stayed()
    successor.wait_for(is_protected)


def test_the_frozen_permissions_are_those_of_the_first_release(source):
    assert (source / "config/install/cluster-roles.yaml").read_text() in FIRST_RBAC.read_text()


def test_kubectl_upgrades_without_a_warning(bare_control_plane, old_code):
    for environment in (old_code, None):
        manifests = printed(bare_control_plane, [gangline_command(), "manifests"], environment)
        kubectl(bare_control_plane, manifests, "apply")
    assert bare_control_plane.api.list(QUEUE) == []


@pytest.mark.parametrize("flag", ["--reuse-values", "--reset-then-reuse-values"])
def test_helm_upgrades_and_rolls_back_and_keeps_the_queues(bare_control_plane, source, flag):
    cluster = bare_control_plane
    homes = ("HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "KUBECACHEDIR")

    def helm(*arguments):
        command = [find_checker("helm"), f"--kubeconfig={cluster.kubeconfig}", *arguments]
        return printed(cluster, command, dict.fromkeys(homes, str(cluster.directory)))

    helm("install", "gangline", str(source / "config" / "chart"), "--set-string=replicas=3")
    assert "warning" not in helm("upgrade", "gangline", str(CHART), flag).lower()
    kind = cluster.api.kind("apps/v1", "Deployment")
    assert cluster.api.get(kind, "gangline")["spec"]["replicas"] == 3
    wait_for(lambda: QUEUE in cluster.api.kinds(QUEUE.api_version))
    cluster.api.create(queue("team"))
    cluster.api.delete(kind, "gangline")
    helm("rollback", "gangline")
    assert "gangline:0.1.0" in str(cluster.api.get(kind, "gangline"))
    assert cluster.api.get(QUEUE, "team")
    helm("upgrade", "gangline", str(CHART), flag)
