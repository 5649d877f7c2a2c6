"""`./task sandbox`: the demo's cluster, with the Job controller, up until Ctrl-C."""

import shlex
import sys
from contextlib import ExitStack
from pathlib import Path

import yaml

from e2e.demo import scenario
from e2e.demo.cluster import demo_cluster
from e2e.demo.screen import console, step
from e2e.interrupts import exit_cleanly_on_signals
from gangline.testing import GROUP_LABEL
from gangline.testing.tools import find_tool, missing_tools

FOLDER = Path(".sandbox").absolute()


def main():
    with demo_cluster() as (control_plane, _, scheduler), ExitStack() as links:
        control_plane.start_controller_manager()
        gangs = control_plane.directory / "gangs.yaml"
        gangs.write_text(yaml.safe_dump_all(scenario.gangs(), sort_keys=False))
        kubeconfig = link("kubeconfig", control_plane.kubeconfig, links)
        gangs = link("gangs.yaml", gangs, links)
        log = link("gangline.log", scheduler.log_path, links)

        step("The sandbox is up. In another terminal:")
        for command in [
            f"export KUBECONFIG={kubeconfig}",
            f"export PATH={shlex.quote(str(Path(find_tool('kubectl')).parent))}:$PATH",
            f"kubectl apply -f {gangs}",
            "kubectl get gangs,pods -o wide",
            f"kubectl delete pods -l {GROUP_LABEL}={scenario.GANGS[0]}",
            f"tail -f {log}",
        ]:
            console.print(f"  {command}", soft_wrap=True)
        step("Ctrl-C stops it and removes its data.")
        scheduler.wait_for_exit(timeout=float("inf"))
        sys.exit(f"The scheduler stopped.\n{scheduler.log_tail()}")


def link(name, target, cleanup):
    """Give a file a path that is the same in every run, and return it quoted for a shell."""
    path = FOLDER / name
    FOLDER.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(target)
    cleanup.callback(path.unlink, missing_ok=True)
    return shlex.quote(str(path))


if __name__ == "__main__":
    exit_cleanly_on_signals(status=0)
    if missing := missing_tools():
        sys.exit(f"The sandbox needs {', '.join(missing)}. ./task demo works without them.")
    main()
