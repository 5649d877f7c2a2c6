"""Installing and uninstalling on a cluster that has nothing, as docs/install.md describes."""

import re
import subprocess
from http.client import HTTPConnection

import pytest
import yaml

from e2e.stand_ins import run_pod
from gangline.install import OWN_NAMESPACE
from gangline.model.kinds import LEASE, POD, POD_GROUP
from gangline.testing import ApiError, gang, node, pod, pod_group, wait_for
from gangline.testing.accounts import CLUSTER_ROLE, may, user_name
from gangline.testing.api import CRD
from gangline.testing.tools import LOOPBACK, find_tool, free_port, gangline_command
from tests.checkers import CHART, find_checker

CONTROLLERS = [
    f"{name}-controller" for name in ("deployment", "replicaset", "job", "clusterrole-aggregation")
]
UNUSUAL_VALUES = {
    "global": {"team": "ml"},
    "config": {"schedulerNames": ["batch"], "holds": None},
    "replicas": "3",
    "resources": {"requests": {"cpu": 1, "memory": None}, "limits": {"memory": "4Gi"}},
    "priorityClassName": None,
    "nodeSelector": None,
    "tolerations": [{"operator": "Exists"}],
    "env": [{"name": "OTEL_SERVICE_NAME", "value": "batch"}],
    "extraRules": [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["patch"]}],
    "monitoring": {"grafanaDashboard": True, "dashboardLabels": {"folder": 7}},
}


@pytest.fixture
def cluster(bare_control_plane):
    bare_control_plane.start_controller_manager(CONTROLLERS)
    return bare_control_plane


def pipe(cluster, manifest_flags, *kubectl_arguments):
    """`gangline manifests | kubectl`. A warning, such as of pod security, is an error."""
    printed = subprocess.check_output([gangline_command(), "manifests", *manifest_flags])
    flags = [f"--kubeconfig={cluster.kubeconfig}", f"--cache-dir={cluster.directory}"]
    command = [find_tool("kubectl"), *flags, "--warnings-as-errors", *kubectl_arguments, "-f", "-"]
    subprocess.run(command, input=printed, check=True)


def admitted_replicas(api, namespace):
    """The Deployment's pods, which have passed an admission that refuses an ordinary pod."""
    with pytest.raises(ApiError, match='violates PodSecurity "restricted'):
        api.create(pod("ordinary", namespace=namespace))
    return wait_for(lambda: len(pods := api.list(POD, namespace)) == 2 and pods)


def finalizers(api, name):
    return api.get(POD_GROUP, name)["metadata"].get("finalizers", [])


def probe(port, path):
    connection = HTTPConnection(LOOPBACK, port, timeout=10)
    try:
        connection.request("GET", path)
        return connection.getresponse().status
    finally:
        connection.close()


def lease_requests_in_their_own_lane(cluster):
    flags = [f"--kubeconfig={cluster.kubeconfig}", f"--cache-dir={cluster.directory}"]
    metrics = subprocess.check_output([find_tool("kubectl"), *flags, "get", "--raw", "/metrics"])
    lane = b'flow_schema="gangline-leader-election",priority_level="leader-election"'
    return b"apiserver_flowcontrol_dispatched_requests_total{" + lane in metrics


def check_tenant_roles(api):
    def verbs(role, resource):
        rules = api.get(CLUSTER_ROLE, role).get("rules") or []
        ours = [x for x in rules if POD_GROUP.group in x["apiGroups"]]
        return {verb for rule in ours if resource in rule["resources"] for verb in rule["verbs"]}

    wait_for(lambda: verbs("view", "podgroups") == {"get", "list", "watch"})
    for role in ("edit", "admin"):
        wait_for(lambda role=role: {"list", "create", "delete"} <= verbs(role, "workloads"))
        assert not verbs(role, "podgroups/status")


def test_with_kubectl(cluster):
    api, port = cluster.api, free_port()
    pipe(cluster, [], "apply")
    replica, _ = admitted_replicas(api, OWN_NAMESPACE)
    scheduler = run_pod(cluster, replica, port)
    check_tenant_roles(api)
    scheduler.wait_for_log('"Scheduling"')
    shared = pod_group("shared", 1)
    shared["metadata"]["finalizers"] = ["example.com/other"]
    api.create_all([node("n"), *gang("g", 2), shared])
    scheduler.wait_for(lambda: len(api.bindings()) == 2)
    scheduler.wait_for(lambda: finalizers(api, "g") and len(finalizers(api, "shared")) == 2)
    assert api.get(LEASE, "gangline", OWN_NAMESPACE)["spec"]["holderIdentity"]
    wait_for(lambda: lease_requests_in_their_own_lane(cluster))
    [container] = replica["spec"]["containers"]
    for name in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert probe(port, container[name]["httpGet"]["path"]) == 200

    api.delete(api.kind("apps/v1", "Deployment"), "gangline", OWN_NAMESPACE)
    assert scheduler.stop() == 0
    # No controller here finishes the deletion of a namespace.
    pipe(cluster, ["--no-crds"], "delete", "--ignore-not-found", "--wait=false")
    command = [gangline_command(), "remove-finalizers", f"--kubeconfig={cluster.kubeconfig}"]
    assert "2 PodGroups" in subprocess.check_output(command, text=True)
    assert (finalizers(api, "g"), finalizers(api, "shared")) == ([], ["example.com/other"])
    api.patch(POD_GROUP, "shared", {"metadata": {"finalizers": None}})
    pipe(cluster, ["--crds-only"], "delete", "--timeout=30s")
    assert api.list(CRD) == []
    assert len(api.bindings()) == 2
    assert "0 PodGroups" in subprocess.check_output(command, text=True)


def helm(cluster, *arguments):
    flags = [f"--kubeconfig={cluster.kubeconfig}", "--namespace=ml"]
    home = {f"HELM_{x}_HOME": str(cluster.directory) for x in ("CACHE", "CONFIG", "DATA")}
    environment = home | {"KUBECACHEDIR": str(cluster.directory)}
    return cluster.spawn([find_checker("helm"), *flags, *arguments], environment)


def notes_of(process):
    """Before them, Helm must have printed nothing but the state of the release."""
    assert process.wait_for_exit() == 0, process.log
    state, _, notes = process.log.partition("NOTES:")
    assert all(re.match("[A-Z ]+: |Release ", line) for line in state.splitlines()), state
    return notes


def test_with_helm(cluster):
    api = cluster.api
    levels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    api.create_namespace("ml", **levels)
    notes = notes_of(helm(cluster, "install", "gangs", str(CHART)))
    replica, _ = admitted_replicas(api, "ml")
    scheduler = run_pod(cluster, replica)
    first_gang = yaml.safe_load(re.search("<<EOF(.*)EOF", notes, re.S)[1])
    api.create_all([node("n"), first_gang])
    scheduler.wait_for(lambda: len(api.bindings()) == 2)
    assert "kubectl -n ml get lease gangs" in notes
    assert api.get(LEASE, "gangs", "ml")["spec"]["holderIdentity"]
    assert scheduler.stop() == 0
    unusual = cluster.write_yaml("values", UNUSUAL_VALUES)
    notes = notes_of(helm(cluster, "upgrade", "gangs", str(CHART), f"--values={unusual}"))
    assert 'schedulerName: "batch"' in notes
    group = pod_group("g", 2)
    group["metadata"]["finalizers"] = ["gangline.dev/podgroup-protection"]
    api.create(group)

    uninstall = helm(cluster, "uninstall", "gangs")
    [hook] = uninstall.wait_for(lambda: api.list(POD, "ml", labels="job-name"))
    assert not may(api, user_name("ml", "gangs"), "patch", POD_GROUP.group, POD_GROUP.plural)
    process = run_pod(cluster, hook)
    assert process.wait_for_exit() == 0, process.log
    succeeded = {"status": {"phase": "Succeeded"}}
    api.patch(POD, hook["metadata"]["name"], succeeded, "ml", subresource="status")
    assert uninstall.wait_for_exit() == 0, uninstall.log
    assert finalizers(api, "g") == []
    assert len(api.list(CRD)) == 4
    assert not [x for x in api.list(CLUSTER_ROLE) if x["metadata"]["name"].startswith("gang")]
