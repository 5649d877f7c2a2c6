"""Sets up the engine and the cluster that a replay starts from."""

import math
import sys
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from gangline.config import Config, QueueConfig
from gangline.documents import Document
from gangline.engine.scheduler import Scheduler
from gangline.errors import InputError
from gangline.model.kinds import NODE, POD
from gangline.model.nodes import Node
from gangline.simulation.control_plane.admission import admit
from gangline.simulation.replay.objects import GPU
from gangline.simulation.simulator import Simulator

# Backoff and sweeps guard against real costs and lost events, and virtual time has neither.
# A backoff this small vanishes when it is added to the time.
_QUEUE = QueueConfig(sys.float_info.min, sys.float_info.min, sweep_seconds=math.inf)


def build_cluster(
    config: Config, nodes: Iterable[Node], manifests: Sequence[Document]
) -> Simulator:
    simulator = Simulator(replace(config, queue=_QUEUE), config.scheduler_names)
    scheduler = simulator.scheduler
    scheduler.let_messages_go_stale()
    simulator.load(admit(manifests))
    _keep_running_pods(scheduler)
    for node in nodes:
        scheduler.observe(NODE, node.name, node)
    if not scheduler.view.cluster.nodes.allocatable(GPU).any():
        raise InputError(f"--cluster: no Node has {GPU} in status.allocatable")
    return simulator


def _keep_running_pods(scheduler: Scheduler) -> None:
    """Running pods stay for good and the others go, since the manifests have another clock."""
    for key, pod in list(scheduler.view.pods.items()):
        if pod.holds_room and not pod.terminating:
            scheduler.observe(POD, key, replace(pod, created=0, started=0, time_limit=math.inf))
        else:
            scheduler.observe(POD, key, None)
