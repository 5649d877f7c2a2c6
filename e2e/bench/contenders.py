"""The schedulers that are compared."""

from collections.abc import Callable
from typing import NamedTuple

from gangline.testing import ControlPlane, Process


class Contender(NamedTuple):
    scheduler_name: str
    start: Callable[[ControlPlane], Process]


CONTENDERS = {
    "gangline": Contender("gangline", ControlPlane.start_gangline),
    "kube-scheduler": Contender("default-scheduler", ControlPlane.start_kube_scheduler),
}

# The one that the others are divided by.
REFERENCE = "kube-scheduler"
