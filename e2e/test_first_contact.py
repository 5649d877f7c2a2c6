"""What real clusters ask of the install, of kubeconfigs and of the manifests in the docs."""

import subprocess

import pytest
import yaml

from e2e.test_install import admitted_replicas, pipe
from gangline.install import OWN_NAMESPACE
from gangline.testing import ApiError, ControlPlane, pod
from gangline.testing.tools import gangline_command
from tests.manual import PAGES, blocks

CRITICAL = {"scopeName": "PriorityClass", "operator": "In", "values": ["system-cluster-critical"]}
AS_ON_GKE = {
    "apiVersion": "apiserver.config.k8s.io/v1",
    "kind": "AdmissionConfiguration",
    "plugins": [
        {
            "name": "ResourceQuota",
            "configuration": {
                "apiVersion": "apiserver.config.k8s.io/v1",
                "kind": "ResourceQuotaConfiguration",
                "limitedResources": [{"resource": "pods", "matchScopes": [CRITICAL]}],
            },
        }
    ],
}


def test_the_install_makes_pods_where_critical_priority_needs_a_quota(tmp_path):
    (tmp_path / "admission.yaml").write_text(yaml.safe_dump(AS_ON_GKE))
    flags = [f"--admission-control-config-file={tmp_path / 'admission.yaml'}"]
    with ControlPlane(api_server_flags=flags, with_rbac=False) as cluster:
        controllers = ("deployment", "replicaset", "resourcequota")
        cluster.start_controller_manager([f"{name}-controller" for name in controllers])
        with pytest.raises(ApiError, match="insufficient quota"):
            cluster.api.create(pod("p", priorityClassName="system-cluster-critical"))
        pipe(cluster, ["--image", "gangline"], "apply", "--server-side", "--force-conflicts")
        assert len(admitted_replicas(cluster.api, OWN_NAMESPACE)) == 2


def test_a_kubeconfig_that_acts_as_another_user_has_that_users_rights(control_plane, tmp_path):
    config = yaml.safe_load(control_plane.kubeconfig.read_text())
    config["users"][0]["user"]["as"] = "nobody"
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    command = [gangline_command(), "explain", "pod/p", "--kubeconfig", tmp_path / "config"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode
    assert "may not list the pods" in result.stderr


def test_the_server_accepts_every_manifest_in_the_docs(api):
    texts = [block for page in PAGES for block in blocks(page, "yaml")]
    documents = [each for text in texts for each in yaml.safe_load_all(text)]
    manifests = [each for each in documents if "kind" in each and "metadata" in each]
    assert manifests
    for each in manifests:
        each["metadata"].pop("namespace", None)
        api.create(each, fieldValidation="Strict", dryRun="All")
    rules = [x["podFailurePolicy"] for x in documents if "podFailurePolicy" in x]
    assert rules
    for rule in rules:
        spec = {
            "podFailurePolicy": rule,
            "template": {"spec": pod("", restartPolicy="Never")["spec"]},
        }
        job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "j"}, "spec": spec}
        api.create(job, fieldValidation="Strict", dryRun="All")
