"""The cluster of the demo and the sandbox."""

from contextlib import contextmanager

from e2e.demo import scenario
from e2e.demo.screen import step
from gangline.testing import ControlPlane, Kubelet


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
