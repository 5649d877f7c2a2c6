"""Manifest builders and a real control plane, for Gangline's tests and plugin authors'.

The submodules are private, and so is every member that docs/public-surface.txt leaves out.
"""

from gangline.errors import InputError
from gangline.simulation.simulator import Outcome
from gangline.testing.api import Api
from gangline.testing.builders import (
    GPU,
    GROUP_LABEL,
    Manifest,
    composite,
    gang,
    node,
    pod,
    pod_group,
    priority_class,
    queue,
)
from gangline.testing.control_plane import ControlPlane
from gangline.testing.kubelet import Kubelet
from gangline.testing.process import Process
from gangline.testing.simulating import simulate
from gangline.testing.transport import ApiError
from gangline.testing.waiting import wait_for

__all__ = [
    "GPU",
    "GROUP_LABEL",
    "Api",
    "ApiError",
    "ControlPlane",
    "InputError",
    "Kubelet",
    "Manifest",
    "Outcome",
    "Process",
    "composite",
    "gang",
    "node",
    "pod",
    "pod_group",
    "priority_class",
    "queue",
    "simulate",
    "wait_for",
]
