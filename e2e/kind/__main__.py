"""`./task e2e:kind`. Arguments go to pytest."""

import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from e2e.kind import steps

IMAGE = "gangline:e2e"


def run(*command):
    subprocess.run(command, check=True)


def main(arguments):
    if missing := [name for name in ("docker", "kind") if not shutil.which(name)]:
        sys.exit(f"Install {' and '.join(missing)}, or use `./task e2e`, which needs neither.")
    run("docker", "build", f"--tag={IMAGE}", steps.ROOT)
    # A name and a kubeconfig of its own, so that no other cluster is touched.
    name = f"--name=gangline-{secrets.token_hex(3)}"
    with tempfile.TemporaryDirectory() as folder:
        kubeconfig = Path(folder, "kubeconfig")
        cluster = ["cluster", name, f"--kubeconfig={kubeconfig}"]
        try:
            run("kind", "create", *cluster, f"--config={steps.LAYOUT}", "--wait=3m")
            run("kind", "load", "docker-image", name, IMAGE)
            steps.kubectl(
                kubeconfig, "wait", "nodes", "--all", "--for=condition=Ready", "--timeout=3m"
            )
            return install_and_test(kubeconfig, arguments)
        finally:
            run("kind", "delete", *cluster)


def install_and_test(kubeconfig, arguments):
    steps.advertise_gpus(kubeconfig)
    steps.install(kubeconfig, IMAGE)
    status = 1
    try:
        steps.await_rollout(kubeconfig)
        status = steps.run_suite(kubeconfig, arguments).returncode
    finally:
        if status:
            steps.show_logs(kubeconfig)
    return status


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except subprocess.CalledProcessError as error:
        sys.exit(f"Failed: {' '.join(map(str, error.cmd))}")
