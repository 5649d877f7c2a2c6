"""The path of `./task e2e:kind`, with the test bed standing in for kind and Docker."""

import subprocess
from base64 import b64encode

import pytest
import yaml

from e2e.kind import steps
from e2e.stand_ins import run_pod
from gangline.install import OWN_NAMESPACE
from gangline.model.kinds import NODE, POD, POD_GROUP, PRIORITY_CLASS
from gangline.testing import ControlPlane, Kubelet, node, pod, pod_group, wait_for

CONTROLLERS = [
    f"{name}-controller"
    for name in ("deployment", "replicaset", "job", "serviceaccount", "garbage-collector")
]
SUITE = [
    "e2e/test_installed.py",
    "e2e/test_crds.py::test_only_the_modes_have_defaults",
    "e2e/test_crds.py::test_kubectl_explains_the_fields",
    "e2e/test_test_bed.py",
]


@pytest.fixture
def cluster(server_binaries, tmp_path):
    """Its kubeconfig has a client certificate, as kind's does."""
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
    command += ["-subj", "/O=system:masters/CN=admin", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    flags = [f"--client-ca-file={certificate}"]
    with ControlPlane(api_server_flags=flags, with_rbac=False) as cluster, Kubelet(cluster.api):
        content = yaml.safe_load(cluster.kubeconfig.read_text())
        content["users"][0]["user"] = {
            "client-certificate-data": b64encode(certificate.read_bytes()).decode(),
            "client-key-data": b64encode(key.read_bytes()).decode(),
        }
        cluster.kubeconfig = cluster.write_yaml("kubeconfig", content)
        yield cluster


def test_the_suite_passes_and_deletes_only_what_it_made(cluster):
    def objects():
        kinds = (NODE, POD_GROUP, PRIORITY_CLASS)
        found = [*api.list(POD, "default"), *(each for kind in kinds for each in api.list(kind))]
        return {(each["metadata"]["name"], each["metadata"]["uid"]) for each in found}

    api = cluster.api
    for index, layout in enumerate(yaml.safe_load(steps.LAYOUT.read_text())["nodes"]):
        api.create(node(f"n{index}", gpus=0, labels=layout.get("labels")))
    steps.advertise_gpus(cluster.kubeconfig)
    steps.install(cluster.kubeconfig, "gangline:e2e")
    cluster.start_controller_manager(CONTROLLERS)
    scheduler = run_pod(cluster, wait_for(lambda: api.list(POD, OWN_NAMESPACE))[0])
    api.create_all([pod_group("theirs", 1), pod("theirs", node="n1")])
    before = objects()

    done = steps.run_suite(cluster.kubeconfig, ["-q", *SUITE], capture_output=True, text=True)

    assert "4 passed, 5 skipped" in done.stdout, done.stdout + scheduler.log_tail()
    assert done.returncode == 0, done.stdout
    wait_for(lambda: objects() == before, explain=lambda: objects() ^ before)
