"""How long a person waits for a command."""

import subprocess
import time
from statistics import median

from e2e.bench.clusters import gang, node_name, racked_nodes
from e2e.bench.rounds import take_turns
from e2e.bench.stage import saved_cluster
from gangline.testing.tools import find_tool, gangline_command

SECONDS = "median of 9 runs, s"
HELP, STATUS, KUBECTL = "gangline --help", "gangline status", "kubectl get pods"


def commands(arguments):
    """gangline --help, and status against kubectl get pods, on 16 nodes with 96 pods"""
    manifests = list(racked_nodes(16))
    for number in range(12):
        manifests += gang(
            f"gang-{number}", 8, gpus=1, node=node_name(number) if number < 8 else None
        )
    with saved_cluster(manifests) as open_stage, open_stage() as stage:
        kubeconfig = f"--kubeconfig={stage.kubeconfig}"
        cache = f"--cache-dir={stage.directory / 'kubectl'}"
        entrants = {
            HELP: _timed(gangline_command(), "--help"),
            STATUS: _timed(gangline_command(), "status", kubeconfig),
            KUBECTL: _timed(find_tool("kubectl"), "get", "pods", kubeconfig, cache),
        }
        return take_turns(entrants, arguments.repeats)


def _timed(*command):
    def once():
        began = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - began

    return lambda _: {SECONDS: median(once() for _ in range(9))}
