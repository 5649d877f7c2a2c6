"""The clusters of the demo and the sandbox."""

from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from e2e.demo import scenario, teams
from e2e.demo.screen import step
from e2e.demo.traffic import Traffic, end_pods, every_second
from e2e.device_driver import GATES
from gangline.testing import ControlPlane, Kubelet, Process, commands
from gangline.testing.tools import LOOPBACK, free_port

CONTROLLERS = (
    *commands.CONTROLLERS,
    "namespace-controller",
    "statefulset-controller",
    "ttl-after-finished-controller",
)
# With the default of five minutes, few people would stay to see a hold.
CONFIG = {"holds": {"afterSeconds": 20}}


class Sandbox(NamedTuple):
    control_plane: ControlPlane
    kubelet: Kubelet
    scheduler: Process
    metrics_url: str


@contextmanager
def demo_cluster():
    """Yields the control plane, the kubelet and the scheduler's process."""
    step(
        "Starting etcd, kube-apiserver and Gangline",
        f"All on loopback, with {len(scenario.NODES)} simulated nodes "
        f"of {scenario.GPUS_PER_NODE} GPUs.",
    )
    with ControlPlane() as control_plane, Kubelet(control_plane.api) as kubelet:
        control_plane.install_crds()
        control_plane.api.create_all(scenario.nodes())
        yield control_plane, kubelet, control_plane.start_gangline()


@contextmanager
def sandbox_cluster(manifests=None, *, traffic=True, seed=0):
    """Yields a `Sandbox`, by default with the racks and Queues of `teams`. It prints nothing."""
    with ExitStack() as stack:
        control_plane = stack.enter_context(ControlPlane(feature_gates=GATES))
        api, address = control_plane.api, f"{LOOPBACK}:{free_port()}"
        kubelet = stack.enter_context(Kubelet(api, start_delay=1, stop_delay=8))
        control_plane.install_crds()
        api.create_all(teams.manifests() if manifests is None else manifests)
        control_plane.start_controller_manager(CONTROLLERS)
        scheduler = control_plane.start_gangline(
            f"--listen={address}", config=CONFIG, leader_elect=True
        )
        scheduler.wait_for_log("Scheduling")
        stack.enter_context(every_second(lambda: end_pods(api, kubelet)))
        if traffic:
            stack.enter_context(every_second(Traffic(api, seed).submit_due))
        yield Sandbox(control_plane, kubelet, scheduler, f"http://{address}/metrics")
