"""Sets up the engine and the cluster that a replay starts from."""

import math
import sys
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from gangline.config import Config, QueueConfig
from gangline.documents import Document
from gangline.documents.fields import kind_of
from gangline.engine.scheduler import Scheduler
from gangline.errors import InputError
from gangline.inputs.feeds import feeds
from gangline.model.kinds import NODE, POD
from gangline.model.nodes import NOMINATED_TAINT, Node
from gangline.simulation.control_plane.admission import admit
from gangline.simulation.control_plane.objects import PRIORITY_CLASS, RUNTIME_CLASS
from gangline.simulation.replay.objects import GPU, TOLERATIONS
from gangline.simulation.simulator import Simulator
from gangline.text import counted, printable, some_of

# Backoff and sweeps guard against real costs and lost events, and virtual time has neither.
# A backoff this small vanishes when it is added to the time.
_QUEUE = QueueConfig(sys.float_info.min, sys.float_info.min, sweep_seconds=math.inf)


def build_cluster(
    config: Config, nodes: Iterable[Node], manifests: Sequence[Document], nodes_only: bool = False
) -> Simulator:
    simulator = Simulator(replace(config, queue=_QUEUE), config.scheduler_names)
    scheduler = simulator.scheduler
    scheduler.let_messages_go_stale()
    simulator.load(admit(_without_work(scheduler, manifests) if nodes_only else manifests))
    _keep_running_pods(scheduler, nodes_only)
    if nodes_only:
        _lift_nominations(scheduler)
    for node in nodes:
        scheduler.observe(NODE, node.name, node)
    # GPUs that a DRA driver serves are counted only once time has begun.
    scheduler.advance(0)
    if not gpu_nodes(scheduler):
        raise InputError(f"--cluster: no Node has {GPU} in status.allocatable")
    return simulator


def gpu_nodes(scheduler: Scheduler) -> list[Node]:
    return [node for node in _nodes(scheduler) if node.allocatable.get(GPU)]


def unusable_gpus(scheduler: Scheduler) -> list[str]:
    """Notes on the GPUs that count in the total, though the history's jobs cannot have them."""
    notes = []
    if closed := [node for node in gpu_nodes(scheduler) if _is_closed(node)]:
        gpus = counted(sum(node.allocatable[GPU] for node in closed), "GPU")
        names = printable(some_of([node.name for node in closed]))
        notes.append(f"No job can use the {gpus} of cordoned or tainted nodes: {names}.")
    pods = scheduler.view.pods.values()
    if held := sum(pod.shape.request(GPU) for pod in pods if not pod.part_of_node):
        notes.append(
            f"The running pods of --cluster keep {counted(held, 'GPU')} until they are preempted. "
            "--nodes-only leaves them out."
        )
    return notes


def _nodes(scheduler: Scheduler) -> list[Node]:
    table = scheduler.view.cluster.nodes
    return [node for row in range(table.size) if (node := table.get(row))]


def _is_closed(node: Node) -> bool:
    hard = (taint for taint in node.taints if taint.effect != "PreferNoSchedule")
    return node.cordoned or not all(taint.tolerated_by(TOLERATIONS) for taint in hard)


def _without_work(scheduler: Scheduler, manifests: Sequence[Document]) -> list[Document]:
    """Work lives in namespaces. Nodes, their devices and Queues do not."""
    kinds = (feed.reader.kind for feed in feeds(scheduler))
    kept = {(kind.group, kind.name) for kind in kinds if not kind.namespaced}
    # Which pods are part of their node is known once they are admitted and read.
    kept |= {(POD.group, POD.name), PRIORITY_CLASS, RUNTIME_CLASS}
    return [document for document in manifests if kind_of(document) in kept]


def _lift_nominations(scheduler: Scheduler) -> None:
    """This taint kept a node for waiting work, which is gone."""
    for node in _nodes(scheduler):
        taints = tuple(taint for taint in node.taints if taint.key != NOMINATED_TAINT)
        if taints != node.taints:
            scheduler.observe(NODE, node.name, replace(node, taints=taints))


def _keep_running_pods(scheduler: Scheduler, nodes_only: bool) -> None:
    """Running pods stay for good and the others go, since the manifests have another clock."""
    for key, pod in list(scheduler.view.pods.items()):
        if pod.holds_room and not pod.terminating and (pod.part_of_node or not nodes_only):
            scheduler.observe(POD, key, replace(pod, created=0, started=0, time_limit=math.inf))
        else:
            scheduler.observe(POD, key, None)
