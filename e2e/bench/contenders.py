"""The schedulers that are compared."""

from collections.abc import Callable
from typing import NamedTuple

from gangline.testing import GPU, ControlPlane, Process


class Contender(NamedTuple):
    scheduler_name: str
    start: Callable[[ControlPlane], Process]


def start_gangline(control_plane):
    """As the same user as kube-scheduler, so that the server spends the same on each request."""
    return control_plane.start_gangline(kubeconfig=control_plane.kubeconfig)


def start_most_allocated(control_plane):
    resources = [{"name": name, "weight": 1} for name in ("cpu", "memory", GPU)]
    strategy = {"type": "MostAllocated", "resources": resources}
    fit = {"name": "NodeResourcesFit", "args": {"scoringStrategy": strategy}}
    return control_plane.start_kube_scheduler(profiles=[{"pluginConfig": [fit]}])


CONTENDERS = {
    "gangline": Contender("gangline", start_gangline),
    "kube-scheduler": Contender("default-scheduler", ControlPlane.start_kube_scheduler),
}

# Where the question is what fits, kube-scheduler also gets to pack.
PACKERS = CONTENDERS | {"most-allocated": Contender("default-scheduler", start_most_allocated)}

# The one that the others are divided by.
REFERENCE = "kube-scheduler"
