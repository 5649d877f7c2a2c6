"""The steps of `./task e2e:kind` that take only a kubeconfig, so the test bed can run them too."""

import json
import os
import subprocess
import sys
from pathlib import Path

from gangline.install import NAME, OWN_NAMESPACE
from gangline.testing import GPU
from gangline.testing.tools import find_tool, gangline_command

LAYOUT = Path(__file__).with_name("cluster.yaml")
ROOT = Path(__file__).parents[2]
OPTED_IN = {"example.com/e2e": "true"}
SELECTOR = ",".join(map("=".join, OPTED_IN.items()))
GPUS_PER_NODE = 8


def kubectl(kubeconfig, *arguments, **options):
    flags = [f"--kubeconfig={kubeconfig}", f"--cache-dir={kubeconfig.parent / 'cache'}"]
    return subprocess.run([find_tool("kubectl"), *flags, *arguments], check=True, **options)


def advertise_gpus(kubeconfig):
    """A kubelet counts an extended resource that is in its node's status, with no device plugin."""
    listed = kubectl(kubeconfig, "get", "nodes", "-l", SELECTOR, "-oname", stdout=subprocess.PIPE)
    gpus = {GPU: str(GPUS_PER_NODE)}
    patch = json.dumps({"status": {"capacity": gpus, "allocatable": gpus}})
    nodes = listed.stdout.decode().split()
    kubectl(kubeconfig, "patch", *nodes, "--subresource=status", "--type=merge", "-p", patch)


def install(kubeconfig, image):
    printed = subprocess.check_output([gangline_command(), "manifests", f"--image={image}"])
    kubectl(kubeconfig, "apply", "--filename=-", input=printed)


def await_rollout(kubeconfig):
    target = [f"deployment/{NAME}", f"--namespace={OWN_NAMESPACE}"]
    kubectl(kubeconfig, "rollout", "status", *target, "--timeout=3m")


def show_logs(kubeconfig):
    target = [f"--selector=app.kubernetes.io/name={NAME}", f"--namespace={OWN_NAMESPACE}"]
    kubectl(kubeconfig, "logs", *target, "--prefix", "--tail=200")


def run_suite(kubeconfig, arguments, **options):
    environment = {**os.environ, "GANGLINE_E2E_KUBECONFIG": str(kubeconfig)}
    command = [sys.executable, "-m", "pytest", "-o", "testpaths=e2e", *arguments]
    return subprocess.run(command, env=environment, cwd=ROOT, **options)
