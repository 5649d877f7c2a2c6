"""A cluster with racks, teams and traffic, up until Ctrl-C."""

import argparse
import shlex
import sys
from contextlib import ExitStack
from pathlib import Path

import yaml

from e2e.demo import scenario, teams
from e2e.demo.cluster import sandbox_cluster
from e2e.demo.screen import console, step
from e2e.interrupts import exit_cleanly_on_signals
from gangline.testing.tools import find_tool, gangline_command, missing_tools

FOLDER = Path(".sandbox").absolute()

SMALL = f"It has {len(scenario.NODES)} simulated nodes of {scenario.GPUS_PER_NODE} GPUs."
RACKS = (
    "Its simulated nodes have 8 GPUs each. Blocks a and b are guaranteed to the namespace default, "
    f"and block c to the teams ({', '.join(teams.GUARANTEES)}). {teams.CORDONED} is cordoned, "
    f"and {teams.STRANDED} has stranded GPUs."
)
TRAFFIC = (
    "\nThe teams submit Jobs, and borrow what you do not use. Within a minute one reclaims its "
    "guarantee, and a waiting gang holds room. For a quiet cluster: ./task sandbox -- --no-traffic"
)
SAMPLES = (
    "Those that need an operator, such as jobset and raycluster, cannot be applied here. "
    "For the output in docs/sharing.md, apply config/samples/teams in ./task sandbox -- --small"
)


def parse_arguments():
    parser = argparse.ArgumentParser(prog="./task sandbox --", description=__doc__)
    parser.add_argument("--no-traffic", action="store_true", help="the teams submit no Jobs")
    parser.add_argument("--seed", type=int, default=0, help="chooses the teams' Jobs")
    parser.add_argument(
        "--small", action="store_true", help="only the demo's 3 nodes: no racks, teams or traffic"
    )
    return parser.parse_args()


def main(arguments):
    small, traffic = arguments.small, not (arguments.small or arguments.no_traffic)
    step("Starting etcd, kube-apiserver, the controllers and Gangline", "All on loopback.")
    cluster = sandbox_cluster(
        scenario.nodes() if small else None, traffic=traffic, seed=arguments.seed
    )
    with cluster as (control_plane, _, scheduler, metrics_url), ExitStack() as links:
        kubeconfig = link("kubeconfig", control_plane.kubeconfig, links)
        log = link("gangline.log", scheduler.log_path, links)
        gangs = write("gangs.yaml", scenario.gangs(), control_plane, links)
        devices = write(
            "devices.yaml", teams.device_sample(control_plane.api), control_plane, links
        )
        folders = (Path(each).parent for each in (find_tool("kubectl"), gangline_command()))
        path = ":".join(shlex.quote(str(each)) for each in folders)

        step("The sandbox is up", SMALL if small else RACKS + (TRAFFIC if traffic else ""))
        step("In another terminal:")
        for command in [
            f"export KUBECONFIG={kubeconfig} PATH={path}:$PATH",
            "gangline dashboard",
            "gangline queues",
            "gangline status -A",
            f"kubectl apply -f {gangs if small else 'config/samples/one-rack.yaml'}",
            "kubectl get gangs,pods -o wide",
            f"kubectl apply -f {devices} -f config/samples/devices/work.yaml",
            f"curl -s {metrics_url} | grep ^gangline_accelerators",
            f"tail -f {log}",
        ]:
            console.print(f"  {command}", soft_wrap=True)
        if not small:
            step("Try any file in config/samples", SAMPLES)
        step("Ctrl-C stops it and removes its data.")
        scheduler.wait_for_exit(timeout=float("inf"))
        sys.exit(f"The scheduler stopped.\n{scheduler.log_tail()}")


def write(name, manifests, control_plane, cleanup):
    target = control_plane.directory / name
    target.write_text(yaml.safe_dump_all(manifests, sort_keys=False))
    return link(name, target, cleanup)


def link(name, target, cleanup):
    """Give a file a path that is the same in every run, and return it quoted for a shell."""
    path = FOLDER / name
    FOLDER.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(target)
    cleanup.callback(path.unlink, missing_ok=True)
    return shlex.quote(str(path))


if __name__ == "__main__":
    arguments = parse_arguments()
    exit_cleanly_on_signals(status=0)
    if missing := missing_tools():
        sys.exit(f"The sandbox needs {', '.join(missing)}. ./task demo works without them.")
    main(arguments)
